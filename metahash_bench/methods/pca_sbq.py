"""Single-bit quantization."""

from metahash_bench.methods.common.quantizers import QuantizedProjection
from metahash_bench.registry import register


@register("pca_sbq")
class PcaSBQ(QuantizedProjection):
    """Single-bit quantization: the sign of each leading principal component (PCA hashing).

    Paper: the λ = 0 baseline of Ma and Zhang, Computer Engineering and Design, 2020.

    Departures: `projection` can replace PCA by `itq`, `random` or `spectral`.
    """

    def double_share(self) -> float:
        return 0
