"""A module for each built-in data source, named after it: a function from its settings to a `Dataset`."""

import inspect
import os
from pathlib import Path
from typing import Any, get_args

from metahash_bench.data.dataset import Dataset
from metahash_bench.errors import InputError, Unavailable
from metahash_bench.limits import check_choice
from metahash_bench.registry import SOURCES

MAX_UNREADABLE = 0.01


def source_settings(source: str) -> dict[str, inspect.Parameter]:
    """The function's parameters, which users set as dataset.NAME."""
    return dict(inspect.signature(SOURCES[source], eval_str=True).parameters)


def is_path(setting: inspect.Parameter) -> bool:
    return setting.name == "path" or Path in (setting.annotation, *get_args(setting.annotation))


def check_given(source: str, setting: inspect.Parameter, value: object) -> None:
    if value is None and setting.default is setting.empty:
        raise InputError(f"dataset={source} needs dataset.{setting.name}=…")


def load_dataset(
    source: str, path: str | Path | None = None, name: str | None = None, **more: Any
) -> Dataset:
    """The arguments are the keys of `dataset`. The name defaults to that of the path, or of the source."""
    return _checked(read_source(source, path, name, **more).readable())


def read_source(source: str, path: str | Path | None = None, name: str | None = None, **more: Any) -> Dataset:
    """All that it holds, whether or not that would do for a benchmark."""
    for key in more:
        check_choice(f"setting of {source}", key, source_settings(source))
    given: dict[str, Any] = more | ({} if path is None else {"path": path})
    for key, setting in source_settings(source).items():
        check_given(source, setting, given.get(key))
        if given.get(key) is not None and is_path(setting):
            # resolve() would name the data after a link's target.
            given[key] = Path(os.path.abspath(Path(given[key]).expanduser()))  # noqa: PTH100
            if not given[key].exists():
                raise Unavailable(f"dataset.{key} names {given[key]}, which does not exist")
    dataset = SOURCES[source](**given)
    if not isinstance(dataset, Dataset):
        raise InputError(f"the data source {source} must return a Dataset, as mb.Dataset.of(x, y) makes")
    where = given.get("path") or Path(source)
    dataset.name = name or dataset.name or (where.name if where.is_dir() else where.stem)
    return dataset


def _checked(dataset: Dataset) -> Dataset:
    total, lost = len(dataset.labels) + len(dataset.unreadable), dataset.unreadable
    if len(lost) > MAX_UNREADABLE * total:
        raise InputError(
            f"{len(lost):,} of the {total:,} images of {dataset.name} cannot be read, and a benchmark leaves "
            f"out at most {MAX_UNREADABLE:.0%}: {'; '.join(lost[:5])}"
        )
    if len(dataset.class_names) == 1:
        raise InputError(f"{dataset.name} has only one class, {dataset.class_names[0]!r}; two are needed")
    return dataset
