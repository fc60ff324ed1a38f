"""Run identity: which runs a list of settings asks for, and what would make each one outdated."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from metahash_bench.bench.inputs import Inputs, Loader
from metahash_bench.bench.settings import Settings, method_defaults
from metahash_bench.digest import Source, code_digest, digest, source_of
from metahash_bench.errors import InputError, check_number
from metahash_bench.hasher import Hasher
from metahash_bench.registry import method_class

PIPELINE = "metahash_bench.bench.pipeline"
OWN_COLUMN = ("weighting", "lam")


@dataclass(frozen=True)
class Planned:
    """`cell` is the run's place in the tables; `identity` also covers the data and code that fill it."""

    identity: str
    cell: str
    name: str
    settings: Settings
    columns: dict[str, Any]
    inputs: str
    code: str
    sources: list[Source]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"settings": vars(self.settings)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Planned":
        values: dict[str, Any] = {**stored, "settings": Settings(**stored["settings"])}
        return cls(**values)


def plan(all_settings: Iterable[Settings], loader: Loader) -> list[Planned]:
    """Check every setting and give each distinct cell its identity. Nothing is extracted or trained."""
    hashers = [(settings, settings.hasher()) for settings in all_settings]
    code_of = cache(_method_code)
    runs: dict[tuple[str, str], Planned] = {}
    for settings, hasher in hashers:
        check_number("threads", settings.threads, 1, 4096, whole=True)
        if settings.params.keys() & {"backbone", "image_size"}:
            raise InputError("to train a backbone, set finetune=true and choose it as in features=resnet18")
        inputs = loader.inputs(settings)
        code, sources = code_of(settings.method)
        params = {key: _number(value) for key, value in vars(hasher).items() if key != "device"}
        identity = digest(inputs.digest, settings.method, repr(params), settings.threads, code)
        columns = _columns(settings, params, hasher, inputs)
        place = [
            columns[key] for key in ("dataset", "features", "protocol", "method", "variant", *OWN_COLUMN)
        ]
        axes = [columns[key] for key in ("bits", "imbalance", "noise", "seed")]
        cell = digest(place, axes, vars(inputs.source.extractor), vars(inputs.protocol))
        run = Planned(identity, cell, _name(columns), settings, columns, inputs.digest, code, sources)
        runs.setdefault((cell, identity), run)
    return list(runs.values())


def _method_code(method: str) -> tuple[str, list[Source]]:
    modules = {cls.__module__ for cls in method_class(method).__mro__ if issubclass(cls, Hasher)}
    sources = [source_of(module) for module in sorted({PIPELINE, *modules})]
    return code_digest(*sources), sources


def _number(value: Any) -> Any:
    """1.0 and 1 are one setting."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def changed_params(settings: Settings) -> dict[str, Any]:
    """The method settings that the user moved from their defaults."""
    defaults = method_defaults(settings.method)
    changed = {k: _number(v) for k, v in sorted(settings.params.items()) if v != defaults[k]}
    return {key: value for key, value in changed.items() if key != "device"}


def _columns(settings: Settings, params: dict[str, Any], hasher: Hasher, inputs: Inputs) -> dict[str, Any]:
    protocol, split = vars(inputs.protocol), inputs.split
    variant = {key: value for key, value in changed_params(settings).items() if key not in OWN_COLUMN}
    variant |= {"tuned": True} if settings.tuned is not None else {}
    variant |= {"threads": settings.threads} if settings.threads != 1 else {}
    own = {key: value for key, value in params.items() if key not in ("bits", "seed", *OWN_COLUMN)}
    own |= {"tuned": settings.tuned is not None} if hasher.search_space else {}
    return {
        "dataset": inputs.source.dataset.name,
        "features": inputs.source.label,
        "protocol": protocol["name"],
        "method": settings.method,
        "weighting": params.get("weighting", ""),
        "lam": params.get("lam"),
        "variant": ";".join(f"{key}={value}" for key, value in variant.items()),
        "bits": params["bits"],
        "imbalance": _number(settings.imbalance),
        "noise": _number(settings.noise),
        "seed": params["seed"],
        "truth": protocol["truth"],
        "k": protocol["k"],
        "database_codes": "learned" if params.get("learned_database") else "encoded",
        "realised_imbalance": round(split.realised_ratio, 3),
        "training_rows": len(split.train),
        "queries_in_training": inputs.queries_in_training,
        "comparison": digest(inputs.source.digest, protocol),
        "split": split.digest,
        "default_weighting": method_defaults(settings.method).get("weighting", ""),
        **{f"method.{key}": value for key, value in own.items()},
    }


def method_label(columns: dict[str, Any], hidden: Iterable[str] = ()) -> str:
    """For example "csq + meta" or "pca_abq λ=0.75". `hidden` settings are left out."""
    words = [columns["method"]]
    if columns["weighting"] != columns["default_weighting"]:
        words.append(f"+ {columns['weighting']}")
    if columns["lam"] is not None:
        words.append(f"λ={columns['lam']}")
    settings = filter(None, columns["variant"].split(";"))
    return " ".join([*words, *(text for text in settings if text.partition("=")[0] not in hidden)])


def _name(columns: dict[str, Any]) -> str:
    noise = f" noise={columns['noise']}" if columns["noise"] else ""
    setting = f"{columns['bits']}b IF={columns['imbalance']}{noise} seed={columns['seed']}"
    return f"{method_label(columns, ['tuned'])} {columns['dataset']} {setting}"
