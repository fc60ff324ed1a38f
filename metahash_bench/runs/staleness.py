"""Checking runs that were planned earlier against today's code and data."""

from metahash_bench.errors import InputError, Unavailable
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.plan import Code, Planned


class Staleness:
    """Remembers its findings, so it must not outlive one command."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._changed: dict[str, bool] = {}

    def reason(self, run: Planned) -> str:
        """Why the run is outdated, or nothing."""
        if self._code_changed(run.code["fit"]) or self._code_changed(run.code["score"]):
            return "the code has changed"
        if (key := repr((run.inputs, run.spec.dataset))) not in self._changed:
            self._changed[key] = self._inputs_changed(run)
        return "the data, its features or its split have changed" if self._changed[key] else ""

    def _code_changed(self, code: Code) -> bool:
        if repr(code) not in self._changed:
            self._changed[repr(code)] = code.changed()
        return self._changed[repr(code)]

    def _inputs_changed(self, run: Planned) -> bool:
        try:
            return self._loader.inputs(run.spec, download=False).digest != run.inputs
        except Unavailable:  # only the code that would read it can be checked
            return self._code_changed(run.code["inputs"])
        except InputError:
            return True
