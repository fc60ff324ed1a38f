"""An index's encoder as an ONNX graph."""

import copy
import logging
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnx.parser
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metahash_bench.errors import InputError
from metahash_bench.search.encoder import Encoder
from metahash_bench.spec import Role

OPSET = 18
LARGEST = float(np.finfo(np.float16).max)

# The largest central square, resized as Pillow's bicubic filter does it.
_SQUARE = """
<ir_version: {version}, opset_import: ["" : {opset}]>
square (uint8[n, height, width, 3] images) => (float[n, {size}, {size}, 3] square_pixels) {{
    square_sides = Shape <start = 1, end = 3> (images)
    square_side = ReduceMin (square_sides)
    square_two = Constant <value = int64 {{2}}> ()
    square_spare = Sub (square_sides, square_side)
    square_starts = Div (square_spare, square_two)
    square_ends = Add (square_starts, square_side)
    square_axes = Constant <value = int64[2] {{1, 2}}> ()
    square_cut = Slice (images, square_starts, square_ends, square_axes)
    square_floats = Cast <to = 1> (square_cut)
    square_planes = Transpose <perm = [0, 3, 1, 2]> (square_floats)
    square_size = Constant <value = int64[2] {{{size}, {size}}}> ()
    square_first = Shape <end = 2> (square_planes)
    square_shape = Concat <axis = 0> (square_first, square_size)
    square_small = Resize <mode = "cubic", cubic_coeff_a = -0.5, antialias = 1, exclude_outside = 1>
        (square_planes, , , square_shape)
    square_last = Transpose <perm = [0, 2, 3, 1]> (square_small)
    square_pixels = Round (square_last)
}}
"""


class _Graph(nn.Module):
    """To the query as faiss takes it, and the features that re-ranking compares."""

    def __init__(self, extract: nn.Module | None, head: nn.Module, code_bytes: int) -> None:
        super().__init__()
        self.extract, self.head, self.code_bytes = extract, head, code_bytes

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = x if self.extract is None else self.extract(x.clamp(0, 255)).float()
        values, features = self.head(features), features.clamp(-LARGEST, LARGEST).half().float()  # as stored
        if not self.code_bytes:
            return values, features
        bits = F.pad((values > 0).float(), (0, 8 * self.code_bytes - values.shape[1])).unflatten(1, (-1, 8))
        return (bits @ 2.0 ** torch.arange(7, -1, -1)).to(torch.uint8), features


class _Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor], network: nn.Module | None = None) -> None:
        super().__init__()
        self.function, self.network = function, network

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x) if self.network is None else self.network(self.function(x))


def encoder_graph(encoder: Encoder, sample: np.ndarray, code_bytes: int) -> onnx.ModelProto:
    """`sample` holds some of the features. Without `code_bytes`, the query is a vector."""
    hasher, (extract, size) = encoder.hasher, _extraction(encoder)
    if network := getattr(hasher, "network_", None):
        head: nn.Module = copy.deepcopy(nn.Sequential(network.standardise, network.head)).cpu()
    else:
        head = _affine(hasher, sample)
    example = torch.zeros(2, size, size, 3) if size else torch.tensor(sample[[0, 0]])
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            _Graph(extract, head, code_bytes).eval(),
            (example,),
            input_names=["pixels" if size else "vectors"],
            output_names=["queries", "features"],
            dynamic_shapes=[{0: torch.export.Dim("n")}],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    model = program.model_proto
    if not size:
        return model
    square = onnx.parser.parse_model(_SQUARE.format(version=model.ir_version, opset=OPSET, size=size))
    return onnx.compose.merge_models(square, model, [("square_pixels", "pixels")])


def _extraction(encoder: Encoder) -> tuple[nn.Module | None, int]:
    """The layers from (n, size, size, 3) pixels to features, and that size."""
    if (extractor := encoder.extractor) is None:
        backbone = copy.deepcopy(encoder.hasher.network_.backbone).cpu()
        backbone.precision = "float32"
        return _Function(lambda x: x.permute(0, 3, 1, 2), backbone), encoder.hasher.playing(Role.IMAGE_SIZE)
    if extractor.kind == "gist":
        raise InputError(
            "GIST features cannot be exported; index with a backbone, or with vectors of your own"
        )
    if extractor.kind == "timm":
        from metahash_bench.data.features.embedding import Embedding

        return Embedding(str(extractor.backbone), extractor.size or 0), extractor.size or 0
    pixels = _Function(lambda x: (x.mean(dim=3) if extractor.grey else x).flatten(1) / 255)
    return (pixels, extractor.size) if extractor.size else (None, 0)


def _affine(hasher: Any, sample: np.ndarray) -> nn.Module:
    """Read the map off the hasher's answers along each axis, and check it on the sample."""
    bare, centre = copy.copy(hasher), getattr(hasher, "unit_centre_", None)
    vars(bare).pop("unit_centre_", None)
    answer = bare.coordinates_of if hasher.ranks_by_value else bare.query_vectors
    is_unit = centre is not None or hasher.playing(Role.DISTANCE) == "cosine"
    length = 1.0 if is_unit else float(np.linalg.norm(sample, axis=1).max()) or 1.0
    up, down = (answer(side * length * np.eye(sample.shape[1], dtype=np.float32)) for side in (1, -1))
    layer, shift = nn.Linear(*up.shape).requires_grad_(False), torch.tensor(0.0 if centre is None else centre)
    layer.weight[:], layer.bias[:] = (
        torch.from_numpy(up - down).T / (2 * length),
        torch.from_numpy(up + down).mean(dim=0) / 2,
    )
    head = _Function(lambda x: F.normalize(x - shift) if is_unit else x, layer)
    expected = hasher.coordinates_of(sample) if hasher.ranks_by_value else hasher.query_vectors(sample)
    if np.abs(head(torch.tensor(sample)).numpy() - expected).max() > 1e-3 * np.abs(expected).max():
        raise InputError(f"{hasher.name} cannot be exported, as it is neither a network nor a linear map")
    return head
