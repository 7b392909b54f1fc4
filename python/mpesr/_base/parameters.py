"""Validates single arguments, in O(size). `name` is the argument's name in error messages."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
from sklearn.utils import check_random_state

from mpesr import _core
from mpesr._base.errors import TooLargeError
from mpesr._base.typing import FloatArray, RandomStateInput

#: Integer parameters are clipped to this value, which fits in int32 and means "no limit".
UNLIMITED = 2**31 - 1
_FLOAT64 = np.dtype(np.float64)


def is_lazy(value: object) -> bool:
    return hasattr(value, "__dask_graph__")


def reject_lazy(name: str, value: object) -> None:
    """Raise TypeError for a Dask collection, which `np.asarray` would silently compute."""
    if is_lazy(value):
        raise TypeError(
            f"{name} is a lazy {type(value).__name__}, but must be in memory; compute it first"
        )


def check_option[T: str](name: str, value: Any, options: Collection[T]) -> T:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return cast(T, value)


def check_integer(name: str, value: Any, min_value: int = 1, alternatives: str = "") -> int:
    """Return `value`, an integer >= `min_value`. The error also lists `alternatives` as valid."""
    is_integer = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not is_integer or int(value) < min_value:
        allowed = f"{alternatives} or an integer" if alternatives else "an integer"
        raise ValueError(f"{name} must be {allowed} of at least {min_value}, not {value!r}")
    return min(int(value), UNLIMITED)


def check_optional_integer(
    name: str, value: object, default: int = UNLIMITED, min_value: int = 1
) -> int:
    return default if value is None else check_integer(name, value, min_value, "None")


def check_number(
    name: str, value: object, min_value: float = 0.0, max_value: float = np.inf
) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not min_value <= float(value) <= max_value
    ):
        raise ValueError(
            f"{name} must be a number from {min_value:g} to {max_value:g}, not {value!r}"
        )
    return float(value)


def _convert_to_floats(name: str, value: object) -> FloatArray:
    reject_lazy(name, value)
    try:
        if isinstance(value, np.ma.MaskedArray):
            value = np.where(np.ma.getmask(value), np.nan, value.data)
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its dtype is {array.dtype}")
        if _is_contiguous_float64(array):
            return array
        _core.ensure_memory(8.0 * array.size, f"{name} as floats")
        with np.errstate(over="ignore"):
            return array.astype(np.float64, order="C")
    except TooLargeError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def _is_contiguous_float64(array: object) -> bool:
    return (
        type(array) is np.ndarray
        and array.dtype == _FLOAT64
        and (flags := array.flags).c_contiguous
        and flags.aligned
    )


def check_floats(
    name: str, value: Any, ndim: int | None = None, *, finite: bool = True
) -> FloatArray:
    """Return `value` as a C-contiguous float64 array, without a copy if it already is one."""
    array: FloatArray = value if _is_contiguous_float64(value) else _convert_to_floats(name, value)
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, but its shape is {array.shape}")
    if finite and np.count_nonzero(np.isfinite(array)) < array.size:
        raise ValueError(f"{name} contains {'NaN' if np.isnan(array).any() else 'infinity'}")
    return array


def check_weights(value: object, n_rows: int, name: str = "sample_weight") -> FloatArray | None:
    """Return non-negative weights with a positive sum, or None. A scalar is broadcast."""
    if value is None:
        return None
    array = check_floats(name, value)
    if array.ndim == 0:
        array = np.full(n_rows, array)
    if array.shape != (n_rows,):
        raise ValueError(
            f"{name} must have shape ({n_rows},), one weight per row, not {array.shape}"
        )
    if array.min(initial=0) < 0:
        raise ValueError(f"{name} contains a negative weight, {array.min():g}")
    if array.max(initial=0) > 1e100:
        raise ValueError(f"{name} contains {array.max():g}; scale the weights to at most 1e100")
    if n_rows and not array.any():
        raise ValueError(f"{name} is all zero; at least one weight must be positive")
    return array


def check_distribution(
    name: str, value: object, shape: tuple[int, ...] | None = None
) -> FloatArray:
    """Return a copy of the probabilities in `value`, normalized to remove rounding error."""
    array = check_floats(name, value)
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    if array.min(initial=0) < 0:
        raise ValueError(f"{name} contains a negative probability, {array.min():g}")
    if abs(array.sum() - 1) > 1e-6:
        raise ValueError(f"{name} must sum to 1, not {array.sum():g}")
    return array / float(array.sum())


def create_random_state(random_state: RandomStateInput) -> np.random.RandomState:
    """Like scikit-learn's `check_random_state`, but also accept a Generator."""
    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    return check_random_state(random_state)  # type: ignore[no-any-return]


def create_generator(random_state: RandomStateInput) -> np.random.Generator:
    """Like `np.random.default_rng`, but draw a seed from a RandomState."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)
