"""Settings state their limits in their annotations. pydantic checks them, and an error is one line."""

import math
from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from inspect import get_annotations
from typing import Annotated, Any, Literal, get_args, get_origin

from annotated_types import Interval

from metahash_bench.errors import InputError

MAX_BITS = 4096

_KINDS = {"integer": "a whole number", "number": "a number", "string": "text", "boolean": "true or false"}
_BOUNDS = {"minimum": "of at least", "exclusiveMinimum": "above", "maximum": "of at most"}


def within(low: float, high: float | None = None) -> Interval:
    return Interval(ge=low, le=high)


@dataclass(frozen=True, eq=False)
class OneOf:
    """Like `Literal`, for choices that stand in a table elsewhere."""

    choices: Collection[str]


Count = Annotated[int, within(1)]
Size = Annotated[int, within(1, 10**9)]
Amount = Annotated[float, within(0)]
Share = Annotated[float, within(0, 1)]
Bits = Annotated[int, within(1, MAX_BITS)]
Seed = Annotated[int, within(0, 2**32 - 1)]
Pixels = Annotated[int, within(8, 1024)]
Device = Literal["auto", "cpu", "cuda"]


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(value == choice for choice in choices):
        raise InputError(f"unknown {name} {value!r}; choose from: {', '.join(map(str, choices))}")


def check(name: str, value: Any, annotation: Any) -> None:
    """Nothing is converted: 1.5 is no whole number, "1" no number, and neither is NaN."""
    for mark in marks(annotation):
        if isinstance(mark, OneOf):
            check_choice(name, value, mark.choices)
    adapter = _adapter(annotation)
    try:
        adapter.validate_python(value.item() if getattr(value, "ndim", None) == 0 else value, strict=True)
    except ValueError:
        if "enum" in (schema := adapter.json_schema()):
            check_choice(name, value, schema["enum"])
        raise InputError(f"{name} must be {_expected(schema)}, not {value!r}") from None


def check_fields(settings: Any, prefix: str = "", *, declared: bool = False) -> None:
    """Check a dataclass. With `declared`, only the fields that state limits, choices or `bool`."""
    for name, annotation in annotations(settings.__class__):
        if not declared or states_limits(annotation):
            check(prefix + name, getattr(settings, name), annotation)


def states_limits(annotation: Any) -> bool:
    """Other annotations of a plug-in are only hints: `size: int = None` is common."""
    kinds = {get_origin(part) for part in (annotation, *get_args(annotation))}
    return annotation is bool or bool(kinds & {Annotated, Literal})


@cache
def annotations(cls: type) -> list[tuple[str, Any]]:
    """Each field once for each class that declares it, so that a new default keeps the old limits."""
    names = {field.name for field in fields(cls)}
    found: list[tuple[str, Any]] = []
    for base in reversed(cls.__mro__):
        try:
            found += get_annotations(base, eval_str=True).items()
        except NameError:  # a plug-in may name types that only its type checker imports
            continue
    return [(name, annotation) for name, annotation in found if name in names]


def marks(annotation: Any) -> tuple[Any, ...]:
    return getattr(annotation, "__metadata__", ())


def marked(cls: type, kind: type) -> list[tuple[str, Any]]:
    """The fields that carry a mark of this kind, each with its mark."""
    return [(name, mark) for name, hint in annotations(cls) for mark in marks(hint) if isinstance(mark, kind)]


@lru_cache(256)
def _adapter(annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))


def _expected(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_expected, schema["anyOf"]))
    schema = {key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in schema.items()}
    kind = _KINDS.get(schema.get("type", ""), schema.get("type", "valid").replace("array", "a list"))
    if math.isfinite(schema.get("minimum", math.inf) - schema.get("maximum", math.inf)):
        return f"{kind} from {schema['minimum']} to {schema['maximum']}"
    return " ".join([kind, *(f"{words} {schema[key]}" for key, words in _BOUNDS.items() if key in schema)])
