"""Finding classes that no label names, among the unlabelled rows."""

import torch
from torch import Tensor
from torch.nn import functional as F

from metahash_bench.training.task import class_means

SAMPLED_ROWS = 20_000
CANDIDATES = 1000
MAX_NEW_CLASSES = 500
MIN_GAIN = 0.25  # of the median known class's
FEW, MIN_GAIN_OF_FEW = 0.1, 0.6
MIN_ROWS = 8
MAX_SURPRISE = 5.0  # standard deviations


def new_centres(z: Tensor, near: Tensor, y: Tensor, classes: int) -> Tensor:
    """A centre of length 1 for each new class. The labelled rows come first in `z`.

    A centre's gain is how much nearer it is to rows than any other. New ones are added while theirs is a fair
    part of a known class's. It is discounted where labelled rows lie too, since that is only a part of a
    known class. Once new classes are plainly there, it counts for more where labelled rows are surprisingly
    few.
    """
    rows = torch.randperm(len(z))[:SAMPLED_ROWS]
    is_labelled = (rows < len(y)).to(z.dtype)
    labelled, sample = (
        F.normalize(F.embedding_bag(near[some], z, mode="sum") + z[some])
        for some in (torch.arange(len(y)), rows)
    )
    centres = means = F.normalize(class_means(labelled, y, classes))
    for _ in range(2):  # the mean of a few labelled rows is off, and would leave its class to a new centre
        centres = F.normalize(
            means + F.normalize(class_means(sample, (sample @ centres.T).argmax(dim=1), classes))
        )
    (nearest, second), (owners, _) = (part.T for part in (sample @ centres.T).topk(2))
    gains = torch.bincount(owners, nearest - second)
    usual = gains[gains > 0].median()

    candidates = sample[is_labelled == 0][:CANDIDATES]
    for _ in range(3):
        candidates = F.normalize((candidates @ sample.T > nearest).to(z.dtype) @ sample + 1e-3 * candidates)
    cosines, rates = candidates @ sample.T, torch.bincount(owners, is_labelled) / torch.bincount(owners)

    def gains_of_chosen(lenient: bool) -> dict[int, float]:
        chosen, reached = dict[int, float](), nearest
        while len(chosen) < min(MAX_NEW_CLASSES, len(candidates)):
            ahead = (cosines - reached).relu_()
            won = ahead.sign()
            sizes, found, expected = won.sum(dim=1), won @ is_labelled, won @ rates[owners]
            strangeness = 1 - found / (sizes * is_labelled.mean()).clamp(min=1e-6)
            if lenient:
                surprise = (expected - found) / (expected + 1).sqrt()
                strangeness = torch.maximum(strangeness, surprise.clamp(max=MAX_SURPRISE) / 2)
            gain, best = (ahead.sum(dim=1) * strangeness * (sizes >= MIN_ROWS)).max(dim=0)
            if not gain > MIN_GAIN * usual:
                break
            chosen[int(best)], reached = float(gain / usual), torch.maximum(reached, cosines[best])
        return chosen

    # Among many known classes, a few always have a part that their labels have missed.
    if len(chosen := gains_of_chosen(lenient=False)) < FEW * classes:
        return candidates[[row for row, gain in chosen.items() if gain > MIN_GAIN_OF_FEW]]
    return candidates[list(gains_of_chosen(lenient=True))]
