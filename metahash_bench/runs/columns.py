"""How a run appears: its columns, its label and name, and its place in the tables."""

import re
from collections.abc import Collection
from typing import Any

from metahash_bench.data.features.names import short_features
from metahash_bench.digest import digest
from metahash_bench.runs.hashers import SHARED, all_params, changed_params, deciding, declared, open_space
from metahash_bench.runs.inputs import Inputs
from metahash_bench.spec import (
    AXES,
    CELL,
    SCORE,
    Protocol,
    Role,
    RunSpec,
    Stage,
    plain,
    short_protocol,
    stage_settings,
)

# The columns that a table adds to those of its runs.
CONTEXT = ("label", "status", "reason", "experiment", "release", "identity", "run_id", "settings")


def columns_of(spec: RunSpec, inputs: Inputs) -> dict[str, Any]:
    roles, params, split = (
        declared(spec.method).roles,
        deciding(spec, all_params(spec, inputs.distance)),
        inputs.split,
    )
    playing = {role: params.get(roles.get(role, "")) for role in Role}
    shown = (*SHARED, roles.get(Role.WEIGHTING), roles.get(Role.LAM))  # in columns of their own
    variant = {name: value for name, value in changed_params(spec).items() if name not in shown}
    variant |= {"tuned": True} if spec.tuned is not None else {}
    for stage in tuple(Stage)[1:]:  # the features' settings stand in their label
        moved = {k: v for k, v in stage_settings(spec, stage).items() if v != getattr(RunSpec, k)}
        variant |= {name: value for name, value in moved.items() if name not in CELL}
    return {
        "dataset": inputs.features.dataset.name,
        "features": inputs.features.label,
        "protocol": spec.protocol.name,
        "method": spec.method,
        "weighting": playing[Role.WEIGHTING] or "",
        "lam": playing[Role.LAM],
        "variant": ";".join(f"{name}={value}" for name, value in variant.items()),
        **{name: plain(getattr(spec, name)) for name in (*AXES, "seed")},
        **stage_settings(spec.protocol, SCORE) | {"k": spec.protocol.cutoffs[0], "truth": inputs.truth},
        "reference": declared(spec.method).reference,
        "sized": declared(spec.method).sized,
        "database_codes": "learned" if playing[Role.LEARNED_DATABASE] else "encoded",
        "realised_imbalance": round(split.realised_ratio, 3),
        **inputs.facts,
        "comparison": digest(inputs.features.digest, vars(spec.protocol) | {"name": ""}),
        "split": split.digest,
        "default_weighting": declared(spec.method).defaults.get(roles.get(Role.WEIGHTING, ""), ""),
        **{f"method.{name}": value for name, value in params.items() if name not in shown},
        **({"method.tuned": spec.tuned is not None} if spec.tuned is not None or open_space(spec) else {}),
    }


def places_of(spec: RunSpec, columns: dict[str, Any]) -> frozenset[str]:
    """Two keys for the run's cell: by where its data lies, which outlasts an edit, and by what it holds.

    Defaults are left out, so that a setting which a later release adds moves no run.
    """
    cell = [columns["dataset"], *(columns.get(name, getattr(RunSpec, name, "")) for name in CELL)]
    where = {key: value for key, value in spec.dataset.items() if value is not None}
    protocol = {k: v for k, v in vars(spec.protocol).items() if k != "name" and v != getattr(Protocol, k)}
    asked = where, vars(spec.features), spec.finetune, protocol
    return frozenset({digest(cell, asked), digest(cell, columns["comparison"])})


def method_label(columns: dict[str, Any], hidden: Collection[str] = ()) -> str:
    """For example "csq + meta" or "pca_abq λ=0.75". `hidden` settings are left out."""
    words = [columns["method"]]
    if columns["weighting"] != columns["default_weighting"]:
        words.append(f"+ {columns['weighting']}")
    if columns["lam"] is not None:
        words.append(f"λ={columns['lam']}")
    settings = filter(None, columns["variant"].split(";"))
    return " ".join([*words, *(text for text in settings if text.partition("=")[0] not in hidden)])


def own_columns(columns: dict[str, Any]) -> dict[str, Any]:
    """Those that MLflow shows. A method without a code length has one run for all of them."""
    hidden = (
        ("default_weighting", "sized")
        if columns.get("sized", True)
        else ("default_weighting", "sized", "bits")
    )
    return {name: value for name, value in columns.items() if name not in hidden}


def run_name(columns: dict[str, Any], spec: RunSpec) -> str:
    """For example "csq mnist 32b IF=100 seed=0". An axis at 0 and the default protocol are left out.

    A chosen backbone or GIST follows, as in "on ResNet-18 64 px fine-tuned".
    """
    own, axes = own_columns(columns), sorted(AXES, key=lambda name: AXES[name].focus is None)
    words = [method_label(columns), columns["dataset"]]
    words += [AXES[name].tag.format(columns[name]) for name in axes if own.get(name)]
    words += [f"seed={columns['seed']}", short_protocol(columns["protocol"])]
    words += [f"on {short_features(columns['features'])}"] * (spec.features.kind in ("timm", "gist"))
    return " ".join(filter(None, words))


def marked(name: str, state: str) -> str:
    """A run's name in MLflow, as in "[outdated] csq …". A current one has no mark."""
    return f"[{state}] " * (state != "current") + re.sub(r"^\[[a-z]+\] ", "", name)


def is_named(stored_name: str, name: str) -> bool:
    """Whether a run has this name, if its mark and perhaps its features are left out."""
    plain = marked(stored_name, "current")
    return name in (plain, plain.rpartition(" on ")[0])
