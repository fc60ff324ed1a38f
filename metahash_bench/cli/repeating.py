"""`run --from RUN`: a stored run's settings in place of the defaults."""

import json
from dataclasses import replace

from metahash_bench.cli.composing import config_of
from metahash_bench.cli.grid import import_typed_plugins, is_launch
from metahash_bench.cli.overrides import literal, parse
from metahash_bench.cli.study import Study
from metahash_bench.runs.hashers import declared
from metahash_bench.runs.migration import old_orphan
from metahash_bench.runs.plan import Planned
from metahash_bench.runs.tracking import Stored, Tracker
from metahash_bench.spec import AXES, RunSpec, plain


def repeated(tracker: Tracker, run: Stored, study: Study, overrides: list[str]) -> list[RunSpec]:
    """Every value that the run had is kept, also where the default has changed since."""
    planned = (
        Planned.from_json(json.loads(run.tags["plan"])) if "plan" in run.tags else old_orphan(tracker, run)
    )
    spec, typed = planned.spec, parse(overrides)
    import_typed_plugins(typed, spec.plugins)
    # Choices hold along the axes and at any cutoff. Elsewhere they are fixed settings like any others.
    tuned = (
        spec.tuned if all(key in (*AXES, "seed", "protocol.k") or is_launch(key) for key in typed) else None
    )
    method = declared(spec.method)
    had = {
        key.removeprefix("method."): value for key, value in planned.columns.items() if key[:7] == "method."
    }
    had |= {name: planned.columns[role] for role, name in method.roles.items() if role in planned.columns}
    moved = {
        k: had[k]
        for k in method.own
        if k in had and k not in (tuned or {}) and had[k] != plain(method.defaults[k])
    }
    base = config_of(spec) | {"method": {"name": spec.method, **moved, **spec.params}}
    return [replace(again, tuned=tuned) for again in study.specs(overrides, base=literal(base))]
