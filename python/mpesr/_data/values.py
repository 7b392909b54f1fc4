"""Converts one array or series to numbers or category codes: O(n), or O(n log n) if it sorts."""

import datetime
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from mpesr._base.typing import Array, IntArray
from mpesr._data.times import NAIVE, convert_to_number

type Column = nw.Series[Any] | Array
type NumericKind = Literal["number", "date", "duration", "time"]
type ValueType = NumericKind | Literal["boolean", "text"]
type Factorization = tuple[list[Any], IntArray]

#: A polars query takes 0.3 ms even on 50 rows, where a dict takes 0.01 ms. On 500,000 strings the
#: query is over 3 times as fast as the dict.
_MAX_SHORT_SERIES_LENGTH = 5000


def _is_missing(value: Any) -> bool:
    # NaN and NaT are unequal to themselves, and `pd.NA != pd.NA` is `pd.NA`.
    is_unequal = value != value
    return (
        value is None
        or is_unequal is True
        or is_unequal is np.True_
        or is_unequal is value is not False
    )


def infer_value_type(value: object) -> ValueType:
    """Classify a value that is not missing, or raise TypeError if its type is unsupported."""
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if isinstance(value, str | bytes):
        return "text"
    if isinstance(value, datetime.date | np.datetime64):
        return "date"
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return "duration"
    if isinstance(value, datetime.time):
        return "time"
    if isinstance(value, Real | Decimal):
        return "number"
    raise TypeError(
        f"each value of the argument must be a string, a number, a boolean or a date, "
        f"not {type(value).__name__!r}"
    )


def infer_value_types(values: list[Any]) -> set[str]:
    """Return the value types in `values`, ignoring None. Classifies one value per Python type."""
    example_by_type = dict(zip(map(type, values), values, strict=True))
    return {infer_value_type(value) for value in example_by_type.values() if value is not None}


def _factorize_list(values: list[Any]) -> Factorization:
    """Factorize Python objects with a dict. This handles every dtype; other paths are for speed."""
    try:
        code_by_value = dict.fromkeys(values, -1)
    except TypeError:
        # Raises a TypeError that names the unhashable type.
        infer_value_types(values)
        raise
    distinct = [value for value in code_by_value if type(value) is str or not _is_missing(value)]
    code_by_value.update(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(code_by_value.__getitem__, values), np.int64, len(values))


def _get_arrow_dictionary(series: nw.Series[Any]) -> Any:
    """Return the series as a dictionary-encoded `pyarrow.ChunkedArray`, if it is one."""
    native = series.to_native()
    if series.implementation.is_pyarrow():
        return native if hasattr(native.type, "index_type") else None
    arrow_type = getattr(getattr(native, "dtype", None), "pyarrow_dtype", None)
    return native.array.__arrow_array__() if hasattr(arrow_type, "index_type") else None


def _factorize_dictionary(array: Any) -> Factorization:
    """Chunks have their own dictionaries, which may hold nulls and unused values."""
    used_values: list[Any] = []
    chunk_codes = [np.empty(0, np.int64)]
    for chunk in array.chunks:
        indices, codes = _factorize_array(chunk.indices.cast("int64").fill_null(-1).to_numpy())
        values = [*chunk.dictionary.to_pylist(), None]
        chunk_codes.append(codes + len(used_values))
        used_values += [values[index] for index in indices]
    distinct, codes = _factorize_list(used_values)
    return distinct, codes[np.concatenate(chunk_codes)]


def _factorize_series(series: nw.Series[Any]) -> Factorization:
    if (dictionary := _get_arrow_dictionary(series)) is not None:
        return _factorize_dictionary(dictionary)
    if series.implementation.is_pandas_like():
        # On 500,000 strings or categoricals, pandas is 10 times as fast as narwhals or a dict.
        with suppress(TypeError):  # An unhashable value, which `_factorize_list` reports.
            native = series.to_native()
            # Skipping the Index of distinct strings halves the time on a short column.
            is_text = native.dtype.type is str
            codes, uniques = (native.array if is_text else native).factorize()
            distinct = uniques.to_numpy(object) if is_text else uniques
            return distinct.tolist(), codes.astype(np.int64, copy=False)
    elif (
        len(series) > _MAX_SHORT_SERIES_LENGTH
        and series.dtype in (nw.String, nw.Categorical, nw.Enum)
        and series.null_count() < len(series)
    ):
        text = series.cast(nw.String)
        distinct = text.drop_nulls().unique().to_list()
        codes = text.replace_strict(
            [*distinct, None], [*range(len(distinct)), -1], return_dtype=nw.Int64
        )
        return distinct, codes.to_numpy()
    return _factorize_list(series.to_list())


def _factorize_array(array: Array) -> Factorization:
    kind = array.dtype.kind
    if kind in "biu" and len(array) and int(array.max()) - int(minimum := array.min()) < 2**16:
        # On 500,000 class labels, counting is over 20 times as fast as `np.unique`.
        offsets, minimum = array.astype(np.int64, copy=False), minimum.astype(np.int64)
        offsets = offsets - minimum if minimum else offsets
        is_present = np.bincount(offsets) > 0
        codes = offsets if is_present.all() else (np.cumsum(is_present) - 1).take(offsets)
        return (np.flatnonzero(is_present) + minimum).astype(array.dtype).tolist(), codes
    if kind not in "iufmM":
        return _factorize_list(array.tolist())
    uniques, codes = np.unique(array, return_inverse=True)
    is_valid = uniques == uniques
    # `tolist` would convert times in nanoseconds to integers.
    distinct = uniques[is_valid].tolist() if kind in "iuf" else list(uniques[is_valid])
    return distinct, np.where(is_valid[codes], codes, -1)


def factorize_column(column: Column) -> Factorization:
    """Return the distinct values, in any order, and each row's index into them; -1 if missing."""
    return _factorize_series(column) if isinstance(column, nw.Series) else _factorize_array(column)


def get_declared_order(column: Column) -> list[Any] | None:
    """Return the categories of an ordered categorical dtype, or None for any other dtype."""
    if not isinstance(column, nw.Series):
        return None
    if (dictionary := _get_arrow_dictionary(column)) is not None:
        chunks = dictionary.chunks if dictionary.type.ordered else []
        values = (value for chunk in chunks for value in chunk.dictionary.to_pylist())
        return [value for value in dict.fromkeys(values) if value is not None] or None
    if column.implementation.is_pandas_like():
        dtype = column.to_native().dtype
        return dtype.categories.tolist() if getattr(dtype, "ordered", False) else None
    return list(column.dtype.categories) if isinstance(column.dtype, nw.Enum) else None


def is_interval(value: object) -> bool:
    """Return whether `value` is a pandas Interval, as `pandas.cut` returns."""
    return type(value).__name__ == "Interval"


def convert_pandas_scalars(values: list[Any]) -> list[Any]:
    """Replace each Interval by its text, and each Period by its start."""
    if not {"Interval", "Period"} & {cls.__name__ for cls in set(map(type, values))}:
        return values
    return [
        str(value) if is_interval(value) else getattr(value, "start_time", value)
        for value in values
    ]


def normalize_category(value: Any) -> Any:
    """Convert to a type that compares equal across libraries. Times become microseconds."""
    if value is None:
        return None
    value_type = infer_value_type(value)
    if value_type in ("date", "duration"):
        time_type = np.datetime64 if value_type == "date" else np.timedelta64
        return time_type(round(convert_to_number(value) * 1e6), "us")
    if value_type == "time":
        return value.isoformat()
    if isinstance(value, np.generic):
        return value.item()
    return float(value) if value_type == "number" and not isinstance(value, int) else value


class NumericColumn(NamedTuple):
    kind: NumericKind
    #: Of a numeric, datetime64 or timedelta64 dtype. Zoned dates are in UTC.
    values: Array
    time_zone: str = NAIVE


def read_numeric_column(column: Column) -> NumericColumn | None:
    """Return a column with a numeric, date or duration dtype, or None for any other dtype."""
    time_zone = NAIVE
    if isinstance(column, nw.Series):
        dtype = column.dtype
        if dtype.is_numeric():
            return NumericColumn("number", column.cast(nw.Float64).to_numpy())
        if dtype not in (nw.Date, nw.Datetime, nw.Duration):
            return None
        if time_zone := getattr(dtype, "time_zone", None) or NAIVE:
            column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        array: Array = (column.cast(nw.Datetime("us")) if dtype == nw.Date else column).to_numpy()
    else:
        array = column
    if array.dtype.kind in "iuf":
        return NumericColumn("number", array)
    if array.dtype.kind in "mM":
        return NumericColumn("date" if array.dtype.kind == "M" else "duration", array, time_zone)
    return None
