"""The base of deep methods that use no labels."""

from torch import Tensor
from torch.nn import functional as F

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import TrainingSet
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Model
from metahash_bench.training.task import Batch


class SimilarityHasher(DeepHasher):
    """A deep method without labels, which learns from the cosines between the centred features of a batch."""

    dropout: float = 0.0

    supervised = False

    def learn(self, data: TrainingSet) -> None:
        if self.backbone is not None:
            raise Unsupported(
                f"{self.name} follows the features' similarity, so its backbone must stay frozen"
            )
        super().learn(data)

    def pair_loss(self, u: Tensor, cosines: Tensor) -> Tensor:
        """From the outputs (n, bits) and the features' cosines (n, n)."""
        raise NotImplementedError

    def losses(self, model: Model, batch: Batch) -> Tensor:
        unit = F.normalize((features := model.network.features(batch.x)).detach())
        return self.pair_loss(model.network.head(features), unit @ unit.T)
