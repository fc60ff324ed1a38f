"""Digests of values and of source code. Neither depends on a path or a time."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

PACKAGE = Path(__file__).parent

# A module of this package by name, or another one as [its file, the folder that its imports start from].
CodeRef = str | list[str]

# These hold messages, limits, file formats and defaults. A setting enters an identity by its value.
NO_EFFECT = ("__init__", "errors", "limits", "spec", "storage", "progress", "digest", "registry")
_NO_EFFECT = {PACKAGE / f"{name}.py" for name in NO_EFFECT}


def digest(*parts: object) -> str:
    """32 hex digits for any mix of arrays, bytes and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            state.update(b"%d:" % len(data) + data)
    return state.hexdigest()[:32]


def code_digest(*refs: CodeRef) -> str:
    """Digest the modules and all that they import from this package or from their own folder tree.

    Comments, docstrings, layout and imports for type checkers do not count. The code is parsed, never run.
    """
    pending = [_locate(ref) for ref in refs]
    found: dict[Path, str] = {}
    while pending:
        path, root = pending.pop()
        if path not in found and path not in _NO_EFFECT:
            stat = path.stat()
            found[path], imports = _read(path, root, (stat.st_mtime_ns, stat.st_size))
            pending.extend(imports)
    return digest(sorted(found.values()))


def code_ref(module: str) -> CodeRef:
    """How `code_digest` finds an imported module again, also in another process."""
    if module.partition(".")[0] == PACKAGE.name:
        return module
    path = Path(str(sys.modules[module].__file__)).resolve()
    return [str(path), str(path.parents[module.count(".") + (path.name == "__init__.py")])]


def _locate(ref: CodeRef) -> tuple[Path, Path]:
    if not isinstance(ref, str):
        return Path(ref[0]), Path(ref[1])
    for path in _files(PACKAGE.parent, ref):
        return path, PACKAGE.parent
    raise ModuleNotFoundError(ref)


def _files(folder: Path, module: str) -> Iterator[Path]:
    stem = folder.joinpath(*module.split("."))
    return (path for path in (stem.parent / f"{stem.name}.py", stem / "__init__.py") if path.is_file())


@cache
def _read(path: Path, root: Path, _stamp: tuple[int, int]) -> tuple[str, list[tuple[Path, Path]]]:
    tree = ast.parse(path.read_bytes(), path)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_inert(statement)]
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    imports = [found for node in statements for found in _imported(node, path, root)]
    return digest(ast.unparse(_PlainStrings().visit(tree))), imports


class _PlainStrings(ast.NodeTransformer):
    """Turns f-strings into tuples of their parts, since Python versions write them back with other quotes."""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        parts = (part for part in node.values if not (isinstance(part, ast.Constant) and part.value == ""))
        return ast.Tuple([self.visit(part) for part in parts], ast.Load())

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        parts = node.value, ast.Constant(node.conversion), node.format_spec or ast.Constant(None)
        return ast.Tuple([self.visit(part) for part in parts], ast.Load())


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return getattr(statement.test, "id", "") == "TYPE_CHECKING" and not statement.orelse
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _imported(node: ast.Import | ast.ImportFrom, path: Path, root: Path) -> Iterator[tuple[Path, Path]]:
    names = [alias.name for alias in node.names]
    level = 0
    if isinstance(node, ast.ImportFrom):
        level, base = node.level, node.module or ""
        names = [base, *(f"{base}.{name}" for name in names)]
    for name in names:
        top = name.partition(".")[0]
        if level:
            yield from ((file, root) for file in _files(path.parents[level - 1], name))
        elif top == PACKAGE.name:
            yield from ((file, PACKAGE.parent) for file in _files(PACKAGE.parent, name))
        elif root.name not in ("site-packages", "dist-packages") or path.is_relative_to(root / top):
            yield from ((file, root) for file in _files(root, name))
