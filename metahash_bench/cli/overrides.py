"""Hydra's override grammar, read into the values that each key takes."""

from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException

from metahash_bench.cli.paths import presets
from metahash_bench.errors import InputError
from metahash_bench.registry import list_methods

Axes = dict[str, list[Any]]

PATH_KEYS = ("dataset.path", "dataset.images", "data_dir", "plugins")
LAUNCH_KEYS = ("launcher", "workers", "jobs")
ALIASES = {
    "weighting": "method.weighting",
    "method.bits": "bits",
    "method.seed": "seed",
    "method.name": "method",
}
MAX_VALUES = 100_000


def split_launch(overrides: list[str]) -> tuple[list[str], list[str]]:
    """Those that say what to run, and those that say where."""
    keys = [text.lstrip("+~").partition("=")[0] for text in overrides]
    where = [key in LAUNCH_KEYS or key.startswith(("hydra.", "hydra/")) for key in keys]
    pairs = list(zip(overrides, where, strict=True))
    return [text for text, launch in pairs if not launch], [text for text, launch in pairs if launch]


def parse(overrides: list[str]) -> Axes:
    axes: Axes = {}
    for text in overrides:
        key, values = _parse(text)
        key = ALIASES.get(key, key)
        if key in axes:
            raise InputError(f"{key} is given twice; list its values once, as in {key}=a,b")
        axes[key] = values
    return axes


def _parse(text: str) -> tuple[str, list[Any]]:
    key, _, value = text.lstrip("+").partition("=")
    # Hydra's grammar would refuse or split names such as "~/Fotos (é), 2024".
    if key in PATH_KEYS and value and Path(value).expanduser().exists():
        return key, [value.replace("${", r"\${")]
    try:
        override = OverridesParser.create().parse_override(text)
    except HydraException as error:
        problem = (
            "names nothing that exists" if key in PATH_KEYS else "is not of the form key=value or key=a,b"
        )
        raise InputError(f"{text!r} {problem}") from error
    if override.is_delete() or override.is_interval_sweep():
        raise InputError(f"{text!r} is not supported; use key=value, key=a,b or key=range(a,b)")
    values = _values(override)
    if not values:
        raise InputError(f"{text!r} leaves no value to run")
    return override.key_or_group, values


def _values(override: Override) -> list[Any]:
    key, value = override.key_or_group, override.value()
    if isinstance(value, Glob):
        return [value] if key == "method" else value.filter(presets(key))
    if not override.is_sweep_override():
        return [value]
    values = []
    for element in override.sweep_iterator():
        values.append(Override._convert_value(element))
        if len(values) > MAX_VALUES:
            raise InputError(f"{key} has more than {MAX_VALUES:,} values")
    return values


def method_names(values: list[Any]) -> list[str]:
    """Globs are matched late, once the plug-ins have registered."""
    names = [name for v in values for name in (v.filter(list_methods()) if isinstance(v, Glob) else [v])]
    if not names:
        raise InputError(f"no method matches; choose from: {', '.join(list_methods())}")
    return [str(name) for name in names]
