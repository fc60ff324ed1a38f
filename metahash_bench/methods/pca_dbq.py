"""Double-bit quantization."""

from metahash_bench.methods.common.quantizers import QuantizedProjection
from metahash_bench.registry import register


@register("pca_dbq")
class PcaDBQ(QuantizedProjection):
    """Double-bit quantization: three regions, coded 01, 00 and 10, on half as many principal axes.

    Paper: Kong and Li, Double-bit quantization for hashing, AAAI 2012.

    Departures: thresholds lie midway between training values, and equal values stay in one region. An odd
    last bit is the sign of the next axis. `projection` can replace PCA by `itq`, `random` or `spectral`.
    """

    def double_share(self) -> float:
        return 1
