from torch import Tensor, nn

from metahash_bench.methods.common.logits import ClassifierHasher
from metahash_bench.registry import register
from metahash_bench.training.networks import Parts
from metahash_bench.training.recipe import row_by_row
from metahash_bench.training.task import Batch, Task


@register("latent")
class Latent(ClassifierHasher):
    """A sigmoid hash layer under a classifier: MetaHash without its weights.

    Paper: Lin, Yang, Hsiao and Chen, Deep learning of binary hash codes for fast image retrieval, CVPR
    Workshops 2015.

    Departures: the shared head and optimiser. The classifier reads 2h − 1 = tanh(u/2), which is the same
    model with a centred input. Several labels share the cross-entropy target.
    """

    def parts(self, task: Task) -> dict[str, nn.Module]:
        return {"classifier": nn.Linear(self.bits, task.classes)}

    @row_by_row
    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        return self.cross_entropy(parts.classifier((u / 2).tanh()), batch)
