from typing import Annotated, Any

import torch
from torch import Tensor

from metahash_bench.limits import Amount
from metahash_bench.registry import register
from metahash_bench.spec import Role
from metahash_bench.training.deep import DeepHasher
from metahash_bench.training.networks import Model, Parts, feature_table
from metahash_bench.training.task import Batch, Task

SAMPLED_ROWS = 2000


@register("adsh")
class ADSH(DeepHasher):
    """Asymmetric hashing: the network learns to match free binary codes of the training rows.

    Paper: Jiang and Li, Asymmetric deep supervised hashing, AAAI 2018.

    Departures: the shared head and optimiser. The network draws its batches from all rows, so that the
    weighting rules apply, and the codes are updated from 2,000 sampled rows every 20 steps. Sums over rows
    with equal labels replace the similarity matrix. The network encodes the database, unless
    `learned_database` is set.
    """

    gamma: Amount = 200.0
    learned_database: Annotated[bool, Role.LEARNED_DATABASE] = False

    search_space = {"gamma": (20.0, 200.0, 2000.0)}

    def parts(self, task: Task) -> dict[str, Tensor]:
        """A pattern is a distinct set of labels; `sums` adds up the codes of each pattern's rows."""
        patterns, pattern = task.y.unique(dim=0, return_inverse=True)
        return {
            "patterns": patterns.float(),
            "pattern": pattern,
            "codes": torch.zeros(task.n, self.bits),
            "sums": torch.zeros(len(patterns), self.bits),
            "gram": torch.zeros(self.bits, self.bits),
            "dissimilar": torch.zeros(()),  # r: the value of a dissimilar pair is −r
            "similar_share": torch.zeros(()),
        }

    def refresh(self, model: Model, task: Task, step: int) -> None:
        parts = model.parts
        rows = torch.randperm(task.n)[:SAMPLED_ROWS].to(task.device)
        u = model.network.head(feature_table(model.network, task, rows)).tanh()
        with_count = torch.cat([u, u.new_ones(len(u), 1)], dim=1)
        if task.multilabel:
            target = task.target(rows)
            blocks = ((block @ target.T).clamp_(max=1) @ with_count for block in parts.patterns.split(4096))
            similar = torch.cat(list(blocks))[parts.pattern]
        else:
            similar = u.new_zeros(task.classes, self.bits + 1).index_put_((task.y[rows],), with_count, True)[
                task.y
            ]
        parts.similar_share = similar[:, -1].mean() / len(u)
        r = parts.dissimilar = parts.similar_share / (1 - parts.similar_share).clamp(min=1e-3)

        pull = self.bits * ((1 + r) * similar[:, :-1] - r * u.sum(dim=0))
        pull[rows] += self.gamma * u
        pull, codes = pull.T.contiguous(), parts.codes.T.contiguous()
        overlap = (u.T @ u).fill_diagonal_(0)
        for bit in range(self.bits):
            codes[bit] = torch.where(pull[bit] > overlap[bit] @ codes, 1.0, -1.0)
        parts.codes, parts.gram = codes.T, codes @ codes.T
        parts.sums.zero_().index_put_((parts.pattern,), parts.codes, accumulate=True)

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        """‖Vu − c·s‖² + γ‖v − u‖², over n·c². The term in s alone is taken at its mean, as it is constant."""
        u, r, n = u.tanh(), parts.dissimilar, len(parts.codes)
        similar = (
            parts.sums[batch.y]
            if batch.y.ndim == 1
            else (batch.target @ parts.patterns.T).clamp_(max=1) @ parts.sums
        )
        wanted = (1 + r) * similar - r * parts.sums.sum(dim=0)
        pairs = ((u @ parts.gram - 2 * self.bits * wanted) * u).sum(dim=1)
        own = (parts.codes[batch.rows] - u).square().sum(dim=1)
        constant = parts.similar_share + (1 - parts.similar_share) * r**2
        return (pairs + self.gamma * own) / (n * self.bits**2) + constant

    def finish(self, model: Model, task: Task) -> dict[str, Any]:
        if self.learned_database:
            self.training_codes_ = (model.parts.codes > 0).cpu().numpy()
        return {}
