"""Gaussian class models, and projections of maximum mutual information (section 5.2).

The names other than `MIProjection` and `PlugInClassifier` are the interface for other families.
"""

from mpesr.gaussian._estimator import GaussianEstimator
from mpesr.gaussian._model import INFORMATION_KINDS, Objective, ReducedModel
from mpesr.gaussian._plug_in import PlugInClassifier
from mpesr.gaussian._projection import MIProjection
from mpesr.gaussian._search import MAX_PAIRED_CLASSES, compute_fold_losses, fit_plug_in_model

__all__ = [
    "INFORMATION_KINDS",
    "MAX_PAIRED_CLASSES",
    "GaussianEstimator",
    "MIProjection",
    "Objective",
    "PlugInClassifier",
    "ReducedModel",
    "compute_fold_losses",
    "fit_plug_in_model",
]
