import math
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import MAX_BITS, Amount, within
from metahash_bench.methods.common.centres import hash_centres
from metahash_bench.methods.common.logits import ClassifierHasher
from metahash_bench.methods.common.semantic import semantic_centres
from metahash_bench.methods.plus.head import Head, metric_of, spare_bits
from metahash_bench.methods.plus.labelling import cleaned, extended, seeded
from metahash_bench.methods.plus.space import SAMPLED_ROWS, Variation, leading_axes
from metahash_bench.methods.plus.tags import ranking_loss
from metahash_bench.registry import register
from metahash_bench.training.networks import Model, Parts, feature_table
from metahash_bench.training.task import Batch, Task

BACKBONE_REFRESH_STEPS = 100
SAMPLED_CLASSES = 512  # with over twice as many, a step holds its rows against a sample of the others
TAUGHT_SHARPENING = 0.5  # only sure guesses are kept, so their classes overlap less
TAG_SCALE, TAG_SHARPENING = 1.5, 4.0


@register("metahash_plus")
class MetaHashPlus(ClassifierHasher):
    """Mends and extends the labels, gives rare classes variety, and gives similar classes nearby codes.

    Paper: none; it is this project's own, and docs/metahash-plus.md describes it. `shc` and `crh` placed
    centres by similarity before it.

    Departures: from `metahash`, it synthesises rows and judges labels where that weights them. It has no meta
    step.
    """

    weighting: str = "auto"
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
    doubt: bool = True
    teach: bool = True
    discover: bool = True
    spare_bits: Annotated[int, within(0, MAX_BITS)] | None = None
    max_width: Annotated[int, within(2, 8192)] = 1024  # wider features are reduced to half of this

    trusts_meta, max_classes = True, 20_000
    search_space = {
        "scale": (6.0, 7.0, 9.0),
        "borrow": (30.0, 60.0, 150.0),
        "lr": (5e-3, 1e-2, 2e-2),
        "dropout": (),
        "input_scale": (),  # its synthesis and its metric take their places
    }

    @classmethod
    def upgrade(cls, params: dict[str, Any], state: dict[str, Any]) -> None:
        del params["meta_synthesis"]
        params |= {"spare_bits": 0, "max_width": 8192, "doubt": False, "teach": False}
        state |= {"doubted_rows_": np.empty(0, np.int64), "new_classes_": 0, "taught_share_": 0.0}
        state["network.head.spare"] = np.zeros(
            (len(state["network.head.metric"]) + 1, params["bits"]), np.float32
        )

    def training_set(
        self, x: ArrayLike, y: ArrayLike | None, meta: ArrayLike | None, unlabelled: Any = None
    ) -> TrainingSet:
        data, self.doubted_rows_ = super().training_set(x, y, meta, unlabelled), np.empty(0, np.int64)
        classes = len(data.counts)
        with seeded(self.seed):
            if self.doubt and not data.multilabel:
                data, self.doubted_rows_ = cleaned(data, self.pretrained_features(data.x))
            labelled = len(data.x)
            if self.teach and not data.multilabel and isinstance(data.unlabelled, np.ndarray):
                data = extended(data, self.discover, self.seed)
        self.new_classes_, self.taught_share_ = len(data.counts) - classes, 1 - labelled / len(data.x)
        return data

    def diagnostics(self) -> dict[str, Any]:
        curves: dict[str, Any] = super().diagnostics() | {
            "doubted_rows": self.doubted_rows_.tolist(),
            "new_classes": self.new_classes_,
        }
        if "class_weights" in curves:  # a report draws them against the sizes of the labelled classes
            curves["class_weights"] = curves["class_weights"][: self.n_classes_ - self.new_classes_]
        return curves

    def head(self, width: int, classes: int) -> nn.Module:
        return Head(width, self._inner(width), self.hidden, self.bits, self.dropout, self.input_scale)

    def parts(self, task: Task) -> dict[str, Tensor]:
        if task.multilabel:
            return {}
        inner = self._inner(task.width)
        return {
            "means": torch.zeros(task.classes, inner),
            "expected_means": torch.zeros(task.classes, inner),
            "donors": torch.zeros(2 * SAMPLED_ROWS, inner),
            "centres": torch.zeros(task.classes, self._class_bits(task.classes)),
            "margins": self.tail_margin * (task.counts.log() - task.counts.log().mean()),
            "borrowed": (self.borrow / (self.borrow + task.counts))[:, None],
        }

    def refresh(self, model: Model, task: Task, step: int) -> None:
        head, parts = model.network.head, model.parts
        assert isinstance(head, Head)
        is_stale = step == 0 or (self.backbone and step % BACKBONE_REFRESH_STEPS == 0)
        if not is_stale and hasattr(parts, "table"):
            return
        features = feature_table(model.network, task)
        if is_stale:
            self._fit_maps(head, parts, features, task, step)
        parts.table = features @ head.metric  # no buffer, so that checkpoints stay small
        if is_stale and not task.multilabel:
            found = Variation(parts.table, task.y, task.classes)
            parts.means, parts.donors = found.means, found.residuals
            parts.expected_means = found.expected_means() if self.borrow else found.means
            if step == 0 and self.warm_start:
                head.start_from(parts.means, parts.centres)

    def losses(self, model: Model, batch: Batch) -> Tensor:
        head, parts = model.network.head, model.parts
        assert isinstance(head, Head)
        z = model.network.features(batch.x) @ head.metric if self.backbone else parts.table[batch.rows]
        return self.loss(head.code(z if batch.meta else self.synthesise(z, batch, parts)), batch, parts)

    def synthesise(self, z: Tensor, batch: Batch, parts: Parts) -> Tensor:
        """A class's mean plus a mix of the row's own residual, a borrowed one and noise."""
        if batch.y.ndim == 2:
            return z + self.jitter * torch.randn_like(z)
        share, donors = parts.borrowed[batch.y], parts.donors[torch.randint(len(parts.donors), (len(z),))]
        spread = 1 + (self.spread - 1) * share
        return (
            parts.expected_means[batch.y]
            + (spread * (1 - share).sqrt()) * (z - parts.means[batch.y])
            + (spread * share.sqrt()) * donors
            + (self.jitter * share.sqrt()) * torch.randn_like(z)
        )

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        if batch.y.ndim == 2:
            return ranking_loss(
                (u * (1 + TAG_SHARPENING * batch.progress)).tanh(), batch.target, TAG_SCALE * self.scale
            )
        centres, y, bits = parts.centres, batch.y, parts.centres.shape[1]
        offsets = self.logit_adjust * batch.log_prior + parts.margins * (not batch.meta)
        if batch.classes > 2 * SAMPLED_CLASSES:
            others = torch.randint(batch.classes, (SAMPLED_CLASSES,), device=y.device)
            classes, places = torch.cat([y, others]).unique(return_inverse=True)
            centres, offsets, y = centres[classes], offsets[classes], places[: len(y)]
        scale = self.scale * max(bits / 32, 1) ** 0.25 * max(math.log(batch.classes, 100), 1) / bits
        scale *= 1 + TAUGHT_SHARPENING * getattr(self, "taught_share_", 0)  # a HashingModule teaches none
        return F.cross_entropy(
            torch.addmm(offsets, u[:, :bits].tanh(), centres.T, alpha=scale), y, reduction="none"
        )

    def _inner(self, width: int) -> int:
        return width if width <= self.max_width else self.max_width // 2

    def _class_bits(self, classes: int) -> int:
        """By default 32 and half of the rest, or five times what it takes to number the classes."""
        if self.spare_bits is not None:
            return max(self.bits - self.spare_bits, 1)
        return min(self.bits, max(16 + self.bits // 2, 5 * int(math.log2(classes))))

    def _fit_maps(self, head: Head, parts: Parts, features: Tensor, task: Task, step: int) -> None:
        """Metric and centres at the first step, and the spare bits whenever the features have moved."""
        width, inner = head.metric.shape
        axes = torch.eye(width).to(features) if inner == width else leading_axes(features, inner)
        x, metric = features if inner == width else features @ axes, torch.eye(inner).to(features)
        if not task.multilabel:
            variation, bits = Variation(x, task.y, task.classes), parts.centres.shape[1]
            fitted, for_centres, for_spare = metric_of(variation)
            metric = fitted if self.metric else metric
            if step == 0:
                means = variation.means @ for_centres
                parts.centres = (
                    semantic_centres(means, bits) if self.semantic else hash_centres(len(means), bits)
                ).to(x)
            if bits < self.bits:
                weights, bias = spare_bits(
                    x, for_spare, task.per_row(task.counts**-0.75), self.bits - bits, self.seed
                )
                head.keep_spare(axes @ weights, bias)
        if step == 0:
            head.metric = axes @ metric / (x[:: 1 + task.n // 4096] @ metric).std().clamp(min=1e-6)
