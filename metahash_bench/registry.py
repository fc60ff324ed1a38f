"""Method name → class. Modules are imported only when their method is asked for."""

import ast
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module, metadata, util
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from metahash_bench.errors import InputError, check_choice

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

ENTRY_POINT_GROUP = "metahash_bench.methods"

_METHODS = Path(__file__).parent / "methods"
_classes: dict[str, type["Hasher"]] = {}
H = TypeVar("H", bound="type[Hasher]")


def register(name: str) -> Callable[[H], H]:
    """Class decorator that makes a hasher available under `name`."""
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise InputError(f"a method name holds letters, digits and _, and starts with a letter; not {name!r}")

    def add(cls: H) -> H:
        owner = _classes[name].__module__ if name in _classes else _builtins().get(name, cls.__module__)
        if owner != cls.__module__:
            raise InputError(f"the method name {name!r} is taken by {owner}")
        cls.name = name
        _classes[name] = cls
        return cls

    return add


@cache
def _builtins() -> dict[str, str]:
    return {path.stem: f"metahash_bench.methods.{path.stem}" for path in _METHODS.glob("[a-z]*.py")}


@cache
def _modules() -> dict[str, str]:
    return {
        point.name: point.module for point in metadata.entry_points(group=ENTRY_POINT_GROUP)
    } | _builtins()


def list_methods() -> list[str]:
    """The names of all built-in, installed and imported methods."""
    return sorted({*_modules(), *_classes})


def describe(name: str) -> str:
    """The docstring of a method's class. A built-in one is read without importing it."""
    if name not in _builtins():
        return (method_class(name).__doc__ or "").strip()
    tree = ast.parse((_METHODS / f"{name}.py").read_bytes())
    registered = (
        node
        for node in tree.body
        if isinstance(node, ast.ClassDef) and f"register({name!r})" in map(ast.unparse, node.decorator_list)
    )
    return ast.get_docstring(next(registered)) or ""


def method_class(name: str) -> type["Hasher"]:
    if name not in _classes:
        check_choice("method", name, list_methods())
        import_module(_modules()[name])
        if name not in _classes:
            raise InputError(f"{_modules()[name]} does not register a method named {name!r}")
    return _classes[name]


def import_plugin(source: str) -> None:
    """Import a user's `.py` file or module, so that the methods in it register."""
    if not source.endswith(".py"):
        if util.find_spec(source.partition(".")[0]) is None:
            raise InputError(f"the plug-in {source!r} is neither a .py file nor an installed module")
        import_module(source)
        return
    path = Path(source).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"the plug-in file {source} does not exist")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    found = import_module(path.stem).__file__
    if found is None or Path(found).resolve() != path:
        raise InputError(f"rename the plug-in {source}: another module is called {path.stem!r}")


def create(name: str, **params: Any) -> "Hasher":
    """An unfitted hasher, for example `create("pca_abq", bits=32, seed=0, lam=0.75)`."""
    hasher = method_class(name)()
    known = hasher.get_params()
    for key in params:
        check_choice(f"{name} setting", key, known)
    hasher.__dict__.update(params)
    hasher.check()
    return hasher


def load(path: str | Path) -> "Hasher":
    """Open a file written by `Hasher.save`. Nothing in the file is run."""
    from metahash_bench.hasher import FORMAT_VERSION
    from metahash_bench.storage import load_arrays

    header, arrays = load_arrays(Path(path), "hasher", FORMAT_VERSION)
    hasher = create(header["method"], **header["params"])
    hasher.set_state(header["values"] | arrays)
    return hasher
