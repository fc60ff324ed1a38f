"""Handing a sweep's jobs to a Hydra launcher, as one multirun."""

import os
import sys
import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import hydra
from joblib import cpu_count
from omegaconf import DictConfig, OmegaConf

from metahash_bench.cli.composing import composed
from metahash_bench.cli.overrides import Typed, literal
from metahash_bench.cli.presets import Presets
from metahash_bench.errors import InputError
from metahash_bench.limits import Count, check, check_choice, within
from metahash_bench.runs.worker import do_job
from metahash_bench.storage import home, write_atomically

JOBS_PER_WORKER = 8  # enough to even out the load; each costs Hydra about 0.15 s
LOCAL_RAY = {"address": "local", "_node_ip_address": "127.0.0.1", "include_dashboard": False}
EXTRAS = {"ray": ("ray", "ray"), "slurm": ("submitit", "slurm"), "submitit_local": ("submitit", "slurm")}
STOPS = (InputError, OSError)


@dataclass(frozen=True)
class HydraLauncher:
    """`config` is the multirun's whole configuration, so that a worker needs nothing from our environment."""

    config: dict[str, Any]
    jobs: int
    starts_ray: bool
    presets: Presets

    def launch(self, jobs: list[Path]) -> None:
        folder = jobs[0].parent
        config = self.config | literal({"folder": str(folder), "paths": [job.name for job in jobs]})
        config["home"] = literal(str(Path.home())) if self.starts_ray else None
        OmegaConf.save(config, folder / "launch.yaml")
        words = ["metahash-bench", "--multirun", f"job=range({len(jobs)})"]
        words += ["--config-dir", str(self.presets.folder)] if self.presets.folder else []
        changes = {"HYDRA_FULL_ERROR": "1", **(private_ray() if self.starts_ray else {})}
        with patch.object(sys, "argv", words), patch.dict(os.environ, changes), warnings.catch_warnings():
            # loky takes a late import of torch for a leak, and replaces that worker once its job has ended.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            hydra.main(str(folder), "launch")(_do)()
        for kind in STOPS:
            if (folder / kind.__name__).exists():
                raise kind((folder / kind.__name__).read_text())


def _do(config: DictConfig) -> None:
    """A failing store or disk withdraws all jobs. Its error goes by file: Hydra adds to a raised one."""
    if config.home:
        os.environ["HOME"] = config.home
    jobs = [Path(config.folder, name) for name in config.paths]
    try:
        do_job(jobs[config.job])
    except STOPS as error:
        for job in jobs:
            job.unlink(missing_ok=True)
        kind = next(kind for kind in STOPS if isinstance(error, kind))
        write_atomically(Path(config.folder, kind.__name__), str(error))


def private_ray() -> dict[str, str]:
    """The environment in which a new local Ray cluster stays on loopback and calls nobody.

    Even with usage reports off, Ray asks cloud metadata addresses where it runs, unless its home folder
    holds a cluster file.
    """
    write_atomically(home() / "ray" / "ray_bootstrap_config.yaml", "max_workers: 0\n")
    return {
        "HOME": str(home() / "ray"),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }


def make_launcher(typed: Typed, presets: Presets, runs: int, threads: int) -> HydraLauncher:
    config = _launch_config(typed, presets, runs)
    config.threads = threads
    if config.workers is None:
        config.workers = max(cpu_count() // threads, 1)
    check("workers", config.workers, Annotated[int, within(1, 4096)])
    jobs = JOBS_PER_WORKER * config.workers if config.jobs is None else config.jobs
    check("jobs", jobs, Count)
    kind, ray = config.hydra.runtime.choices["hydra/launcher"], config.hydra.launcher.get("ray")
    starts_ray = ray is not None and ray.init.address in (None, "local")
    plain: Any = OmegaConf.to_container(config)
    launcher = plain["hydra"]["launcher"]
    if starts_ray:
        launcher["ray"]["init"] |= LOCAL_RAY
    if kind == "joblib" and config.workers == 1:  # with one worker, joblib would work in this process
        launcher["n_jobs"], jobs = 2, 1
    groups = {"launcher": kind, "job_logging": "none", "hydra_logging": "none"}
    plain["defaults"] = ["_self_", *({f"override hydra/{key}": name} for key, name in groups.items())]
    plain["hydra"] = {
        "launcher": launcher,
        "output_subdir": None,
        "sweep": {"dir": "${folder}", "subdir": "."},
    }
    return HydraLauncher(plain | {"job": 0}, jobs, starts_ray, presets)


def _launch_config(typed: Typed, presets: Presets, runs: int) -> DictConfig:
    """The launcher is joblib unless one is named, or there is one run and no word of workers."""
    if name := typed.get("launcher"):
        check_choice("launcher", name, presets.names("launcher"))
        if name in EXTRAS and find_spec(EXTRAS[name][0]) is None:
            raise InputError(f"launcher={name} needs an extra: pip install '.[{EXTRAS[name][1]}]'")
    words = [f"+{key}={text}" if key == "experiment" else f"{key}={text}" for key, text in typed.items()]
    config = composed(presets, [word for word in words if not word.lstrip("+").startswith("hydra.")])
    choices = config.hydra.runtime.choices
    named = choices.launcher or choices["hydra/launcher"] != "basic" or "hydra/launcher" in typed
    in_process = runs == 1 and config.workers is None
    return composed(presets, words if named or in_process else [*words, "launcher=joblib"])
