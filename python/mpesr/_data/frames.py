"""Reads the dtypes and the numeric columns of a data frame in bulk.

pandas and polars are called directly, since narwhals adds microseconds of overhead per column.
"""

import sys
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from mpesr._base.typing import Array

type DtypeKind = Literal["float", "integer", "boolean", "other"]

#: By NumPy's `dtype.kind`. Any kind that is not listed is "other".
NUMPY_DTYPE_KINDS: dict[str, DtypeKind] = {
    "i": "integer",
    "u": "integer",
    "f": "float",
    "b": "boolean",
}


def wrap_frame(X: Any) -> Any:
    """Return a narwhals frame if X is a data frame or an Arrow record batch, and otherwise X."""
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(X, pyarrow.RecordBatch):
        X = pyarrow.Table.from_batches([X])
    return nw.from_native(X, pass_through=True)


def _is_polars_pattern(name: str) -> bool:
    """Return whether polars expands `name` as a wildcard or a regular expression."""
    return name == "*" or name.startswith("^")


def get_column(frame: nw.DataFrame[Any], name: Any) -> nw.Series[Any]:
    """Return a column, renamed if polars would expand its name in an expression."""
    column = frame.get_column(name)
    return column.alias("column") if type(name) is str and _is_polars_pattern(name) else column


def take_columns(
    frame: nw.DataFrame[Any], indices: list[int], library: Literal["pandas", "polars"]
) -> Any:
    """Return the columns at `indices`, with their dtypes, as a new frame of `library`."""
    native = frame.to_native()
    if frame.implementation.is_pandas_like():
        frame = nw.from_native(native.take(indices, axis=1))
    else:
        is_polars = frame.implementation.is_polars()
        frame = nw.from_native(native[:, indices] if is_polars else native.select(indices))
    return frame.to_pandas() if library == "pandas" else frame.to_polars()


def _classify_dtype(dtype: nw.dtypes.DType) -> DtypeKind:
    """Classify a narwhals dtype, or a polars dtype, which has the same methods."""
    if dtype.is_float():
        return "float"
    # NumPy has no 128-bit integers, so such a column is cast on its own.
    if dtype.is_integer() and not str(dtype).endswith("128"):
        return "integer"
    return "boolean" if str(dtype) == "Boolean" else "other"


def get_dtypes(frame: nw.DataFrame[Any]) -> list[Any]:
    """Return each column's pandas, polars or narwhals dtype."""
    native = frame.to_native()
    if frame.implementation.is_pandas_like():
        return list(native.dtypes.to_numpy())
    return list(native.dtypes if frame.implementation.is_polars() else frame.schema.values())


def classify_dtypes(frame: nw.DataFrame[Any], dtypes: list[Any]) -> list[DtypeKind]:
    """`dtypes` is the result of `get_dtypes`."""
    if frame.implementation.is_pandas_like():
        return [NUMPY_DTYPE_KINDS.get(dtype.kind, "other") for dtype in dtypes]
    dtype_classes = list(map(type, dtypes))
    dtype_by_class = dict(zip(dtype_classes, dtypes, strict=True))
    kind_by_class = {cls: _classify_dtype(dtype) for cls, dtype in dtype_by_class.items()}
    return list(map(kind_by_class.__getitem__, dtype_classes))


def read_numeric_columns(
    frame: nw.DataFrame[Any], dtypes: list[Any], indices: list[int] | None = None
) -> Array:
    """Return the columns at `indices` (default: all), with NaN for missing values.

    `indices` is ascending, and the columns are either all numbers or all booleans.
    """
    if frame.implementation.is_pandas_like():
        table = frame.to_native() if indices is None else frame.to_native().take(indices, axis=1)
        dtypes = dtypes if indices is None else [dtypes[index] for index in indices]
        is_nullable = not all(isinstance(dtype, np.dtype) for dtype in dtypes)
        return np.asarray(
            table.to_numpy(float, na_value=np.nan) if is_nullable else table.to_numpy()
        )
    table = frame.to_native() if frame.implementation.is_polars() else frame
    # Selecting and dropping both take time per listed column, so use the shorter list.
    if indices is not None and 2 * len(indices) > frame.shape[1]:
        names, selected = frame.columns, set(indices)
        dropped = [name for index, name in enumerate(names) if index not in selected]
        table = table[:, indices] if any(map(_is_polars_pattern, dropped)) else table.drop(dropped)
    elif indices is not None:
        table = table[:, indices]
    values: Array = table.to_numpy()
    # A boolean column with nulls converts to dtype object.
    return values.astype(float) if values.dtype == object else values
