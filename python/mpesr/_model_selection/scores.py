"""`score` for classifiers and regressors, in memory or on Dask."""

from functools import partial

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from mpesr._base import parameters
from mpesr._base.errors import import_extra
from mpesr._base.typing import Array, ArrayInput, BoolArray, DaskArray, FloatArray
from mpesr._data.targets import check_regression_targets, encode_labels
from mpesr._distributed.arrays import align_chunks


def _compare_labels(classes: Array, predicted: Array, y: ArrayInput) -> BoolArray:
    if not len(predicted):
        return np.empty(0, bool)
    distinct_labels, labels = encode_labels(y, len(predicted))
    if isinstance(distinct_labels[0], str) != isinstance(classes[0], str):
        raise ValueError(
            f"y has labels such as {distinct_labels[:3]}, but the classes are {classes}"
        )
    return np.asarray(predicted == distinct_labels.take(labels))


def _check_block_targets(y: Array) -> FloatArray:
    return check_regression_targets(y, len(y)) if len(y) else np.empty(0)


def _check_block_weights(weights: Array) -> FloatArray:
    """Like `check_weights`, but allow all the weights of one block to be zero."""
    nonzero = weights[np.asarray(weights) != 0]
    parameters.check_weights(nonzero, len(nonzero))
    return parameters.check_floats("sample_weight", weights)


def _align_weights(predicted: DaskArray, sample_weight: ArrayInput) -> DaskArray:
    if sample_weight is None:
        return np.ones_like(predicted, float)
    weights = align_chunks(predicted, "sample_weight", sample_weight)
    return weights.map_blocks(_check_block_weights, meta=np.empty(0))


def _compute_sums(weights: DaskArray, *terms: DaskArray) -> list[float]:
    """Return the total weight and the weighted sum of each term, from one Dask computation."""
    with np.errstate(invalid="ignore"):
        sums = import_extra("dask", "dask").compute(
            weights.sum(), *((weights * term).sum() for term in terms)
        )
    parameters.check_weights(sums[0], 1)
    return list(map(float, sums))


class ClassifierScoreMixin(ClassifierMixin):
    def score(self, X: ArrayInput, y: ArrayInput, sample_weight: ArrayInput = None) -> float:
        """Return the accuracy of `predict(X)` against `y`, weighted by `sample_weight`."""
        predicted, compare = self.predict(X), partial(_compare_labels, self.classes_)
        if not parameters.is_lazy(predicted):
            is_correct = compare(predicted, y)
            weights = parameters.check_weights(sample_weight, len(predicted))
            return float(np.average(is_correct, weights=weights))
        is_correct = predicted.map_blocks(
            compare, align_chunks(predicted, "y", y), meta=np.empty(0, bool)
        )
        total, correct = _compute_sums(_align_weights(predicted, sample_weight), is_correct)
        return correct / total


class RegressorScoreMixin(RegressorMixin):
    def score(self, X: ArrayInput, y: ArrayInput, sample_weight: ArrayInput = None) -> float:
        """Return the coefficient of determination, R². For a constant y: 1 if exact, else 0."""
        if not parameters.is_lazy(X):
            return float(super().score(X, y, sample_weight))
        predicted = self.predict(X)
        targets = align_chunks(predicted, "y", y).map_blocks(_check_block_targets, meta=np.empty(0))
        weights = _align_weights(predicted, sample_weight)
        # Subtracting the first target makes the deviations of a constant y exactly zero.
        offsets = targets - targets[0]
        deviations = offsets - (weights * offsets).sum() / weights.sum()
        _, residual, total = _compute_sums(weights, (targets - predicted) ** 2, deviations**2)
        return 1 - residual / total if total else float(residual == 0)
