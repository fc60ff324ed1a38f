"""The settings of one run, as plain data that can be stored and sent to a worker."""

from dataclasses import dataclass, field
from typing import Any

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import Hasher
from metahash_bench.registry import create, import_plugin, method_class


@dataclass(frozen=True, kw_only=True)
class Settings:
    dataset: dict[str, Any]
    features: dict[str, Any]
    protocol: dict[str, Any]
    method: str
    params: dict[str, Any] = field(default_factory=dict)  # set by the user
    tuned: dict[str, Any] | None = None  # chosen on validation queries
    finetune: bool = False
    bits: int
    imbalance: float
    noise: float
    seed: int
    threads: int = 1
    device: str = "auto"
    plugins: list[str] = field(default_factory=list)

    def hasher(self) -> Hasher:
        for plugin in self.plugins:
            import_plugin(plugin)
        shared = {"device": self.device}
        if self.finetune:
            shared |= {"backbone": self.features["backbone"], "image_size": self.features["size"]}
        known = method_defaults(self.method)
        shared = {key: value for key, value in shared.items() if key in known}
        params = {"bits": self.bits, "seed": self.seed, **shared, **(self.tuned or {}), **self.params}
        return create(self.method, **params)

    def check_supported(self, hasher: Hasher) -> None:
        if self.finetune and not hasattr(hasher, "backbone"):
            raise Unsupported(f"{self.method} cannot train a backbone")


def method_defaults(name: str) -> dict[str, Any]:
    return dict(vars(method_class(name)()))
