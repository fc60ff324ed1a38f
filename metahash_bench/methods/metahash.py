from metahash_bench.methods.latent import Latent
from metahash_bench.registry import register


@register("metahash")
class MetaHash(Latent):
    """`latent` with sample weights that a second network learns from a balanced meta set.

    Paper: Han, Yan and Yao, Deep hashing retrieval algorithm based on meta-learning, Journal of Computer
    Applications 42(7), 2022.

    Departures: the formulas were missing from our copy of the paper. Its text and references point to
    Meta-Weight-Net (Shu et al., NeurIPS 2019) on top of `latent`, and this is our reading. The real step
    uses the shared optimiser; the trial step is plain gradient descent at the same rate. The weight net
    starts flat, and its SGD steps are scaled so that one rate suits any length of training.
    With a backbone, the trial step moves only the head unless `trial_step=all`.
    """

    weighting: str = "meta"

    search_space = {"meta_lr": (3e-4, 1e-3, 3e-3)}
