"""Synthetic results, details and images in the shapes that sweeps produce."""

import itertools
import zlib

import numpy as np
import pandas as pd
import pytest

from metahash_bench.data.images.collection import ArrayImages

ROW = {
    "experiment": "study",
    "status": "finished",
    "reason": "",
    "dataset": "cifar10",
    "features": "pixels",
    "protocol": "default",
    "comparison": "c0ffee0123",
    "weighting": "",
    "variant": "",
    "lam": np.nan,
    "database_codes": "encoded",
    "truth": "label",
    "k": np.nan,
    "bits": 32,
    "imbalance": 100.0,
    "noise": 0.0,
    "seed": 0,
    "map": 0.5,
    "map_head": 0.6,
    "map_tail": 0.4,
    "map_strict": 0.5,
    "fit_seconds": 2.0,
}


class Synthetic:
    @staticmethod
    def row(label, **changes):
        row = {**ROW, "label": label, "method": label, **changes}
        row.setdefault("realised_imbalance", row["imbalance"])
        row.setdefault("split", f"split-{row['imbalance']}-{row['seed']}")
        row["run_id"] = "|".join(
            str(row[key]) for key in ("comparison", "bits", "imbalance", "noise", "seed", "label")
        )
        if row["status"] != "finished":
            row.update(map=np.nan, map_head=np.nan, map_tail=np.nan, fit_seconds=np.nan)
        return row

    def seeds(self, label, scores, **changes):
        return [self.row(label, map=score, seed=seed, **changes) for seed, score in enumerate(scores)]

    def grid(self, labels, ratios=(100,), bits=(32,), noises=(0.0,), seeds=1, **changes):
        """Earlier labels score higher, and every axis moves the score."""
        rng = np.random.default_rng(0)
        rows = []
        for (i, label), ratio, length, noise, seed in itertools.product(
            enumerate(labels), ratios, bits, noises, range(seeds)
        ):
            cost = np.log(ratio) * (0.01 + 0.01 * np.sqrt(i))
            score = (0.95 - 0.012 * i - cost - 1.5 / length) * (1 - noise / 2) + rng.normal(0, 0.003)
            values = {"map": score, "map_head": score + cost / 2, "map_tail": score - cost / 2}
            where = {"imbalance": ratio, "bits": length, "noise": noise, "seed": seed}
            rows.append(self.row(label, fit_seconds=30 / 1.4**i, **values, **where, **changes))
        return pd.DataFrame(rows)

    @staticmethod
    def details(run_id, names=tuple(f"class {i}" for i in range(10))):
        rng = np.random.default_rng(zlib.crc32(run_id.encode()))
        count, skill = len(names), rng.uniform(0.3, 1)
        position, recall, loss = np.linspace(0, 1, count), np.linspace(0, 1, 33), np.linspace(0, 5, 20)
        details = {
            "class_names": list(names),
            "class_counts": (5000 * 100.0**-position).astype(int).tolist(),
            "class_ap": (0.9 - 0.6 * position**2 * (1.2 - skill) + rng.normal(0, 0.02, count)).tolist(),
            "radius_recall": recall.tolist(),
            "radius_precision": (0.1 + 0.85 * skill * (1 - recall**4)).tolist(),
            "examples": [
                {
                    "query": query,
                    "label": names[query % count],
                    "tail": query >= 9,
                    "retrieved": [
                        {"row": 20 + i, "label": names[i % count], "distance": i // 3, "relevant": i % 4 < 3}
                        for i in range(10)
                    ],
                }
                for query in range(12)
            ],
        }
        if "meta" in run_id:
            weight = 1 / (1 + np.exp(-skill * loss))
            details["weight_curve"] = {"loss": loss.tolist(), "weight": [weight.tolist()]}
            details["class_weights"] = (0.5 + 0.4 * skill * position).tolist()
        return details

    @staticmethod
    def images(run_id):
        return ArrayImages(np.random.default_rng(0).integers(0, 256, (40, 4, 4, 3), dtype=np.uint8))


@pytest.fixture(scope="session")
def make():
    return Synthetic()
