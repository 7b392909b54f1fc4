"""Entropy, divergences and mutual information, in nats unless `base` is given."""

from mpesr.info._divergence import entropy, kl_divergence, pairwise_kl
from mpesr.info._gaussian import gaussian_bhattacharyya, gaussian_kl
from mpesr.info._histogram import histogram, histogram_kl
from mpesr.info._mutual_information import mutual_information

__all__ = [
    "entropy",
    "gaussian_bhattacharyya",
    "gaussian_kl",
    "histogram",
    "histogram_kl",
    "kl_divergence",
    "mutual_information",
    "pairwise_kl",
]
