"""Layers that make the meta step's second pass cheap. None of them changes a value.

That pass differentiates a gradient by the sample weights alone, which is a forward-mode product. For
convolutions and BatchNorm, torch's double backward also computes Hessian terms that are then thrown away.
"""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn import functional as F

aten = torch.ops.aten
Linearisation = tuple[Tensor, Callable[..., tuple[Tensor | None, ...]], Callable[..., Tensor]]


class InputLinear(nn.Linear):
    """A first layer whose trial step needs no weight gradient, as long as its input is fixed.

    With output gradients δ on the rows X, stepping the weights and bias by −α∇ moves the output for x by
    (x Xᵀ + 1) · (−αδ). The meta step sets `step` to −αδ.
    """

    seen: tuple[Tensor, Tensor] | None = None
    step: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.step is not None and self.seen is not None:
            with torch.no_grad():
                z, gram = super().forward(x), (x @ self.seen[0].T).add_(1)
            return z.addmm_(gram, self.step)
        z = super().forward(x)
        vars(self)["seen"] = (x, z) if z.requires_grad and not x.requires_grad else None
        return z

    def train(self, mode: bool = True) -> Self:
        self.seen = None  # a graph cannot be copied or pickled
        return super().train(mode)


class _Pullback(Function):
    """A backward pass as a linear map of its incoming gradient. Its transpose is the forward-mode product."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, pull: Callable[..., Any], push: Callable[..., Tensor]) -> Any:
        ctx.push = push
        ctx.set_materialize_grads(False)
        return pull(gradient)

    @staticmethod
    def backward(ctx: Any, *tangents: Tensor | None) -> Any:
        return ctx.push(*tangents), None, None


class _Layer(Function):
    @staticmethod
    def forward(ctx: Any, linearise: Callable[..., Linearisation], *inputs: Tensor | None) -> Tensor:
        output, ctx.pull, ctx.push = linearise(*(None if t is None else t.detach() for t in inputs))
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return None, *_Pullback.apply(gradient, ctx.pull, ctx.push)


def _per_channel(values: Tensor) -> Tensor:
    return values.view(1, -1, 1, 1)


class _Conv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        kind = x.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
        wanted = [x.requires_grad, True, self.bias is not None]
        shape: tuple[Any, Any, Any] = self.stride, self.padding, self.dilation

        def linearise(x: Tensor, weight: Tensor, bias: Tensor | None) -> Linearisation:
            def pull(gradient: Tensor) -> Any:
                sizes = [len(weight)]
                return aten.convolution_backward(
                    gradient, x, weight, sizes, *shape, False, [0], self.groups, wanted
                )

            def push(dx: Tensor | None, dweight: Tensor, dbias: Tensor | None) -> Tensor:
                tangent = F.conv2d(x, dweight, dbias, *shape, self.groups)
                return (
                    tangent if dx is None else tangent.add_(F.conv2d(dx, weight, None, *shape, self.groups))
                )

            return F.conv2d(x, weight, bias, *shape, self.groups), pull, push

        return _Layer.apply(
            linearise, *(t if t is None else t.to(dtype) for t in (x, self.weight, self.bias))
        )


class _BatchNorm2d(nn.BatchNorm2d):
    def forward(self, x: Tensor) -> Tensor:
        if self.running_var is None or self.num_batches_tracked is None or self.momentum is None:
            return super().forward(x)
        training, running = self.training, (self.running_mean, self.running_var)
        if training:
            self.num_batches_tracked += 1

        def linearise(x: Tensor, weight: Tensor, bias: Tensor) -> Linearisation:
            output, mean, inverse = aten.native_batch_norm(
                x, weight, bias, *running, training, self.momentum, self.eps
            )
            if not training:
                mean, inverse = running[0], (running[1] + self.eps).rsqrt()

            def pull(gradient: Tensor) -> Any:
                saved = *running, mean, inverse
                return aten.native_batch_norm_backward(
                    gradient, x, weight, *saved, training, self.eps, [True] * 3
                )

            def push(dx: Tensor | None, dweight: Tensor, dbias: Tensor) -> Tensor:
                slope = dweight * inverse
                tangent = torch.addcmul(_per_channel(dbias - slope * mean), x, _per_channel(slope)).to(
                    x.dtype
                )
                # The Jacobian for x is symmetric, so the backward kernel is also the forward-mode one.
                return tangent if dx is None else tangent.add_(pull(dx)[0])

            return output, pull, push

        return _Layer.apply(linearise, x, self.weight, self.bias)


def use_lean_layers(network: nn.Module) -> None:
    """Switch the network's plain convolutions and BatchNorms, in place, to the versions above."""
    for module in network.modules():
        if (
            type(module) is nn.Conv2d
            and module.padding_mode == "zeros"
            and not isinstance(module.padding, str)
        ):
            module.__class__ = _Conv2d
        elif type(module) is nn.BatchNorm2d and module.affine:
            module.__class__ = _BatchNorm2d
