"""The peak memory of one `itq` run on 1,000,000 × 384 embeddings, in each format. It needs 4 GB of disk."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS, WIDTH, CLASSES = 1_000_000, 384, 100
FILES = ("x.npy", "all.npz", "all.h5", "all.safetensors", "all.pt", "all.parquet")
GOAL = 2.0


def write(path: Path) -> None:
    import h5py
    import numpy as np
    import pyarrow as pa
    import torch
    from pyarrow import parquet
    from safetensors.numpy import save_file

    rng, y = np.random.default_rng(0), np.arange(ROWS) % CLASSES
    x = rng.standard_normal((ROWS, WIDTH), np.float32)
    x += 0.3 * rng.standard_normal((CLASSES, WIDTH), np.float32)[y]
    match path.suffix:
        case ".npy":
            np.save(path, x)
            np.save(path.with_stem("y"), y)
        case ".npz":
            np.savez(path, x=x, y=y)
        case ".h5":
            with h5py.File(path, "w") as file:
                file.update({"x": x, "y": y})
        case ".safetensors":
            save_file({"x": x, "y": y}, path)
        case ".pt":
            torch.save({"x": torch.from_numpy(x), "y": torch.from_numpy(y)}, path)
        case _:
            vectors = pa.ListArray.from_arrays(np.arange(0, x.size + 1, WIDTH, dtype=np.int32), x.ravel())
            parquet.write_table(pa.table({"embedding": vectors, "label": y}), path)


def main() -> int:
    worst = 0.0
    for name in FILES:
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak counts its parent's memory too, so this process never holds the data.
            subprocess.run([sys.executable, __file__, path := Path(folder, name)], check=True)
            source, start = "table" if path.suffix == ".parquet" else "arrays", time.perf_counter()
            command = [sys.executable, "-m", "metahash_bench", "run", "method=itq", f"dataset={source}"]
            environment = os.environ | {"METAHASH_HOME": f"{folder}/home"}
            run = subprocess.Popen(
                [*command, f"dataset.path={path}"], env=environment, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(run.pid, 0)
            if status:
                return 1
            worst = max(worst, ratio := 1024 * usage.ru_maxrss / (4 * ROWS * WIDTH))
            print(f"{name:16} {ratio:.2f} times the matrix, {time.perf_counter() - start:.0f} s", flush=True)
    return int(worst >= GOAL)


if __name__ == "__main__":
    sys.exit(write(Path(sys.argv[1])) if sys.argv[1:] else main())
