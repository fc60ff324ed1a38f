"""The base of deep methods whose loss has class logits."""

from torch import Tensor
from torch.nn import functional as F

from metahash_bench.limits import Amount
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.task import Batch


class ClassifierHasher(DeepHasher):
    """Adds logit adjustment (Menon et al., ICLR 2021): `logit_adjust` times each class's log share."""

    logit_adjust: Amount = 0.0

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        """Per row. Several labels share the target equally."""
        if self.logit_adjust:
            logits = logits + self.logit_adjust * batch.log_prior
        if batch.y.ndim == 1:
            return F.cross_entropy(logits, batch.y, reduction="none")
        return F.cross_entropy(logits, F.normalize(batch.target, p=1), reduction="none")
