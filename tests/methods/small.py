"""A deep method set up on twenty rows, before its first step."""

import numpy as np
import torch

import metahash_bench as mb

Y = np.repeat([0, 1, 2], [10, 6, 4])
X = (4 * np.eye(8)[Y] + np.random.default_rng(0).normal(size=(20, 8))).astype(np.float32)


def setting(name, y=Y, **params):
    torch.manual_seed(0)
    hasher = mb.create(name, bits=8, hidden=16, dropout=0.0, **params)
    module = mb.HashingModule(hasher, data=mb.HashingData(hasher, X, y))
    model, task = module.model, module.task
    with torch.no_grad():
        hasher.refresh(model, task, 0)
    return hasher, model, task.batch(torch.arange(20), progress=0.0), task
