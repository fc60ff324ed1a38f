import torch
from torch import Tensor, nn

from metahash_bench.limits import Amount
from metahash_bench.methods.common.logits import ClassifierHasher
from metahash_bench.registry import register
from metahash_bench.training.networks import Parts
from metahash_bench.training.recipe import row_by_row
from metahash_bench.training.task import Batch, Task


@register("greedyhash")
class GreedyHash(ClassifierHasher):
    """A classifier on the binary code itself, with the gradient passed straight through the sign.

    Paper: Su, Zhang, Han and Tian, Greedy hash: towards fast optimization for accurate hash coding in CNN,
    NeurIPS 2018.

    Departures: the shared head and optimiser.
    """

    quantization: Amount = 0.1

    multilabel = False
    search_space = {"quantization": (0.01, 0.1, 1.0)}

    def parts(self, task: Task) -> dict[str, nn.Module]:
        return {"classifier": nn.Linear(self.bits, task.classes, bias=False)}

    @row_by_row
    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        code = torch.where(u > 0, 1.0, -1.0) + (u - u.detach())
        penalty = (u.abs() - 1).abs().pow(3).mean(dim=1)
        return self.cross_entropy(parts.classifier(code), batch) + self.quantization * penalty
