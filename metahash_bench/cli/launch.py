"""Handing a sweep's jobs to a Hydra launcher, as one multirun."""

import os
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from joblib import cpu_count
from omegaconf import DictConfig

from metahash_bench.bench.worker import do_job
from metahash_bench.cli.paths import CONF, presets
from metahash_bench.errors import InputError, check_choice, check_number

JOBS_PER_WORKER = 8  # enough to even out the load; each costs Hydra about 0.15 s
EXTRAS = {"ray": ("ray", "ray"), "slurm": ("submitit", "slurm"), "submitit_local": ("submitit", "slurm")}


@dataclass(frozen=True)
class HydraLauncher:
    overrides: list[str]
    jobs: int

    def launch(self, jobs: list[Path], folder: Path) -> None:
        os.environ["METAHASH_SWEEP_FOLDER"] = str(folder)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        with initialize_config_dir(str(CONF), job_name="metahash-bench", version_base="1.3"):
            hydra = GlobalHydra.instance().hydra
            assert hydra is not None
            overrides = [*self.overrides, f"job=range({len(jobs)})"]
            hydra.multirun("launch", partial(_do, jobs), overrides, with_log_configuration=False)


def _do(jobs: list[Path], config: DictConfig) -> None:
    do_job(jobs[config.job])


def make_launcher(overrides: list[str], runs: int, threads: int) -> HydraLauncher:
    """Check the launch overrides. A single run stays in this process, unless a launcher is named."""
    typed = dict(text.partition("=")[::2] for text in overrides)
    name = typed.get("launcher", "serial" if runs == 1 or "hydra/launcher" in typed else "joblib")
    check_choice("launcher", name, presets("launcher"))
    if name in EXTRAS and find_spec(EXTRAS[name][0]) is None:
        raise InputError(f"launcher={name} needs an extra: pip install '.[{EXTRAS[name][1]}]'")
    chosen = {"launcher": name, "workers": max(cpu_count() // threads, 1), "threads": threads}
    overrides = [f"{key}={value}" for key, value in (chosen | typed).items()]
    try:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            config = compose("launch", overrides)
    except HydraException as error:
        raise InputError(str(error).splitlines()[0]) from error
    check_number("workers", config.workers, 1, 4096, whole=True)
    jobs = JOBS_PER_WORKER * config.workers if config.jobs is None else config.jobs
    check_number("jobs", jobs, 1, whole=True)
    return HydraLauncher(overrides, jobs)
