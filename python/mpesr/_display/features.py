"""Formats a feature's thresholds and categories as text."""

import datetime
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

import numpy as np

from mpesr._data.feature import Feature
from mpesr._display.text import escape_text

type TimeUnit = Literal["D", "m", "s", "ms", "us", "ns"]

#: The length of each unit in nanoseconds, from coarsest to finest.
TIME_UNITS: dict[TimeUnit, int] = {
    "D": 86_400 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}


def format_number(value: float, tolerance: float) -> str:
    """Format `value` with the fewest significant digits that keep it within `tolerance`."""
    for digits in range(1, 18):
        rounded = float(f"{value:.{digits}g}")
        if not abs(rounded - value) > tolerance:
            break
    return repr(rounded).removesuffix(".0")


def _convert_to_time_unit(seconds: float) -> tuple[int, TimeUnit]:
    """Return the count of the coarsest unit that converts to `seconds`, else round down to ns."""
    nanoseconds = Fraction(seconds) * 10**9
    for unit, length in TIME_UNITS.items():
        count = round(nanoseconds / length)
        if count * length / 10**9 == seconds:
            return count, unit
    return math.floor(nanoseconds), "ns"


def _format_date(count: int, unit: TimeUnit) -> str:
    if unit == "ns":
        # A count of nanoseconds overflows int64 outside the years 1678 to 2262.
        return f"{_format_date(count // 1000, 'us')}{count % 1000:03}"
    return str(np.datetime64(count, unit)).replace("T", " ")


def _format_zoned_date(count: int, unit: TimeUnit, tzinfo: datetime.tzinfo) -> str:
    nanoseconds = count * TIME_UNITS[unit]
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    try:
        local = (epoch + datetime.timedelta(seconds=nanoseconds // 10**9)).astimezone(tzinfo)
    except OverflowError:
        # `datetime` supports only the years 1 to 9999.
        local = epoch
    offset = int((local.utcoffset() or datetime.timedelta()).total_seconds()) * 10**9
    if unit in ("D", "m"):
        unit = "s" if offset % TIME_UNITS["m"] else "m"
    return f"{_format_date((nanoseconds + offset) // TIME_UNITS[unit], unit)}{local:%:z}"


def format_threshold(threshold: float, feature: Feature) -> str:
    """Format a threshold so that a value is <= the text exactly if it is <= `threshold`."""
    if feature.kind == "ordered":
        return escape_text(feature.categories[math.floor(threshold)])
    if feature.kind == "number":
        return repr(float(threshold)).removesuffix(".0")
    count, unit = _convert_to_time_unit(threshold)
    if feature.kind == "duration":
        return str(np.timedelta64(count, unit))
    if feature.kind == "time":
        return _format_date(count, unit).partition(" ")[2] or "00:00"
    tzinfo = feature.get_tzinfo()
    return _format_date(count, unit) if tzinfo is None else _format_zoned_date(count, unit, tzinfo)


def format_categories(categories: Sequence[object], max_count: int | None) -> str:
    """Format `categories` as a set of at most `max_count` entries, including "n more"."""
    listed = (
        categories
        if max_count is None or len(categories) <= max_count
        else categories[: max_count - 1]
    )
    suffix = [f"{len(categories) - len(listed)} more"] if len(listed) < len(categories) else []
    names = [
        repr(category) if "," in str(category) else escape_text(category) for category in listed
    ]
    return "{" + ", ".join([*names, *suffix]) + "}"
