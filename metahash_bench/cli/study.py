"""A study: a YAML file of overrides, from conf/experiment or the user's own."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from metahash_bench.bench.settings import Settings
from metahash_bench.bench.tuning import read_choices
from metahash_bench.cli.grid import check_method_keys, expand
from metahash_bench.cli.overrides import method_names, parse, split_launch
from metahash_bench.cli.paths import CONF, presets
from metahash_bench.errors import InputError, check_choice
from metahash_bench.storage import home


@dataclass(frozen=True)
class Study:
    """Each of `grids` is a multirun on top of `common`. `tune` narrows them to where tuning takes place."""

    name: str
    question: str = ""
    common: list[str] = field(default_factory=list)
    grids: list[list[str]] = field(default_factory=lambda: [[]])
    tune: list[str] = field(default_factory=list)
    trials: int = 8

    def settings(self, overrides: list[str], *, tuning: bool = False) -> list[Settings]:
        """The user's overrides replace the study's values for the same keys."""
        typed, narrowed = (
            parse(split_launch(texts)[0]) for texts in (overrides, self.tune if tuning else [])
        )
        common = parse(split_launch(self.common)[0])
        grids = list(map(parse, self.grids))
        expanded = [expand(common | grid | narrowed | typed) for grid in grids]
        if "method" in typed:
            expanded = _where_they_belong(expanded, [(common | grid).get("method") for grid in grids])
        else:
            for grid, own in zip(grids, expanded, strict=True):
                check_method_keys(grid, own)
        runs = [run for own in expanded for run in own]
        check_method_keys(typed if "method" in typed else common | typed, runs)
        return runs

    def launch_overrides(self, overrides: list[str]) -> list[str]:
        return split_launch([*self.common, *overrides])[1]

    def choices_file(self) -> Path:
        """Where `tune` writes."""
        return home() / "tuned" / f"{self.name}.json"

    def choices_in_use(self) -> Path | None:
        """The user's own choices, or else those that the study was published with."""
        found = (self.choices_file(), CONF / "tuned" / f"{self.name}.json")
        return next((path for path in found if path.exists()), None)

    def choices(self) -> dict[str, Any]:
        path = self.choices_in_use()
        return read_choices(path) if path else {}


def _where_they_belong(expanded: list[list[Settings]], methods: list[Any]) -> list[list[Settings]]:
    """A chosen method runs in the grids that list it, and a new one wherever the first grid's methods run."""
    listed = [method_names(values) if values else [] for values in methods]
    known = {name for names in listed for name in names}
    return [
        [run for run in runs if run.method in names or (run.method not in known and names == listed[0])]
        for runs, names in zip(expanded, listed, strict=True)
    ]


def load_study(name: str) -> Study:
    path = Path(name).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml"):
        check_choice("study", name, presets("experiment"))
        path = CONF / "experiment" / f"{name}.yaml"
    try:
        with path.open("rb") as file:
            content: Any = OmegaConf.to_container(OmegaConf.load(file))
    except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
        raise InputError(f"cannot read the study {path}: {error}") from error
    if not isinstance(content, dict) or not content:
        raise InputError(f"the study {path} must hold keys, such as common and grids")
    for key in content:
        check_choice(f"key in {path.name}", key, ("question", "common", "grids", "tune", "trials"))
    study = Study(path.stem, **content)
    grids = study.grids if isinstance(study.grids, list) and study.grids else [None]
    for overrides in (study.common, study.tune, *grids):
        if not isinstance(overrides, list) or not all(isinstance(t, str) and "=" in t for t in overrides):
            raise InputError(
                f"in {path}, common, tune and each of grids must be lists with one `- key=value` to a line; "
                f"found {overrides!r}"
            )
    return study
