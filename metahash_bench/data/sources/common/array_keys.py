"""What the field's usual keys, such as x_train, testgnd, L_db and qB, stand for."""

import re
from collections.abc import Iterable, Mapping

from metahash_bench.data.parts import PART_OF, POOL
from metahash_bench.errors import InputError

ROLES = {
    "data": "x data f fea feat feats feature features emb embs embedding embeddings vec vecs vector vectors "
    "i img imgs image images set",
    "labels": "y l lab label labels gnd target targets",
    "codes": "b code codes hash binary binarys",
    "ids": "id ids filenames paths",
}
WHOLE = {
    "names": "classnames classes labelnames targetnames",
    "trusted": "trusted istrusted verified",
    "part": "part parts split splits",
}
PART_WORDS = PART_OF | {"": POOL, "all": POOL, "tr": "train", "trn": "train", "meta": "trusted"}
PART_WORDS |= dict.fromkeys(("te", "tst", "q", "qu"), "test") | dict.fromkeys(("r", "re", "d"), "database")

Slot = tuple[str, str]  # a role and a part


def slots(keys: Iterable[str], chosen: Mapping[str, str | None], where: object) -> dict[Slot, str]:
    """The key of each role and part. `chosen` holds the user's own word for a role."""
    own = {_bare(word): role for role, word in chosen.items() if word}
    usual = {word: role for role, words in ROLES.items() if not chosen.get(role) for word in words.split()}
    found: dict[Slot, str] = {}
    for key in keys:
        slot = _slot(key, own) or _slot(key, usual) or _whole(key, not chosen.get("data"))
        if slot and found.setdefault(slot, key) != key:
            advice = f"choose one, as in dataset.{slot[0]}={key}" if slot[0] in chosen else "keep one of them"
            raise InputError(f"{where} has both {found[slot]!r} and {key!r}; {advice}")
    return found


def _bare(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def _slot(key: str, roles: Mapping[str, str]) -> Slot | None:
    bare = _bare(key)
    for cut in range(len(bare), -1, -1):
        for role, part in ((bare[:cut], bare[cut:]), (bare[cut:], bare[:cut])):
            if role in roles and part in PART_WORDS and not (role == "set" and not part):
                return roles[role], PART_WORDS[part]
    return None


def _whole(key: str, parts_are_data: bool) -> Slot | None:
    """ann-benchmarks names its matrices train and test."""
    bare = _bare(key)
    role = next((role for role, words in WHOLE.items() if bare in words.split()), None)
    return (role, POOL) if role else ("data", PART_OF[bare]) if parts_are_data and bare in PART_OF else None
