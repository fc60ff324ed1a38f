"""Running the module under a quiet Lightning Trainer, with checkpoints to continue from."""

import logging
import math
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from tqdm import tqdm

from metahash_bench.errors import Damaged, Diverged, InputError
from metahash_bench.progress import progress
from metahash_bench.storage import atomic_path, check_version
from metahash_bench.training.datamodule import HashingData
from metahash_bench.training.module import HashingModule
from metahash_bench.training.recipe import ROUND

CHECKPOINT_VERSION = 2
CHECKPOINT_SECONDS = 30.0


class Rounds(Callback):
    """Seeds each round of 20 steps and saves only between rounds, so that resuming is exact.

    `history` holds each round's last step, mean loss and mean meta loss.
    """

    def __init__(self, bar: tqdm, path: Path | None, identity: str) -> None:
        self.bar, self.path, self.identity, self.saved_at = bar, path, identity, time.monotonic()
        self.history: dict[str, list[float]] = {"step": []}
        self.outputs: list[dict[str, torch.Tensor]] = []

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        if not self.outputs:
            entropy = [pl_module.hasher.seed, trainer.global_step // ROUND]
            torch.manual_seed(np.random.SeedSequence(entropy).generate_state(1)[0])

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.outputs.append(outputs)
        if len(self.outputs) < ROUND and trainer.global_step < trainer.max_steps:
            return
        self.history["step"].append(step := trainer.global_step)
        for name in ("loss", "meta_loss") if pl_module.meta_params else ("loss",):
            values, curve = (
                [output[name] for output in self.outputs if name in output],
                self.history.setdefault(name, []),
            )
            curve.append(
                float(torch.stack(values).mean()) if values else curve[-1]
            )  # a round may have no meta step
            if not math.isfinite(curve[-1]):
                raise Diverged(f"the loss became NaN or infinite by step {step}; try a lower lr")
        self.outputs.clear()
        self.bar.update(step - self.bar.n)
        if self.path and time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS:
            with atomic_path(self.path) as scratch:
                trainer.save_checkpoint(scratch)
            self.saved_at = time.monotonic()

    def on_save_checkpoint(self, trainer: Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"version": CHECKPOINT_VERSION, "identity": self.identity, "history": self.history}

    def on_load_checkpoint(self, trainer: Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]


def train(
    module: HashingModule, data: HashingData, device: torch.device, checkpoint: Path | None, identity: str
) -> dict[str, list[float]]:
    """Return the history. `identity` stands for the data and settings that a checkpoint must have."""
    resumed = checkpoint if checkpoint and _exists(checkpoint, identity) else None
    repeatable, module.logs = torch.backends.cudnn.flags(enabled=True, deterministic=True), False
    with lightning_contained(), repeatable, progress("Training", module.hasher.steps, "step") as bar:
        Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            max_steps=module.hasher.steps,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            callbacks=[rounds := Rounds(bar, checkpoint, identity)],
            plugins=[LightningEnvironment()],  # one process per run, even inside a Slurm job
        ).fit(module, data, ckpt_path=resumed, weights_only=True)
    module.to(device)
    return rounds.history


def _exists(path: Path, identity: str) -> bool:
    """Whether there is a checkpoint to continue from. Anything else at its place is refused."""
    if not path.exists():
        return False
    try:
        with ZipFile(path) as archive:  # torch writes checksums, and does not read them
            if member := archive.testzip():
                raise BadZipFile(member)
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["version"]
    except (BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, KeyError, TypeError) as error:
        raise Damaged(f"{path} is not a training checkpoint, or is damaged") from error
    check_version(f"the checkpoint {path}", version, CHECKPOINT_VERSION)
    if state["identity"] != identity:
        raise InputError(f"the checkpoint {path} belongs to other data or settings")
    return True


@contextmanager
def lightning_contained() -> Iterator[None]:
    """Silence Lightning's banners for a while, and undo its turning Ctrl-C and SIGTERM into a plain exit."""
    levels = {log: log.level for log in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric"))}
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for log in levels:
            log.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    except SystemExit as error:
        raise KeyboardInterrupt from error
    finally:
        for log, level in levels.items():
            log.setLevel(level)
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                if handler is not None:
                    signal.signal(number, handler)
