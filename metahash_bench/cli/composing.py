"""Between Hydra's configuration and a run's description: the schema, composing, and reading the result."""

import os
import re
from dataclasses import MISSING, dataclass, fields, replace
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from metahash_bench.cli.overrides import literal, quoted
from metahash_bench.cli.presets import CONF, REGISTRIES, Presets
from metahash_bench.data.sources import is_path, source_settings
from metahash_bench.errors import InputError
from metahash_bench.limits import annotations, check, check_choice, states_limits
from metahash_bench.runs.hashers import SHARED, all_params, declared
from metahash_bench.spec import PARTS, Extractor, Protocol, RunSpec

Config = dict[str, Any]

GROUPS = ("dataset", "features", "protocol", "method")
LAUNCH = ("launcher", "workers", "jobs")


def schema() -> Config:
    def defaults(cls: type) -> Config:
        return {f.name: f.default for f in fields(cls) if f.default is not MISSING and f.name != "tuned"}

    more = {
        "plugins": [],
        "data_dir": literal(os.environ.get("METAHASH_DATA") or None),
        "workers": None,
        "jobs": None,
    }
    return {
        "method": {},
        "dataset": {},
        **defaults(RunSpec),
        **{k: defaults(cls) for k, cls in PARTS.items()},
        **more,
    }


def composed(presets: Presets, overrides: list[str]) -> DictConfig:
    """With Hydra's own settings. Each registered method and data source is an option of its group."""
    store = ConfigStore.instance()
    store.store("schema", schema())
    for (group, registry), key in zip(REGISTRIES.items(), ("name", "source"), strict=True):
        for name in {*registry.names()} - {*Presets().files(group)}:
            store.store(name, {key: name}, group)
    search = [f"hydra.searchpath=[{quoted(f'file://{presets.folder}')}]"] if presets.folder else []
    try:
        with initialize_config_dir(str(CONF), "metahash-bench", "1.3"):
            return compose("config", [*search, *overrides], return_hydra_config=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        cause = f"{str(error).partition('Config search path')[0]} {error.__cause__ or ''}"
        raise InputError(f"cannot compose the configuration: {cause}") from error


def run_config(presets: Presets, overrides: list[str]) -> Config:
    """As plain values, with the interpolations still in them."""
    config = composed(presets, overrides)
    plain: Any = OmegaConf.to_container(
        OmegaConf.masked_copy(config, [str(k) for k in config if k != "hydra"])
    )
    plain["method"] = {"name": plain["method"]} if isinstance(plain["method"], str) else plain["method"]
    for group in GROUPS:
        if not isinstance(plain[group], dict):
            raise InputError(
                f"to choose a {group} in a file, put `- override /{group}: NAME` in its defaults list"
            )
    return plain


def config_of(spec: RunSpec) -> Config:
    """The configuration that gives this description, with every default spelled out."""
    params = all_params(spec)
    method = {"name": spec.method} | {name: params[name] for name in declared(spec.method).own}
    return {key: value for key, value in spec.to_json().items() if key not in ("params", "tuned")} | {
        "method": method
    }


def dataset_defaults(source: str) -> Config:
    return {"source": source, "name": None} | {
        key: None if setting.default is setting.empty else setting.default
        for key, setting in source_settings(source).items()
    }


@dataclass(frozen=True)
class Keys:
    """The keys that a composed configuration takes besides the method's, and which are text or paths."""

    known: list[str]
    texts: set[str]
    paths: set[str]

    @classmethod
    def of(cls, config: Config) -> "Keys":
        check_choice(
            "dataset.source", source := config["dataset"].get("source"), REGISTRIES["dataset"].names()
        )
        parts = {f"{part}.{name}": hint for part, cls in PARTS.items() for name, hint in annotations(cls)}
        settings = {f"dataset.{key}": setting for key, setting in source_settings(source).items()}
        paths = {"data_dir", *(key for key, setting in settings.items() if is_path(setting))}
        parts |= {"dataset.name": str} | {
            k: str if isinstance(s.default, str) else s.annotation for k, s in settings.items()
        }
        texts = paths | {key for key, hint in parts.items() if hint in (str, str | None)}
        return cls([*schema(), "dataset.source", *parts], texts, paths)

    def check(self, key: str, everything: str) -> None:
        """A key of the user's own is welcome if an interpolation somewhere in `everything` uses it."""
        group, dot, _ = key.partition(".")
        if group in GROUPS and dot:
            check_choice("key", key, [known for known in self.known if known.startswith(f"{group}.")])
        elif not re.search(rf"\$\{{\s*{re.escape(group)}\b", everything):
            check_choice(
                "key",
                key,
                [*(k for k in self.known if "." not in k), "method.SETTING", "weighting", "launcher"],
            )


def spec_of(config: Config, keys: Keys, preset: Protocol) -> RunSpec:
    """`config` holds one run's values, and is used up. `preset` is the protocol that it started from."""
    method, fixed = config["method"]["name"], [name for name in config["method"] if name != "name"]
    before = {key: _at(config, key) for key in keys.texts}
    if "${" in repr(config):
        defaults = {name: value for name, value in declared(method).defaults.items() if name not in SHARED}
        config = _resolved(config | {"method": literal(defaults) | config["method"]})
    for key, value in before.items():
        if value == "???":
            raise InputError(f"these settings need {key}=…")
        if not isinstance(value, str | Path | None):
            raise InputError(f"{key} must be text, not {value!r}; in a YAML file, put it in quotes")
        if (found := _at(config, key)) is not None:  # paths are made absolute, since workers start elsewhere
            put(config, key, absolute(found) if key in keys.paths else str(found))
    protocol = _named(Protocol(**config["protocol"]), preset)
    own = {f.name: config[f.name] for f in fields(RunSpec) if f.name in config} | {"method": method}
    own |= {"dataset": _dataset(config), "features": Extractor(**config["features"]), "protocol": protocol}
    return RunSpec(**own, params={name: config["method"][name] for name in fixed})


def put(config: Config, key: str, value: Any) -> None:
    group, dot, rest = key.partition(".")
    if dot:
        put(inner := dict(config.get(group) or {}), rest, value)
    config[group] = inner if dot else value


def absolute(path: object) -> str:
    return str(Path(str(path)).expanduser().absolute())


def _at(config: Config, key: str) -> Any:
    group, dot, name = key.partition(".")
    return config[group].get(name) if dot else config[group]


def _resolved(config: Config) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.create(config, flags={"allow_objects": True}), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error


def _named(protocol: Protocol, preset: Protocol) -> Protocol:
    """Tables must show what was changed, as in "default k=1000"."""
    changed = {key: value for key, value in sorted(vars(protocol).items()) if value != getattr(preset, key)}
    if not changed or "name" in changed:
        return protocol
    words = (
        f"{key}={list(value) if isinstance(value, tuple) else value}".replace(" ", "")
        for key, value in changed.items()
    )
    return replace(protocol, name=" ".join([preset.name, *words]))


def _dataset(config: Config) -> Config:
    """Without the settings that are at their defaults."""
    dataset, source, data_dir = dict(config["dataset"]), config["dataset"]["source"], config["data_dir"]
    settings, defaults = source_settings(source), dataset_defaults(source)
    if data_dir and "download" in settings and dataset.get("path") is None:
        copies = [Path(data_dir, name) for name in (source, source.partition("_")[0])]
        if not (copy := next(filter(Path.exists, copies), None)):
            raise InputError(
                f"METAHASH_DATA or data_dir names {data_dir}, but {copies[-1]} does not exist; "
                "correct it, or set data_dir=null to download the data"
            )
        dataset["path"] = str(copy)
    for key, setting in settings.items():
        if dataset.get(key) is None and setting.default is setting.empty:
            raise InputError(f"dataset={source} needs dataset.{key}=…")
        if key in dataset and states_limits(setting.annotation):
            check(f"dataset.{key}", dataset[key], setting.annotation)
    return {"source": source} | {key: value for key, value in dataset.items() if value != defaults[key]}
