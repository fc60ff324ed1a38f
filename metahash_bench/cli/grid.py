"""From overrides to each run's description. A method's setting multiplies only the methods that have it."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from metahash_bench.cli import overrides
from metahash_bench.cli.composing import GROUPS, Config, run_config
from metahash_bench.cli.overrides import Typed, is_launch
from metahash_bench.cli.presets import Presets
from metahash_bench.cli.reading import Reader, absolute
from metahash_bench.errors import InputError
from metahash_bench.registry import import_plugins
from metahash_bench.runs.hashers import declared
from metahash_bench.spec import RunSpec

MAX_RUNS = 100_000


def expand(typed: Typed, presets: Presets, base: Config) -> list[RunSpec]:
    """Hydra composes once for each choice of groups, since doing so for each run would cost 0.1 s.

    What `base` holds takes the place of the defaults.
    """
    typed = {key: text for key, text in typed.items() if not is_launch(key)}
    plugins = load_plugins(typed, base.get("plugins", []))
    names = [key for key in typed if key in GROUPS or ("." not in key and presets.files(key))]
    groups = {group: overrides.names(group, typed.pop(group), presets.names(group)) for group in names}
    methods = groups.pop("method", [])
    runs: list[RunSpec] = []
    for choice in _product(groups):
        config = run_config(presets, choice) | {
            key: value for key, value in base.items() if key not in choice
        }
        config["plugins"] = overrides.literal(plugins or load_plugins(typed, config["plugins"]))
        nodes = [_method(name, config, choice, presets) for name in methods] or [config["method"]]
        runs += _points(config, nodes, typed, MAX_RUNS - len(runs))
    return runs


def load_plugins(typed: Typed, otherwise: Any) -> list[str]:
    """All that are named, as a,b or [a,b], are imported together."""
    given = otherwise if isinstance(otherwise, list) else [otherwise]
    if (text := typed.get("plugins")) is not None:
        given = overrides.texts("plugins", text[1:-1] if text[:1] + text[-1:] == "[]" else text, path=True)
    names = [str(name).strip().replace("\\${", "${") for name in given if name]
    plugins = [absolute(name) if name.endswith(".py") else name for name in names]
    import_plugins(*plugins)
    return plugins


def check_method_keys(keys: Iterable[str], methods: list[str]) -> None:
    """Refuse a method.NAME that none of the methods has."""
    for key in (key for key in keys if key.startswith("method.")):
        choices = sorted({f"method.{name}" for method in {*methods} for name in declared(method).own})
        if key not in choices:
            names = ", ".join(dict.fromkeys(methods))
            advice = f"choose from: {', '.join(choices) or 'none'}"
            if key in ("method.backbone", "method.image_size"):
                advice = "to train a backbone, set finetune=true and choose it as in features=resnet18"
            raise InputError(f"{key} is no setting of {names}; {advice}")


def _method(name: str, config: Config, choice: dict[str, str], presets: Presets) -> Config:
    """Only a user's own file for a method needs composing."""
    if name in presets.files("method"):
        return run_config(presets, choice | {"method": name})["method"]
    return config["method"] | {"name": name}


def _points(config: Config, nodes: list[Config], typed: Typed, room: int) -> Iterator[RunSpec]:
    reader, composed = Reader(config), [config["method"], *nodes]
    shared = [key for key in typed if key != "plugins" and not key.startswith("method.")]
    reader.check_keys(shared, repr((config, nodes, typed)))
    in_files = {f"method.{key}" for node in composed for key in node if key != "name"}
    check_method_keys(in_files, [node["name"] for node in composed])

    axes = {key: _values(key, typed[key], key in reader.texts, key in reader.paths) for key in shared}
    variants = [variant for node in nodes for variant in _variants(node, typed)]
    if (count := math.prod(map(len, axes.values())) * len(variants)) > room:
        raise InputError(f"the grid has {count:,} or more points, and a sweep takes up to {MAX_RUNS:,}")
    return itertools.starmap(reader.spec, itertools.product(_product(axes), variants))


def _variants(node: Config, typed: Typed) -> Iterator[Config]:
    method, axes = declared(node["name"]), {}
    for name in method.own:
        if (key := f"method.{name}") in typed:
            axes[name] = _values(key, typed[key], isinstance(method.defaults[name], str))
    kept = {name: value for name, value in node.items() if name in ("name", *method.own)}
    return (kept | point for point in itertools.islice(_product(axes), MAX_RUNS + 1))


def _values(key: str, text: str, is_text: bool, is_path: bool = False) -> list[Any]:
    return overrides.texts(key, text, path=is_path) if is_text else overrides.values(key, text)


def _product(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
