"""Choosing hyperparameters on validation queries, with equally many trials for every method."""

import itertools
import json
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from metahash_bench.bench.inputs import Loader
from metahash_bench.bench.plan import changed_params
from metahash_bench.bench.settings import Settings, method_defaults
from metahash_bench.errors import InputError
from metahash_bench.registry import method_class
from metahash_bench.storage import check_version, write_atomically

FORMAT_VERSION = 1


def tuning_key(settings: Settings, loader: Loader) -> str:
    """What one choice serves: a method with its fixed settings on one data set, at any ratio and bits."""
    inputs = loader.inputs(settings)
    fixed = (f"{key}={value}" for key, value in changed_params(settings).items())
    place = inputs.source.dataset.name, inputs.source.label, inputs.protocol.name
    return " ".join([*place, settings.method, *fixed])


def trials(settings: Settings, count: int) -> Iterator[Settings]:
    """The defaults, then distinct random points of the search space, all on validation queries."""
    space = {k: v for k, v in method_class(settings.method).search_space.items() if k not in settings.params}
    defaults = method_defaults(settings.method)
    first = {key: defaults[key] for key in space}
    points = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]
    random.Random(0).shuffle(points)
    for point in [first, *(point for point in points if point != first)][: count if space else 0]:
        yield replace(settings, protocol=settings.protocol | {"validation": True}, tuned=point)


def choose(keys: list[str], points: list[dict[str, Any]], scores: list[float]) -> dict[str, Any]:
    """For each key, the point with the best mean validation mAP among those that never failed."""
    table = pd.DataFrame({"key": keys, "point": map(json.dumps, points), "map": scores})
    means = table.groupby(["key", "point"], sort=False)["map"].mean(skipna=False).dropna()
    choices = {}
    for key, tried in means.groupby(level="key", sort=False):
        params = json.loads(tried.idxmax()[1])
        choices[key] = {"params": params, "validation_map": round(tried.max(), 4), "trials": len(tried)}
    return choices


def read_choices(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        check_version(f"the tuning file {path}", stored["version"], FORMAT_VERSION)
        return dict(stored["choices"])
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a file of tuning choices ({error})") from error


def write_choices(path: Path, choices: dict[str, Any]) -> None:
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(choice)}" for key, choice in choices.items())
    write_atomically(path, f'{{"version": {FORMAT_VERSION}, "choices": {{\n{lines}\n}}}}\n')


def with_choices(all_settings: list[Settings], choices: dict[str, Any], loader: Loader) -> list[Settings]:
    """Apply the choices. A setting that the user fixed keeps its value."""
    chosen = (choices.get(tuning_key(settings, loader)) for settings in all_settings)
    return [replace(s, tuned=c["params"]) if c else s for s, c in zip(all_settings, chosen, strict=True)]
