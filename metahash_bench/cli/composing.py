"""Composing the configuration with Hydra, over a schema that comes from the description of a run."""

import os
from dataclasses import MISSING, fields
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from metahash_bench.cli.overrides import literal, quoted
from metahash_bench.cli.presets import CONF, REGISTRIES, Presets
from metahash_bench.errors import InputError
from metahash_bench.runs.hashers import all_params, declared
from metahash_bench.spec import PARTS, RunSpec

Config = dict[str, Any]

GROUPS = ("dataset", "features", "protocol", "method")


def schema() -> Config:
    def defaults(cls: type) -> Config:
        return {f.name: f.default for f in fields(cls) if f.default is not MISSING and f.name != "tuned"}

    parts = {name: defaults(cls) for name, cls in PARTS.items()}
    data_dir = literal(os.environ.get("METAHASH_DATA") or None)
    others = {"plugins": [], "data_dir": data_dir, "workers": None, "jobs": None}
    return {"method": {}, "dataset": {}, **defaults(RunSpec), **parts, **others}


def composed(presets: Presets, overrides: list[str]) -> DictConfig:
    """With Hydra's own settings. Each registered method and data source is an option of its group."""
    store = ConfigStore.instance()
    store.store("schema", schema(), replace=True)
    for group, key in (("method", "name"), ("dataset", "source")):
        for name in {*REGISTRIES[group].names()} - {*Presets().files(group)}:
            store.store(name, {key: name}, group, replace=True)
    search = [f"hydra.searchpath=[{quoted(f'file://{presets.folder}')}]"] if presets.folder else []
    try:
        with initialize_config_dir(str(CONF), "metahash-bench"):
            return compose("config", [*search, *overrides], return_hydra_config=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        cause = f"{str(error).partition('Config search path')[0]} {error.__cause__ or ''}"
        raise InputError(f"cannot compose the configuration: {cause}") from error


def run_config(presets: Presets, choice: dict[str, str]) -> Config:
    """For an option of each group: plain values, with the interpolations still in them."""
    words = {group: f"{group}={quoted(name)}" for group, name in choice.items()}
    overrides = [f"+{words.pop('experiment')}"] if "experiment" in words else []
    # A group that is not among the defaults takes a plus, and the experiment may have put it there.
    present = composed(presets, overrides).hydra.runtime.choices if words.keys() - {*GROUPS} else GROUPS
    overrides += [word if group in present else f"+{word}" for group, word in words.items()]
    config: Any = OmegaConf.to_container(composed(presets, overrides))
    del config["hydra"]
    if isinstance(config["method"], str):
        config["method"] = {"name": config["method"]}
    for group in GROUPS:
        if not isinstance(config[group], dict):
            raise InputError(f"a file chooses a {group} with `- override /{group}: NAME` among its defaults")
    return config


def config_of(spec: RunSpec) -> Config:
    """The configuration that gives this description, with the method's defaults spelled out."""
    config, params = spec.to_json(), all_params(spec)
    del config["params"], config["tuned"]
    config["method"] = {"name": spec.method} | {name: params[name] for name in declared(spec.method).own}
    return config
