"""Infers the feature of one column, and encodes the column as floats. O(rows + categories)."""

from itertools import compress
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from mpesr._base.typing import Array, IntArray
from mpesr._data.feature import (
    NUMBER,
    Feature,
    create_type_error,
    merge_numeric_types,
    normalize_categories,
)
from mpesr._data.parsing import infer_text_kind, parse_text
from mpesr._data.times import check_time_zone, convert_to_seconds, infer_time_zone
from mpesr._data.values import (
    Column,
    NumericColumn,
    convert_pandas_scalars,
    factorize_column,
    get_declared_order,
    infer_value_type,
    infer_value_types,
    is_interval,
    read_numeric_column,
)


class EncodedColumn(NamedTuple):
    feature: Feature
    values: Array
    #: Of the values that are not missing. It is 0 if the training categories are no longer known.
    unseen_fraction: float = 0.0


def _get_mixed_sort_key(category: Any) -> tuple[Any, ...]:
    return (*merge_numeric_types({infer_value_type(category)}), category)


def _create_numeric_feature(kind: Any, values: list[Any]) -> Feature:
    return Feature(kind, time_zone=infer_time_zone(values) if kind == "date" else None)


def _infer_text_feature(distinct: list[str], row_count: int) -> Feature:
    """Blank text is missing, and texts that differ only in surrounding spaces are one category."""
    spellings = dict(zip(map(str.strip, distinct), distinct, strict=True))
    if len(spellings) < len(distinct):
        by_length = sorted(distinct, key=lambda text: (len(text), text), reverse=True)
        spellings = {text.strip(): text for text in by_length}
    spellings.pop("", None)
    texts = sorted(spellings)
    kind = infer_text_kind(texts, row_count) if texts else "number"
    if kind == "category":
        return Feature(kind, list(map(str, map(spellings.__getitem__, texts))))
    return _create_numeric_feature(kind, list(map(parse_text, texts)) if kind == "date" else [])


def _infer_feature(
    column: Column, distinct: list[Any], row_count: int, is_categorical: bool
) -> Feature:
    order = get_declared_order(column)
    if order is None and distinct and all(map(is_interval, distinct)):
        order = sorted(distinct)
    if order is not None:
        return Feature("ordered", normalize_categories(convert_pandas_scalars(order)))
    distinct = convert_pandas_scalars(distinct)
    value_types = infer_value_types(distinct)
    if isinstance(column, nw.Series):
        is_categorical = is_categorical or column.dtype == nw.Categorical
    elif column.dtype.kind in "SU" and not is_categorical:
        raise ValueError(
            "it is part of an array of strings, which may be numbers or categories; convert the "
            "array to numbers, or pass a data frame, or name the column in categorical_features"
        )
    if not is_categorical and value_types == {"text"} and bytes not in set(map(type, distinct)):
        return _infer_text_feature(distinct, row_count)
    if is_categorical or value_types in ({"text"}, {"boolean"}):
        sort_key = _get_mixed_sort_key if len(value_types) > 1 else None
        return Feature("category", sorted(normalize_categories(distinct), key=sort_key))
    if "text" in value_types:
        # Spreadsheets store some cells of a numeric or date column as text.
        present = [each for each in distinct if not isinstance(each, str) or each.strip()]
        parsed = [parse_text(each) if isinstance(each, str) else None for each in present]
        distinct = [
            each if value is None else value for each, value in zip(present, parsed, strict=True)
        ]
    value_types = merge_numeric_types(infer_value_types(distinct)) or {"number"}
    if len(value_types) > 1:
        example = next((each for each in distinct if isinstance(each, str)), distinct[0])
        raise ValueError(
            f"it mixes {' and '.join(sorted(value_types))} values, such as {example!r}; convert it "
            f"to one type, or name it in categorical_features"
        )
    return _create_numeric_feature(value_types.pop(), distinct)


def _check_date_resolution(dates: Array, seconds: Array) -> None:
    """Refuse a column whose dates are mostly less than a microsecond apart."""
    span = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
    if span < 1e-6 * len(dates) and 2 * len(np.unique(seconds)) <= len(np.unique(dates)):
        raise ValueError(
            "its dates differ by less than the resolution of a microsecond; subtract a reference "
            "date to get durations"
        )


def _encode_numeric(column: NumericColumn, feature: Feature | None) -> EncodedColumn:
    kind, values = column.kind, column.values
    numbers = values if kind == "number" else convert_to_seconds(values)
    if feature is None:
        if kind == "date":
            _check_date_resolution(values, numbers)
        feature = Feature(kind, time_zone=column.time_zone if kind == "date" else None)
    elif (kind == "date" or kind != feature.kind) and not np.isnan(numbers).all():
        if kind != feature.kind:
            raise create_type_error({feature.kind}, values[~np.isnan(numbers)][0])
        check_time_zone(feature.time_zone, column.time_zone)
    return EncodedColumn(feature, numbers)


def _compute_unseen_fraction(feature: Feature, distinct: list[Any], codes: IntArray) -> float:
    complete = feature.get_complete_feature()
    if complete is None or not feature.categories:
        return 0.0
    is_unseen = [code is None for code in complete.find_codes(normalize_categories(distinct))]
    return float(np.take(is_unseen, codes[codes >= 0]).mean()) if any(is_unseen) else 0.0


def encode_column(column: Column, feature: Feature | None, is_categorical: bool) -> EncodedColumn:
    """Encode `column` as `feature` says, or infer the feature if it is None."""
    has_categories = is_categorical or (feature is not None and feature.has_categories)
    if not has_categories and (numeric_column := read_numeric_column(column)):
        return _encode_numeric(numeric_column, feature)
    distinct, codes = factorize_column(column)
    is_fitting = feature is None
    if feature is None:
        row_count = int(np.count_nonzero(codes >= 0))
        feature = _infer_feature(column, distinct, row_count, is_categorical)
    distinct = convert_pandas_scalars(distinct)
    order = get_declared_order(column) if feature.kind == "ordered" else None
    numbers = np.array(
        [*feature.encode_values(distinct, order and convert_pandas_scalars(order)), np.nan]
    )
    encoded = numbers.take(codes)
    if feature.none_code is not None:
        items = column.to_list() if isinstance(column, nw.Series) else column.tolist()
        encoded[[item is None for item in items]] = feature.none_code
    if is_fitting or np.all(numbers[:-1] >= 0):
        return EncodedColumn(feature, encoded)
    return EncodedColumn(feature, encoded, _compute_unseen_fraction(feature, distinct, codes))


def infer_booleans(block: Array) -> list[Feature]:
    """Return the feature of each column of a matrix of 0, 1 and NaN."""
    has_false, has_true = (block == 0).any(axis=0).tolist(), (block == 1).any(axis=0).tolist()
    return [
        Feature("category", list(compress((False, True), is_seen))) if any(is_seen) else NUMBER
        for is_seen in zip(has_false, has_true, strict=True)
    ]


def encode_booleans(block: Array, features: list[Feature]) -> Array:
    """Encode a matrix of 0, 1 and NaN."""
    false, true = np.array([feature.boolean_codes for feature in features]).T
    if not false.any() and (true == 1).all():
        return block
    return np.where(block == 1, true, np.where(block == 0, false, np.nan))
