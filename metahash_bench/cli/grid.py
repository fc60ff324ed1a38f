"""From axes of values to the settings of each run. A setting multiplies only the methods that have it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from metahash_bench.bench.settings import Settings, method_defaults
from metahash_bench.cli.overrides import ALIASES, LAUNCH_KEYS, PATH_KEYS, Axes, method_names
from metahash_bench.cli.paths import CONF, presets
from metahash_bench.data.features import Extractor
from metahash_bench.data.protocol import Protocol
from metahash_bench.errors import InputError, check_choice, check_number
from metahash_bench.registry import import_plugin

GROUPS = ("dataset", "features", "protocol")
MAX_RUNS = 100_000


def expand(axes: Axes) -> list[Settings]:
    groups = {key: axes[key] for key in GROUPS if key in axes}
    values = {k: v for k, v in axes.items() if k not in GROUPS and k.partition(".")[0] != "method"}
    method_axes = {k.removeprefix("method."): v for k, v in axes.items() if k.startswith("method.")}
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(f"the grid has {count:,} points, and a sweep takes up to {MAX_RUNS:,}")
    for group, names in groups.items():
        for name in names:
            check_choice(group, name, presets(group))
    runs = []
    for choice in _product(groups):
        with initialize_config_dir(str(CONF), version_base="1.3"):
            config = compose("config", [f"{group}={name}" for group, name in choice.items()])
        for key in values:
            _check_key(config, key)
        OmegaConf.set_struct(config, False)
        preset = Protocol(**config.protocol)
        for point in _product(values):
            shared = _resolve(config, point)
            _name_protocol(shared["protocol"], preset)
            for method in method_names(axes.get("method", [shared.pop("method")])):
                known = method_defaults(method)
                own = {key: values for key, values in method_axes.items() if key in known}
                runs += [Settings(**shared, method=method, params=params) for params in _product(own)]
    return runs


def check_method_keys(axes: Axes, runs: list[Settings]) -> None:
    """Refuse a method setting that none of the runs' methods has."""
    known = {key for method in {run.method for run in runs} for key in method_defaults(method)}
    choices = sorted(f"method.{key}" for key in known - {"bits", "seed"})
    for key in axes:
        if key.startswith("method.") and key not in choices:
            methods = ", ".join(dict.fromkeys(run.method for run in runs))
            raise InputError(f"{key} is no setting of {methods}; choose from: {', '.join(choices) or 'none'}")


def _product(axes: Axes) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _check_key(config: DictConfig, key: str) -> None:
    group, dot, _ = key.partition(".")
    if key == "experiment":
        raise InputError("run a study with `sweep NAME`, or file runs under a name with --experiment NAME")
    if dot and group in GROUPS:
        kind = {"features": Extractor, "protocol": Protocol}.get(group)
        names = [field.name for field in fields(kind)] if kind else list(config[group])
        check_choice("key", key, [f"{group}.{name}" for name in names])
    else:
        check_choice("key", key, [*config, "method.SETTING", next(iter(ALIASES)), *LAUNCH_KEYS])


def _resolve(config: DictConfig, point: dict[str, Any]) -> dict[str, Any]:
    try:
        for key, value in point.items():
            OmegaConf.update(config, key, value, merge=False)
        shared: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise InputError(f"dataset={config.dataset.source} needs {error.full_key}=…") from error
    except OmegaConfBaseException as error:
        raise InputError(f"cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error
    check_number("imbalance", shared["imbalance"], 1)
    check_number("noise", shared["noise"], 0, 1)
    check_choice("finetune", shared["finetune"], (True, False))
    check_choice("device", shared["device"], ("auto", "cpu", "cuda"))
    Protocol(**shared["protocol"]).check()
    Extractor(**shared["features"]).check()
    if shared["finetune"] and None in (shared["features"]["backbone"], shared["features"]["size"]):
        raise InputError("finetune=true needs a backbone and a size, such as features=resnet18")
    _anchor_paths(shared)
    for plugin in shared["plugins"]:
        import_plugin(plugin)
    return dict(shared)


def _name_protocol(protocol: dict[str, Any], preset: Protocol) -> None:
    """Tables must show what was changed, as in "default k=1000"."""
    if protocol["name"] == preset.name:
        changed = (
            f"{key}={value}" for key, value in sorted(protocol.items()) if value != getattr(preset, key)
        )
        protocol["name"] = " ".join([preset.name, *changed])


def _anchor_paths(shared: dict[str, Any]) -> None:
    """Make paths absolute, since workers and later reports start elsewhere."""

    def absolute(path: object) -> str:
        return str(Path(str(path)).expanduser().absolute())

    dataset, data_dir = shared["dataset"], shared.pop("data_dir")
    if data_dir is not None and dataset.get("path", "") is None:
        copy = Path(absolute(data_dir)) / dataset["source"].removesuffix("_coarse")
        dataset["path"] = copy if copy.exists() else None
    for key in dataset:
        if f"dataset.{key}" in PATH_KEYS and dataset[key] is not None:
            dataset[key] = absolute(dataset[key])
    plugins = shared["plugins"] if isinstance(shared["plugins"], list) else [shared["plugins"]]
    shared["plugins"] = [absolute(name) if str(name).endswith(".py") else str(name) for name in plugins]
