import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.errors import Unsupported
from metahash_bench.limits import Amount
from metahash_bench.methods.common.logits import ClassifierHasher
from metahash_bench.methods.common.targets import class_outputs
from metahash_bench.registry import register
from metahash_bench.training.networks import Model, Parts
from metahash_bench.training.recipe import ROUND
from metahash_bench.training.task import Batch, Task

EARLY_SHARE = 0.2  # of the steps


@register("crh")
class CRH(ClassifierHasher):
    """Centres from a codebook, which are dealt out again to the classes whose codes lie nearest to them.

    Paper: Yin et al., Codebook-centric deep hashing, AAAI 2026. Our details are from a re-implementation.

    Departures: the shared head and optimiser. Centres are dealt every 20 steps in the first fifth of the
    training and every 100 after it, from about 2,000 rows. The scale of fewer than 10 classes is that of 10.
    """

    margin: Amount = 0.2
    quantization: Amount = 0.1

    max_classes = 2000
    search_space = {"margin": (0.2, 0.4), "quantization": (0.0, 0.1)}

    def parts(self, task: Task) -> dict[str, Tensor]:
        count = 2 * task.classes
        if not (widths := [d for d in range(1, self.bits + 1) if self.bits % d == 0 and 2**d >= count]):
            raise Unsupported(f"{task.classes:,} classes need {count:,} different codes; use more bits")
        rng, width = np.random.default_rng(self.seed), widths[0]
        book = rng.integers(2, size=(self.bits // width, count, width))
        for head in book:  # the first bits make the codes differ
            head[:, :62] = (
                rng.choice(2 ** min(width, 62), (count, 1), replace=False) >> np.arange(min(width, 62)) & 1
            )
        codebook = torch.from_numpy(book) * 2.0 - 1
        return {"codebook": codebook, "centres": torch.cat(list(codebook[:, : task.classes]), dim=1)}

    def refresh(self, model: Model, task: Task, step: int) -> None:
        if step < EARLY_SHARE * self.steps or step % (5 * ROUND) == 0:
            signs, codebook = class_outputs(model, task).sign().mean(dim=1), model.parts.codebook
            heads = zip(signs.split(codebook.shape[2], dim=1), codebook, strict=True)
            model.parts.centres = torch.cat([codes[dealt(means @ codes.T)] for means, codes in heads], dim=1)

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        cosines = F.normalize(u.tanh()) @ F.normalize(parts.centres).T
        scale = math.sqrt(2) * math.log(max(batch.classes, 10) - 1)
        penalty = self.quantization * (batch.y.ndim == 1) * (u.tanh().abs() - 1).square().mean(dim=1)
        return self.cross_entropy(scale * (cosines - self.margin * batch.target), batch) + penalty


def dealt(closeness: Tensor) -> list[int]:
    """The column for each row, when rows in random order each take the closest one that is still free."""
    values, taken = closeness.cpu().numpy(), np.zeros(closeness.shape[1], np.float32)
    columns = [0] * len(values)
    for row in torch.randperm(len(values)).tolist():
        columns[row] = int((values[row] - taken).argmax())
        taken[columns[row]] = np.inf
    return columns
