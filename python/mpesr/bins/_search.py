"""The search in memory, and the conversion of its results to candidates and size curves.

Rust sorts each column once, and searches all rows and every fold in one call.
"""

from collections.abc import Sequence
from copy import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from mpesr import _core, info
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray
from mpesr._data.duplicates import find_distinct_rows, is_frequency_table
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import LOSS_NAMES, Fold, Frontier, Loss, SearchResult, SizeCurve
from mpesr.bins._model import BinningCandidates, BinningPath, Smoothing

# benches/derive_bin_gain.py measures the first two constants.
#: The total validation log loss, in nats, that a column must gain to have more than one bin. Many
#: uninformative columns gain something by chance, but only one in forty gains this much.
MIN_LOG_LOSS_GAIN = 5.0
#: The level of the rank test. With 50 positive rows, shifted by half a standard deviation, the
#: test finds nine columns in ten, and MIN_LOG_LOSS_GAIN only one in four.
TREND_SIGNIFICANCE = 0.05
#: The total validation log loss, in nats, that the bins of a trend may add. The test assumes
#: independent rows; this limit rejects most of the trends that grouped rows cause.
MAX_TREND_LOSS = 3.0


class BinSettings(NamedTuple):
    """The settings that all columns share."""

    max_bins: int
    max_candidates: int
    #: None for "auto".
    min_bin_size: float | None
    loss: Loss


class ColumnSpec(NamedTuple):
    """The type and the constraint of one column."""

    #: None for an ordered column.
    n_categories: int | None
    monotonic: bool
    #: Whether the values are seconds, so that cuts are rounded to days, minutes or seconds.
    is_temporal: bool = False
    #: Whether the values are codes, so that cuts are midpoints.
    is_ordinal: bool = False


def _compute_mean_copies(data: TrainingSet) -> float:
    """Return the number of rows per independent observation."""
    distinct = find_distinct_rows(data)
    if is_frequency_table(data, distinct):
        return 1.0
    return data.effective_row_count / len(distinct.first_indices)


def search_in_memory(
    context: ExecutionContext,
    data: TrainingSet,
    folds: list[Fold],
    columns: list[ColumnSpec],
    settings: BinSettings,
) -> SearchResult[BinningCandidates]:
    dataset = data.to_classification_dataset()
    with data.schema.label_errors():
        results = _core.bins.fit_bins(context, dataset, columns, data.rows, folds, settings)
    return combine_results(results, columns, settings, _compute_mean_copies(data) if folds else 1.0)


def create_path(
    result: _core.bins.BinningResult, column: ColumnSpec, mean_copies: float = 1.0
) -> BinningPath:
    """`mean_copies` is the factor by which repeated rows inflate the rank statistic."""
    class_count, smoothing = len(result.pseudo_counts), None
    if class_count <= 2:
        is_monotonic = column.monotonic and column.n_categories is None and class_count == 2
        smoothing = Smoothing(result.smoothed_counts, result.pseudo_counts, is_monotonic)
    p_value = chdtrc(max(class_count - 1, 1), result.rank_statistic / mean_copies)
    return BinningPath(
        result.cuts,
        result.cell_counts,
        result.groupings,
        result.information,
        smoothing=smoothing,
        has_trend=bool(p_value < TREND_SIGNIFICANCE),
    )


def select_trend_size(frontier: Frontier, path: BinningPath, row_count: float) -> Frontier:
    """Replace a `best_size` of 1 by the best larger size if the column has a trend."""
    loss = frontier.cv_loss
    if loss is None or len(loss) == 1 or frontier.best_size != 1 or not path.has_trend:
        return frontier
    index = 1 + int(np.argmin(loss[1:]))
    if (loss[index] - loss[0]) * row_count > MAX_TREND_LOSS:
        return frontier
    return replace(frontier, best_size=int(frontier.sizes[index]))


def combine_results(
    results: Sequence[_core.bins.BinningResult],
    columns: list[ColumnSpec],
    settings: BinSettings,
    mean_copies: float = 1.0,
) -> SearchResult[BinningCandidates]:
    """Return the candidates and the curves: the mean over the columns, then one per column."""
    class_entropy = info.entropy(results[0].cell_counts.sum(axis=0))
    paths = [
        create_path(result, column, mean_copies)
        for result, column in zip(results, columns, strict=True)
    ]
    curves = [
        _create_curve(class_entropy - result.information, result.fold_losses, settings.loss)
        for result in results
    ]
    is_exact = np.array([result.is_exact for result in results])
    candidates = BinningCandidates(paths, is_exact, settings.max_bins)
    return SearchResult(candidates, [_average_curves(curves, settings.loss), *curves])


def _create_curve(risk: FloatArray, fold_losses: list[FloatArray], loss: Loss) -> SizeCurve:
    frontier = Frontier(
        np.arange(1, len(risk) + 1),
        np.maximum(risk, 0),
        size_name="bins",
        risk_name="log loss",
        loss_name=LOSS_NAMES[loss],
    )
    return SizeCurve(frontier, fold_losses, MIN_LOG_LOSS_GAIN if loss == "log_loss" else 0.0, loss)


def _average_curves(curves: list[SizeCurve], loss: Loss) -> SizeCurve:
    """Return the mean at each size. Beyond its largest size, a curve keeps its last value."""
    indices = np.arange(max(len(curve.frontier.sizes) for curve in curves))

    def compute_mean(arrays: Sequence[FloatArray]) -> FloatArray:
        padded = [array.take(indices, axis=0, mode="clip") for array in arrays]
        return np.asarray(np.mean(padded, axis=0))

    risk = compute_mean([curve.frontier.risk for curve in curves])
    losses_by_fold = zip(*(curve.fold_losses for curve in curves), strict=True)
    return _create_curve(risk, [compute_mean(losses) for losses in losses_by_fold], loss)
