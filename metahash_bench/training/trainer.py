"""Running the module under a quiet Lightning Trainer, with checkpoints to continue from."""

import logging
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

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_lightning.plugins.environments import LightningEnvironment

from metahash_bench.errors import Damaged, InputError
from metahash_bench.progress import progress
from metahash_bench.storage import atomic_path, check_version
from metahash_bench.training.module import HashingModule

CHECKPOINT_VERSION = 1
CHECKPOINT_SECONDS = 30.0


class Checkpoints(Callback):
    """Saves tensors and numbers only, so that `weights_only` loading can read them back."""

    def __init__(self, module: HashingModule, path: Path, identity: str) -> None:
        self.module, self.path, self.identity = module, path, identity
        self.saved_at = time.monotonic()

    def restore(self) -> int:
        """Load the checkpoint, if there is one, and return the first round still to do."""
        if not self.path.exists():
            return 0
        try:
            with ZipFile(self.path) as archive:  # torch writes checksums, and does not read them
                if member := archive.testzip():
                    raise BadZipFile(member)
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            version = state["version"]
        except (BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, KeyError, TypeError) as error:
            raise Damaged(f"{self.path} is not a training checkpoint, or is damaged") from error
        check_version(f"the checkpoint {self.path}", version, CHECKPOINT_VERSION)
        if state["identity"] != self.identity:
            raise InputError(f"the checkpoint {self.path} belongs to other data or settings")
        self.module.load_state_dict(state["module"])
        for optimizer, saved in zip(self.module.steppers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        return int(state["round"])

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: int, batch_idx: int
    ) -> None:
        if time.monotonic() - self.saved_at < CHECKPOINT_SECONDS:
            return
        state = {
            "version": CHECKPOINT_VERSION,
            "identity": self.identity,
            "round": batch + 1,
            "module": self.module.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.module.steppers],
        }
        with atomic_path(self.path) as scratch, scratch.open("wb") as file:
            torch.save(state, file)
        self.saved_at = time.monotonic()


def train(module: HashingModule, checkpoints: Checkpoints | None) -> None:
    first = checkpoints.restore() if checkpoints else 0
    device = module.task.device
    repeatable = torch.backends.cudnn.flags(enabled=True, deterministic=True)
    with lightning_contained(), repeatable, progress("Training", module.hasher.steps, "step") as bar:
        advance = LambdaCallback(
            on_train_batch_end=lambda _trainer, _module, _outputs, number, _index: bar.update(
                module.steps_of(number).stop - bar.n
            )
        )
        Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            max_epochs=1,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            callbacks=[advance, checkpoints] if checkpoints else [advance],
            plugins=[LightningEnvironment()],  # one process per run, even inside a Slurm job
        ).fit(module, train_dataloaders=range(first, module.rounds))
    module.to(device)


@contextmanager
def lightning_contained() -> Iterator[None]:
    """Silence Lightning's banners, and undo its turning Ctrl-C and SIGTERM into a plain exit."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    except SystemExit as error:
        raise KeyboardInterrupt from error
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                if handler is not None:
                    signal.signal(number, handler)
