"""The base of all deep methods. A subclass supplies a per-sample loss; the rest is shared."""

import copy
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from metahash_bench.data.features.inference import choose_device, images_per_batch
from metahash_bench.data.images.collection import ArrayImages, Images
from metahash_bench.digest import digest
from metahash_bench.errors import InputError
from metahash_bench.hasher import TrainingSet, signs_of
from metahash_bench.training.finetune import Backbone, read_pixels
from metahash_bench.training.networks import Model, as_tensor
from metahash_bench.training.recipe import Recipe
from metahash_bench.training.task import Task


class DeepHasher(Recipe):
    """A network trained with AdamW, warm-up and cosine decay, on features or, with `backbone`, on images."""

    def warm_up(self) -> None:
        import_module("metahash_bench.training.trainer")
        import_module("torch._dynamo")  # the first optimiser imports it

    def check(self) -> None:
        if isinstance(self.backbone, nn.Module):
            raise InputError(
                "`backbone` takes a name; give a network of your own to mb.HashingModule(backbone=…)"
            )
        super().check()

    def learn(self, data: TrainingSet) -> None:
        from metahash_bench.training.curves import training_curves
        from metahash_bench.training.datamodule import HashingData
        from metahash_bench.training.module import HashingModule
        from metahash_bench.training.trainer import train

        device, rows = self._device(), HashingData(self, data)
        with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
            module = HashingModule(self, data=rows)
            history = train(
                module, rows, device, data.checkpoint, self._identity(data) if data.checkpoint else ""
            )
            self.adopt(module.eval().model.network, module.task.classes, rows.width, own_backbone=False)
            self.curves_ = training_curves(module, history) | self.finish(module.model, module.task)

    def finish(self, model: Model, task: Task) -> dict[str, Any]:
        """Keep what is needed from the trained model, and return any further diagnostics."""
        return {}

    def diagnostics(self) -> dict[str, Any]:
        return self.curves_

    def encode(self, x: Any) -> np.ndarray:
        return self._apply(self.network_, x)

    def relax(self, x: Any) -> np.ndarray:
        return np.tanh(self.encode(x) / 2)

    def embed(self, x: ArrayLike | Images) -> np.ndarray:
        """The backbone's features, which re-ranking compares."""
        return self._apply(self.network_.backbone, self._rows(x))

    def pretrained_features(self, x: np.ndarray | Images) -> np.ndarray:
        """Of training rows, before any training: they themselves, or what the backbone makes of them."""
        if not isinstance(x, Images):
            return x
        self.network_ = self.network(0, 2, None, pretrained=True).to(self._device()).eval()
        try:
            return self.embed(x)
        finally:
            del self.network_

    def transform_embedded(self, features: np.ndarray) -> np.ndarray:
        """The codes of images whose features `embed` has given, without running the backbone again."""
        return signs_of(self._apply(nn.Sequential(self.network_.standardise, self.network_.head), features))

    def get_state(self) -> dict[str, Any]:
        state = super().get_state()
        tensors = state.pop("network_").state_dict()
        return state | {f"network.{name}": tensor.cpu().numpy() for name, tensor in tensors.items()}

    def set_state(self, state: dict[str, Any]) -> None:
        """Under "backbone", `state` holds a network for the weights of a backbone that was the user's own."""
        own = copy.deepcopy(state.get("backbone"))
        if state.get("own_backbone_", False) != (own is not None):
            raise InputError(
                "pass backbone=YOUR_NETWORK if, and only if, the hasher was trained with one of your own"
            )
        if own is not None and self.backbone is not None:
            own = Backbone(own, 0.0, 1.0, self.precision, False)
        super().set_state({key: value for key, value in state.items() if not key.startswith("network.")})
        tensors = {
            k.removeprefix("network."): torch.tensor(v) for k, v in state.items() if k.startswith("network.")
        }
        if not torch.cuda.is_available():
            self.device = "auto"
        try:
            width = len(tensors["standardise.mean"])
            with torch.device("meta"):  # sizes from a file's header are checked before memory is spent
                needed = sum(t.numel() for t in self.head(width, self.n_classes_).state_dict().values())
            if needed > sum(tensor.numel() for tensor in tensors.values()):
                raise RuntimeError("it holds fewer weights than its settings need")
            with torch.random.fork_rng([]):
                network = self.network(width, self.n_classes_, own, pretrained=False)
            # Up to 0.2.0, Inception's auxiliary head was saved too.
            network.load_state_dict({k: v for k, v in tensors.items() if ".AuxLogits." not in k})
        except (KeyError, RuntimeError) as error:
            raise InputError(f"the saved network does not fit the method {self.name}: {error}") from error
        self.network_ = network.to(self._device()).eval()

    def _device(self) -> torch.device:
        """A head alone trains as fast on the CPU, so `auto` takes the GPU only for a backbone."""
        return choose_device("cpu" if self.device == "auto" and self.backbone is None else self.device)

    def _identity(self, data: TrainingSet) -> str:
        content = (
            x.digest if isinstance(x, Images) else x for x in (data.x, data.unlabelled) if x is not None
        )
        return digest(repr({**self.get_params(), "device": None}), *content, data.y, data.meta)

    @torch.no_grad()
    def _apply(self, layers: nn.Module, x: np.ndarray | Images) -> np.ndarray:
        device = self.network_.standardise.mean.device
        if not isinstance(x, Images):
            return layers(as_tensor(x).to(device)).cpu().numpy()
        count = images_per_batch(self.image_size, device)
        groups = np.split(np.arange(len(x)), range(count, len(x), count))
        outputs = [layers(read_pixels(x, rows, self.image_size, device).float()).cpu() for rows in groups]
        return torch.cat(outputs).numpy()

    def _with_unit_length(self, data: TrainingSet) -> TrainingSet:
        return data  # the network sees to it, after any backbone

    def _rows(self, x: Any) -> Any:
        if self.backbone is not None:
            return x if isinstance(x, Images) else ArrayImages(np.asarray(x))
        return super()._rows(x)

    def _width(self, rows: Any) -> int:
        return 0 if isinstance(rows, Images) else super()._width(rows)

    def _batch(self, rows: Any, start: int, stop: int) -> Any:
        return (
            rows.take(np.arange(start, stop))
            if isinstance(rows, Images)
            else super()._batch(rows, start, stop)
        )
