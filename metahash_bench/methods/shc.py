import torch
from torch import Tensor

from metahash_bench.methods.common.centres import guaranteed_distance
from metahash_bench.methods.common.logistic import fit_logistic
from metahash_bench.methods.csq import CSQ
from metahash_bench.registry import register
from metahash_bench.training.networks import Model, feature_table
from metahash_bench.training.task import Task, class_means

RIDGE = 1e-2
SWEEPS = 10


@register("shc")
class SHC(CSQ):
    """`csq` with centres that follow a classifier's confusions, and keep the Gilbert–Varshamov distance.

    Paper: Deep hashing with semantic hash centers for image retrieval, arXiv 2507.08404.

    Departures: the shared head and optimiser. The classifier is logistic regression on the features before
    training. Single flips lower the same misfit under the same floor, in place of augmented-Lagrangian steps.
    """

    max_classes = 1000

    def refresh(self, model: Model, task: Task, step: int) -> None:
        if step == 0:
            similarity = confusions(feature_table(model.network, task).cpu(), task.y.cpu(), task.classes)
            model.parts.centres = fitted_centres(model.parts.centres.cpu(), similarity).to(task.device)


def confusions(x: Tensor, y: Tensor, classes: int) -> Tensor:
    """In [−1, 1]: how likely each class is for another's rows, once their own is ruled out."""
    logs = fit_logistic(x, y, classes, RIDGE)(x)
    logs = logs.masked_fill_(y.bool(), -1e4) if y.ndim == 2 else logs.scatter_(1, y[:, None], -1e4)
    likely = class_means(logs.softmax(dim=1), y, classes)
    likely = likely + likely.T
    likely -= likely.mean(dim=1, keepdim=True)
    likely /= likely.abs().amax(dim=1, keepdim=True).clamp(min=1e-12)
    return ((likely + likely.T) / 2).fill_diagonal_(1)


def fitted_centres(start: Tensor, similarity: Tensor) -> Tensor:
    """Lower ‖S − HHᵀ/bits‖² by flips that bring no two centres under the floor."""
    (classes, bits), centres, wanted = start.shape, start.numpy().copy(), similarity.numpy()
    closest = bits - 2 * guaranteed_distance(classes, bits)
    for own in torch.randperm(classes).repeat(SWEEPS).tolist():
        for _ in range(bits):
            overlaps = centres @ centres[own]
            misfit = wanted[own] - overlaps / bits
            misfit[own], overlaps[own] = 0, -bits
            change = (misfit @ centres) * centres[own] + (classes - 1) / bits
            change[(centres[overlaps + 2 > closest] != centres[own]).any(axis=0)] = 0
            if change.min() > -1e-6:
                break
            centres[own, change.argmin()] *= -1
    return torch.from_numpy(centres)
