"""Feature subsets of maximum mutual information with the class."""

from mpesr.subsets._selector import MIFeatureSelector

__all__ = ["MIFeatureSelector"]
