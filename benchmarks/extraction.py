"""Feature extraction against timm in float32 with its own PIL transforms."""

from collections.abc import Iterator

import numpy as np
import timm
import torch

from benchmarks.timing import Row, race
from metahash_bench.data.features import Extractor
from metahash_bench.data.features.extraction import DINOV2, extract
from metahash_bench.data.features.inference import has_bfloat16
from metahash_bench.data.sources.mnist import load_mnist

IMAGES = 128
SIZE = 112
BATCH = 4 * max(torch.get_num_threads(), 2)  # the same as ours


def rows() -> Iterator[Row]:
    digits = load_mnist().images
    assert digits is not None
    images = digits.take(np.linspace(0, len(digits) - 1, IMAGES, dtype=int))
    extractor = Extractor("timm", DINOV2, SIZE)
    model = timm.create_model(DINOV2, pretrained=True, num_classes=0, img_size=SIZE).eval()
    config = timm.data.resolve_model_data_config(model) | {"input_size": (3, SIZE, SIZE)}
    transform = timm.data.create_transform(**config)

    def ours() -> np.ndarray:
        return extract(extractor, images, "cpu")

    @torch.inference_mode()
    def peer() -> np.ndarray:
        inputs = torch.stack([transform(images.read(row)) for row in range(len(images))])
        return torch.cat([model(batch) for batch in inputs.split(BATCH)]).numpy()

    bfloat16 = has_bfloat16(torch.device("cpu"))
    cosine = torch.cosine_similarity(torch.from_numpy(ours()), torch.from_numpy(peer())).min().item()
    assert cosine > (0.99 if bfloat16 else 0.9999), f"the features differ: lowest cosine {cosine}"
    yield race(
        f"DINOv2-S features, {len(images)} images at {SIZE} px",
        ours,
        {"timm float32": peer},
        must=2.5 if bfloat16 else 1,
        note=f"{'bfloat16' if bfloat16 else 'float32: this CPU has no bfloat16'}; lowest cosine {cosine:.5f}",
    )
