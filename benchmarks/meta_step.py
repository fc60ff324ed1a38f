"""One meta step (trial step, meta update, real step) beside `higher` and `betty-ml`.

All three train copies of the same model and weight net, and first show the same meta-gradient. With a
backbone that is the exact step, which the peers keep; the `trial_step` study compares the two steps' scores.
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
from metahash_bench.training.module import HashingModule
from metahash_bench.training.task import Batch

CLASSES, RATE = 100, 3e-4
Step = Callable[[], object]


def normalised(weights: torch.Tensor) -> torch.Tensor:
    return weights / weights.sum()


def ours(module: HashingModule, batch: Batch, meta_batch: Batch, rate: float) -> tuple[Step, torch.nn.Module]:
    """What the module and Lightning's loop do in a step."""
    optimizer = torch.optim.AdamW(module.model.parameters(), rate, fused=True)
    module.reweighting.start()

    def step() -> None:
        loss = module.reweighting.step(batch, meta_batch, [rate, rate])["loss"]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step, module.rule


def with_higher(
    module: HashingModule, batch: Batch, meta_batch: Batch, rate: float
) -> tuple[Step, torch.nn.Module]:
    model, rule = copy.deepcopy(module.model), copy.deepcopy(module.rule)
    trial_optimizer = torch.optim.SGD(model.parameters(), rate)
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    meta_optimizer = torch.optim.SGD(rule.parameters(), momentum=0.9, fused=True)

    def step() -> None:
        meta_optimizer.zero_grad()
        with higher.innerloop_ctx(model, trial_optimizer) as (trial, descend):
            losses = trial(batch)
            descend.step(losses @ normalised(rule(losses.detach(), batch.y)))
            # Naming the inputs spares higher the Hessian terms that a plain backward() would compute.
            trial.eval()(meta_batch).mean().backward(inputs=list(rule.parameters()))
        meta_optimizer.step()
        optimizer.zero_grad()
        losses = model(batch)
        with torch.no_grad():
            shares = normalised(rule(losses, batch.y))
        (losses @ shares).backward()
        optimizer.step()

    return step, rule


def with_betty(
    module: HashingModule, batch: Batch, meta_batch: Batch, rate: float
) -> tuple[Step, torch.nn.Module]:
    """Betty's real step must use its trial step's optimiser, plain SGD, which is cheaper than our AdamW."""
    model, rule = copy.deepcopy(module.model), copy.deepcopy(module.rule)

    class Inner(IterativeProblem):
        def training_step(self, _: object) -> torch.Tensor:
            losses = self.fmodule.train()(self.params, self.buffers, batch)
            return losses @ normalised(rule(losses.detach(), batch.y))

    class Outer(ImplicitProblem):
        def training_step(self, _: object) -> torch.Tensor:
            rule.zero_grad()
            return inner.fmodule.eval()(inner.params, inner.buffers, meta_batch).mean()

        def zero_grad(self) -> None:
            """Done before the step instead, so that the gradient can be compared."""

    options = {"train_data_loader": [(torch.zeros(1),)], "device": "cpu"}
    inner = Inner("inner", Config(), model, torch.optim.SGD(model.parameters(), rate), **options)
    meta_optimizer = torch.optim.SGD(rule.parameters(), momentum=0.9, fused=True)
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


def compare(work: str, x: object, burst: int, rounds: int, **params: object) -> Iterator[Row]:
    def module(trial_step: str) -> HashingModule:
        hasher = mb.create("metahash", dropout=0.0, precision="float32", trial_step=trial_step, **params)
        return HashingModule(hasher, data=mb.HashingData(hasher, x, np.arange(len(x)) % CLASSES))

    exact, rows = module("all"), torch.arange(len(x))
    batch = exact.task.batch(rows[: exact.hasher.batch_size], progress=0.5)
    meta_batch = exact.task.batch(rows[-exact.hasher.meta_batch_size :], meta=True)
    logging.disable(logging.INFO)
    warnings.filterwarnings("ignore", module="betty|functorch|torch._functorch")
    makers = {"higher": with_higher, "betty-ml": with_betty}
    entrants = {name: make(exact, batch, meta_batch, RATE) for name, make in makers.items()}
    entrants["ours"] = ours(exact, batch, meta_batch, RATE)
    found = exact.reweighting.meta_influence(batch, meta_batch, [RATE, RATE])[1:]
    expected = torch.cat([g.flatten() for g in exact.reweighting.meta_gradients(*found)])
    del found
    for name in makers:
        step, rule = entrants[name]
        step()
        theirs = torch.cat([param.grad.flatten() for param in rule.parameters()])
        if (error := (theirs - expected).norm() / expected.norm()) > 0.02:
            raise AssertionError(f"{name}'s meta-gradient differs from ours by {error:.1%}")
    if exact.hasher.backbone:
        yield timed(f"{work}, exact", entrants, None, burst, rounds)
        entrants["ours"] = ours(module("head"), batch, meta_batch, RATE)
    yield timed(work, entrants, 2, burst, rounds)


def timed(work: str, entrants: dict, must: float | None, burst: int, rounds: int) -> Row:
    memory = ", ".join(f"{name} {peak_megabytes(step):.0f}" for name, (step, _) in entrants.items())
    bursts = {name: lambda step=step: [step() for _ in range(burst)] for name, (step, _) in entrants.items()}
    row = race(work, bursts.pop("ours"), bursts, must=must, rounds=rounds, note=f"peak MB: {memory}")
    note = f"{row.note} for {burst} steps" if burst > 1 else row.note
    return replace(
        row, ours_seconds=row.ours_seconds / burst, peer_seconds=row.peer_seconds / burst, note=note
    )


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    yield from compare("Meta step, head 384-512-32-100, batch 128", rng.normal(size=(1000, 384)), 50, 9)
    images = rng.integers(0, 256, (200, 64, 64, 3), dtype=np.uint8)
    settings = {"backbone": "resnet18.a1_in1k", "image_size": 64, "batch_size": 32, "meta_batch_size": 32}
    yield from compare("Meta step, ResNet-18, 64 px, batch 32", images, 1, 5, **settings)
