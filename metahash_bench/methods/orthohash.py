from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.methods.common.centres import hash_centres
from metahash_bench.methods.common.logits import ClassifierHasher
from metahash_bench.registry import register
from metahash_bench.training.networks import Parts
from metahash_bench.training.task import Batch, Task


@register("orthohash")
class OrthoHash(ClassifierHasher):
    """One cosine-margin loss to fixed binary targets, after a BatchNorm that balances the bits.

    Paper: Hoe et al., One loss for all: deep hashing with a single cosine similarity based learning
    objective, NeurIPS 2021.

    Departures: the shared head and optimiser. The targets are `csq`'s centres, since short Bernoulli targets
    can coincide.
    """

    scale: Amount = 8.0
    margin: Amount = 0.2

    search_space = {"scale": (4.0, 8.0, 16.0), "margin": (0.2, 0.5)}

    def head(self, width: int, classes: int) -> nn.Module:
        return nn.Sequential(super().head(width, classes), nn.BatchNorm1d(self.bits))

    def parts(self, task: Task) -> dict[str, Tensor]:
        return {"centres": F.normalize(hash_centres(task.classes, self.bits))}

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        cosines = F.normalize(u) @ parts.centres.T
        return self.cross_entropy(self.scale * (cosines - self.margin * batch.target), batch)
