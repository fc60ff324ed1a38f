"""From a run's description to its hasher's settings, without importing a built-in method for it."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from metahash_bench.digest import CodeRef, code_digest, code_ref
from metahash_bench.registry import METHODS
from metahash_bench.spec import Role, RunSpec, plain
from metahash_bench.storage import remembered

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

SHARED = ("bits", "seed")  # the settings that every method takes from the run


@dataclass(frozen=True)
class Declared:
    """What a method's class says about itself."""

    defaults: dict[str, Any]
    search_space: dict[str, list[Any]]
    roles: dict[str, str]
    code: list[CodeRef]
    reference: bool
    sized: bool

    @property
    def own(self) -> list[str]:
        """The settings that users give as method.NAME."""
        supplied = (*SHARED, *map(self.roles.get, (Role.BACKBONE, Role.IMAGE_SIZE, Role.DISTANCE)))
        return [name for name in self.defaults if name not in supplied]


def declared(method: str) -> Declared:
    return _built_in(method) if method in METHODS.builtin else Declared(**_read(METHODS[method]))


@cache
def _built_in(method: str) -> Declared:
    """Importing torch takes longer than all the rest of a command that has nothing to train."""
    key = code_digest(METHODS.builtin[method], __name__)
    return Declared(**remembered(f"methods/{method}", key, lambda: _read(METHODS[method])))


@cache
def _read(cls: type["Hasher"]) -> dict[str, Any]:
    modules = sorted({base.__module__ for base in cls.__mro__ if hasattr(base, "search_space")})
    space = {name: list(values) for name, values in cls.search_space.items() if len(values)}
    return {
        "defaults": vars(cls()),
        "search_space": space,
        "roles": cls.roles(),
        "code": [*map(code_ref, modules)],
        "reference": cls.reference,
        "sized": cls.sized,
    }


def all_params(spec: RunSpec, distance: str = "cosine") -> dict[str, Any]:
    """The defaults, under what the run supplies, under the tuned choices, under what the user fixed."""
    method = declared(spec.method)
    values: dict[Role, Any] = {Role.DEVICE: spec.device, Role.DISTANCE: distance}
    if spec.finetune:
        values |= {Role.BACKBONE: spec.features.backbone, Role.IMAGE_SIZE: spec.features.size}
    supplied = {method.roles[role]: value for role, value in values.items() if role in method.roles}
    shared = {name: getattr(spec, name) for name in SHARED if method.sized or name != "bits"}
    return method.defaults | shared | supplied | (spec.tuned or {}) | spec.params


def deciding(spec: RunSpec, params: dict[str, Any]) -> dict[str, Any]:
    """The params in one spelling, and without the device, which is no part of an identity."""
    device = declared(spec.method).roles.get(Role.DEVICE)
    return {name: plain(value) for name, value in params.items() if name != device}


def changed_params(spec: RunSpec) -> dict[str, Any]:
    """The method's settings that the user moved from their defaults."""
    defaults = declared(spec.method).defaults
    return {k: v for k, v in sorted(deciding(spec, spec.params).items()) if v != plain(defaults[k])}


def open_space(spec: RunSpec) -> dict[str, list[Any]]:
    """The search space, less the settings that the user fixed."""
    return {k: values for k, values in declared(spec.method).search_space.items() if k not in spec.params}


def make_hasher(spec: RunSpec, distance: str = "cosine") -> "Hasher":
    from metahash_bench.hasher import create

    return create(spec.method, **all_params(spec, distance))
