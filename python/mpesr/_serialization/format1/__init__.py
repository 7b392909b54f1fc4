"""The migration from format 1, which stored each object's attributes under its class's name.

Files and pickles use the same migration functions, one module per family. They convert plain
attributes to the fields of the current format, and import no family.
"""

from mpesr._serialization.format1 import bayes, bins, common, gaussian, selection, tree, wavelet

__all__ = ["bayes", "bins", "common", "gaussian", "selection", "tree", "wavelet"]
