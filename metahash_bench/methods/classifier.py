from typing import Annotated, Any, Literal

import numpy as np
import torch
from scipy import sparse

from metahash_bench.errors import Unsupported
from metahash_bench.hasher import TrainingSet
from metahash_bench.limits import within
from metahash_bench.methods.common.anchors import KernelHasher
from metahash_bench.methods.common.logistic import Logistic, fit_logistic
from metahash_bench.methods.common.semantic import semantic_centres
from metahash_bench.registry import register
from metahash_bench.spec import Role
from metahash_bench.training.networks import as_tensor
from metahash_bench.training.task import class_means

MAX_ROWS_TIMES_CLASSES = 2**29
KERNEL_RIDGE = 0.03  # most of the kernel values' variance lies in a few directions that say little


@register("classifier")
class Classifier(KernelHasher):
    """Reference: logistic regression. The code is a hash of its probabilities, or the likeliest class.

    Paper: Sablayrolles, Douze, Usunier and Jégou, How should we evaluate supervised hashing?, ICASSP 2017.

    Departures: every class counts equally, and the kernel is an option (`kernelised`). The hash's planes give
    similar classes nearby codes, unless `planes=random`. With `code=id`, the query keeps its probabilities.
    True labels stand for training rows in the database only with `learned_database`.
    """

    code: Literal["hash", "id"] = "hash"
    planes: Literal["semantic", "random"] = "semantic"
    kernelised: bool = False
    ridge: Annotated[float, within(0, 1e6)] = 3e-3
    learned_database: Annotated[bool, Role.LEARNED_DATABASE] = False

    supervised = reference = True
    search_space = {"ridge": (3e-5, 3e-4, 3e-3, 1e-2), "kernelised": (False, True)}

    @property
    def code_bits(self) -> int:
        return self.bits if self.code == "hash" else (len(self.offset_) - 1).bit_length()

    @property
    def ranks_by_value(self) -> bool:
        return self.code == "id"

    def learn(self, data: TrainingSet) -> None:
        if len(data.x) * (classes := len(data.counts)) > MAX_ROWS_TIMES_CLASSES:
            raise Unsupported(
                f"classifier takes up to {MAX_ROWS_TIMES_CLASSES // classes:,} rows of {classes:,} classes"
            )
        rng = np.random.default_rng(self.seed)
        if self.kernelised:
            self.choose_anchors(data.x, rng)
        x, y = as_tensor(self.kernel_of_all(data.x) if self.kernelised else data.x), torch.tensor(data.y)
        model = fit_logistic(x, y, classes, self.ridge * (KERNEL_RIDGE if self.kernelised else 1))
        self.keep(model.weights.numpy(), -model.bias.numpy())
        if self.code == "hash" and self.planes == "semantic":
            with torch.random.fork_rng([]):
                torch.manual_seed(self.seed)
                self.planes_ = semantic_centres(class_means(x, y, classes), self.bits).numpy()
        elif self.code == "hash":
            self.planes_ = (planes := rng.standard_normal((classes, self.bits), np.float32)) - planes.mean(
                axis=0
            )
        if self.learned_database:
            self.training_codes_ = self._codes(data.sparse_labels) > 0

    def encode(self, x: np.ndarray) -> np.ndarray:
        return self._codes(np.exp(self._log_probabilities(x).clip(-50)))

    def relax(self, x: np.ndarray) -> np.ndarray:
        return self._log_probabilities(x) if self.code == "id" else self.encode(x)

    def item_vectors(self, codes: np.ndarray) -> Any:
        if self.code == "hash":
            return super().item_vectors(codes)
        ids, count = codes @ (1 << np.arange(codes.shape[1])), len(codes)
        return sparse.csr_array(
            (np.ones(count, np.float32), ids, np.arange(count + 1)), (count, len(self.offset_))
        )

    def _log_probabilities(self, x: np.ndarray) -> np.ndarray:
        model = Logistic(as_tensor(self.weights_), torch.from_numpy(-self.offset_))
        return model(as_tensor(self.kernel(x) if self.kernelised else x)).numpy()

    def _codes(self, probabilities: Any) -> np.ndarray:
        if self.code == "hash":
            return probabilities @ self.planes_
        return probabilities.argmax(axis=1)[:, None] >> np.arange(self.code_bits) & 1
