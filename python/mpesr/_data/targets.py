"""Validates y, and encodes class labels as indices into the sorted classes."""

from collections.abc import Iterable, Sized
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.validation import column_or_1d

from mpesr._base import parameters
from mpesr._base.errors import MAX_CLASSES, check_limit
from mpesr._base.typing import (
    Array,
    ArrayInput,
    FloatArray,
    IntArray,
    LabelArray,
    Matrix,
    RowIndices,
)
from mpesr._data.values import (
    Column,
    Factorization,
    factorize_column,
    infer_value_type,
    infer_value_types,
)
from mpesr._data.weights import get_weighted_rows

#: The standard error of squared errors uses the fourth power of y, which must not overflow.
MAX_TARGET = 1e50


class ClassificationDataset(NamedTuple):
    """Encoded training data, in the layout that the bindings extract."""

    matrix: Matrix
    labels: LabelArray
    weights: FloatArray | None
    n_classes: int

    @classmethod
    def from_inputs(
        cls, matrix: Any, y: ArrayInput, sample_weight: ArrayInput
    ) -> tuple[Array, ClassificationDataset]:
        """Validate `y` and `sample_weight`. Return the sorted classes and the dataset."""
        n_rows = count_rows(matrix)
        classes, labels = encode_labels(y, n_rows)
        return classes, cls(
            matrix, labels, parameters.check_weights(sample_weight, n_rows), len(classes)
        )

    def get_rows(self) -> RowIndices:
        return get_weighted_rows(len(self.labels), self.weights)

    def take_rows(self, rows: Array) -> ClassificationDataset:
        weights = None if self.weights is None else self.weights[rows]
        return ClassificationDataset(
            take_rows(self.matrix, rows), self.labels[rows], weights, self.n_classes
        )


def take_rows(X: ArrayInput, rows: Array) -> ArrayInput:
    """Select `rows` from an array, a list, a CSR matrix, a data frame or a series."""
    table = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(table, nw.DataFrame | nw.Series):
        return table[rows].to_native()
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows.tolist()]


def count_rows(X: ArrayInput) -> int:
    """Return the row count of any container, without converting it. Raise ValueError if 0."""
    shape = X.shape if hasattr(X, "shape") else [len(X)] if isinstance(X, Sized) else []
    if not shape or not shape[0]:
        raise ValueError("X is empty: it needs at least one row")
    return int(shape[0])


def check_vector(name: str, values: ArrayInput, n_rows: int | None = None) -> Column:
    """Return `values` as a narwhals series or a 1-dimensional array of length `n_rows`."""
    if values is None:
        raise ValueError(f"this requires {name} to be passed, but the target {name} is None")
    column: Column = values
    if type(values) is not np.ndarray:
        parameters.reject_lazy(name, values)
        column = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series):
        column = np.asarray(values)
        if np.ma.is_masked(values):
            raise ValueError(f"{name} contains a missing value")
        if column.dtype.kind == "U" and not isinstance(values, np.ndarray):
            # `np.asarray` has converted any number or NaN among the strings to a string.
            objects = np.asarray(values, dtype=object)
            column = column if all(isinstance(item, str) for item in objects.flat) else objects
        if column.ndim != 1:
            if name != "y" or column.shape[1:] != (1,):
                raise ValueError(f"{name} should be a 1d array, but its shape is {column.shape}")
            column = column_or_1d(column, warn=True)
    if n_rows is not None and len(column) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {name} has {len(column)}: inconsistent numbers of samples"
        )
    return column


def factorize_labels(name: str, column: Column) -> Factorization:
    """Like `factorize_column`, but refuse missing, complex and non-integer numbers."""
    if not isinstance(column, nw.Series) and column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    distinct, codes = factorize_column(column)
    if codes.min(initial=0) < 0:
        raise ValueError(f"{name} contains NaN or a missing label, first in row {codes.argmin()}")
    float_labels: list[Any] = [
        label for label in distinct if isinstance(label, float | np.floating)
    ]
    if not all(label.is_integer() for label in float_labels):
        parameters.check_floats(name, float_labels)
        raise ValueError(
            f"Unknown label type: continuous. {name} must contain labels, not non-integer numbers"
        )
    return distinct, codes


def encode_labels(y: ArrayInput, n_rows: int) -> tuple[Array, LabelArray]:
    """Return the sorted classes, and each row's index into them."""
    column = check_vector("y", y, n_rows)
    distinct, codes = factorize_labels("y", column)
    check_limit("classes in y", len(distinct), MAX_CLASSES, "; is y a row identifier?")
    value_types = infer_value_types(distinct)
    if len(value_types) > 1:
        raise ValueError(f"y mixes {' and '.join(sorted(value_types))} labels")
    order = sorted(range(len(distinct)), key=distinct.__getitem__)
    class_index_by_code = np.empty(len(order), np.uint16)
    class_index_by_code[order] = np.arange(len(order))
    dtype: DTypeLike | None = object if value_types == {"text"} else None
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufSUmM":
        dtype = column.dtype.newbyteorder("=")
    labels = codes.astype(np.uint16) if order == sorted(order) else class_index_by_code.take(codes)
    return np.array([distinct[index] for index in order], dtype), labels


def encode_known_labels(y: ArrayInput, n_rows: int, classes: Array) -> LabelArray:
    """Return each row's index into `classes`, which must contain every label in `y`."""
    distinct_labels, codes = encode_labels(y, n_rows)
    return get_class_indices("y", distinct_labels.tolist(), classes).astype(np.uint16)[codes]


def get_class_indices(name: str, labels: list[Any], classes: Array) -> IntArray:
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    for label in labels:
        if label not in index_by_label:
            raise ValueError(f"{name} has the label {label!r}, which is not among {classes}")
    return np.array([index_by_label[label] for label in labels], np.int64)


def _get_label_type(label: object) -> str:
    try:
        return infer_value_type(label)
    except TypeError:
        return type(label).__name__


def check_label_types(
    name: str, labels: Iterable[Any], known_labels: Iterable[Any], known_name: str
) -> None:
    """Raise ValueError for a label whose type none of `known_labels` has. None has every type."""
    known_types = {_get_label_type(label) for label in known_labels if label is not None}
    for label in labels:
        if known_types and label is not None and _get_label_type(label) not in known_types:
            raise ValueError(
                f"{name} has the label {label!r} of type {_get_label_type(label)}, but "
                f"{known_name} have type {' or '.join(sorted(known_types))}"
            )


def find_class_indices(name: str, labels: list[Any], classes: Array) -> IntArray:
    """Like `get_class_indices`, but return len(classes) for an unseen label of the same type."""
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    unseen_labels = [label for label in labels if label not in index_by_label]
    check_label_types(name, unseen_labels, index_by_label, "the classes")
    return np.array([index_by_label.get(label, len(classes)) for label in labels], np.int64)


def encode_held_out_labels(y: ArrayInput, n_rows: int, classes: Array) -> LabelArray:
    """Return each row's index into `classes`, or len(classes) if its class is unseen."""
    distinct_labels, codes = encode_labels(y, n_rows)
    labels = distinct_labels.tolist()
    indices = find_class_indices("y", labels, classes)
    if indices.min() == len(classes):
        raise ValueError(f"no label of y, such as {labels[0]!r}, is among the classes {classes}")
    return indices.astype(np.uint16)[codes]


def check_regression_targets(y: ArrayInput, n_rows: int) -> FloatArray:
    column = check_vector("y", y, n_rows)
    values = parameters.check_floats(
        "y", column.to_numpy() if isinstance(column, nw.Series) else column
    )
    max_magnitude = np.abs(values).max()
    if max_magnitude > MAX_TARGET or 0 < max_magnitude < 1 / MAX_TARGET:
        raise ValueError(
            f"y reaches {max_magnitude:g}; scale it to between 1e-50 and {MAX_TARGET:g}"
        )
    return values
