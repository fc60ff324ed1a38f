"""Name → method, data source or metric. A module is imported only when its name is asked for."""

import ast
import re
import sys
from collections.abc import Callable
from functools import cached_property
from importlib import import_module, metadata, util
from pathlib import Path
from typing import Any

from metahash_bench.errors import InputError
from metahash_bench.limits import check_choice

PAPERS = ("metahash", "pca_abq")  # the methods that the benchmark is about, which its figures always name


class Registry:
    """Each module of `package` registers its own name. Other packages join by the entry point `group`."""

    def __init__(self, kind: str, package: str, group: str, **presets: str) -> None:
        """`presets` give a module further names, with spaces between."""
        self.kind, self.group = kind, f"metahash_bench.{group}"
        self.presets = {name: module for module, names in presets.items() for name in names.split()}
        self._folder = Path(__file__).parent.joinpath(*package.split("."))
        self.builtin = {p.stem: f"metahash_bench.{package}.{p.stem}" for p in self._folder.glob("[a-z]*.py")}
        self.builtin |= {name: self.builtin[module] for name, module in self.presets.items()}
        self.loaded: dict[str, Any] = {}

    @cached_property
    def _modules(self) -> dict[str, str]:
        return {point.name: point.module for point in metadata.entry_points(group=self.group)} | self.builtin

    def register[T: Callable[..., Any]](self, name: str) -> Callable[[T], T]:
        """A decorator that makes a class or function available under `name`."""
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise InputError(f"a name holds letters, digits and _, and starts with a letter; not {name!r}")

        def add(entry: Any) -> Any:
            owner = self.loaded[name].__module__ if name in self.loaded else self.builtin.get(name)
            if owner not in (None, entry.__module__):
                raise InputError(f"the {self.kind} name {name!r} is taken by {owner}")
            entry.name, self.loaded[name] = name, entry
            return entry

        return add

    def names(self) -> list[str]:
        """Built-in, installed and imported."""
        return sorted({*self._modules, *self.loaded})

    def __getitem__(self, name: str) -> Any:
        if (name := self.presets.get(name, name)) not in self.loaded:
            check_choice(self.kind, name, self.names())
            import_module(self._modules[name])
            if name not in self.loaded:
                raise InputError(f"{self._modules[name]} does not register a {self.kind} named {name!r}")
        return self.loaded[name]

    def describe(self, name: str) -> str:
        """An entry's docstring. A built-in one is read without importing it."""
        if name in self.presets:
            return f"As {self.presets[name]}."
        if name not in self.builtin:
            return (self[name].__doc__ or "").strip()
        tree = ast.parse((self._folder / f"{name}.py").read_bytes())
        entries = (node for node in tree.body if isinstance(node, ast.ClassDef | ast.FunctionDef))
        found = next(node for node in entries if repr(name) in "".join(map(ast.unparse, node.decorator_list)))
        return ast.get_docstring(found) or ""


METHODS = Registry("method", "methods", "methods")
SOURCES = Registry(
    "data source",
    "data.sources",
    "sources",
    table="csv tsv parquet",
    arrays="npy npz mat hdf5 pt safetensors",
)
METRICS = Registry("metric", "metrics.derived", "metrics")

register, register_source, register_metric = METHODS.register, SOURCES.register, METRICS.register
list_methods = METHODS.names


def import_plugins(*plugins: str) -> None:
    """Import users' `.py` files or modules, so that what they hold registers."""
    for plugin in plugins:
        if not plugin.endswith(".py"):
            if not plugin.partition(".")[0] or util.find_spec(plugin.partition(".")[0]) is None:
                raise InputError(f"the plug-in {plugin!r} is neither a .py file nor an installed module")
            import_module(plugin)
            continue
        path = Path(plugin).expanduser().resolve()
        if not path.is_file():
            raise InputError(f"the plug-in file {plugin} does not exist")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        found = None if "." in path.stem else import_module(path.stem).__file__
        if found is None or Path(found).resolve() != path:
            raise InputError(f"rename the plug-in {plugin}: Python cannot import it as {path.stem!r}")
