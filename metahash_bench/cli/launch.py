"""Handing a sweep's jobs to a Hydra launcher, as one multirun."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import env_override
from hydra.errors import HydraException
from joblib import cpu_count
from joblib.externals.loky import process_executor
from omegaconf import DictConfig

from metahash_bench.bench.worker import do_job
from metahash_bench.cli.paths import CONF, presets
from metahash_bench.errors import InputError, check_choice, check_number
from metahash_bench.storage import home, write_atomically

JOBS_PER_WORKER = 8  # enough to even out the load; each costs Hydra about 0.15 s
LOCAL_RAY = ("address=local", "_node_ip_address=127.0.0.1", "include_dashboard=false")
EXTRAS = {"ray": ("ray", "ray"), "slurm": ("submitit", "slurm"), "submitit_local": ("submitit", "slurm")}


@dataclass(frozen=True)
class HydraLauncher:
    overrides: list[str]
    jobs: int
    starts_ray: bool

    def launch(self, jobs: list[Path], folder: Path) -> None:
        changes = {"METAHASH_SWEEP_FOLDER": str(folder), **(_private_ray() if self.starts_ray else {})}
        restored = {"HOME": str(Path.home())} if self.starts_ray else {}
        with env_override(changes), initialize_config_dir(str(CONF), "metahash-bench", "1.3"):
            hydra = GlobalHydra.instance().hydra
            assert hydra is not None
            overrides = [*self.overrides, f"job=range({len(jobs)})"]
            (ended,) = hydra.multirun("launch", partial(_do, jobs, restored), overrides, False)
        for job in ended:
            if job.return_value is not None:
                raise job.return_value


def _do(jobs: list[Path], environment: dict[str, str], config: DictConfig) -> Exception | None:
    """A failing store or disk ends all jobs. Its error is returned, since Hydra would print a raised one."""
    os.environ.update(environment)
    # loky takes the import of torch for a leak, and would replace the worker with a loud warning.
    process_executor._MAX_MEMORY_LEAK_SIZE = 2**33
    stop = jobs[config.job].with_name("stop")
    try:
        if not stop.exists():
            do_job(jobs[config.job])
    except (OSError, InputError) as error:
        with suppress(OSError):
            stop.touch()
        return error
    return None


def _private_ray() -> dict[str, str]:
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
            config = compose("launch", overrides, return_hydra_config=True)
    except HydraException as error:
        raise InputError(str(error).splitlines()[0]) from error
    check_number("workers", config.workers, 1, 4096, whole=True)
    jobs = JOBS_PER_WORKER * config.workers if config.jobs is None else config.jobs
    check_number("jobs", jobs, 1, whole=True)
    ray = config.hydra.launcher.get("ray")
    starts_ray = ray is not None and ray.init.address in (None, "local")
    if starts_ray:
        overrides += [f"++hydra.launcher.ray.init.{option}" for option in LOCAL_RAY]
    return HydraLauncher(overrides, jobs, starts_ray)
