"""Conversion of dates, durations and times of day to seconds, and time zones."""

import datetime
import zoneinfo
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from mpesr._base.typing import Array, FloatArray

#: The time zone of a column of naive dates.
NAIVE = ""
_EPOCH = datetime.datetime(1970, 1, 1)


def convert_to_seconds(times: Array) -> FloatArray:
    """Convert durations to seconds, and dates to seconds since the Unix epoch."""
    if times.dtype.kind == "M":
        # float64 resolves only about a microsecond in the seconds since 1970.
        times = times.astype("M8[us]") - np.datetime64(0, "us")
    elif times.dtype != "m8[ns]":
        times = times.astype("m8[us]")
    result: FloatArray = times / np.timedelta64(1, "s")
    return result


def convert_to_number(value: Any) -> float:
    """Convert a scalar to float. Times become seconds, and a naive datetime is read as UTC."""
    match value:
        case datetime.datetime(tzinfo=None) if type(value) is datetime.datetime:
            return (value - _EPOCH).total_seconds()
        case datetime.datetime(tzinfo=datetime.tzinfo()):
            return value.timestamp()
        case datetime.date() | np.datetime64():
            return float(convert_to_seconds(np.array(value, "M8[us]")))
        case datetime.timedelta() | np.timedelta64():
            return float(convert_to_seconds(np.array(np.timedelta64(value))))
        case datetime.time():
            return (datetime.datetime.combine(_EPOCH, value, None) - _EPOCH).total_seconds()
    return float(value)


def parse_time_zone(name: str) -> datetime.tzinfo:
    """Return the zone of an IANA name or an offset such as "UTC+09:00"; otherwise UTC."""
    with suppress(ValueError):
        return datetime.datetime.strptime(name.removeprefix("UTC"), "%z").tzinfo or datetime.UTC
    with suppress(ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        return zoneinfo.ZoneInfo(name)
    return datetime.UTC


def infer_time_zone(dates: Iterable[Any]) -> str:
    """Return the name of the zone of these dates, "UTC" if they have several, or NAIVE."""
    zones = {getattr(date, "tzinfo", None) for date in dates}
    if zones <= {None}:
        return NAIVE
    if None in zones:
        raise ValueError("it mixes dates with and without a time zone; give all of them one")
    return str(zones.pop()) if len(zones) == 1 else "UTC"


def check_time_zone(expected: str | None, actual: str) -> None:
    """Refuse naive dates for a zoned column, and the reverse. None accepts both."""
    if expected is not None and (expected == NAIVE) != (actual == NAIVE):
        raise ValueError(
            f"its time zone is {actual or None}, but was {expected or None} in training; add or "
            f"remove the zone, for example with tz_localize"
        )
