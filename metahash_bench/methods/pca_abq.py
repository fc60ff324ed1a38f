"""Adaptive-bit quantization."""

from typing import Annotated

from metahash_bench.limits import Share
from metahash_bench.methods.common.quantizers import QuantizedProjection
from metahash_bench.registry import register
from metahash_bench.spec import Role


@register("pca_abq")
class PcaABQ(QuantizedProjection):
    """Adaptive-bit quantization: a share λ of the bits goes two to a leading axis, the rest one to an axis.

    Paper: Ma and Zhang, PCA-ABQ, Computer Engineering and Design, 2020.

    Departures: the paper leaves open whether λ (`lam`) counts bits or axes. Here it counts bits, so
    ⌊λ · bits / 2⌋ axes get two. Thresholds are those of `pca_dbq`. `projection` can replace PCA by `itq`,
    `random` or `spectral`; the axes of the first two have no order, so any of them may get two bits.
    """

    lam: Annotated[Share, Role.LAM] = 0.75

    search_space = {"lam": (0.0, 0.25, 0.5, 0.75, 1.0)}

    def double_share(self) -> float:
        return self.lam
