"""`run --from RUN`: a stored run's settings in place of the defaults."""

from dataclasses import replace

from metahash_bench.cli.composing import config_of
from metahash_bench.cli.grid import check_method_keys, expand, load_plugins
from metahash_bench.cli.overrides import is_launch, literal, parse
from metahash_bench.cli.presets import Presets
from metahash_bench.runs.hashers import declared
from metahash_bench.runs.manifest import planned_as
from metahash_bench.runs.tracking import Stored, Tracker
from metahash_bench.spec import AXES, RunSpec, plain


def repeated(tracker: Tracker, run: Stored, presets: Presets, overrides: list[str]) -> list[RunSpec]:
    """Every value that the run had is kept, also where the default has changed since."""
    planned = planned_as(tracker, run)
    spec, typed = planned.spec, parse(overrides)
    load_plugins(typed, spec.plugins)
    # Choices hold along the axes and at any cutoff. Elsewhere they are fixed settings like any others.
    holds = all(key in (*AXES, "seed", "protocol.k") or is_launch(key) for key in typed)
    tuned, method, fixed = spec.tuned if holds else None, declared(spec.method), dict(spec.params)
    column = {name: f"method.{name}" for name in method.own}
    column |= {name: role for role, name in method.roles.items() if role in planned.columns}
    for name in column.keys() - {*(tuned or {})}:
        if (value := planned.columns.get(column[name], default := plain(method.defaults[name]))) != default:
            fixed.setdefault(name, value)
    specs = expand(typed, presets, literal(config_of(spec) | {"method": {"name": spec.method, **fixed}}))
    check_method_keys(typed, [again.method for again in specs])
    return [replace(again, tuned=tuned) for again in specs]
