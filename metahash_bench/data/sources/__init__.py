"""A module for each built-in data source, named after it: a function from its settings to a `Dataset`."""

import inspect
import os
from pathlib import Path
from typing import Any, get_args

from metahash_bench.data.dataset import Dataset
from metahash_bench.errors import InputError, Unavailable
from metahash_bench.registry import SOURCES


def source_settings(source: str) -> dict[str, inspect.Parameter]:
    """The function's parameters, which users set as dataset.NAME."""
    return dict(inspect.signature(SOURCES[source], eval_str=True).parameters)


def is_path(setting: inspect.Parameter) -> bool:
    return setting.name == "path" or Path in (setting.annotation, *get_args(setting.annotation))


def load_dataset(
    source: str, path: str | Path | None = None, name: str | None = None, **more: Any
) -> Dataset:
    """The arguments are the keys of `dataset`. The name defaults to that of the path, or of the source."""
    given: dict[str, Any] = more | ({} if path is None else {"path": path})
    for key, setting in source_settings(source).items():
        if given.get(key) is None and setting.default is setting.empty:
            raise InputError(f"dataset={source} needs dataset.{key}")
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
    dataset.check()
    return dataset
