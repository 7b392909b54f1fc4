"""Conversion from nats to the unit of another logarithm base."""

import math

from mpesr._base import parameters
from mpesr._base.typing import FloatArray


def convert_to_base[T: (float, FloatArray)](nats: T, base: float | None) -> T:
    """Return `nats / ln(base)`, or `nats` if `base` is None. An array is modified in place."""
    if base is not None:
        if not 1 < parameters.check_number("base", base, -math.inf) < math.inf:
            raise ValueError(f"base must be greater than 1, such as 2 for bits, not {base!r}")
        nats /= math.log(base)
    return nats
