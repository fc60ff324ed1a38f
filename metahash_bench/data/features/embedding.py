"""A frozen backbone's pooled output as features."""

import torch
from timm.models.vision_transformer import Block, VisionTransformer
from torch import nn

from metahash_bench.data.features.backbones import create_backbone
from metahash_bench.data.features.inference import Frozen
from metahash_bench.spec import Extractor


class Embedding(nn.Module):
    """uint8 (n, size, size, 3) to float16 (n, d)."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, backbone: str, size: int) -> None:
        super().__init__()
        self.network, _, mean, std = create_backbone(backbone, size)
        self.register_buffer("mean", 255 * torch.tensor(mean))
        self.register_buffer("std", 255 * torch.tensor(std))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(((pixels - self.mean) / self.std).permute(0, 3, 1, 2)).half()


def load(extractor: Extractor, size: int, device: str) -> tuple[Frozen, int]:
    embedding = Embedding(str(extractor.backbone), size)
    backbone = embedding.network
    # Where only a vision transformer's class token is read, its last MLP runs on that token alone.
    # The residual sum broadcasts the result, which spoils only the tokens that nothing reads.
    if (
        type(backbone) is VisionTransformer
        and backbone.global_pool == "token"
        and type(last := backbone.blocks[-1]) is Block
    ):
        last.norm2.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
    network = Frozen(embedding, size, device, autocast=True)
    return network, network.block_size
