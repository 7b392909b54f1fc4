"""Calibrates the probabilities of the models of every size.

Per size, it selects the class covariances among three estimates, an exponent of the likelihoods
and a weight of the priors, by log loss. Each estimate costs one prediction of the rows.
"""

from collections.abc import Sequence
from copy import replace

import numpy as np
from scipy.special import entr

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray, RowIndices
from mpesr._data.targets import ClassificationDataset
from mpesr._model_selection.losses import ERROR, LOSS
from mpesr.gaussian._model import ReducedModel
from mpesr.gaussian._moments import Moments, MomentsRecord, merge_moments
from mpesr.gaussian._search import compute_fold_losses
from mpesr.gaussian._winsorize import MAX_SAMPLE_ROWS, subsample_rows

#: With this many rows per column in every class, training rows are distributed as new rows are.
MIN_ROWS_PER_COLUMN = 30
#: The weight of an alternative estimate in the class covariances. The remainder keeps them
#: positive definite, and keeps a large difference between the classes detectable.
ALTERNATIVE_WEIGHT = 0.95
#: Smaller differences of mean log loss, in nats, are ties, which the search's estimate wins.
MIN_GAIN = 1e-3
#: The fraction of the log loss's gain over the priors that may be lost for a lower error.
MAX_LOST_GAIN = 0.03
#: Smaller differences of the error are rounding in weighted sums.
ERROR_TOLERANCE = 1e-9


def _count_class_rows(data: ClassificationDataset) -> FloatArray:
    return np.bincount(data.labels, data.weights, data.n_classes).astype(float)


def needs_held_out_rows(data: ClassificationDataset) -> bool:
    """Return whether a calibration on the training rows would be overconfident."""
    counts = _count_class_rows(data)
    return bool(counts[counts > 0].min() < MIN_ROWS_PER_COLUMN * data.matrix.shape[1])


def _list_covariance_estimates(
    models: Sequence[ReducedModel], moments: Sequence[Moments]
) -> list[list[ReducedModel]]:
    """Return each model with its own covariances, with more shrinkage, and with less.

    The search estimates one shrinkage for all directions, which is too much for the kept ones if
    the others are noise. A subset's shrinkage is already small, so it has no third estimate.
    """
    record = None
    if moments and models[0].components is not None:
        record = MomentsRecord.from_moments(merge_moments(moments))
    estimates = []
    for model in models:
        pooled = np.tensordot(model.priors, model.covariances, 1)
        targets = [pooled]
        if record is not None and model.components is not None:
            scatter = model.components @ record.scatter @ model.components.T
            unshrunk = scatter / np.where(record.weights > 0, record.weights, 1)[:, None, None]
            # The pooled covariance is the identity; what the rows do not account for is the ridge.
            targets.append(unshrunk + np.eye(model.size) - np.tensordot(model.priors, unshrunk, 1))
        changes = [ALTERNATIVE_WEIGHT * (target - model.covariances) for target in targets]
        estimates.append(
            [model, *(replace(model, covariances=model.covariances + each) for each in changes)]
        )
    return estimates


def calibrate_models(
    context: ExecutionContext,
    data: ClassificationDataset,
    model_lists: Sequence[Sequence[ReducedModel]],
    moments: Sequence[Sequence[Moments]],
    test_rows: Sequence[RowIndices],
) -> list[list[ReducedModel]]:
    """Return `model_lists`, which holds the models of all rows and then of each fold, calibrated.

    All models of one size share a calibration. It is fitted to each fold's `test_rows` or, if
    `needs_held_out_rows` is false or there are no folds, to the training rows.
    """
    estimates = list(map(_list_covariance_estimates, model_lists, moments, strict=True))
    sources, row_lists = estimates[1:], test_rows
    is_held_out = bool(test_rows) and needs_held_out_rows(data)
    if not is_held_out:
        sources, row_lists = estimates[:1], [data.get_rows()]
    fraction = MAX_SAMPLE_ROWS / sum(map(len, row_lists))
    row_lists = [subsample_rows(rows, fraction) for rows in row_lists]

    counts, priors = _count_class_rows(data), model_lists[0][0].priors
    weights = (priors / np.where(counts > 0, counts, 1))[data.labels]
    data = data._replace(weights=weights if data.weights is None else weights * data.weights)
    # A fold with fewer sizes uses its largest, as in validation.
    groups = [
        [source[min(size_index, len(source) - 1)][index].classifier for source in sources]
        for size_index, candidates in enumerate(estimates[0])
        for index in range(len(candidates))
    ]
    # n rows cannot show that a misclassification is much rarer than 1 / n.
    fits = _core.gauss.fit_calibrations(context, data, groups, row_lists, 0.5 / counts.sum())

    calibrated: list[list[ReducedModel]] = [[] for _ in model_lists]
    estimate_count = len(estimates[0][0])
    for size_index in range(len(estimates[0])):
        size_fits = fits[size_index * estimate_count :][:estimate_count]
        losses = np.array([fit.log_loss for fit in size_fits])
        index = int(np.argmax(losses <= losses.min() + MIN_GAIN))
        for models, candidates in zip(calibrated, estimates, strict=True):
            models.append(
                replace(
                    candidates[min(size_index, len(candidates) - 1)][index],
                    likelihood_power=size_fits[index].likelihood_power,
                    prior_weight=size_fits[index].prior_weight,
                )
            )
    source_models = calibrated[1:] if is_held_out else calibrated[:1]
    for size_index in _find_tempered_sizes(context, data, source_models, row_lists):
        for models in calibrated:
            models[size_index] = _temper_priors(models[size_index])
    calibrated[0] = _update_information(context, data, calibrated[0])
    return calibrated


def _temper_priors(model: ReducedModel) -> ReducedModel:
    return replace(model, prior_power=model.likelihood_power)


def _find_tempered_sizes(
    context: ExecutionContext,
    data: ClassificationDataset,
    model_lists: Sequence[Sequence[ReducedModel]],
    row_lists: Sequence[RowIndices],
) -> list[int]:
    """Return the indices of the sizes at which the priors should get the likelihoods' exponent.

    An exponent on the likelihoods alone moves the decision boundaries towards the rare classes.
    """
    assert data.weights is not None
    indices = [index for index, model in enumerate(model_lists[0]) if model.likelihood_power < 1]
    if not indices:
        return []
    originals = [[models[index] for index in indices] for models in model_lists]
    original, tempered = (
        np.sum(compute_fold_losses(context, data, lists, row_lists, "log_loss"), axis=0)
        / data.weights[np.concatenate(row_lists)].sum()
        for lists in (originals, [list(map(_temper_priors, models)) for models in originals])
    )
    gains = entr(model_lists[0][0].priors).sum() - original[:, LOSS]
    is_better = tempered[:, ERROR] < original[:, ERROR] - ERROR_TOLERANCE
    is_better &= tempered[:, LOSS] - original[:, LOSS] < MAX_LOST_GAIN * gains
    return [indices[position] for position in np.flatnonzero(is_better)]


def _update_information(
    context: ExecutionContext, data: ClassificationDataset, models: list[ReducedModel]
) -> list[ReducedModel]:
    """Evaluate the "sample" objective with the calibrated probabilities. Zero is also a bound."""
    assert data.weights is not None
    rows = data.get_rows()
    rows = subsample_rows(rows, MAX_SAMPLE_ROWS / len(rows))
    [sums] = compute_fold_losses(context, data, [models], [rows], "log_loss")
    weights = data.weights[rows] / data.weights[rows].sum()
    # The priors' loss on the same rows is H(Y), without the sampling error of a subsample.
    entropy = -weights @ np.log(models[0].priors[data.labels[rows]])
    bounds = np.clip(entropy - sums[:, LOSS] / data.weights[rows].sum(), 0, None)
    bounds = np.minimum(bounds, entr(models[0].priors).sum())
    return [
        replace(model, information=bound)
        for model, bound in zip(models, bounds.tolist(), strict=True)
    ]
