"""Which representation of my data, at what size, classifies best with the rows I have?"""

from importlib.metadata import version

from mpesr import bayes, info, wavelet
from mpesr._base.errors import TooLargeError
from mpesr._model_selection.frontier import Frontier
from mpesr._serialization import create_instance as create_instance
from mpesr._serialization import load, save
from mpesr._serialization.format1.paths import register_pickle_paths as _register_pickle_paths
from mpesr.bins import MIDiscretizer
from mpesr.ensemble import prune, pruning_frontier
from mpesr.gaussian import MIProjection
from mpesr.selection import Selection, select
from mpesr.subsets import MIFeatureSelector
from mpesr.tree import (
    DecisionTree,
    PrunedTreeClassifier,
    PrunedTreeRegressor,
    PruningPath,
    Tree,
)
from mpesr.wavelet import WaveletPacketFeatures

_register_pickle_paths({"bayes._interval": bayes.ErrorBounds, "bayes._model": bayes.Estimate})

__version__ = version("mpesr")
__all__ = [
    "DecisionTree",
    "Frontier",
    "MIDiscretizer",
    "MIFeatureSelector",
    "MIProjection",
    "PrunedTreeClassifier",
    "PrunedTreeRegressor",
    "PruningPath",
    "Selection",
    "TooLargeError",
    "Tree",
    "WaveletPacketFeatures",
    "bayes",
    "info",
    "load",
    "prune",
    "pruning_frontier",
    "save",
    "select",
    "wavelet",
]
