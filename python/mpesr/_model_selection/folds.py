"""Creates cross-validation folds from a fold count, a splitter or index pairs. O(folds * rows)."""

from collections.abc import Callable, Iterable
from copy import replace
from numbers import Integral
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.errors import check_limit
from mpesr._base.typing import (
    Array,
    ArrayInput,
    FloatArray,
    LabelArray,
    RandomStateInput,
    RowIndices,
)
from mpesr._data.duplicates import find_distinct_rows, is_frequency_table
from mpesr._data.table import InputTable, SparseRows
from mpesr._data.targets import check_vector, take_rows
from mpesr._data.training_set import TrainingSet
from mpesr._data.values import factorize_column
from mpesr._data.weights import count_independent_rows

#: Each fold stores its row indices, so this limits a splitter such as leave-one-out to 8 GB.
MAX_FOLD_ROWS = 2_000_000_000
#: Up to this total, frequency weights get exactly the folds of the repeated rows. Above it they
#: get a multinomial draw, which has nearly the same distribution and takes no memory per copy.
MAX_EXPANDED_ROWS = 5_000_000
#: cv="auto" evaluates enough folds to test about this many independent rows of the rarest class.
#: On three balanced classes, three of ten folds at 100,000 rows, and one at a million, selected
#: as good a tree as all ten. One fold at 100,000 rows added 0.2 points of error.
SUFFICIENT_TEST_ROWS = 10_000

type IndexPairs = Iterable[tuple[ArrayLike, ArrayLike]]


class Splitter(Protocol):
    """A scikit-learn cross-validator. `groups` is passed only if `fit` received it."""

    def split(self, X: ArrayInput, y: ArrayInput, groups: ArrayInput = ..., /) -> IndexPairs: ...


type CrossValidation = Literal["auto"] | int | Splitter | IndexPairs


class Fold(NamedTuple):
    """Rows of positive weight. Training rows may repeat, and need not complement the test rows."""

    train: RowIndices
    test: RowIndices


def assign_folds(
    n_folds: int, item_count: int, random_state: RandomStateInput, *sort_keys: Array | None
) -> Array:
    """Return a fold index per item, stratified by `sort_keys`, of which the last is primary.

    Items are shuffled, stably sorted by each key that is not None, and assigned round-robin.
    """
    order = parameters.create_random_state(random_state).permutation(item_count)
    for key in sort_keys:
        if key is not None:
            order = order.take(np.argsort(key.take(order), kind="stable"))
    fold_indices = np.empty(item_count, np.min_scalar_type(n_folds))
    cycle = np.arange(n_folds, dtype=fold_indices.dtype)
    fold_indices[order] = np.tile(cycle, -(-item_count // n_folds))[:item_count]
    return fold_indices


def _assign_group_folds(
    n_folds: int, group_codes: Array, labels: LabelArray | None, random_state: RandomStateInput
) -> Array:
    """Return a fold index per row. Groups are stratified by majority class, then by size."""
    group_codes = np.unique(group_codes, return_inverse=True)[1]
    group_sizes = np.bincount(group_codes)
    if len(group_sizes) < 2:
        raise ValueError("cross-validation needs at least 2 groups, but groups has 1")
    majority_classes = None
    if labels is not None:
        # A pair holds the group code in its high bits and the label in its low 16 bits.
        pairs, counts = np.unique(group_codes.astype(np.int64) << 16 | labels, return_counts=True)
        sorted_pairs = pairs[np.lexsort((-counts, pairs >> 16))]
        majority_classes = (
            sorted_pairs[np.searchsorted(sorted_pairs >> 16, np.arange(len(group_sizes)))] & 0xFFFF
        )
    fold_indices: Array = assign_folds(
        min(n_folds, len(group_sizes)),
        len(group_sizes),
        random_state,
        -group_sizes,
        majority_classes,
    )
    return fold_indices[group_codes]


def _check_fold_rows(indices: ArrayLike, n_rows: int, weights: FloatArray | None) -> RowIndices:
    """Validate row indices or a boolean mask from `cv`, and drop the rows of zero weight."""
    rows = np.asarray(indices)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (
        rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows)
    ):
        raise ValueError(f"cv must give pairs of row indices from 0 to {n_rows - 1}, not {rows}")
    rows = rows.astype(np.uint32)
    return rows if weights is None else rows[weights[rows] > 0]


def _check_explicit_folds(pairs: IndexPairs, data: TrainingSet) -> list[Fold]:
    folds, total_train_rows = [], 0
    for pair in pairs:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"cv must give (train, test) pairs of row indices, not {pair!r}")
        folds.append(
            Fold(
                *(_check_fold_rows(rows, len(data.target), data.combined_weights) for rows in pair)
            )
        )
        total_train_rows += len(folds[-1].train)
        check_limit("training rows over all folds", total_train_rows, MAX_FOLD_ROWS)
    folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
    if not folds:
        raise ValueError(
            "cv gave no fold with both training and test rows; note that a generator can be "
            "used only once"
        )
    return folds


def _is_sorted_by_date(data: TrainingSet, min_date_count: int) -> bool:
    """Return whether a date column is monotonic, with at least `min_date_count` values."""
    for index, feature in data.schema.typed_features.items():
        if feature.kind == "date":
            dates = data.matrix[data.rows, index]
            steps = np.diff(dates[~np.isnan(dates)])
            is_monotonic = not (np.any(steps > 0) and np.any(steps < 0))
            if is_monotonic and np.count_nonzero(steps) + 1 >= min_date_count:
                return True
    return False


def _get_labels(data: TrainingSet, rows: Array | None = None) -> LabelArray | None:
    """Return the labels of `rows`, by default of `data.rows`; None for regression."""
    if data.classes is None:
        return None
    if rows is None and len(data.rows) == len(data.target):
        return data.target
    return data.target[data.rows if rows is None else rows]


def _spread_frequencies(
    n_folds: int, data: TrainingSet, random_state: RandomStateInput
) -> tuple[TrainingSet, Array]:
    """Assign each copy of a row to a fold. Return one weighted row per (row, fold) pair."""
    rows = data.rows
    if data.weights is None or not data.has_frequency_weights:
        return data, assign_folds(n_folds, len(rows), random_state, _get_labels(data))
    counts = data.weights[rows].astype(np.int64)
    if data.effective_row_count <= MAX_EXPANDED_ROWS:
        copies = np.repeat(rows, counts).astype(np.int64)
        copy_folds = assign_folds(n_folds, len(copies), random_state, _get_labels(data, copies))
        pairs, weights = np.unique(copies * n_folds + copy_folds, return_counts=True)
        rows, fold_indices = np.divmod(pairs, n_folds)
    else:
        generator = parameters.create_generator(random_state)
        fold_counts = generator.multinomial(counts, np.full(n_folds, 1 / n_folds))
        positions, fold_indices = fold_counts.nonzero()
        rows, weights = rows[positions], fold_counts[positions, fold_indices]
    if isinstance(data.matrix, SparseRows):
        matrix = InputTable(data.matrix.to_scipy()[rows]).to_sparse_rows()
    else:
        matrix = take_rows(data.matrix, rows)
    return replace(
        data, matrix=matrix, target=data.target[rows], weights=weights.astype(float)
    ), fold_indices


class FoldOptions(NamedTuple):
    cv: CrossValidation
    #: The number of folds for "auto".
    default_count: int
    random_state: RandomStateInput
    #: Under "auto", the number of test rows of the rarest class beyond which further folds are
    #: skipped. None evaluates every fold.
    sufficient_test_rows: int | None = None

    @property
    def is_auto(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "auto"

    def resolve_cv(self) -> CrossValidation:
        return self.default_count if self.is_auto else self.cv

    def compute_fold_limit(self, independent_row_count: float) -> int | None:
        """Return how many of the first folds to evaluate, or None for all of them."""
        test_rows = self.sufficient_test_rows
        if not self.is_auto or test_rows is None or independent_row_count <= test_rows:
            return None
        return max(1, round(self.default_count * test_rows / independent_row_count))


class _FoldAssignment(NamedTuple):
    data: TrainingSet
    #: For each of `data.rows`.
    fold_indices: Array
    #: As `FoldOptions.compute_fold_limit` returns it.
    fold_limit: int | None


def _count_observations(labels: Array | None, weights: FloatArray) -> float:
    """Return the effective size of the rarest class, from each observation's label and weight."""
    classes = np.zeros(len(weights), np.intp) if labels is None else labels
    sums, squares = (np.bincount(classes, each).astype(float) for each in (weights, weights**2))
    return count_independent_rows(sums, squares)


def _compute_fold_limit(
    options: FoldOptions, data: TrainingSet, codes: Array | None, *, are_groups: bool = False
) -> int | None:
    """Rows with equal `codes` and labels are one observation. With None, each copy is one.

    Unless `are_groups`, the codes are consecutive and each determines the label.
    """
    if options.compute_fold_limit(data.effective_row_count) is None:
        return None
    labels = _get_labels(data)
    weights = None if data.weights is None else data.weights[data.rows]
    if codes is not None:
        if are_groups:
            pairs = codes.astype(np.int64) << 16 | (0 if labels is None else labels)
            codes = np.unique(pairs, return_inverse=True)[1]
        weights = np.bincount(codes, weights).astype(float)
        if labels is not None:
            row_labels, labels = labels, np.empty(len(weights), labels.dtype)
            labels[codes] = row_labels
    elif weights is None or data.has_frequency_weights:
        totals = np.r_[data.effective_row_count] if labels is None else np.bincount(labels, weights)
        return options.compute_fold_limit(float(totals[totals > 0].min()))
    return options.compute_fold_limit(_count_observations(labels, weights))


def _assign_row_folds(
    n_folds: int, data: TrainingSet, encoded: TrainingSet, options: FoldOptions
) -> _FoldAssignment:
    distinct, random_state = find_distinct_rows(encoded), options.random_state
    distinct_count = len(distinct.first_indices)
    if options.is_auto and _is_sorted_by_date(encoded, n_folds):
        # Each fold is another period, so no fold represents the others.
        return _FoldAssignment(data, distinct.codes * n_folds // distinct_count, None)
    if is_frequency_table(encoded, distinct):
        fold_limit = _compute_fold_limit(options, data, None)
        return _FoldAssignment(*_spread_frequencies(n_folds, data, random_state), fold_limit)
    has_copies = distinct_count < len(data.rows)
    labels = _get_labels(data, data.rows[distinct.first_indices] if has_copies else None)
    fold_indices = assign_folds(min(n_folds, distinct_count), distinct_count, random_state, labels)
    codes = distinct.codes if has_copies or data.weights is not None else None
    return _FoldAssignment(
        data,
        fold_indices[distinct.codes] if has_copies else fold_indices,
        _compute_fold_limit(options, data, codes),
    )


def create_folds(
    options: FoldOptions,
    data: TrainingSet,
    inputs: tuple[ArrayInput, ArrayInput, ArrayInput],
    encode_rows: Callable[[TrainingSet], TrainingSet] = lambda data: data,
) -> tuple[TrainingSet, list[Fold]]:
    """Return the training set and its folds; there are none for a single distinct row.

    `inputs` is the user's X, y and groups. Explicit groups, splitters and index pairs are used as
    given. Otherwise the rows of a frequency table are divided among the folds, which returns a
    new training set. `encode_rows` must give a training set whose matrix holds floats. If
    `options.sufficient_test_rows` is set, the test rows need not cover the training set.
    """
    (X, y, groups), cv, rows = inputs, options.resolve_cv(), data.rows
    group_column = None if groups is None else check_vector("groups", groups, len(data.target))
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(X, y) if groups is None else cv.split(X, y, groups)
    if isinstance(cv, Iterable) and not isinstance(cv, str | Integral):
        return data, _check_explicit_folds(cv, data)

    n_folds = parameters.check_integer("cv", cv, 2, '"auto", a splitter, index pairs')
    n_folds = int(min(n_folds, data.effective_row_count + 0.5))
    _core.ensure_memory(4.0 * n_folds * len(rows), f"the rows of {n_folds:,} folds")
    if group_column is None or len(rows) < 2:
        data, fold_indices, fold_limit = _assign_row_folds(
            n_folds, data, encode_rows(data), options
        )
    else:
        group_codes = factorize_column(group_column)[1][rows]
        if group_codes.min() < 0:
            raise ValueError("groups contains NaN or a missing value")
        fold_indices = _assign_group_folds(
            n_folds, group_codes, _get_labels(data), options.random_state
        )
        fold_limit = _compute_fold_limit(options, data, group_codes, are_groups=True)
    nonempty_folds = np.flatnonzero(np.bincount(fold_indices)).tolist()
    if len(nonempty_folds) < 2:
        return data, []
    masks = (fold_indices == fold for fold in nonempty_folds[:fold_limit])
    return data, [Fold(data.rows[~mask], data.rows[mask]) for mask in masks]
