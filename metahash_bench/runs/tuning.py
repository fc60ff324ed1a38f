"""Choosing hyperparameters on validation queries, with equally many trials for every method."""

import itertools
import json
import math
import random
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from metahash_bench.digest import code_digest, digest
from metahash_bench.errors import Damaged
from metahash_bench.runs.hashers import changed_params, declared, open_space
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.migration import old_choice_name
from metahash_bench.runs.plan import Planned
from metahash_bench.spec import SPLIT, RunSpec, stage_settings
from metahash_bench.storage import check_version, write_atomically

FORMAT_VERSION = 2

Choices = dict[str, dict[str, Any]]


class _Keys:
    """What one choice serves: a method with its fixed settings on one data set, at all axes and cutoffs."""

    def __init__(self, loader: Loader) -> None:
        self._loader, self._code = loader, cache(lambda method: code_digest(*declared(method).code))

    def name(self, spec: RunSpec) -> str:
        features, protocol = self._loader.inputs(spec).features, re.sub(r" k=\S+", "", spec.protocol.name)
        fixed = (f"{key}={value}" for key, value in changed_params(spec).items())
        return " ".join([features.dataset.name, features.label, protocol, spec.method, *fixed])

    def basis(self, spec: RunSpec) -> str:
        """The content and code that the choice rests on."""
        protocol = stage_settings(spec.protocol, SPLIT) | {"validation": True}, spec.protocol.truth
        method = spec.method, self._code(spec.method), repr((changed_params(spec), open_space(spec)))
        return digest(self._loader.inputs(spec).features.digest, protocol, method)


def trials(spec: RunSpec, count: int) -> Iterator[RunSpec]:
    """The defaults, then distinct random points of the search space, all on validation queries."""
    space = open_space(spec)
    first = {key: declared(spec.method).defaults[key] for key in space}
    points = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]
    random.Random(0).shuffle(points)
    for point in [first, *(point for point in points if point != first)][: count if space else 0]:
        yield replace(spec, protocol=replace(spec.protocol, validation=True), tuned=point)


def choose(runs: list[Planned], scores: list[float], loader: Loader) -> Choices:
    """For each key, the point with the best mean validation mAP among those that never failed."""
    keys, choices = _Keys(loader), {}
    tried: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run, score in zip(runs, scores, strict=True):
        tried[keys.name(run.spec), keys.basis(run.spec)][json.dumps(run.spec.tuned)].append(score)
    for (name, basis), points in tried.items():
        means = {point: statistics.fmean(values) for point, values in points.items()}
        if means := {point: mean for point, mean in means.items() if not math.isnan(mean)}:
            best = max(means, key=means.__getitem__)
            outcome = {"validation_map": round(means[best], 4), "trials": len(means), "basis": basis}
            choices[f"{name} #{basis[:6]}"] = {"params": json.loads(best), **outcome}
    return choices


def with_choices(specs: list[RunSpec], choices: Choices, loader: Loader) -> tuple[list[RunSpec], set[str]]:
    """Apply the choices, and name the methods that got one of format version 1, which states no basis."""
    keys, by_basis = _Keys(loader), {choice.get("basis"): choice for choice in choices.values()}
    chosen, unchecked = [], set()
    for spec in specs:
        choice = by_basis.get(keys.basis(spec)) if choices else None
        if choices and not choice and (choice := choices.get(old_choice_name(keys.name(spec)))):
            unchecked.add(spec.method)
        chosen.append(replace(spec, tuned=choice["params"]) if choice else spec)
    return chosen, unchecked


def read_choices(path: Path) -> Choices:
    try:
        stored = json.loads(path.read_bytes())
        check_version(f"the tuning file {path}", stored["version"], FORMAT_VERSION)
        return {name: c | {"params": dict(c["params"])} for name, c in stored["choices"].items()}
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, AttributeError) as error:
        raise Damaged(f"{path} is not a file of tuning choices ({error}); `tune` writes it anew") from error


def write_choices(path: Path, earlier: Choices, choices: Choices) -> None:
    """Earlier choices stay, since their data or code may come back, unless they state no basis."""
    renewed = {old_choice_name(name.rpartition(" #")[0]) for name in choices}
    kept = {name: choice for name, choice in earlier.items() if name not in renewed} | choices
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(choice)}" for name, choice in kept.items())
    write_atomically(path, f'{{"version": {FORMAT_VERSION}, "choices": {{\n{lines}\n}}}}\n')
