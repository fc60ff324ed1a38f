"""Users' data from one command."""

import numpy as np
from PIL import Image

import metahash_bench as mb

BRIEF = "features=pixels", "features.size=8", "bits=8", "method.steps=40", "launcher=serial"


def striped(rows, rng):
    """A noisy grey picture with a bright stripe for each label."""
    pixels = rng.integers(0, 60, (16, 16))
    for row in rows:
        pixels[4 * row : 4 * row + 4] += 180
    return Image.fromarray(pixels.astype(np.uint8))


def test_a_messy_skewed_folder(cli, tmp_path):
    rng, root = np.random.default_rng(0), tmp_path / "my photos"
    kinds = [("L", "PNG"), ("RGBA", "png"), ("CMYK", "JPG"), ("RGB", "jpeg"), ("P", "gif")]
    for number, (name, count) in enumerate({"Café <b>": 30, "=dogs": 15, "猫": 5}.items()):
        (root / name).mkdir(parents=True)
        (root / name / ".DS_Store").write_bytes(b"\0")
        for index in range(count):
            mode, suffix = kinds[index % len(kinds)]
            striped([number], rng).convert(mode).save(root / name / f"é {index}.{suffix}")
    command = (
        "run",
        "-m",
        "dataset=folder",
        f"dataset.path={root}",
        "method=itq,metahash,metahash_plus",
        *BRIEF,
    )
    assert cli(*command).status == 0
    table = mb.load_results()
    assert set(table["dataset"]) == {"my photos"} and table["map"].min() > 0.9

    (root / "猫" / "broken.png").write_bytes(b"no image")
    result = cli(*command)
    assert result.status == 2 and "broken.png" in result.err


def test_multi_label_lists(cli, tmp_path):
    rng = np.random.default_rng(0)
    lines = []
    for index in range(120):
        labels = np.unique(rng.integers(4, size=2))
        striped(labels, rng).save(tmp_path / f"{index}.png")
        lines.append(f"{index}.png " + " ".join(str(int(label in labels)) for label in range(4)))
    for name, part in {"train": lines[:70], "database": lines[:100], "test": lines[100:]}.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(part))
    methods = "method=csq,metahash_plus,greedyhash"
    assert cli("run", "-m", "dataset=lists", f"dataset.path={tmp_path}", methods, *BRIEF).status == 0
    table = mb.load_results()
    assert list(table["status"]) == ["finished", "finished", "skipped"] and table["map"].min() > 0.85
