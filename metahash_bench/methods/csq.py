from torch import Tensor
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.methods.common.targets import centre_parts, own_centres
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Parts
from metahash_bench.training.recipe import row_by_row
from metahash_bench.training.task import Batch, Task


@register("csq")
class CSQ(DeepHasher):
    """Central similarity quantization: each code is pulled to its class's hash centre.

    Paper: Yuan et al., Central similarity quantization for efficient image and video retrieval, CVPR 2020.

    Departures: the shared head and optimiser. Centres beyond the Hadamard rows are the words of a
    greedy linear code, which lie further apart than random ones.
    """

    quantization: Amount = 0.05
    meta_lr: float = 1e-2  # its losses lie closer together than a classifier's, and need a steeper curve

    search_space = {"quantization": (1e-4, 0.05)}

    def parts(self, task: Task) -> dict[str, Tensor]:
        return centre_parts(task.classes, self.bits)

    @row_by_row
    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        central = F.binary_cross_entropy_with_logits(
            2 * u, own_centres(batch, parts).to(u.dtype), reduction="none"
        )
        return (central + self.quantization * (u.tanh().abs() - 1).square()).mean(dim=1)
