"""Matches a value to the one category that differs from it only in spelling or precision.

Building the index is O(categories), and a lookup is O(1).
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from mpesr._data.parsing import parse_text
from mpesr._data.values import normalize_category

type MatchKey = tuple[str, Hashable]

_BOOLEANS = {"false": False, "true": True}
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def parse_category(text: str) -> Any:
    """Return the boolean, number or date that `text` spells, or None."""
    text = text.strip()
    # `float` would round a long identifier, and `int` refuses very long text.
    if text.isascii() and text.isdecimal() and len(text) < 40:
        return int(text)
    return _BOOLEANS.get(text.lower(), normalize_category(parse_text(text)))


def _generate_keys(value: Any, *, is_category: bool) -> Iterator[MatchKey]:
    """Yield keys from the strictest to the loosest. Parsed text matches only other types."""
    is_text = isinstance(value, str)
    if is_text:
        yield "stripped", value.strip()
        yield "caseless", value.strip().casefold()
        value = parse_category(value)
    if value is not None:
        yield "text category" if is_text == is_category else "text value", value
    if isinstance(value, float) and not value.is_integer() and abs(value) < _FLOAT32_MAX:
        yield "float32", float(np.float32(value))


class CategoryMatcher:
    def __init__(self, codes: Iterable[tuple[Any, float]]) -> None:
        #: None where several categories share the key.
        self._codes: dict[MatchKey, float | None] = {}
        for category, code in codes:
            for key in _generate_keys(category, is_category=True):
                self._codes[key] = None if key in self._codes else code

    def find_code(self, value: Any) -> float | None:
        """Return the code of the only matching category, or None."""
        keys = _generate_keys(value, is_category=False)
        return next((self._codes[key] for key in keys if key in self._codes), None)

    def is_similar(self, category: Any) -> bool:
        """Return whether `category` would match, or make a match ambiguous."""
        return any(
            key in self._codes
            for is_category in (False, True)
            for key in _generate_keys(category, is_category=is_category)
        )
