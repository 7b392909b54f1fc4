"""One interface to arrays, lists, sparse matrices and data frames. Float arrays are not copied."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from mpesr import _core
from mpesr._base.errors import MAX_COLUMNS, MAX_ROWS, check_limit
from mpesr._base.parameters import check_floats, reject_lazy
from mpesr._base.typing import Array, ArrayInput, FloatArray, IntArray, Matrix
from mpesr._data import frames
from mpesr._data.frames import NUMPY_DTYPE_KINDS, DtypeKind
from mpesr._data.values import Column, factorize_column

#: Every integer of smaller magnitude has its own float64.
_MAX_EXACT_INTEGER = 2.0**53


def convert_to_matrix(array: Array) -> Matrix:
    """Return `array` if it is contiguous float32 or float64, and otherwise a copy that is."""
    flags = array.flags
    if (
        array.dtype in (np.float64, np.float32)
        and flags.aligned
        and (flags.c_contiguous or flags.f_contiguous)
    ):
        return array
    dtype = np.dtype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)
    _core.ensure_memory(float(array.size * dtype.itemsize), "X as floats")
    with np.errstate(over="ignore"):
        return array.astype(dtype, order="F" if flags.f_contiguous else "C")


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be 2-dimensional, but its shape is {shape}. Reshape your data: "
            f"X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row"
        )
    for count, axis_name in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise ValueError(
                f"X is empty: it has 0 {axis_name}(s) (shape={shape}) "
                f"while a minimum of 1 is required."
            )
    check_limit("rows", shape[0], MAX_ROWS)
    check_limit("columns", shape[1], MAX_COLUMNS)


def _convert_to_array(X: ArrayInput) -> Array:
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        return np.where(X.mask, np.nan if X.dtype.kind in "biuf" else None, X.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"the rows of X differ in length: {error}") from None
    # NumPy converts a list that mixes strings and numbers to strings; dtype object does not.
    return (
        np.asarray(X, dtype=object)
        if array.dtype.kind in "SU" and isinstance(X, Sequence)
        else array
    )


def _normalize_label(label: Any) -> Any:
    """Return a serializable column label, which is a string only if `label` is one."""
    if isinstance(label, np.integer | np.floating):
        label = label.item()
    if isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)):
        return label
    return (str(label),)


def _exceeds_exact_range(values: Array) -> bool:
    return bool(
        np.fmax.reduce(values, axis=None) >= _MAX_EXACT_INTEGER
        or np.fmin.reduce(values, axis=None) <= -_MAX_EXACT_INTEGER
    )


class SparseRows(NamedTuple):
    """A CSR matrix, in the dtypes that the tree kernels require."""

    starts: IntArray
    indices: Array
    values: FloatArray
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.n_columns

    def to_scipy(self) -> Any:
        return sparse.csr_array((self.values, self.indices, self.starts), self.shape)


class InputTable:
    """A non-empty, 2-dimensional X. `names` is None unless X is a data frame.

    With `is_prediction_input`, encoding warns about columns of mostly unseen categories.
    """

    def __init__(self, X: ArrayInput, *, is_prediction_input: bool = False) -> None:
        self.is_prediction_input = is_prediction_input
        self.is_sparse = False
        self.names: list[Any] | None = None
        self._table: Any = X
        if type(X) is not np.ndarray:
            reject_lazy("X", X)
            self._table = frames.wrap_frame(X)
            if isinstance(self._table, nw.DataFrame):
                self._column_keys = self._table.columns
                self.names = [
                    name if isinstance(name, (str, int)) else _normalize_label(name)
                    for name in self._column_keys
                ]
            elif isinstance(self._table, nw.LazyFrame):
                raise TypeError(f"X is a lazy {type(X).__name__}; collect it first")
            elif sparse.issparse(X):
                self.is_sparse = True
            else:
                self._table = _convert_to_array(X)
        if self.names is None and self._table.dtype.kind in "cV":
            kind = "Complex" if self._table.dtype.kind == "c" else "Structured"
            raise ValueError(f"{kind} data not supported in X")
        self.shape: tuple[int, int] = self._table.shape
        _check_shape(self.shape)

    def check_name_types(self) -> None:
        """Raise TypeError, as scikit-learn does, if only some column names are strings."""
        name_types = set(map(type, self._column_keys)) if self.names else set()
        if str in name_types and len(name_types) > 1:
            raise TypeError(
                f"Feature names are only supported if all input features have string names, but "
                f"the column names of X have types {sorted(cls.__name__ for cls in name_types)}; "
                f"convert them with X.columns = X.columns.astype(str)"
            )

    def has_comparable_names(self, names: list[Any] | None) -> bool:
        """Return whether the columns are identified by comparison with `names`, not by position."""
        if not names or not self.names:
            return False
        if isinstance(names[0], str) or isinstance(self.names[0], str):
            return isinstance(names[0], str) and isinstance(self.names[0], str)
        # pandas labels the columns of an unnamed array 0, 1, 2, ...
        has_default_labels = any(each == list(range(len(each))) for each in (names, self.names))
        return not (has_default_labels and set(names).isdisjoint(self.names))

    def get_header(self) -> Any:
        """Return an object from which scikit-learn reads the column count and names."""
        return self._table.to_native() if self.names else np.empty((0, self.shape[1]))

    def take_frame_columns(self, indices: list[int], library: Literal["pandas", "polars"]) -> Any:
        """Return columns of a data frame, with their dtypes, as a frame of `library`."""
        return frames.take_columns(self._table, indices, library)

    def find_integer_collision(self, matrix: Matrix) -> tuple[int, int, int] | None:
        """Return a column index and two of its integers that `matrix` encodes as one float."""
        indices = [
            index for index, kind in enumerate(self.dtype_kinds) if kind in ("integer", "other")
        ]
        if 4 * len(indices) > self.shape[1] and not _exceeds_exact_range(matrix):
            return None
        for index in indices:
            if _exceeds_exact_range(matrix[:, index]):
                integer_by_float: dict[float, int] = {}
                for value in factorize_column(self.get_column(index))[0]:
                    if isinstance(value, int | np.integer):
                        other = integer_by_float.setdefault(float(value), int(value))
                        if other != value:
                            return index, other, int(value)
        return None

    def to_sparse_rows(self) -> SparseRows:
        """Convert a sparse table to CSR with sorted indices and no duplicate entries."""
        rows = self._table.tocsr()
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        starts, indices = (
            np.ascontiguousarray(rows.indptr, np.int64),
            np.ascontiguousarray(rows.indices, np.int32),
        )
        return SparseRows(
            starts, indices, check_floats("X", rows.data, finite=False), self.shape[1]
        )

    def _convert_to_dense(self) -> None:
        if self.is_sparse:
            _core.ensure_memory(
                8.0 * self.shape[0] * self.shape[1], "the sparse X as a dense array"
            )
            self._table, self.is_sparse = np.asarray(self._table.toarray()), False

    @cached_property
    def _dtypes(self) -> list[Any]:
        return frames.get_dtypes(self._table)

    @cached_property
    def dtype_kinds(self) -> list[DtypeKind]:
        """The kind of each column's dtype."""
        if self.names is None:
            return [NUMPY_DTYPE_KINDS.get(self._table.dtype.kind, "other")] * self.shape[1]
        return frames.classify_dtypes(self._table, self._dtypes)

    def to_numeric_matrix(self) -> Matrix | None:
        """Return the table if it has only numeric columns or is a boolean array, else None."""
        if self.names is None:
            self._convert_to_dense()
            return (
                convert_to_matrix(self._table)
                if self._table.dtype.kind in NUMPY_DTYPE_KINDS
                else None
            )
        if not {"float", "integer"}.issuperset(self.dtype_kinds):
            return None
        return convert_to_matrix(frames.read_numeric_columns(self._table, self._dtypes))

    def read_numeric_columns(self, indices: list[int]) -> Array:
        """Return columns that are all numbers or all booleans, with NaN for missing values."""
        self._convert_to_dense()
        if self.names is None:
            return np.asarray(self._table[:, indices])
        return frames.read_numeric_columns(self._table, self._dtypes, indices)

    def get_column(self, index: int) -> Column:
        self._convert_to_dense()
        column: Column = (
            self._table[:, index]
            if self.names is None
            else frames.get_column(self._table, self._column_keys[index])
        )
        return column


def convert_to_one_row(row: ArrayInput) -> Any:
    """Return a table from a pandas Series, a vector, or a table of one row."""
    if hasattr(row, "infer_objects") and row.ndim == 1:
        return row.to_frame().T.infer_objects()
    table = row if np.ndim(row) == 2 else [list(row)]
    if (row_count := InputTable(table).shape[0]) != 1:
        raise ValueError(f"expected one row of X, not {row_count}")
    return table
