"""The bins of each column that maximise mutual information with the class (section 3.2)."""

from mpesr.bins._discretizer import MIDiscretizer

__all__ = ["MIDiscretizer"]
