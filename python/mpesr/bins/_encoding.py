"""One-hot output, and out-of-fold weights of evidence, which take one more search per fold."""

from copy import replace

import numpy as np

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import ArrayInput, FloatArray
from mpesr._data.table import convert_to_matrix
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import Fold
from mpesr._model_selection.folds import FoldOptions, create_folds
from mpesr.bins._model import BinningModel
from mpesr.bins._search import BinSettings, ColumnSpec, create_path


def expand_one_hot(bin_indices: FloatArray, widths: list[int]) -> FloatArray:
    """`bin_indices` has one row per input column. An index >= its width gives only zeros."""
    shape = sum(widths), bin_indices.shape[1]
    _core.ensure_memory(8.0 * shape[0] * shape[1], "the one-hot result")
    indicators = np.empty(shape)
    blocks = np.split(indicators, np.cumsum(widths)[:-1])
    for block, indices in zip(blocks, bin_indices, strict=True):
        np.equal(np.arange(len(block), dtype=float)[:, None], indices, out=block)
    return indicators.T


def encode_out_of_fold(
    context: ExecutionContext,
    data: TrainingSet,
    model: BinningModel,
    parameters: tuple[list[ColumnSpec], BinSettings],
    fold_options: FoldOptions,
    inputs: tuple[ArrayInput, ArrayInput, ArrayInput],
) -> FloatArray:
    """Return each row's weights of evidence in bins of `model`'s sizes, fitted on other folds.

    A row that several folds test gets their weighted mean. `model` encodes the rows of zero
    weight, and every row if there are no folds. `inputs` is the user's X, y and groups.
    """
    row_count, sizes = len(data.target), [bins.size for bins in model.columns]
    columns, settings = parameters[0], parameters[1]._replace(max_bins=max(sizes))
    # A frequency table's rows are split among the folds; the matrix of indices traces them to X.
    indexed = replace(data, matrix=np.arange(row_count))
    indexed, folds = create_folds(fold_options, indexed, inputs, lambda _: data)
    source_rows = indexed.matrix
    if folds:
        is_tested = np.zeros(len(source_rows), bool)
        is_tested[np.concatenate([fold.test for fold in folds])] = True
        rows, is_tested = indexed.rows, is_tested[indexed.rows]
        if not is_tested.all():
            folds.append(Fold(rows[is_tested], rows[~is_tested]))
    is_unchanged = np.array_equal(source_rows, np.arange(row_count))
    matrix = data.matrix if is_unchanged else convert_to_matrix(data.matrix[source_rows])
    dataset = replace(indexed, matrix=matrix).to_classification_dataset()

    encodings = [bins.create_encoding("woe") for bins in model.columns]
    output = _core.bins.encode_bins(context, data.matrix, encodings)
    total_weights = np.zeros(row_count)
    for train, test in folds:
        results = _core.bins.fit_bins(context, dataset, columns, train, [], settings)
        paths = map(create_path, results, columns, strict=True)
        encodings = [
            path.extract_bins(min(size, path.max_size)).create_encoding("woe")
            for path, size in zip(paths, sizes, strict=True)
        ]
        test_weights = None if indexed.weights is None else indexed.weights[test]
        weights = np.bincount(source_rows[test], test_weights, row_count)
        test_rows = np.flatnonzero(weights)
        codes = _core.bins.encode_bins(
            context, convert_to_matrix(data.matrix[test_rows]), encodings
        )
        total_weights += weights
        fractions = weights[test_rows] / total_weights[test_rows]
        output[:, test_rows] = (1 - fractions) * output[:, test_rows] + fractions * codes
    return output.T
