"""Out-of-fold weights of evidence on Dask: one pass for the histograms, then a lazy encoding.

Each fold takes one more search per column, on the histogram of the other folds.
"""

from functools import partial

import numpy as np

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, ArrayInput, DaskArray, FloatArray
from mpesr._data.schema import FeatureSchema
from mpesr._data.training_set import TrainingSet
from mpesr._distributed.arrays import check_dask_array
from mpesr._distributed.dataset import WORKER_CONTEXT, DistributedDataset
from mpesr.bins._dask_search import CellGrid, compute_histograms, restore_cuts, search_histogram
from mpesr.bins._model import BinningModel, ColumnEncoding
from mpesr.bins._search import BinSettings, ColumnSpec, create_path


def _fit_encoding(
    context: ExecutionContext,
    histogram: FloatArray,
    grid: CellGrid,
    column: ColumnSpec,
    settings: BinSettings,
) -> ColumnEncoding:
    """Return the weights of evidence of at most `settings.max_bins` bins; 0 without rows."""
    if not histogram.any():
        return ColumnEncoding(grid.cuts, np.zeros(grid.cell_count))
    result = search_histogram(context, histogram, [], column, settings)
    path = restore_cuts(create_path(result, column), grid)
    return path.extract_bins(path.max_size).create_encoding("woe")


def _encode_block(
    schema: FeatureSchema, fold_encodings: list[list[ColumnEncoding]], X: Array, fold_indices: Array
) -> FloatArray:
    output = np.empty(X.shape)
    for fold, encodings in enumerate(fold_encodings):
        if len(rows := np.flatnonzero(fold_indices == fold)):
            matrix = schema.encode_matrix(X[rows])
            output[rows] = _core.bins.encode_bins(WORKER_CONTEXT, matrix, encodings).T
    return output


def encode_out_of_fold_on_dask(
    context: ExecutionContext,
    data: DistributedDataset,
    sample: TrainingSet,
    model: BinningModel,
    parameters: tuple[list[ColumnSpec], BinSettings],
    inputs: tuple[ArrayInput, ArrayInput],
) -> DaskArray:
    """Return each row's weights of evidence in bins of `model`'s sizes, fitted on other folds.

    `inputs` is the user's X and groups.
    """
    columns, settings = parameters
    grids, histograms = compute_histograms(data, sample, columns, settings.max_candidates)
    fold_encodings = [
        [
            _fit_encoding(
                context,
                np.delete(histogram, fold, axis=1),
                grid,
                column,
                settings._replace(max_bins=bins.size),
            )
            for histogram, grid, column, bins in zip(
                histograms, grids, columns, model.columns, strict=True
            )
        ]
        for fold in range(data.n_folds)
    ]
    X = check_dask_array(inputs[0])
    fold_indices = data.compute_fold_indices(X, inputs[1])
    function = partial(_encode_block, sample.schema, fold_encodings)
    return X.map_blocks(function, fold_indices[:, None], meta=np.empty((0, 0)))
