import torch
from torch import Tensor

from metahash_bench.limits import Amount
from metahash_bench.methods.common.targets import centre_parts, own_centres
from metahash_bench.registry import register
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Parts
from metahash_bench.training.recipe import row_by_row
from metahash_bench.training.task import Batch, Task


@register("dpn")
class DPN(DeepHasher):
    """Polarisation: a hinge pushes every output beyond a margin, on the side of its class's target.

    Paper: Fan et al., Deep polarized network for supervised learning of accurate binary hashing codes, IJCAI
    2020.

    Departures: the shared head and optimiser. The targets are `csq`'s centres, since short random ones can
    coincide.
    """

    margin: Amount = 1.0

    search_space = {"margin": (1.0, 3.0)}

    def parts(self, task: Task) -> dict[str, Tensor]:
        return centre_parts(task.classes, self.bits)

    @row_by_row
    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        return (self.margin - torch.where(own_centres(batch, parts), u, -u)).relu().mean(dim=1)
