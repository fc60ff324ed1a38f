"""Well-separated binary targets, one per class."""

import math

import torch
from torch import Tensor

CANDIDATES = 2000


def hash_centres(classes: int, bits: int) -> Tensor:
    """(classes, bits) of ±1: rows of [H; −H] where a Hadamard matrix exists, then words of a linear code.

    The code doubles by the random word that lies furthest from it, so the work is linear in the classes. They
    get its words in a random order, since neighbouring words are related.
    """
    code = torch.ones(1, 1 if bits & (bits - 1) == 0 else bits)
    while code.shape[1] < bits:
        code = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), code)
    code = torch.cat([code, -code])
    while len(code) < classes:
        candidates = torch.randint(2, (CANDIDATES, bits)) * 2.0 - 1
        # The nearest words decide, and then how many of them there are.
        crowding = torch.stack([(4 * candidates @ words.T).logsumexp(dim=1) for words in code.split(1024)])
        code = torch.cat([code, code * candidates[crowding.logsumexp(dim=0).argmin()]])
    return code[torch.randperm(classes)]


def guaranteed_distance(classes: int, bits: int) -> int:
    """Gilbert and Varshamov: so many centres exist at this Hamming distance from one another."""
    distance = covered = 0
    while covered * classes < 2**bits:
        covered, distance = covered + math.comb(bits, distance), distance + 1
    return distance
