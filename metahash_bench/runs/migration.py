"""Reading what releases up to 0.2.0 stored. Their code is gone, so their runs count as outdated."""

import json
import re
from ast import literal_eval
from contextlib import suppress
from dataclasses import replace
from typing import Any

from metahash_bench.runs.artifacts import CONFIG
from metahash_bench.runs.columns import places_of
from metahash_bench.runs.plan import Code, Planned
from metahash_bench.runs.tracking import Stored, Tracker
from metahash_bench.spec import RunSpec


def old_spec(settings: dict[str, Any]) -> RunSpec:
    """Meta rows were always extra."""
    return RunSpec.from_json(settings | {"protocol": settings["protocol"] | {"extra_meta": True}})


def old_planned(stored: dict[str, Any]) -> Planned:
    """It yields its cell both to a repeat of its command and to a repeat with `extra_meta`."""
    spec, columns = old_spec(stored["settings"]), stored["columns"]
    repeated = replace(spec, protocol=replace(spec.protocol, extra_meta=False))
    places = places_of(spec, columns) | places_of(repeated, columns)
    return Planned(spec, "", "", stored["identity"], {"fit": Code([], "")}, [], columns, places)


def old_orphan(tracker: Tracker, run: Stored) -> Planned:
    """A run whose sweep record is gone. Its columns are its parameters, which MLflow keeps as text."""
    columns: dict[str, Any] = {
        "weighting": "",
        "default_weighting": "",
        "variant": "",
        "lam": None,
        **run.params,
    }
    for name in columns.keys() - {"dataset", "protocol", "comparison", "split"}:
        with suppress(ValueError, SyntaxError):
            columns[name] = literal_eval(columns[name])
    settings = json.loads(tracker.read(run, CONFIG)) | {"params": {}}  # the columns hold them
    return old_planned({"settings": settings, "columns": columns, "identity": run.identity})


def old_choice_name(name: str) -> str:
    """The name under which a file of format version 1 holds a tuning choice."""
    return re.sub(r" extra_meta=True", "", name).replace(" extra_meta ", " default ")
