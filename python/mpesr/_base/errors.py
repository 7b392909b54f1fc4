"""Exceptions, input size limits, and the import of optional dependencies."""

import importlib
from types import ModuleType

#: Kernels store a row index and flag bits in 32 bits.
MAX_ROWS = 500_000_000
MAX_COLUMNS = 10_000_000
#: Labels are encoded as uint16.
MAX_CLASSES = 65_535
MAX_BINS = 1024


class TooLargeError(ValueError, MemoryError):
    """The input exceeds a documented limit, or the computation would not fit in memory."""


class NotFiniteError(ValueError):
    """A column of X is not finite. `args` is the column's label and "NaN" or "infinity"."""

    def __str__(self) -> str:
        return "column {!r} of X contains {}".format(*self.args)


def check_limit(quantity: str, count: int, limit: int, hint: str = "") -> None:
    """Raise TooLargeError if `count` > `limit`. `hint` is appended to the message."""
    if count > limit:
        raise TooLargeError(f"too many {quantity}: {count:,}, where the limit is {limit:,}{hint}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an ImportError that names the `extra` which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{module.partition(".")[0]} is required: run pip install "mpesr[{extra}]", '
            f'or pip install ".[{extra}]" in a checkout'
        ) from error
