"""The settings that say how a data set is split and scored."""

from dataclasses import dataclass

from metahash_bench.errors import InputError, check_choice, check_number


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """All settings but the ratio, the noise rate and the seed. docs/protocol.md explains each field."""

    name: str = "default"
    queries: str = "test"
    query_count: int = 1000
    test_share: float = 0.2
    train_count: int | None = None
    profile: str = "exponential"
    meta_per_class: int = 10
    noise_kind: str = "uniform"
    database: str = "pool"
    truth: str = "label"
    neighbours: int = 50
    k: int | None = None
    validation: bool = False

    def check(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"protocol.name must be text, not {self.name!r}")
        check_choice("protocol.queries", self.queries, ("test", "random", "balanced"))
        check_choice("protocol.profile", self.profile, ("exponential", "zipf", "step"))
        check_choice("protocol.noise_kind", self.noise_kind, ("uniform", "flip"))
        check_choice("protocol.database", self.database, ("pool", "train"))
        check_choice("protocol.truth", self.truth, ("label", "euclidean"))
        check_choice("protocol.validation", self.validation, (False, True))
        check_number("protocol.query_count", self.query_count, 1, whole=True)
        check_number("protocol.test_share", self.test_share, 0.001, 0.9)
        check_number("protocol.meta_per_class", self.meta_per_class, 0, whole=True)
        check_number("protocol.neighbours", self.neighbours, 1, whole=True)
        if self.train_count is not None:
            check_number("protocol.train_count", self.train_count, 2, whole=True)
        if self.k is not None:
            check_number("protocol.k (null ranks the whole database)", self.k, 1, whole=True)
