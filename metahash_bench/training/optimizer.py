"""AdamW without the bookkeeping that `Optimizer.step` repeats, which is felt on a small head."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


class FusedAdamW(torch.optim.AdamW):
    """`descend` calls the same fused kernel as `step`. Each group's `lr` is its peak rate."""

    def __init__(self, groups: list[dict[str, Any]], **options: Any) -> None:
        super().__init__([group for group in groups if group["params"]], fused=True, **options)
        self.params = [param for group in self.param_groups for param in group["params"]]
        for param in self.params:
            moments = {name: torch.zeros_like(param) for name in ("exp_avg", "exp_avg_sq")}
            self.state[param] = {"step": torch.zeros((), device=param.device), **moments}
        self._collect()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._collect()

    @torch.no_grad()
    def descend(self, gradients: Sequence[Tensor], factor: float = 1.0) -> None:
        """One step at `factor` times the peak rates, with a gradient for each of `params`."""
        # The kernel walks raw memory, so a gradient must be laid out like its parameter.
        laid_out = (
            gradient if gradient.stride() == param.stride() else torch.empty_like(param).copy_(gradient)
            for param, gradient in zip(self.params, gradients, strict=True)
        )
        for group, (steps, means, squares) in zip(self.param_groups, self._states, strict=True):
            torch._foreach_add_(steps, 1)
            torch._fused_adamw_(
                group["params"],
                [next(laid_out) for _ in steps],
                means,
                squares,
                [],
                steps,
                lr=group["lr"] * factor,
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                weight_decay=group["weight_decay"],
                eps=group["eps"],
                amsgrad=False,
                maximize=False,
            )

    def _collect(self) -> None:
        self._states = [
            [
                [self.state[param][name] for param in group["params"]]
                for name in ("step", "exp_avg", "exp_avg_sq")
            ]
            for group in self.param_groups
        ]
