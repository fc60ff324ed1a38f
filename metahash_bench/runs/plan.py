"""Which runs a list of descriptions asks for, and the identity of each one's stages."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from metahash_bench.data.features.cache import features_code
from metahash_bench.digest import CodeRef, code_digest, code_ref, digest
from metahash_bench.errors import InputError
from metahash_bench.registry import METRICS, SOURCES
from metahash_bench.runs.columns import CONTEXT, columns_of, places_of, run_name
from metahash_bench.runs.hashers import all_params, deciding, declared
from metahash_bench.runs.inputs import Loader
from metahash_bench.spec import FIT, MEASURES, SCORE, Extractor, RunSpec, stage_settings

FIT_CODE, SCORE_CODE = "metahash_bench.runs.fit", "metahash_bench.runs.score"
INPUTS_CODE = "metahash_bench.runs.inputs"


class Code(NamedTuple):
    """Modules, and the digest that they and their imports had when the run was planned."""

    refs: list[CodeRef]
    digest: str

    def changed(self) -> bool:
        """A plug-in that is no longer where it was cannot be checked, and counts as unchanged."""
        try:
            return code_digest(*self.refs) != self.digest
        except FileNotFoundError:
            return False
        except SyntaxError, ModuleNotFoundError:
            return True


@dataclass(frozen=True)
class Planned:
    """`inputs`, `fit` and `identity` identify the features with the split, the fit, and the score.

    `code["inputs"]` is no part of them, as the rows speak for it. It stands in where those are out of reach.
    """

    spec: RunSpec
    inputs: str
    fit: str
    identity: str
    code: dict[str, Code]
    metrics: list[str]
    columns: dict[str, Any]
    places: frozenset[str]  # a later run that shares one of them takes this one's cell

    @property
    def name(self) -> str:
        return run_name(self.columns, self.spec)

    def to_json(self) -> dict[str, Any]:
        stored = vars(self) | {"spec": self.spec.to_json()}
        del stored["places"]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Planned:
        spec = RunSpec.from_json(stored["spec"])
        read: dict[str, Any] = {"spec": spec, "code": {key: Code(*c) for key, c in stored["code"].items()}}
        return cls(**stored | read, places=places_of(spec, stored["columns"]))


def plan(specs: Iterable[RunSpec], loader: Loader) -> list[Planned]:
    """Give each distinct run its identities. Nothing is extracted or trained."""
    metrics, code_of = METRICS.names(), cache(stage_code)
    runs: dict[tuple[str, frozenset[str]], Planned] = {}
    for spec in specs:
        inputs = loader.inputs(spec)
        code = code_of(spec.dataset["source"], inputs.features.extractor, spec.method)
        params = repr(sorted(deciding(spec, all_params(spec, inputs.distance)).items()))
        # The params hold the bits, if the method has a use for them.
        fitting = stage_settings(spec, FIT) | {"bits": None}
        fit = digest(inputs.digest, spec.method, params, fitting, code["fit"].digest)
        scoring = stage_settings(spec, SCORE) | stage_settings(spec.protocol, SCORE)
        identity = digest(fit, scoring, metrics, code["score"].digest)
        columns = columns_of(spec, inputs)
        if taken := {*columns, *CONTEXT, *MEASURES, "tuned", "measures"}.intersection(metrics):
            raise InputError(f"rename the metric {min(taken)!r}: the results have a column of that name")
        run = Planned(spec, inputs.digest, fit, identity, code, metrics, columns, places_of(spec, columns))
        runs.setdefault((identity, run.places), run)
    return list(runs.values())


def stage_code(source: str, extractor: Extractor, method: str) -> dict[str, Code]:
    metrics = (METRICS.builtin.get(name) or code_ref(METRICS[name].__module__) for name in METRICS.names())
    refs: dict[str, list[CodeRef]] = {
        "inputs": [INPUTS_CODE, code_ref(SOURCES[source].__module__), *features_code(extractor)],
        "fit": [FIT_CODE, *declared(method).code],
        "score": [SCORE_CODE, *metrics],
    }
    return {stage: Code(modules, code_digest(*modules)) for stage, modules in refs.items()}
