"""What a training leaves to look at: loss curves and the weights that were learned."""

from typing import Any

import torch

from metahash_bench.training.module import HashingModule
from metahash_bench.training.weighting import MetaWeightNet


@torch.no_grad()
def training_curves(module: HashingModule, history: dict[str, list[float]]) -> dict[str, Any]:
    task, rule = module.task, module.rule
    curves: dict[str, Any] = {"history": history}
    if isinstance(rule, MetaWeightNet):
        rows = torch.arange(task.n, device=task.device)
        batches = (task.batch(part, meta=True) for part in rows.split(module.hasher.batch_size))
        losses = torch.cat([module.model(batch) for batch in batches])
        grid = torch.linspace(0, max(*history["loss"], float(losses.max())), 50, device=task.device)
        curves["weight_curve"] = {"loss": grid.tolist(), "weight": rule.curves(grid).T.tolist()}
        curves["class_weights"] = task.per_class(rule(losses, task.y)[:, None])[:, 0].tolist()
    return curves
