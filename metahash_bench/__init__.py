"""A benchmark of learning-to-hash image retrieval under class imbalance.

Public names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_PUBLIC = {
    "Hasher": "hasher",
    "TrainingSet": "hasher",
    "DeepHasher": "training.deep",
    "HashingModule": "training.module",
    "HashingData": "training.datamodule",
    "row_by_row": "training.recipe",
    "InputError": "errors",
    "Unsupported": "errors",
    "Diverged": "errors",
    "create": "hasher",
    "list_methods": "registry",
    "load": "hasher",
    "register": "registry",
    "register_metric": "registry",
    "register_source": "registry",
    "Dataset": "data.dataset",
    "Role": "spec",
    "check_method": "contract",
    "evaluate": "metrics.scores",
    "load_results": "runs.results",
    "ImageIndex": "search.index",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
