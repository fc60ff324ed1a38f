"""From a composed configuration and one point of a grid to the description of a run."""

import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from metahash_bench.cli.composing import GROUPS, Config, schema
from metahash_bench.cli.overrides import literal
from metahash_bench.cli.presets import Presets
from metahash_bench.data.sources import check_given, is_path, source_settings
from metahash_bench.errors import InputError
from metahash_bench.limits import annotations, check, check_choice, states_limits
from metahash_bench.runs.hashers import declared
from metahash_bench.spec import PARTS, Extractor, Protocol, RunSpec


class Reader:
    """`values` holds all but the method, under keys such as protocol.k. `texts` include the `paths`."""

    def __init__(self, config: Config) -> None:
        self.source = config["dataset"].get("source")
        self.settings = source_settings(self.source)
        self.defaults = {k: None if s.default is s.empty else s.default for k, s in self.settings.items()}
        self.defaults["name"] = None
        self.preset = _preset(config["protocol"])
        dataset = literal(self.defaults) | config["dataset"]
        self.values = _flat(config | {"dataset": dataset, "method": {}}) | {"protocol.name": self.preset.name}

        types = {f"{part}.{name}": hint for part, cls in PARTS.items() for name, hint in annotations(cls)}
        types |= {"dataset.source": str, "dataset.name": str}
        for key, setting in self.settings.items():
            types[f"dataset.{key}"] = str if isinstance(setting.default, str) else setting.annotation
        self.known = [*schema(), *types]
        self.paths = {"data_dir"} | {
            f"dataset.{k}" for k, setting in self.settings.items() if is_path(setting)
        }
        self.texts = self.paths | {key for key, hint in types.items() if hint in (str, str | None)}

    def check_keys(self, typed: list[str], everything: str) -> None:
        """A key of the user's own is welcome if an interpolation somewhere in `everything` uses it."""
        used = set(re.findall(r"\$\{\s*([\w.]+)", everything))
        for key in [*typed, *self.values]:
            group, dot, _ = key.partition(".")
            if dot and group in GROUPS:
                check_choice("key", key, [known for known in self.known if known.startswith(f"{group}.")])
            elif not (key in used or (key in self.values and group in {k.partition(".")[0] for k in used})):
                plain = [known for known in self.known if "." not in known]
                check_choice("key", key, [*plain, "method.SETTING", "weighting", "launcher"])

    def spec(self, point: Config, method: Config) -> RunSpec:
        values = self.values | point
        for key in self.texts:
            if values[key] == "???":
                raise InputError(f"these settings need {key}=…")
            if not isinstance(values[key], str | Path | None):
                raise InputError(f"{key} must be text, not {values[key]!r}; in a YAML file, put it in quotes")
        config: Config = _nested(values) | {"method": method}
        if "${" in repr(config):
            config = _resolved(config | {"method": literal(declared(method["name"]).defaults) | method})
        for key in self.texts:  # paths are made absolute, since workers and later reports start elsewhere
            group, _, name = key.rpartition(".")
            if (node := config.get(group, config))[name] is not None:
                node[name] = absolute(node[name]) if key in self.paths else str(node[name])
        return RunSpec(
            dataset=self._dataset(config["dataset"], config["data_dir"]),
            features=Extractor(**config["features"]),
            protocol=self._named(Protocol(**config["protocol"])),
            method=method["name"],
            params={name: config["method"][name] for name in method if name != "name"},
            **{f.name: config[f.name] for f in fields(RunSpec) if f.name in config and f.name not in GROUPS},
        )

    def _named(self, protocol: Protocol) -> Protocol:
        """Tables must show what was changed, as in "default k=1000"."""
        changed = {k: v for k, v in sorted(vars(protocol).items()) if v != getattr(self.preset, k)}
        if not changed or "name" in changed:
            return protocol
        words = [f"{key}={literal(value)}".replace(" ", "") for key, value in changed.items()]
        return replace(protocol, name=" ".join([self.preset.name, *words]))

    def _dataset(self, dataset: Config, data_dir: str | None) -> Config:
        """Without the settings that are at their defaults."""
        if dataset["source"] != self.source:
            raise InputError(f"choose the source with dataset={dataset['source']}")
        if data_dir and "download" in self.settings and dataset.get("path", "") is None:
            copies = [Path(data_dir, name) for name in (self.source, self.source.partition("_")[0])]
            if not any(map(Path.exists, copies)):
                raise InputError(
                    f"METAHASH_DATA or data_dir names {data_dir}, but {copies[-1]} does not exist; "
                    "correct it, or set data_dir=null to download the data"
                )
            dataset["path"] = str(next(filter(Path.exists, copies)))
        for key, setting in self.settings.items():
            check_given(self.source, setting, dataset[key])
            if states_limits(setting.annotation):
                check(f"dataset.{key}", dataset[key], setting.annotation)
        return {k: v for k, v in dataset.items() if k == "source" or v != literal(self.defaults[k])}


def absolute(path: object) -> str:
    return str(Path(str(path)).expanduser().absolute())


def _preset(protocol: Config) -> Protocol:
    """What the protocol's name stands for: one of our files, or else these settings."""
    first, *changes = str(protocol["name"]).split(" ")
    if all("=" in change for change in changes) and (file := Presets().files("protocol").get(first)):
        return Protocol(**yaml.safe_load(file.read_bytes()))
    names = [field.name for field in fields(Protocol)]
    return Protocol(**{name: protocol[name] for name in names if "${" not in str(protocol[name])})


def _flat(config: Config, prefix: str = "") -> Config:
    values: Config = {}
    for key, value in config.items():
        is_node = isinstance(value, dict) and prefix != "dataset."
        values |= _flat(value, f"{prefix}{key}.") if is_node else {f"{prefix}{key}": value}
    return values


def _nested(values: Config) -> Config:
    config: Config = {}
    for key, value in values.items():
        *path, name = key.split(".")
        node = config
        for step in path:
            node = node.setdefault(step, {})
        node[name] = value
    return config


def _resolved(config: Config) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.create(config, flags={"allow_objects": True}), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error
