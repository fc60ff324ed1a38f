"""The parts of a data set, under the names that the field gives to its folders, files, keys and rows."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from metahash_bench.errors import InputError

WORDS = {
    "train": "train training trainval learn",
    "val": "val valid validation dev",
    "database": "database db gallery retrieval base corpus",
    "test": "test testing query queries probe eval holdout",
    "trusted": "trusted verified",
    "unlabelled": "unlabelled unlabeled",
}
PART_OF = {word: part for part, words in WORDS.items() for word in words.split()}
CHOSEN = ("train", "test", "database")  # the parts that a user can name
POOL = ""  # rows in no named part


def words_of(name: str) -> list[str]:
    """As in Scenes_train, train-IF100 and XTest."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_A-Za-z]+", name)]


def part_of(name: str) -> str | None:
    """The part that a name stands for. Of several words the last decides, but trusted_train is trusted."""
    found = [PART_OF[word] for word in (w.removesuffix("set") for w in words_of(name)) if word in PART_OF]
    return next((part for part in found if part in ("trusted", "unlabelled")), found[-1] if found else None)


def name_parts(names: Iterable[str], chosen: Mapping[str, str | None], where: object) -> dict[str, str]:
    """The part of each name that is used. `chosen` holds the user's name for train, test and database."""
    names = list(names)
    fixed = {name: part for part, name in chosen.items() if name is not None}
    for name, part in fixed.items():
        if name not in names:
            raise InputError(f"dataset.{part} is {name!r}, but {where} holds {', '.join(names)}")
    parts = dict(fixed)
    for part in (part for part in WORDS if part not in fixed.values()):
        found = [name for name in names if name not in fixed and part_of(name) == part]
        found = [name for name in found if name.lower() in PART_OF] or found
        if part in chosen and len({name.lower() for name in found}) > 1:
            raise InputError(
                f"it is ambiguous which of {', '.join(found)} in {where} is the {part} part; "
                f"choose one, as in dataset.{part}={found[0]}"
            )
        parts |= dict.fromkeys(found, part)
    return {name: parts[name] for name in sorted(parts, key=lambda name: rank(parts[name]))}


def rank(part: str) -> int:
    """The order in which parts are joined."""
    return [POOL, "train", "val", "trusted", "unlabelled", "database", "test"].index(part)


def part_rows(members: Mapping[str, np.ndarray]) -> dict[str, np.ndarray | None]:
    """From each part's rows to the arguments of `Dataset.of`."""
    rows = {part: own for part, own in members.items() if len(own)}
    others = rows.keys() - {"trusted", "unlabelled"}
    queries = next((part for part in ("test", "val") if part in rows and len(others) > 1), None)
    given = {"test": rows.pop(queries) if queries else None, "trusted": rows.get("trusted")}
    if "database" not in rows:
        return given
    database = rows.pop("database")
    # Without a part to train on, methods train on the database.
    train = [*rows.values(), *([] if rows.keys() & {POOL, "train"} else [database])]
    shared = [rows[part] for part in ("unlabelled", *[POOL] * ("train" in rows)) if part in rows]
    return given | {"train": np.concatenate(train), "database": np.concatenate([database, *shared])}


def spans(sizes: Iterable[tuple[str, int]]) -> dict[str, np.ndarray]:
    """The rows of each part, when parts of these sizes follow one another."""
    names, counts = zip(*sizes, strict=True)
    owner = np.repeat([rank(name) for name in names], counts)
    return {name: np.flatnonzero(owner == rank(name)) for name in names}


def parts_of_rows(
    values: Iterable[str], index: np.ndarray, chosen: Mapping[str, str | None], where: object
) -> dict[str, np.ndarray]:
    """The rows of each part, from a column's distinct values and each row's position among them."""
    values = list(map(str, values))
    parts = {"": POOL} | name_parts(filter(None, values), dict.fromkeys(CHOSEN) | dict(chosen), where)
    if unknown := [value for value in values if value not in parts]:
        raise InputError(
            f"{where} has the part {unknown[0]!r}; call it train, val, query, database, trusted or "
            "unlabelled, or say what it is, as in dataset.test=NAME"
        )
    owners = np.array([parts[value] for value in values])[index]
    return {parts[value]: np.flatnonzero(owners == parts[value]) for value in values}
