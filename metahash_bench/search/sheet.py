"""A contact sheet: the query, then its neighbours in order."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont, ImageOps

from metahash_bench.data.images.decoding import read_image
from metahash_bench.errors import InputError
from metahash_bench.search.index import Match
from metahash_bench.search.queries import Query

MAX_MATCHES = 1000

_TILE, _GAP, _CAPTION = 160, 12, 52


def contact_sheet(query: Query, matches: Sequence[Match]) -> Image.Image:
    """Draw the query in a column of its own. A match whose file cannot be read gets a grey tile."""
    if len(matches) > MAX_MATCHES:
        raise InputError(f"a contact sheet holds at most {MAX_MATCHES} images, not {len(matches)}")
    columns = 10 if len(matches) > 30 else max(1, min(5, len(matches)))
    rows = max(1, -(-len(matches) // columns))
    across, down = _TILE + _GAP, _TILE + _CAPTION + _GAP
    sheet = Image.new("RGB", ((columns + 1) * across + 2 * _GAP, rows * down + _GAP), "white")
    draw = ImageDraw.Draw(sheet)
    # Pillow's own font has no letters beyond basic Latin, and file names do.
    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 12)

    def tile(image: Query | None, title: str, x: int, y: int, id: str | None = None) -> None:
        try:
            if not isinstance(image, str | Path | Image.Image):
                raise InputError("it is a vector")
            picture = image.convert("RGB") if isinstance(image, Image.Image) else read_image(Path(image))
            sheet.paste(ImageOps.pad(picture, (_TILE, _TILE), color="#f2f2f2"), (x, y))
        except InputError, OSError:
            draw.rectangle((x, y, x + _TILE - 1, y + _TILE - 1), "#d9d9d9")
            draw.text((x + _TILE / 2, y + _TILE / 2), "no picture", "black", font, "mm")
        draw.text((x, y + _TILE + 4), title, "black", font)
        lines = [id or "", ""]
        if isinstance(image, str | Path):
            path = Path(image).absolute()
            lines = [id or f"{path.parent.name}/", path.name]
        for line, below in zip(lines, (20, 35), strict=True):
            draw.text((x, y + _TILE + below), _shortened(line, font), "#555555", font)

    tile(query, "Query", _GAP, _GAP)
    draw.line((across + _GAP, _GAP, across + _GAP, sheet.height - _GAP), "#999999")
    for rank, match in enumerate(matches):
        row, column = divmod(rank, columns)
        bits = None if match.distance is None else f"{match.distance} bit{'' if match.distance == 1 else 's'}"
        gap = None if match.feature_distance is None else f"{match.feature_distance:.3g}"
        title = f"{rank + 1}.  {',  '.join(filter(None, (bits, gap)))}"
        tile(match.path, title, (column + 1) * across + 2 * _GAP, row * down + _GAP, match.id)
    return sheet


def _shortened(text: str, font: ImageFont.FreeTypeFont) -> str:
    """A name on one line, cut from the left to fit under a tile."""
    name = "".join(c if c.isprintable() else "?" for c in text)
    while font.getlength(name) > _TILE:
        name = "…" + name[2:]
    return name
