"""What a deep method says about itself: its settings, its loss and the hooks around that."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from torch import Tensor, nn

from metahash_bench.data.features.backbones import create_backbone
from metahash_bench.hasher import Hasher
from metahash_bench.limits import Amount, Device, OneOf, Pixels, within
from metahash_bench.spec import Role
from metahash_bench.training.finetune import Backbone
from metahash_bench.training.networks import Dropout, Model, Network, Parts, Standardise
from metahash_bench.training.task import Batch, Task
from metahash_bench.training.weighting import RULES

ROUND = 20  # steps between two calls of `refresh`

Steps = Annotated[int, within(1, 10**8)]
Width = Annotated[int, within(2, 2**16)]


def row_by_row[T](loss: T) -> T:
    """Marks a `loss` whose value for a row depends on no other row, and that only calls its parts.

    The meta step is then quicker. A subclass that overrides the loss does not inherit the mark.
    """
    loss.row_by_row = True  # type: ignore[attr-defined]
    return loss


class Recipe(Hasher):
    weighting: Annotated[str, OneOf(RULES), Role.WEIGHTING] = "none"
    steps: Steps = 1000
    batch_size: Width = 128
    hidden: Width = 512
    dropout: Annotated[float, within(0, 0.95)] = 0.25
    lr: Amount = 3e-3
    weight_decay: Amount = 0.05
    input_scale: Annotated[float, within(1e-3)] = 1.0  # the features' spread; less slows the first layer
    meta_lr: Amount = 1e-3
    meta_batch_size: Width = 100
    meta_every: Steps = 1
    hold_out_meta: bool = False
    trial_step: Literal["head", "all"] = "head"  # what it moves, where there is a backbone
    backbone: Annotated[str | None, Role.BACKBONE] = None
    image_size: Annotated[Pixels, Role.IMAGE_SIZE] = 112
    backbone_lr: Amount | None = None  # None follows the size of the backbone's weights
    freeze_norm: bool = True
    flip: bool = True
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    device: Annotated[Device, Role.DEVICE] = "auto"

    supervised = True
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "lr": (1e-3, 3e-3, 1e-2),
        "dropout": (0.0, 0.25, 0.5),
        "input_scale": (0.1, 0.3, 1.0),
    }

    def loss(self, u: Tensor, batch: Batch, parts: Parts) -> Tensor:
        """One loss per row, or one for all, from the network's real-valued outputs `u` (n, bits)."""
        raise NotImplementedError

    def parts(self, task: Task) -> Mapping[str, nn.Module | Tensor]:
        """What the loss needs besides the network, such as a classifier or class centres."""
        return {}

    def head(self, width: int, classes: int) -> nn.Module:
        """The layers from features to `bits` outputs."""
        layers = nn.Linear(width, self.hidden), nn.ReLU(), Dropout(self.dropout)
        return nn.Sequential(*layers, nn.Linear(self.hidden, self.bits))

    def losses(self, model: Model, batch: Batch) -> Tensor:
        """The forward pass. Override it to work on the features between backbone and head."""
        return self.loss(model.network(batch.x), batch, model.parts)

    def refresh(self, model: Model, task: Task, step: int) -> None:
        """Update state that no gradient trains. Called every 20 steps, from step 0, in evaluation mode."""

    def is_row_by_row(self) -> bool:
        return hasattr(self.loss, "row_by_row") and type(self).losses is Recipe.losses

    def network(self, width: int, classes: int, backbone: nn.Module | None, pretrained: bool) -> Network:
        """On features, on the user's own `backbone`, or on the one that the settings name."""
        if backbone is None and self.backbone is not None:
            body, width, mean, std = create_backbone(self.backbone, self.image_size, pretrained)
            backbone = Backbone(body.requires_grad_(), mean, std, self.precision, self.freeze_norm)
        standardise, head = Standardise(width, self.unit_length), self.head(width, classes)
        return Network(nn.Identity() if backbone is None else backbone, standardise, head)

    def adopt(self, network: Network, classes: int, features_in: int, own_backbone: bool) -> None:
        """Become fitted, with a trained network."""
        self.network_, self.n_classes_, self.n_features_in_ = network, classes, features_in
        self.own_backbone_, self.curves_ = own_backbone, dict[str, Any]()
