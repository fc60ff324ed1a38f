"""One meta step (trial step, meta update, real step) beside `higher` and `betty-ml`.

All three train copies of the same model and weight net, and first show the same meta-gradient.
"""

import copy
import itertools
import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import higher
import numpy as np
import torch
from betty.configs import Config, EngineConfig
from betty.engine import Engine
from betty.problems import ImplicitProblem, IterativeProblem

import metahash_bench as mb
from benchmarks.timing import Row, race
from metahash_bench.data.images.collection import ArrayImages
from metahash_bench.training import tangents
from metahash_bench.training.module import HashingModule
from metahash_bench.training.task import Batch
from metahash_bench.training.weighting import normalised

CLASSES = 100
Step = Callable[[], object]


def plain_copy(module: HashingModule) -> tuple[torch.nn.Module, torch.nn.Module]:
    """The model with torch's own layers, and the weight net."""
    model, rule = copy.deepcopy(module.model), copy.deepcopy(module.rule)
    for layer in model.modules():
        if type(layer).__module__ == tangents.__name__:
            layer.__class__ = type(layer).__base__
    return model, rule


def with_higher(
    module: HashingModule, batch: Batch, meta_batch: Batch, rate: float
) -> tuple[Step, torch.nn.Module]:
    model, rule = plain_copy(module)
    trial_optimizer = torch.optim.SGD(model.parameters(), rate)
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    meta_optimizer = torch.optim.AdamW(rule.parameters(), fused=True)

    def step() -> None:
        meta_optimizer.zero_grad()
        with higher.innerloop_ctx(model, trial_optimizer) as (trial, descend):
            losses = trial(batch)
            descend.step(losses @ normalised(rule(losses.detach(), batch.rows)))
            # Naming the inputs spares higher the Hessian terms that a plain backward() would compute.
            trial.eval()(meta_batch).mean().backward(inputs=list(rule.parameters()))
        meta_optimizer.step()
        optimizer.zero_grad()
        losses = model(batch)
        with torch.no_grad():
            shares = normalised(rule(losses, batch.rows))
        (losses @ shares).backward()
        optimizer.step()

    return step, rule


def with_betty(
    module: HashingModule, batch: Batch, meta_batch: Batch, rate: float
) -> tuple[Step, torch.nn.Module]:
    """Betty's real step must use its trial step's optimiser, plain SGD, which is cheaper than our AdamW."""
    model, rule = plain_copy(module)

    class Inner(IterativeProblem):
        def training_step(self, _: object) -> torch.Tensor:
            losses = self.fmodule.train()(self.params, self.buffers, batch)
            return losses @ normalised(rule(losses.detach(), batch.rows))

    class Outer(ImplicitProblem):
        def training_step(self, _: object) -> torch.Tensor:
            rule.zero_grad()
            return inner.fmodule.eval()(inner.params, inner.buffers, meta_batch).mean()

        def zero_grad(self) -> None:
            """Done before the step instead, so that the gradient can be compared."""

    options = {"train_data_loader": [(torch.zeros(1),)], "device": "cpu"}
    inner = Inner("inner", Config(), model, torch.optim.SGD(model.parameters(), rate), **options)
    meta_optimizer = torch.optim.AdamW(rule.parameters(), fused=True)
    outer = Outer("outer", Config(first_order=False, retain_graph=True), rule, meta_optimizer, **options)
    links = {"l2u": {inner: [outer]}, "u2l": {outer: [inner]}}
    engine = Engine(config=EngineConfig(roll_back=True), problems=[outer, inner], dependencies=links)
    engine.train()

    def step() -> None:
        engine.train_step()
        # Betty copies these for its roll-back, which today's torch allows only for leaves.
        inner.params = [param.detach().requires_grad_() for param in inner.params]
        inner.optimizer.state = [{} for _ in inner.params]

    return step, rule


def peak_megabytes(step: Step) -> float:
    """The most that tensors grow by during a step."""
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events if event.name() == "[memory]")) / 1e6


def compare(work: str, x: object, must: float, burst: int, rounds: int, **params: object) -> Row:
    hasher = mb.create("metahash", dropout=0.0, device="cpu", precision="float32", **params)
    module = hasher.build(mb.TrainingSet(x, np.arange(len(x)) % CLASSES))
    rows = torch.arange(len(x))
    batch = module.task.batch(rows[: hasher.batch_size], progress=0.5)
    meta_batch = replace(module.task.batch(rows[-hasher.meta_batch_size :]), meta=True)
    logging.disable(logging.INFO)
    warnings.filterwarnings("ignore", module="betty|functorch|torch._functorch")
    peers = {"higher": with_higher, "betty-ml": with_betty}
    entrants = {name: make(module, batch, meta_batch, hasher.lr / 2) for name, make in peers.items()}
    losses = module.model(batch)
    shares = normalised(module.rule(losses.detach(), batch.rows))
    ours = torch.cat(
        [g.flatten() for g in module.meta_gradient(losses, shares, meta_batch, hasher.lr / 2)[1]]
    )
    del losses
    for name, (step, rule) in entrants.items():
        step()
        theirs = torch.cat([param.grad.flatten() for param in rule.parameters()])
        if (error := (theirs - ours).norm() / ours.norm()) > 0.02:
            raise AssertionError(f"{name}'s meta-gradient differs from ours by {error:.1%}")
    entrants["ours"] = (lambda: module.step(batch, meta_batch), module.rule)

    memory = ", ".join(f"{name} {peak_megabytes(step):.0f}" for name, (step, _) in entrants.items())
    bursts = {name: lambda step=step: [step() for _ in range(burst)] for name, (step, _) in entrants.items()}
    row = race(work, bursts.pop("ours"), bursts, must=must, rounds=rounds, note=f"peak MB: {memory}")
    note = f"{row.note} for {burst} steps" if burst > 1 else row.note
    return replace(
        row, ours_seconds=row.ours_seconds / burst, peer_seconds=row.peer_seconds / burst, note=note
    )


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    yield compare(
        "Meta step, head 384-512-32-100, batch 128", rng.normal(size=(1000, 384)).astype("f"), 2, 50, 9
    )
    images = ArrayImages(rng.integers(0, 256, (200, 64, 64, 3), dtype=np.uint8))
    settings = {"image_size": 64, "batch_size": 32, "meta_batch_size": 32}
    settings |= {"lr": 3e-4, "backbone_lr": 3e-4}  # the peers' trial step has one rate
    yield compare(
        "Meta step, ResNet-18, 64 px, batch 32", images, 1.3, 1, 5, backbone="resnet18.a1_in1k", **settings
    )
