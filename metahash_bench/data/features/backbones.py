"""Image networks from timm and torchvision, without their classifiers."""

from difflib import get_close_matches

import timm
import torch
import torchvision
from torch import nn

from metahash_bench.errors import InputError

_TORCHVISION = "torchvision/"

Channels = tuple[float, ...]


def check_backbone(name: str, pretrained: bool = True) -> None:
    """Accept only registered names, so that a name can never point at someone's files."""
    if name.startswith(_TORCHVISION):
        known = [_TORCHVISION + model for model in torchvision.models.list_models(torchvision.models)]
    else:
        tagged = timm.list_pretrained()
        plain = {model.partition(".")[0] for model in tagged} if pretrained else timm.list_models()
        known = [*plain, *tagged]
    if name not in known:
        closest = ", ".join(get_close_matches(name, known, 3)) or "resnet18, torchvision/resnet18"
        raise InputError(
            f"unknown backbone {name!r}; give a timm name or torchvision/NAME, such as {closest}"
        )


def create_backbone(
    name: str, size: int, pretrained: bool = True
) -> tuple[nn.Module, int, Channels, Channels]:
    """A network from normalised (n, 3, size, size) batches to (n, d), with d and its inputs' mean and std."""
    check_backbone(name, pretrained)
    create = _from_torchvision if name.startswith(_TORCHVISION) else _from_timm
    try:
        network, mean, std = create(name, size, pretrained)
        with torch.no_grad():
            width = network.eval()(torch.zeros(1, 3, size, size)).shape[1]
    except (OSError, RuntimeError, AssertionError, TypeError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"cannot load the backbone {name} for {size} px images: {reason}") from error
    return network.train(), width, tuple(mean), tuple(std)


def _from_timm(name: str, size: int, pretrained: bool) -> tuple[nn.Module, Channels, Channels]:
    config = timm.get_pretrained_cfg(name)
    sized = {"img_size": size} if config and config.fixed_input_size else {}
    network = timm.create_model(name, pretrained=pretrained, num_classes=0, **sized)  # type: ignore[arg-type]
    inputs = timm.data.resolve_model_data_config(network)
    return network, inputs["mean"], inputs["std"]


def _from_torchvision(name: str, size: int, pretrained: bool) -> tuple[nn.Module, Channels, Channels]:
    name = name.removeprefix(_TORCHVISION)
    weights = torchvision.models.get_model_weights(name).DEFAULT
    # Inception networks get this only with their weights, and a saved hasher is rebuilt without them.
    options = (
        {"transform_input": True, "init_weights": False} if name in ("inception_v3", "googlenet") else {}
    )
    network = torchvision.models.get_model(name, weights=weights if pretrained else None, **options)
    if options:  # their auxiliary heads would run while training
        network.aux_logits, network.AuxLogits, network.aux1, network.aux2 = False, None, None, None
    linear = [path for path, module in network.named_modules() if isinstance(module, nn.Linear)]
    if not linear:
        raise ValueError("it has no linear classifier to remove")
    network.set_submodule(linear[-1], nn.Identity())
    inputs = weights.transforms()
    return network, inputs.mean, inputs.std
