"""A study: a YAML file of overrides, from conf/experiment or the user's own."""

from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from metahash_bench.cli.composing import Config
from metahash_bench.cli.grid import check_method_keys, expand
from metahash_bench.cli.overrides import Typed, is_launch, names, parse, quoted
from metahash_bench.cli.presets import CONF, Presets
from metahash_bench.errors import InputError
from metahash_bench.limits import check_choice
from metahash_bench.progress import say
from metahash_bench.runs import tuning
from metahash_bench.runs.hashers import open_space
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.tracking import DEFAULT_EXPERIMENT
from metahash_bench.spec import RunSpec
from metahash_bench.storage import home

KEYS = ("question", "common", "grids", "tune", "trials")


@dataclass(frozen=True)
class Study:
    """Each of `grids` is a multirun on top of `common`. `tune` narrows them to where tuning takes place."""

    name: str = DEFAULT_EXPERIMENT
    presets: Presets = field(default_factory=Presets)
    published: bool = False
    question: str = ""
    common: list[str] = field(default_factory=list)
    grids: list[list[str]] = field(default_factory=lambda: [[]])
    tune: list[str] = field(default_factory=list)
    trials: int = 8

    def specs(self, overrides: list[str], *, narrowed: bool = False) -> list[RunSpec]:
        """The user's overrides replace the study's values for the same keys."""
        typed, common, grids = parse(overrides), parse(self.common), list(map(parse, self.grids))
        narrowing = parse(self.tune if narrowed else [])
        expanded = [expand(common | grid | narrowing | typed, self.presets, {}) for grid in grids]
        if "method" in typed:
            expanded = self._where_they_belong(expanded, [common | grid for grid in grids])
        else:
            for grid, own in zip(grids, expanded, strict=True):
                check_method_keys(grid, [run.method for run in own])
        runs = [run for own in expanded for run in own]
        check_method_keys(typed if "method" in typed else common | typed, [run.method for run in runs])
        return runs

    def launch_overrides(self, overrides: list[str]) -> Typed:
        typed = parse(self.common) | parse(overrides)
        return {key: text for key, text in typed.items() if is_launch(key) or key == "experiment"}

    @property
    def choices_file(self) -> Path:
        """Where `tune` writes."""
        return home() / "tuned" / f"{self.name}.json"

    def choices_in_use(self) -> Path | None:
        """The user's own choices, or else those that the study was published with."""
        published = [CONF / "tuned" / self.choices_file.name] if self.published else []
        return next(filter(Path.exists, [self.choices_file, *published]), None)

    def tuned(self, specs: list[RunSpec], loader: Loader) -> list[RunSpec]:
        """Apply the study's choices, and say which methods go without."""
        if not (path := self.choices_in_use()):
            return specs
        specs, unchecked = tuning.with_choices(specs, tuning.read_choices(path), loader)
        if untuned := sorted({spec.method for spec in specs if spec.tuned is None and open_space(spec)}):
            say(
                f"warning: {', '.join(untuned)} run untuned: `tune` has chosen nothing for this data and code"
            )
        if unchecked:
            say(
                f"warning: {', '.join(sorted(unchecked))} use choices of an earlier release, "
                "which cannot be checked against data and code; `tune` chooses anew"
            )
        return specs

    def _where_they_belong(self, expanded: list[list[RunSpec]], grids: list[Typed]) -> list[list[RunSpec]]:
        """A chosen method runs in the grids that list it, and a new one wherever the first grid's do."""
        options = self.presets.names("method")
        listed = [names("method", grid["method"], options) if "method" in grid else [] for grid in grids]
        known = {name for own in listed for name in own}
        return [
            [run for run in runs if run.method in own or (run.method not in known and own == listed[0])]
            for runs, own in zip(expanded, listed, strict=True)
        ]


def chosen_study(args: Namespace) -> Study | None:
    """The study that the command names, first or as +experiment=NAME, which is taken out of `args`."""
    name = getattr(args, "study", None)
    if name and "=" in name and not Path(name).is_file():  # left out before overrides, as in `sweep bits=32`
        args.overrides.insert(0, name)
        name = None
    if typed := parse(args.overrides).get("experiment"):
        if name or "," in typed:
            raise InputError("name one study for each command")
        name = typed
        args.overrides = [text for text in args.overrides if not text.lstrip("+").startswith("experiment=")]
    if name is None and "study" not in args:
        return None
    return load_study(name or DEFAULT_EXPERIMENT, Presets(args.config_dir))


def load_study(name: str, presets: Presets = Presets()) -> Study:  # noqa: B008 (it is frozen)
    path, named = Path(name).expanduser(), not name.lower().endswith((".yaml", ".yml"))
    if named:
        check_choice("study", name, presets.names("experiment"))
        path = presets.files("experiment")[name]
    try:
        with path.open("rb") as file:
            content: Any = OmegaConf.to_container(OmegaConf.load(file))
    except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
        raise InputError(f"cannot read the study {path}: {error}") from error
    if not isinstance(content, dict) or not content:
        raise InputError(f"the study {path} must hold keys, such as common and grids")
    if named and not content.keys() & {*KEYS}:
        content = {"common": _overlay(name, content)}
    for key in content:
        check_choice(f"key in {path.name}", key, KEYS)
    study = Study(path.stem, presets, path.resolve().is_relative_to(CONF), **content)
    grids = study.grids if isinstance(study.grids, list) and study.grids else [None]
    for overrides in (study.common, study.tune, *grids):
        if not isinstance(overrides, list) or not all(isinstance(t, str) and "=" in t for t in overrides):
            raise InputError(
                f"in {path}, common, tune and each of grids must be lists with one `- key=value` to a line; "
                f"found {overrides!r}"
            )
    return study


def _overlay(name: str, content: Config) -> list[str]:
    """An experiment in Hydra's own style. Its plug-ins must register before it is composed."""
    overrides = {"experiment": quoted(name)} | (
        content.get("hydra", {}).get("sweeper", {}).get("params") or {}
    )
    if plugins := content.get("plugins"):
        overrides["plugins"] = ",".join(map(quoted, plugins if isinstance(plugins, list) else [plugins]))
    return [f"{key}={text}" for key, text in overrides.items()]
