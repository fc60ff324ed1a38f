"""Hydra's override grammar, read into the values that each key takes. Names and paths stay text."""

import itertools
import re
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString
from hydra.errors import HydraException

from metahash_bench.errors import InputError
from metahash_bench.limits import check_choice

# Each key with what was typed for it. That is read only once the key's type is known.
Typed = dict[str, str]

ALIASES = {"weighting": "method.weighting", "method.name": "method"}
ALIASES |= {"method.bits": "bits", "method.seed": "seed"}
MAX_VALUES = 100_000


def parse(overrides: list[str]) -> Typed:
    typed: Typed = {}
    for text in overrides:
        key, equals, value = text.partition("=")
        if not equals or not re.fullmatch(r"\+{0,2}\w[\w./-]*", key):
            raise InputError(f"{text!r} is not of the form key=value or key=a,b")
        # A plus adds a key to Hydra's own settings. Ours are checked by name, and need none.
        key = key if key.lstrip("+").startswith("hydra") else ALIASES.get(key.lstrip("+"), key.lstrip("+"))
        if key in typed:
            raise InputError(f"{key} is given twice; list its values once, as in {key}=a,b")
        typed[key] = value
    return typed


def is_launch(key: str) -> bool:
    """Whether a key says where to run, and not what."""
    return key in ("launcher", "workers", "jobs") or key.lstrip("+").startswith(("hydra.", "hydra/"))


def values(key: str, text: str) -> list[Any]:
    """As Hydra reads them: numbers, lists and so on."""
    override = _parsed(key, text)
    if not override.is_sweep_override():
        return [override.value()]
    if override.is_interval_sweep() or isinstance(override.value(), Glob):
        raise InputError(f"{key}={text} is not supported; use key=value, key=a,b or key=range(a,b)")
    found = list(itertools.islice(override.sweep_iterator(), MAX_VALUES + 1))
    if not 0 < len(found) <= MAX_VALUES:
        raise InputError(f"{key}={text} must give from 1 to {MAX_VALUES:,} values")
    return list(map(_unquoted, found))


def texts(key: str, text: str, *, path: bool = False) -> list[Any]:
    """As they were typed. A comma parts them, unless it is quoted or in a path that exists."""
    if path and text and Path(text).expanduser().exists():
        return [literal(text)]
    if re.fullmatch(r"""(['"]).*\1""", text):
        return values(key, text)
    return [None if part == "null" else part for part in re.split(r",(?![^{]*\})", text)]


def names(key: str, text: str, options: list[str]) -> list[str]:
    """A group's options, which may be given as glob(pattern)."""
    if not text.startswith("glob(") or not isinstance(glob := _parsed(key, text).value(), Glob):
        chosen = [str(name).strip() for name in texts(key, text)]
        for name in chosen:
            check_choice(key, name, options)
        return chosen
    if not (matches := glob.filter(options)):
        raise InputError(f"no {key} matches; choose from: {', '.join(options)}")
    return matches


def literal(value: Any) -> Any:
    """The value, with any ${ in it kept from being an interpolation."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(literal, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parsed(key: str, text: str) -> Override:
    try:
        return OverridesParser.create().parse_override(f"key={text}")
    except HydraException as error:
        raise InputError(
            f"cannot read {key}={text}; quote text for Hydra too, as in \"{key}='a (b)'\""
        ) from error


def _unquoted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unquoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_unquoted, value))
    return value.text if isinstance(value, QuotedString) else value
