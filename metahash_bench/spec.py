"""The one description of a run: each setting's type, limits, default, stage, and whether it is an axis.

Identities, table columns, run names, tuning keys, checks and the Hydra schema are all read from here.
"""

import re
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Annotated, Any, Literal, Self

from annotated_types import MinLen

from metahash_bench.errors import InputError
from metahash_bench.limits import Bits, Device, Pixels, Seed, Share, Size, check_fields, marked, within


class Stage(StrEnum):
    """A setting that is marked with a stage enters the identity of that stage and of the later ones."""

    FEATURES = auto()
    SPLIT = auto()
    FIT = auto()
    SCORE = auto()


FEATURES, SPLIT, FIT, SCORE = Stage


class Role(StrEnum):
    """A method marks one of its settings with a role to tell the harness what that setting means."""

    WEIGHTING = auto()  # shown in the column of that name
    LAM = auto()  # PCA-ABQ's λ, likewise
    LEARNED_DATABASE = auto()  # if true, `training_codes_` stand for the training rows in the database
    BACKBONE = auto()  # these two are set from `features` when `finetune` is true
    IMAGE_SIZE = auto()
    DEVICE = auto()
    DISTANCE = auto()  # cosine, or Euclidean where that decides the true matches


@dataclass(frozen=True)
class Axis:
    """A setting with a table column for each value, and a figure. Tuning serves all its values at once."""

    word: str  # in sentences and file names
    form: str  # a value in a table
    tag: str  # a value in a run's name
    title: str  # under a figure
    log: bool = False
    focus: float | None = None  # other figures hold it nearest this value, or else at its highest


@dataclass(frozen=True)
class Extractor:
    """What turns images into features. docs/own-data.md explains each kind."""

    kind: Literal["auto", "pixels", "gist", "timm", "given"] = "auto"
    backbone: str | None = None
    size: Pixels | None = None
    grey: bool = False  # pixels only: one value for each pixel instead of three

    def __post_init__(self) -> None:
        check_fields(self, "features.")
        if (self.kind == "timm") != (self.backbone is not None):
            raise InputError("features.backbone and features=timm go together; set both or neither")

    @property
    def label(self) -> str:
        return f"{self.backbone}@{self.size}" if self.kind == "timm" else self.kind


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How a data set is split and scored. docs/protocol.md explains each field."""

    name: str = "default"
    queries: Annotated[Literal["test", "random", "balanced"], SPLIT] = "test"
    query_count: Annotated[Size, SPLIT] = 1000
    test_share: Annotated[float, within(0.001, 0.9), SPLIT] = 0.2
    max_held_out: Annotated[Size, SPLIT] = 10_000
    train_count: Annotated[Size | None, SPLIT] = None
    profile: Annotated[Literal["exponential", "zipf", "step"], SPLIT] = "exponential"
    meta_per_class: Annotated[int, within(0, 10**9), SPLIT] = 10
    extra_meta: Annotated[bool, SPLIT] = False
    noise_kind: Annotated[Literal["uniform", "flip", "human", "removed"], SPLIT] = "uniform"
    unseen_share: Annotated[float, within(0, 0.9), SPLIT] = 0
    unlabelled: Annotated[bool, SPLIT] = False
    pool_imbalance: Annotated[float, within(1), SPLIT] = 1
    pool_tail: Annotated[Literal["same", "reversed"], SPLIT] = "same"
    database: Annotated[Literal["pool", "train", "unseen"], SPLIT] = "pool"
    validation: Annotated[bool, SPLIT] = False
    truth: Annotated[Literal["label", "euclidean", "cosine"], SCORE] = "label"
    neighbours: Annotated[Size, SCORE] = 50
    ranking: Annotated[Literal["hamming", "asymmetric"], SCORE] = "hamming"
    rerank: Annotated[int, within(0, 10**9), SCORE] = 0
    code_weight: Annotated[float, within(0), SCORE] = 0
    unmatched: Annotated[Literal["left_out", "zero"], SCORE] = "left_out"
    k: Annotated[Size | Annotated[tuple[Size | None, ...], MinLen(1)] | None, SCORE] = None

    def __post_init__(self) -> None:
        if isinstance(self.k, list):
            object.__setattr__(self, "k", tuple(self.k))
        check_fields(self, "protocol.")
        if self.database == "unseen" and not self.unseen_share:
            raise InputError("protocol.database=unseen needs unseen classes; use protocol=unseen")

    @property
    def cutoffs(self) -> tuple[int | None, ...]:
        """The first is the one that tables rank by. None is the whole database."""
        return self.k if isinstance(self.k, tuple) else (self.k,)


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """A run as plain data, which can be stored and sent to a worker. docs/sweeps.md explains each field."""

    dataset: dict[str, Any]  # `source`, `name` and the arguments of that source
    features: Extractor
    protocol: Protocol
    method: str
    params: dict[str, Any] = field(default_factory=dict)  # the method's settings that the user fixed
    tuned: dict[str, Any] | None = None  # and those that were chosen on validation queries

    imbalance: Annotated[
        float, within(1), SPLIT, Axis("ratio", "ratio {:g}", "IF={:g}", "Imbalance ratio", log=True)
    ] = 1
    bits: Annotated[Bits, FIT, Axis("bits", "{:g} bits", "{:g}b", "Code length (bits)", True, focus=32)] = 32
    noise: Annotated[Share, SPLIT, Axis("noise", "noise {:g}", "noise={:g}", "Label noise")] = 0
    seed: Annotated[Seed, SPLIT, FIT] = 0
    finetune: Annotated[bool, FEATURES] = False
    self_training: Annotated[int, within(0, 100), FIT] = 0
    threads: Annotated[int, within(1, 4096), FIT] = 1
    device: Device = "auto"
    plugins: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_fields(self, declared=True)
        if self.finetune and None in (self.features.backbone, self.features.size):
            raise InputError("finetune=true needs a backbone and a size, such as features=resnet18")

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"features": vars(self.features), "protocol": vars(self.protocol)}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        parts: Any = {name: kind(**values[name]) for name, kind in PARTS.items()}
        return cls(**values | parts)


PARTS = {"features": Extractor, "protocol": Protocol}
AXES: dict[str, Axis] = dict(marked(RunSpec, Axis))
# The columns that tell the cells of one comparison apart.
CELL = ("method", "weighting", "lam", "variant", *AXES, "seed")
# The measures that every table has a column for. Registered metrics and further cutoffs add theirs.
MEASURES = (
    *("map", "map_head", "map_tail", "map_seen", "map_unseen", "bytes", "share_of_float"),
    *("precision_at_10", "neighbour_recall_at_10", "fit_seconds", "encode_seconds", "map_strict"),
    *("precision_at_k", "recall_at_k", "left_out", "distinct_codes", "collapsed"),
)


def stage_settings(settings: RunSpec | Protocol, stage: Stage) -> dict[str, Any]:
    return {
        name: plain(getattr(settings, name)) for name, mark in marked(type(settings), Stage) if mark is stage
    }


def short_protocol(name: str) -> str:
    """For titles and the names of runs, in which "default" goes without saying."""
    return re.sub(r"^default( |$)", "", name)


def plain(value: Any) -> Any:
    """1.0 and 1 are one setting, as are a tuple and a list."""
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
