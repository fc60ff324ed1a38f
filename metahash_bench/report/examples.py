"""Example queries with thumbnails of what they retrieved."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from metahash_bench.report.detail_charts import Detail

if TYPE_CHECKING:
    from metahash_bench.data.images.collection import Images

MAX_QUERIES = 8
MAX_RETRIEVED = 10
THUMBNAIL_SIZE = 96


@dataclass(frozen=True)
class Gallery:
    """`thumbnails` and `files` are keyed by row, and are empty for data without images."""

    method: str
    queries: list[dict[str, Any]]
    thumbnails: dict[int, str]
    files: dict[int, str]


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _thumbnail(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return data_url(file.getvalue(), "jpeg")


def _chosen(examples: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Up to MAX_QUERIES examples, half of them from tail classes where there are that many."""
    tail = [example for example in examples if example["tail"]]
    others = [example for example in examples if not example["tail"]]
    others = others[: max(MAX_QUERIES // 2, MAX_QUERIES - len(tail))]
    return [{**e, "retrieved": e["retrieved"][:MAX_RETRIEVED]} for e in (others + tail)[:MAX_QUERIES]]


def gallery(details: list[Detail], images: Callable[[str], Images | None]) -> Gallery | None:
    """The examples of the best method that has any."""
    detail = next((detail for detail in details if detail.has("examples")), None)
    if detail is None:
        return None
    queries = _chosen(detail.values["examples"])
    pictures = images(detail.run.run_id)
    if pictures is None:
        return Gallery(detail.run.name, queries, {}, {})
    rows = sorted({q["query"] for q in queries} | {hit["row"] for q in queries for hit in q["retrieved"]})
    thumbnails = map(_thumbnail, pictures.pixels(np.array(rows), THUMBNAIL_SIZE))
    files = {row: pictures.name(row) for row in rows}
    return Gallery(detail.run.name, queries, dict(zip(rows, thumbnails, strict=True)), files)
