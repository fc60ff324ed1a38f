"""Which column of a table is for what."""

import re
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from metahash_bench.data.parts import PART_OF, words_of
from metahash_bench.data.sources.common.locating import has_extension
from metahash_bench.data.sources.common.table_labels import FLAGS
from metahash_bench.data.sources.common.table_reader import NUMBER, Table
from metahash_bench.errors import InputError

NO_LABELS = "none"
MIN_EMBEDDING_BESIDE_PATH = 8  # fewer numbered columns are more often a box's corners

# For each role the names that win, and then those that count if they are alone.
_NAMES = {
    "labels": (
        "label labels",
        "class classes category categories target targets tag tags y classname labelname classlabel "
        "categoryname classid labelid categoryid finelabel species",
    ),
    "part": (
        "part split",
        "set subset partition usage " + " ".join(f"is{word}" for word in PART_OF if word != "trusted"),
    ),
    "trusted": ("trusted istrusted", "verified isverified"),
    "id": ("id", "imageid imgid itemid uid key sku"),
    "embedding": ("embedding embeddings", "emb vector vec features feature imageembedding"),
    "image": (
        "path filepath imagepath imgpath image img",
        "file filename fname imagefile imagename imagefilename photo picture",
    ),
}


@dataclass
class Columns:
    """The data is in `embedding`, as one column of vectors or a column for each value, or else in `image`."""

    labels: list[str] = field(default_factory=list)
    embedding: list[str] = field(default_factory=list)
    image: str | None = None
    part: str | None = None
    trusted: str | None = None
    id: str | None = None


def find_columns(table: Table, data: str | None, labels: str | None) -> Columns:
    """By their names and their first values. `data` and `labels` are the user's choices."""
    if twice := [name for name in dict.fromkeys(table.names) if name and table.names.count(name) > 1]:
        raise InputError(f"{table.path} has two columns named {twice[0]!r}")
    first = table.examples()
    free = [name for name in table.names if not re.fullmatch(r"|Unnamed: \d+|__index_level_\d__|index", name)]
    has = f"the columns of {table.path} are {', '.join(table.names[:12])}" + ", …" * (len(table.names) > 12)

    def take(names: list[str]) -> list[str]:
        free[:] = [name for name in free if name not in {*names}]
        return names

    def chosen(key: str, name: str | None) -> list[str]:
        if name is None or (key, name) == ("labels", NO_LABELS):
            return []
        if not (names := [name] if name in free else _families(free).get(name.rstrip("_ ."), [])):
            raise InputError(f"dataset.{key} is {name!r}, but {has}")
        return take(names)

    def named(role: str, among: list[str]) -> str | None:
        for words in _NAMES[role]:
            if len(names := [name for name in among if "".join(words_of(name)) in words.split()]) > 1:
                key = {"labels": "labels", "embedding": "data", "image": "data"}.get(role)
                advice = f"choose one, as in dataset.{key}={names[0]}" if key else "rename one of them"
                raise InputError(f"{table.path} has both {names[0]!r} and {names[1]!r}; {advice}")
            if names:
                return take(names)[0]
        return None

    found, own = Columns(chosen("labels", labels)), chosen("data", data)
    if labels is None:
        families = [
            names for start, names in _families(free).items() if start.lower() in ("label", "class", "tag")
        ]
        found.labels = [name] if (name := named("labels", free)) else take(families[0] if families else [])
    found.part, found.trusted, found.id = (named(role, free) for role in ("part", "trusted", "id"))
    pictures = [name for name in free if _is_picture(first[name])]
    if own:
        is_vector = len(own) > 1 or _is_vector(first[own[0]])
        found.embedding, found.image = (own, None) if is_vector else ([], own[0])
    else:
        found.image = named("image", pictures or [n for n in free if not _is_vector(first[n])])
        if found.image is None and len(pictures) > 1:
            raise InputError(f"{has}; choose the one with the images, as in dataset.data={pictures[0]}")
        found.image = found.image or next(iter(take(pictures)), None)
        if labels is None and not found.labels and found.image and _are_flags(table, free):
            found.labels = take(list(free))
        vectors = [name for name in free if _is_vector(first[name])]
        name = named("embedding", vectors)
        found.embedding = [name] if name else take(_embedding(table, first, free, found))
        if not found.embedding and not found.image and len(vectors) == 1:
            found.embedding = take(vectors)
        if not found.embedding and not (found.image or found.id):
            raise InputError(
                f"{has}; the first row must name the columns, with a path or an embedding among them, "
                "and dataset.data=NAME chooses one"
            )
        found.image = found.image or (None if found.embedding else found.id)
    if labels is None and not found.labels and free:
        if not _are_flags(table, free):
            raise InputError(
                f"{has}; name the labels as dataset.labels=NAME, or set dataset.labels={NO_LABELS}"
            )
        found.labels = take(list(free))
    if free:
        warnings.warn(f"these columns of {table.path} are not used: {', '.join(free[:12])}", stacklevel=2)
    return found


def is_number(value: Any) -> bool:
    text = str(value).replace(",", ".").replace("−", "-")
    return not isinstance(value, bool) and bool(re.fullmatch(NUMBER, text))


def _embedding(table: Table, first: dict[str, Any], free: list[str], found: Columns) -> list[str]:
    """Numbered columns such as f0, f1, …, or where nothing else could be the data, all numeric ones."""
    numeric = [name for name in free if is_number(first[name])]
    least = (
        MIN_EMBEDDING_BESIDE_PATH if found.image else min(MIN_EMBEDDING_BESIDE_PATH, len(numeric) // 2 + 1)
    )
    families = {start: own for start, own in _families(free).items() if len({*own} & {*numeric}) >= least}
    if len(families) > 1:
        raise InputError(
            f"{table.path} has several sets of numbered columns; "
            f"choose one, as in dataset.data={max(families)}"
        )
    if families or found.image:
        return next(iter(families.values()), [])
    return numeric if len(numeric) >= (4 if found.id else 2) else []


def _families(names: list[str]) -> dict[str, list[str]]:
    """Names that differ only in the number at their end, by the text before it."""
    families = defaultdict(list)
    for name in names:
        if match := re.fullmatch(r"(.*?)[_ .\[]?(\d+)\]?", name):
            families[match[1]].append((int(match[2]), name))
    return {start: [name for _, name in sorted(own)] for start, own in families.items() if len(own) > 1}


def _is_picture(value: Any) -> bool:
    if isinstance(value, str):
        return has_extension(value) and "://" not in value
    return isinstance(value, bytes) or (isinstance(value, dict) and "bytes" in value)


def _is_vector(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.match(rf"(array|tensor)?[\[({{\s]*{NUMBER}[,;|\s]+{NUMBER}", value))
    return isinstance(value, list) and not any(isinstance(item, str | dict) for item in value)


def _are_flags(table: Table, names: list[str]) -> bool:
    """Whether these are a column of 0 and 1 for each class."""
    first = table.examples()
    if len(names) < 2 or any(str(first[name] or "").lower() not in FLAGS for name in names):
        return False
    return all(text.lower() in FLAGS for name in names for text in table.distinct(name)[0])
