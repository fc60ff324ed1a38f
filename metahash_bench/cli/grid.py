"""From overrides to the description of each run. A method's setting multiplies only the methods that have it."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import yaml

from metahash_bench.cli import overrides
from metahash_bench.cli.composing import (
    GROUPS,
    LAUNCH,
    Config,
    Keys,
    absolute,
    composed,
    dataset_defaults,
    put,
    run_config,
    spec_of,
)
from metahash_bench.cli.overrides import Typed
from metahash_bench.cli.presets import Presets
from metahash_bench.errors import InputError
from metahash_bench.limits import check_choice
from metahash_bench.registry import import_plugins
from metahash_bench.runs.hashers import declared
from metahash_bench.spec import Protocol, RunSpec

MAX_RUNS = 100_000


def is_launch(key: str) -> bool:
    """Whether a key says where to run, and not what."""
    return key in LAUNCH or key.lstrip("+").startswith(("hydra.", "hydra/"))


def expand(typed: Typed, presets: Presets, base: Config | None = None) -> list[RunSpec]:
    """Hydra composes once for each choice of groups, since doing so for each run would cost 0.1 s.

    `base` takes the place of the defaults.
    """
    typed = {key: text for key, text in typed.items() if not is_launch(key)}
    plugins = import_typed_plugins(typed, base["plugins"] if base else [])
    groups = {
        key: _options(key, text, presets)
        for key, text in typed.items()
        if key in GROUPS or ("." not in key and presets.files(key))
    }
    methods, runs = groups.pop("method", None), list[RunSpec]()
    for choice in _product(groups):
        chosen = _overrides(choice, presets)
        config = run_config(presets, chosen)
        config |= {key: value for key, value in (base or {}).items() if key not in choice}
        config["plugins"] = overrides.literal(
            plugins if "plugins" in typed else import_typed_plugins({}, config["plugins"])
        )
        nodes = (
            [_method(name, config, chosen, presets) for name in methods] if methods else [config["method"]]
        )
        own = {key: text for key, text in typed.items() if key not in (*groups, "method", "plugins")}
        runs += _points(config, nodes, own, MAX_RUNS - len(runs))
    return runs


def import_typed_plugins(typed: Typed, otherwise: Any) -> list[str]:
    """All that are named, as a,b or [a,b], are imported together."""
    given = otherwise if isinstance(otherwise, list) else [otherwise]
    if (text := typed.get("plugins")) is not None:
        given = overrides.texts("plugins", text[1:-1] if text[:1] + text[-1:] == "[]" else text, path=True)
    names = [str(name).strip().replace("\\${", "${") for name in given if name]
    import_plugins(*(plugins := [absolute(name) if name.endswith(".py") else name for name in names]))
    return plugins


def check_method_keys(keys: list[str], methods: list[str]) -> None:
    """Refuse a method.NAME that none of the methods has."""
    choices = sorted({f"method.{name}" for method in methods for name in declared(method).own})
    for key in keys:
        if key.startswith("method.") and key not in choices:
            if key in ("method.backbone", "method.image_size"):
                raise InputError(
                    "to train a backbone, set finetune=true and choose it as in features=resnet18"
                )
            names = ", ".join(dict.fromkeys(methods))
            raise InputError(f"{key} is no setting of {names}; choose from: {', '.join(choices) or 'none'}")


def _points(config: Config, nodes: list[Config], typed: Typed, room: int) -> Iterator[RunSpec]:
    keys, everything = Keys.of(config), repr((config, nodes, typed))
    config["dataset"] = overrides.literal(dataset_defaults(config["dataset"]["source"])) | config["dataset"]
    shared = {key: text for key, text in typed.items() if not key.startswith("method.")}
    for key in [*shared, *config, *(f"{group}.{name}" for group in GROUPS[:3] for name in config[group])]:
        keys.check(key, everything)
    in_files = [f"method.{name}" for node in (config["method"], *nodes) for name in node if name != "name"]
    if in_files:
        check_method_keys(in_files, [node["name"] for node in (config["method"], *nodes)])
    axes = {key: _values(key, text, key in keys.texts, key in keys.paths) for key, text in shared.items()}
    variants = [variant for node in nodes for variant in _variants(node, typed)]
    if (count := math.prod(map(len, axes.values())) * len(variants)) > room:
        raise InputError(f"the grid has {count:,} or more points, and a sweep takes up to {MAX_RUNS:,}")
    preset = _preset(config["protocol"])
    config["protocol"]["name"] = preset.name
    for point, variant in itertools.product(_product(axes), variants):
        run = config | {"method": variant}
        for key, value in point.items():
            put(run, key, value)
        yield spec_of(run, keys, preset)


def _variants(node: Config, typed: Typed) -> Iterator[Config]:
    method = declared(node["name"])
    known = {name: typed[f"method.{name}"] for name in method.own if f"method.{name}" in typed}
    axes = {n: _values(f"method.{n}", text, isinstance(method.defaults[n], str)) for n, text in known.items()}
    kept = {name: value for name, value in node.items() if name in ("name", *method.own)}
    return (kept | point for point in itertools.islice(_product(axes), MAX_RUNS + 1))


def _values(key: str, text: str, is_text: bool, is_path: bool = False) -> list[Any]:
    return overrides.texts(key, text, path=is_path) if is_text else overrides.values(key, text)


def _options(group: str, text: str, presets: Presets) -> list[str]:
    found = overrides.names(group, text, options := presets.names(group))
    for name in found:
        check_choice(group, name, options)
    return found


def _overrides(choice: dict[str, str], presets: Presets) -> list[str]:
    """A group that is not among the defaults yet takes a plus. An experiment may put it there."""
    words = {group: f"{group}={overrides.quoted(name)}" for group, name in choice.items()}
    first = [f"+{words.pop('experiment')}"] if "experiment" in words else []
    present = composed(presets, first).hydra.runtime.choices if words.keys() - {*GROUPS} else GROUPS
    return [*first, *("+" * (group not in present) + word for group, word in words.items())]


def _method(name: str, config: Config, chosen: list[str], presets: Presets) -> Config:
    if name in presets.files("method"):
        return run_config(presets, [*chosen, f"method={overrides.quoted(name)}"])["method"]
    return config["method"] | {"name": name}


def _preset(protocol: Config) -> Protocol:
    """What the protocol's name stands for: one of our files, or else these settings."""
    first, *changes = str(protocol["name"]).split(" ")
    if all("=" in change for change in changes) and (file := Presets().files("protocol").get(first)):
        return Protocol(**yaml.safe_load(file.read_bytes()))
    return Protocol(**{key: value for key, value in protocol.items() if "${" not in str(value)})


def _product(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
