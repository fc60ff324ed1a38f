import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.errors import Unsupported
from metahash_bench.limits import Amount
from metahash_bench.methods.common.centres import hash_centres
from metahash_bench.methods.common.geometry import DONORS, Geometry
from metahash_bench.methods.common.logits import ClassifierHasher
from metahash_bench.methods.common.pairs import balanced_pair_loss
from metahash_bench.methods.common.semantic import semantic_centres
from metahash_bench.registry import register
from metahash_bench.training.networks import Dropout, Model, Parts, feature_table
from metahash_bench.training.task import Batch, Task

MAX_WIDTH = 8192
DETECTORS_PER_CLASS = 5
BACKBONE_REFRESH_STEPS = 100
HELD_OUT_PER_CLASS = 30


class MetricHead(nn.Module):
    """The shared two-layer head behind a fixed linear map, with the rows' lengths removed."""

    metric: Tensor

    def __init__(self, width: int, hidden: int, bits: int, dropout: float, spread: float) -> None:
        super().__init__()
        self.first, self.drop, self.last = nn.Linear(width, hidden), Dropout(dropout), nn.Linear(hidden, bits)
        self.spread, self.length = spread, spread * width**0.5
        self.register_buffer("metric", torch.eye(width))

    def project(self, features: Tensor) -> Tensor:
        return features @ self.metric

    def code(self, z: Tensor) -> Tensor:
        return self.last(self.drop(self.first(self.length * F.normalize(z)).relu()))

    def forward(self, features: Tensor) -> Tensor:
        return self.code(self.project(features))

    def start_from(self, means: Tensor, centres: Tensor) -> None:
        """Make hidden units detect the class means, at staggered thresholds, and write their centres."""
        units = min(len(self.first.weight), DETECTORS_PER_CLASS * len(means))
        owner = torch.randperm(len(means)).to(means.device)[torch.arange(units) % len(means)]
        detectors = 2 * F.normalize(means) / means.norm(dim=1).mean().clamp(min=1e-6)
        self.first.weight[:units] = 0.3 * self.first.weight[:units] + detectors[owner]
        self.first.weight /= self.spread
        self.first.bias[:units] = -torch.rand(units)
        votes = 0.75 * centres.T[:, owner] / max(units / len(means), 1)
        self.last.weight[:, :units] = 0.3 * self.last.weight[:, :units] + votes


@register("metahash_plus")
class MetaHashPlus(ClassifierHasher):
    """Gives rare classes the variety that they lack, and similar classes nearby codes.

    Paper: none; it is this project's own, and docs/methods.md describes it.

    Departures: from `metahash`, it synthesises rows where that weights them. Learning the synthesis by
    meta-gradient (`meta_synthesis`) is off, as the `ablation` study finds no steady gain from it.
    """

    weighting: str = "balanced_sampling"
    unit_length: bool = True
    dropout: float = 0.0
    lr: float = 1e-2
    input_scale: float = 0.1
    logit_adjust: float = 1.0
    scale: Amount = 7.0
    tail_margin: Amount = 0.35
    borrow: Amount = 60.0  # the class size at which half of a row's variation is borrowed; 0 borrows none
    spread: Amount = 1.6
    jitter: Amount = 0.6
    semantic: bool = True
    metric: bool = True
    warm_start: bool = True
    meta_synthesis: bool = False

    search_space = {
        "scale": (6.0, 7.0, 9.0),
        "borrow": (30.0, 60.0, 150.0),
        "lr": (5e-3, 1e-2, 2e-2),
        "dropout": (),
        "input_scale": (),  # its synthesis and its metric take their places
    }

    def head(self, width: int, classes: int) -> nn.Module:
        if width > MAX_WIDTH:
            raise Unsupported(f"{self.name} takes up to {MAX_WIDTH:,} features, not {width:,}")
        return MetricHead(width, self.hidden, self.bits, self.dropout, self.input_scale)

    def parts(self, task: Task) -> dict[str, Tensor]:
        means = torch.zeros(task.classes, task.width)
        return {
            "means": means,
            "expected_means": means.clone(),
            "donors": torch.zeros(DONORS, task.width),
            "centres": hash_centres(task.classes, self.bits),
            "log_counts": task.counts.log() - task.counts.log().mean(),
            "borrowed": task.per_row(self.borrow / (self.borrow + task.counts))[:, None],
            "usable": self._hold_out(task) if self.meta_synthesis else torch.ones(task.n),
            # Logarithms of factors on the own, borrowed and random variation, and a term of the margin.
            "strengths": nn.Parameter(torch.zeros(4), requires_grad=self.meta_synthesis),
        }

    def refresh(self, model: Model, task: Task, step: int) -> None:
        head, parts = model.network.head, model.parts
        assert isinstance(head, MetricHead)
        released = not self._holding_out(step) and not parts.usable.all()
        stale = step == 0 or released or (self.backbone and step % BACKBONE_REFRESH_STEPS == 0)
        if not stale and hasattr(parts, "table"):
            return
        features = feature_table(model.network, task)
        if released:
            parts.usable.fill_(1)
        if step == 0:
            raw = Geometry.of(features, task, parts.usable)
            head.metric = raw.metric() if self.metric else head.metric
            head.metric /= head.project(features[:: 1 + task.n // 4096]).std().clamp(min=1e-6)
            if self.semantic:
                parts.centres = semantic_centres(raw.means @ raw.whitening(1.0), self.bits)
        parts.table = head.project(features)  # no buffer, so that checkpoints stay small
        if stale:
            found = Geometry.of(parts.table, task, parts.usable)
            parts.means, parts.donors = found.means, found.donors
            parts.expected_means = found.expected_means() if self.borrow else found.means
        if step == 0 and self.warm_start:
            head.start_from(parts.means, parts.centres)

    def losses(self, model: Model, batch: Batch) -> Tensor:
        head, parts = model.network.head, model.parts
        assert isinstance(head, MetricHead)
        z = head.project(model.network.features(batch.x)) if self.backbone else parts.table[batch.rows]
        if batch.meta:
            return self.loss(head.code(z), batch, parts)
        u = head.code(self.synthesise(z, batch, parts))
        return self.loss(u, batch, parts) * parts.usable[batch.rows]

    def synthesise(self, z: Tensor, batch: Batch, parts: Parts) -> Tensor:
        """A class's mean plus a mix of the row's own residual, a borrowed one and noise."""
        labels, share = F.normalize(batch.target, p=1), parts.borrowed[batch.rows]
        own, borrowed, random = parts.strengths[:3].exp()
        spread = 1 + (self.spread - 1) * share
        donors = parts.donors[torch.randint(DONORS, (len(z),), device=z.device)]
        return (
            labels @ parts.expected_means
            + (own * spread * (1 - share).sqrt()) * (z - labels @ parts.means)
            + (borrowed * spread * share.sqrt()) * donors
            + (random * self.jitter * share.sqrt()) * torch.randn_like(z)
        )

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        if batch.y.ndim == 2:  # a row with several labels has no one centre to go to
            return balanced_pair_loss(u.tanh(), batch.target, self.scale)
        logits = self.scale / self.bits * u.tanh() @ parts.centres.T
        if not batch.meta:
            logits = logits + (self.tail_margin + 0.3 * parts.strengths[3]) * parts.log_counts
        return self.cross_entropy(logits, batch)

    def meta_parameters(self, parts: Parts) -> list[Tensor]:
        return [parts.strengths] if self.meta_synthesis else []

    def learns_at(self, step: int) -> bool:
        return super().learns_at(step) and (self._holding_out(step) or not self.meta_synthesis)

    def _holding_out(self, step: int) -> bool:
        return self.meta_synthesis and 2 * step < self.steps

    def _hold_out(self, task: Task) -> Tensor:
        """Memorised rows give no meta signal, so a quarter of each class sits out the first half."""
        usable, held = torch.ones(task.n), []
        targets = task.target(torch.arange(task.n, device=task.device)).cpu()
        for column in targets.T:
            members = column.nonzero()[:, 0]
            members = members[torch.randperm(len(members))]
            usable[members[: min(len(members) // 4, HELD_OUT_PER_CLASS)]] = 0
            held.append(np.resize(members[: max(len(members) // 4, 1)].numpy(), HELD_OUT_PER_CLASS))
        task.table.meta_rows = np.concatenate(held)
        return usable
