"""The search on Dask: a sample gives the candidate cuts, and one pass counts all rows per cell.

The counts take O(cells · folds · classes) memory per column, whatever the number of rows.
"""

from copy import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, FloatArray
from mpesr._data.feature import UNSEEN
from mpesr._data.schema import FeatureSchema
from mpesr._data.targets import ClassificationDataset
from mpesr._data.training_set import TrainingSet
from mpesr._distributed.dataset import WORKER_CONTEXT, DistributedDataset
from mpesr._distributed.plan import Block
from mpesr._model_selection import Fold, SearchResult
from mpesr.bins._model import SPECIAL_COUNT, BinningCandidates, BinningPath, ColumnEncoding
from mpesr.bins._search import BinSettings, ColumnSpec, combine_results


class CellGrid(NamedTuple):
    """The cells in which one column's rows are counted."""

    #: None for a categorical column.
    cuts: FloatArray | None
    #: Special cells included.
    cell_count: int
    #: False if `cuts` omits a cut between two values of the sample.
    is_complete: bool


def _create_grid(values: Array, column: ColumnSpec, max_candidates: int) -> CellGrid:
    """Cut between adjacent values, or at quantiles if that gives more than `max_candidates`."""
    if column.n_categories is not None:
        return CellGrid(None, column.n_categories + SPECIAL_COUNT, True)
    distinct, counts = np.unique(values[~np.isnan(values)].astype(float), return_counts=True)
    cuts = _core.choose_thresholds(distinct[:-1], distinct[1:], column.is_temporal)
    is_complete = len(cuts) <= max_candidates
    if not is_complete:
        ranks = np.linspace(0, counts.sum(), max_candidates + 2)[1:-1]
        cuts = cuts[np.unique(np.minimum(np.searchsorted(counts.cumsum(), ranks), len(cuts) - 1))]
    return CellGrid(cuts, len(cuts) + 1 + SPECIAL_COUNT, is_complete)


def _count_block(
    schema: FeatureSchema, grids: list[CellGrid], fold_count: int, class_count: int, block: Block
) -> list[Array]:
    """Return each column's histogram of weights, of shape (n_cells, n_folds, n_classes)."""
    encodings = [ColumnEncoding(cuts, np.arange(count, dtype=float)) for cuts, count, _ in grids]
    with schema.label_errors():
        cell_indices = _core.bins.encode_bins(
            WORKER_CONTEXT, schema.encode_matrix(block.X), encodings
        )
    offsets = block.fold_indices.astype(np.intp) * class_count + block.target
    stride = fold_count * class_count
    return [
        np.bincount(
            cells.astype(np.intp) * stride + offsets, block.weights, grid.cell_count * stride
        ).reshape(-1, fold_count, class_count)
        for cells, grid in zip(cell_indices, grids, strict=True)
    ]


def search_histogram(
    context: ExecutionContext,
    histogram: Array,
    folds: list[int],
    column: ColumnSpec,
    settings: BinSettings,
) -> _core.bins.BinningResult:
    """Each nonzero entry of `histogram` is one weighted row, whose value is its cell index."""
    cells, fold_indices, labels = nonzero = histogram.nonzero()
    values = np.r_[np.arange(len(histogram) - SPECIAL_COUNT), np.nan, UNSEEN][cells]
    dataset = ClassificationDataset(
        values[:, None], labels.astype(np.uint16), histogram[nonzero], histogram.shape[2]
    )
    rows = np.arange(len(cells), dtype=np.uint32)
    splits = [Fold(rows[fold_indices != fold], rows[fold_indices == fold]) for fold in folds]
    column = column._replace(is_temporal=False, is_ordinal=True)
    return _core.bins.fit_bins(context, dataset, [column], rows, splits, settings)[0]


def restore_cuts(path: BinningPath, grid: CellGrid) -> BinningPath:
    """Convert the cuts of `path`, which lie between cell indices, to the column's values."""
    if path.cuts is None or grid.cuts is None:
        return path
    return replace(path, cuts=grid.cuts[path.cuts.astype(np.intp)])


def compute_histograms(
    data: DistributedDataset, sample: TrainingSet, columns: list[ColumnSpec], max_candidates: int
) -> tuple[list[CellGrid], list[FloatArray]]:
    """Return each column's grid and its histogram, of shape (n_cells, n_folds, n_classes)."""
    grids = [
        _create_grid(values, column, max_candidates)
        for values, column in zip(sample.matrix.T, columns, strict=True)
    ]
    histograms = data.map_reduce(
        partial(_count_block, sample.schema, grids, data.n_folds, len(data.classes))
    )
    return grids, [histogram.astype(float) for histogram in histograms]


def search_on_dask(
    context: ExecutionContext,
    data: DistributedDataset,
    sample: TrainingSet,
    columns: list[ColumnSpec],
    settings: BinSettings,
) -> SearchResult[BinningCandidates]:
    grids, histograms = compute_histograms(data, sample, columns, settings.max_candidates)
    results = [
        search_histogram(context, histogram, data.folds, column, settings)
        for histogram, column in zip(histograms, columns, strict=True)
    ]
    candidates, curves, _ = combine_results(results, columns, settings)
    paths = [restore_cuts(path, grid) for path, grid in zip(candidates.paths, grids, strict=True)]
    has_all_cuts = [grid.is_complete and len(sample.matrix) == data.n_rows for grid in grids]
    candidates = replace(candidates, paths=paths, is_exact=candidates.is_exact & has_all_cuts)
    return SearchResult(candidates, curves)
