"""Decides whether a text column holds numbers or dates, and parses it. O(distinct values).

Parsing is `float` or `datetime.fromisoformat`. The other patterns only recognise the spellings
that depend on a locale, so that they are refused instead of read as categories.
"""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

#: Text with more distinct values than this may be numbers or dates. So may text with more than
#: MAX_SMALL_TABLE_CATEGORIES, if most of its rows are distinct.
MAX_FEW_CATEGORIES, MAX_SMALL_TABLE_CATEGORIES = 20, 5
#: A column of numbers or dates may have this many markers such as "?", or this fraction of its
#: distinct values if that is more. With more, it is a column of identifiers.
MAX_MARKERS, MAX_MARKER_FRACTION = 3, 0.1

#: `float` alone would also accept "1_000" and non-ASCII digits.
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf)", re.ASCII | re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].+)?", re.ASCII)
#: Leading zeros, or more digits than float64 holds.
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")
_LOCALIZED = re.compile(
    r"""
    [(+\-\u2212]?\s?[$€£¥₹]?\s?[+-]?
    (\d{1,3}([,.'\u2019\s]\d{2,3})*[,.'\u2019\s]\d{3}([.,]\d+)?|\d*[.,]?\d+(e[+-]?\d+)?)
    (\s?[%$€£¥₹]|\s[^\W\d]{1,3})?[)-]?
    | (\d\d?|\d{4})[/.-]\d\d?[/.-](\d\d?|\d{4})(,?[T ]\d.*)?
    | (\d\d?\.?[ -][a-z]{3,9}|[a-z]{3,9}\.?[ ]\d\d?,)[ ,-]+\d\d(\d\d)?
    | \d\d?:\d\d(:\d\d(\.\d+)?)?(\s?[ap]m)?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def parse_text(text: str) -> float | datetime.datetime | None:
    """Return the number or ISO 8601 date that `text` spells, or None."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return float(text)
    if _ISO_DATE.fullmatch(text):
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(text)
    return None


def infer_text_kind(texts: Sequence[str], row_count: int) -> Literal["number", "date", "category"]:
    """Classify the distinct, stripped, non-empty `texts` of a column with `row_count` values.

    Raises ValueError if they are mostly numbers or dates, but not all in a form that is parsed.
    """
    count = len(texts)
    if count <= min(MAX_FEW_CATEGORIES, max(MAX_SMALL_TABLE_CATEGORIES, row_count // 2)):
        return "category"
    allowed_markers = min(max(MAX_MARKERS, MAX_MARKER_FRACTION * count), count / 3)
    texts_by_type: dict[type, list[str]] = {float: [], datetime.datetime: [], type(None): []}
    for text in texts:
        value = parse_text(text)
        if value is None and not _LOCALIZED.fullmatch(text):
            allowed_markers -= 1
        if allowed_markers < 0 or _IDENTIFIER.fullmatch(text):
            return "category"
        texts_by_type[type(value)].append(text)
    numbers, dates, others = texts_by_type.values()
    if count in (len(numbers), len(dates)):
        return "number" if numbers else "date"
    minority = numbers if len(numbers) <= len(dates) else dates
    example = min(others or minority)
    raise ValueError(
        f"it is text that looks like numbers or dates, but {example!r} is neither a plain number "
        f"nor an ISO 8601 date. Convert the column, for example with the na_values, decimal, "
        f"thousands or date_format option of read_csv; or name it in categorical_features"
    )
