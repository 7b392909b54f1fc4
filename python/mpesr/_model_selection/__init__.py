"""Folds, frontiers, size selection, the fit driver and the estimator base class."""

from mpesr._model_selection.driver import FitResult, SearchResult
from mpesr._model_selection.estimator import SizedEstimator, check_on_frontier, lazy_on_dask
from mpesr._model_selection.folds import SUFFICIENT_TEST_ROWS, CrossValidation, Fold, assign_folds
from mpesr._model_selection.frontier import Frontier
from mpesr._model_selection.losses import (
    LOSS,
    LOSS_NAMES,
    LOSS_SUM_COUNT,
    Loss,
    RegressionLoss,
    Scoring,
    resolve_scoring,
    stack_fold_losses,
)
from mpesr._model_selection.scores import ClassifierScoreMixin, RegressorScoreMixin
from mpesr._model_selection.size_selection import RULES, Rule, SizeCurve, select_size

__all__ = [
    "LOSS",
    "LOSS_NAMES",
    "LOSS_SUM_COUNT",
    "RULES",
    "SUFFICIENT_TEST_ROWS",
    "ClassifierScoreMixin",
    "CrossValidation",
    "FitResult",
    "Fold",
    "Frontier",
    "Loss",
    "RegressionLoss",
    "RegressorScoreMixin",
    "Rule",
    "Scoring",
    "SearchResult",
    "SizeCurve",
    "SizedEstimator",
    "assign_folds",
    "check_on_frontier",
    "lazy_on_dask",
    "resolve_scoring",
    "select_size",
    "stack_fold_losses",
]
