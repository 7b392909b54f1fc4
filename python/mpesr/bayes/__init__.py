"""Bayes and estimation errors of Gaussian and finite-alphabet models (sections 2 to 4)."""

from mpesr.bayes._discrete import DiscreteModel
from mpesr.bayes._error_bounds import ErrorBounds, bayes_error_bounds
from mpesr.bayes._errors import bayes_error, estimation_bound, fano_bound, plugin_error
from mpesr.bayes._gaussian import GaussianModel
from mpesr.bayes._model import Estimate
from mpesr.bayes._sample_size import expected_estimation_bound, required_samples
from mpesr.bayes._tradeoff import Tradeoff, tradeoff

__all__ = [
    "DiscreteModel",
    "ErrorBounds",
    "Estimate",
    "GaussianModel",
    "Tradeoff",
    "bayes_error",
    "bayes_error_bounds",
    "estimation_bound",
    "expected_estimation_bound",
    "fano_bound",
    "plugin_error",
    "required_samples",
    "tradeoff",
]
