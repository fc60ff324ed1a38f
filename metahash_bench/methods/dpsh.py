import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.errors import check_number
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Model, Parts, feature_table
from metahash_bench.training.task import Batch, Task

PARTNERS = 1024


@register("dpsh")
class DPSH(DeepHasher):
    """The likelihood of pairwise labels, between a batch and the outputs of the training set.

    Paper: Li, Wang and Kang, Feature learning based deep supervised hashing with pairwise labels, IJCAI 2016.

    Departures: the shared head and optimiser. The stored outputs are those of 1,024 random training rows,
    renewed every 20 steps, so that a step does not grow with the data. Both terms are means, which
    rescales η.
    """

    quantization: float = 0.01

    search_space = {**DeepHasher.search_space, "quantization": (0.001, 0.01, 0.1)}

    def check(self) -> None:
        super().check()
        check_number("quantization", self.quantization, 0)

    def parts(self, task: Task) -> dict[str, Tensor]:
        size = min(task.n, PARTNERS)
        return {"outputs": torch.zeros(size, self.bits), "labels": torch.zeros(size, task.classes)}

    def refresh(self, model: Model, task: Task, step: int) -> None:
        rows = torch.randperm(task.n)[:PARTNERS].to(task.device)
        model.parts.outputs = model.network.head(feature_table(model.network, task, rows))
        model.parts.labels = task.target(rows)

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        similar = (batch.target @ parts.labels.T).clamp_(max=1)
        pairs = F.binary_cross_entropy_with_logits(u / 2 @ parts.outputs.T, similar, reduction="none")
        return pairs.mean(dim=1) + self.quantization * (u.abs() - 1).square().mean(dim=1)
