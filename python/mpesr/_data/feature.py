"""The kind of one column, and the floats for its distinct values. O(distinct values).

Category codes follow the sorted order of the values, so they do not depend on the frame library.
An unseen category is -1, an unseen ordered one is missing, and dates and durations are seconds.
"""

import datetime
import reprlib
import weakref
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

import numpy as np

from mpesr._data.matching import CategoryMatcher, parse_category
from mpesr._data.parsing import parse_text
from mpesr._data.times import check_time_zone, convert_to_number, infer_time_zone, parse_time_zone
from mpesr._data.values import NumericKind, infer_value_type, infer_value_types, normalize_category
from mpesr._serialization import Record, list_of, stored

type FeatureKind = NumericKind | Literal["category", "ordered"]

UNSEEN = -1.0
#: Digits sort first, so this many text categories show which other types they can match.
INSPECTED_CATEGORIES = 100


class Feature(Record, tag="feature"):
    """The kind of a column, and its categories in the order of their codes."""

    kind: FeatureKind = stored("kind", str)
    categories: list[Any] = stored("categories", list, default_factory=list)
    #: False after `select_categories` or `without_categories`.
    has_all_categories: bool = stored("has_all_categories", bool, default=True)
    #: True for the categorical columns of scikit-learn's trees, whose categories may include None.
    unseen_is_missing: bool = stored("unseen_is_missing", bool, default=False)
    #: The sorted value types of the training categories, once some of those have been removed.
    original_value_types: list[str] = stored("value_types", list_of(str), default_factory=list)
    #: After categories are removed, the types that their text spelt, such as "number" for "10".
    original_parsed_types: list[str] = stored("parsed_types", list_of(str), default_factory=list)
    #: The removed categories that differ from a kept one only in spelling, and must not match it.
    similar_categories: list[Any] = stored("similar_categories", list, default_factory=list)
    #: For dates: a zone's name, or NAIVE. None, as in format 1, accepts zoned and naive dates.
    time_zone: str | None = stored("time_zone", str, None, default=None)

    @property
    def has_categories(self) -> bool:
        """Whether the kind is "category" or "ordered", even if `categories` is empty."""
        return self.kind in ("category", "ordered")

    @cached_property
    def value_types(self) -> set[str]:
        """The results of `infer_value_type` for the training values."""
        if not self.has_categories:
            return {self.kind}
        return set(self.original_value_types) or infer_value_types(self.categories)

    @cached_property
    def _codes(self) -> dict[Any, int]:
        codes = dict(zip(self.categories, range(len(self.categories)), strict=True))
        return dict.fromkeys(self.similar_categories, int(UNSEEN)) | codes

    @cached_property
    def _matcher(self) -> CategoryMatcher:
        return CategoryMatcher(self._codes.items())

    @cached_property
    def _parsed_types(self) -> set[str]:
        texts = [each for each in self.categories[:INSPECTED_CATEGORIES] if isinstance(each, str)]
        return {*self.original_parsed_types, *infer_value_types(list(map(parse_category, texts)))}

    @property
    def none_code(self) -> int | None:
        """The code of None, where it is a category and not a missing value."""
        return self._codes.get(None)

    def get_tzinfo(self) -> datetime.tzinfo | None:
        return parse_time_zone(self.time_zone) if self.time_zone else None

    @cached_property
    def _accepted_types(self) -> set[str]:
        return merge_numeric_types(self.value_types)

    def select_categories(self, codes: Iterable[int]) -> Feature:
        """Return a column that has only these categories, and encodes all others as UNSEEN."""
        kept = [self.categories[code] for code in codes]
        matcher, kept_set = CategoryMatcher((category, 0) for category in kept), set(kept)
        removed = (category for category in self._codes if kept and category not in kept_set)
        feature = Feature(
            self.kind,
            kept,
            has_all_categories=False,
            original_value_types=sorted(self.value_types),
            original_parsed_types=sorted(self._parsed_types),
            similar_categories=list(filter(matcher.is_similar, removed)),
        )
        # A weak reference is neither stored nor keeps the removed categories in memory.
        if (complete := self.get_complete_feature()) is not None:
            vars(feature)["_complete_feature"] = weakref.ref(complete)
        return feature

    def get_complete_feature(self) -> Feature | None:
        """Return this feature with all its training categories, if that still exists."""
        reference = vars(self).get("_complete_feature")
        return self if self.has_all_categories else reference and reference()

    def without_categories(self) -> Feature:
        """Return a column that checks value types and encodes every present value as UNSEEN."""
        return self.select_categories(()) if self.has_categories else self

    def encode_values(
        self, distinct: list[Any], declared_order: list[Any] | None = None
    ) -> list[float]:
        """Return the float for each of these values. `declared_order` is that of their dtype."""
        if not self.has_categories:
            return self._convert_values(distinct)
        distinct = normalize_categories(distinct)
        self._check_category_types(distinct)
        codes = self.find_codes(distinct)
        if None not in codes:
            return codes  # type: ignore[return-value]
        is_ordered = self.kind == "ordered" and self.has_all_categories
        unseen = np.nan if self.unseen_is_missing or is_ordered else UNSEEN
        ranks = self._rank_categories(declared_order) if is_ordered and declared_order else {}
        return [
            ranks.get(value, unseen) if code is None else code
            for value, code in zip(distinct, codes, strict=True)
        ]

    def find_codes(self, distinct: list[Any]) -> list[float | None]:
        """Return the code of each normalized value: NaN for blank text, and None if unseen."""
        codes: list[float | None] = list(map(self._codes.get, distinct))
        # An imported tree must route as scikit-learn does, which matches exactly.
        if None in codes and not self.unseen_is_missing:
            for index, value in enumerate(distinct):
                if codes[index] is None:
                    code = self._matcher.find_code(value) if self._codes else None
                    codes[index] = np.nan if code is None and _is_blank(value) else code
        return codes

    def _rank_categories(self, declared_order: list[Any]) -> dict[Any, float]:
        """Give a new category the code of the next known one, since rules are `<= category`."""
        declared_order = normalize_categories(declared_order)
        codes = self.find_codes(declared_order)
        known = [code for code in codes if code is not None]
        if not known or known != sorted(known):
            return {}
        ranks, next_code = {}, known[-1] + 1
        for category, code in zip(declared_order[::-1], codes[::-1], strict=True):
            ranks[category] = next_code = next_code if code is None else code
        return ranks

    def _check_category_types(self, distinct: list[Any]) -> None:
        expected = self._accepted_types
        if expected and merge_numeric_types(infer_value_types(distinct)) - expected:
            accepted = expected | merge_numeric_types(self._parsed_types)
            for value in distinct:
                parsed = parse_category(value) if isinstance(value, str) else None
                value_types = merge_numeric_types(infer_value_types([value, parsed]))
                if not value_types & accepted and not _is_blank(value):
                    raise create_type_error(expected, value)

    def _convert_values(self, distinct: list[Any]) -> list[float]:
        values = distinct
        if any(issubclass(cls, str) for cls in set(map(type, distinct))):
            values = [parse_text(each) if isinstance(each, str) else each for each in distinct]
        if None in values or merge_numeric_types(infer_value_types(values)) - {self.kind}:
            for original, value in zip(distinct, values, strict=True):
                if merge_numeric_types(infer_value_types([value])) != {self.kind} and not _is_blank(
                    original
                ):
                    raise create_type_error({self.kind}, original)
        if self.kind == "date" and (dates := [value for value in values if value is not None]):
            check_time_zone(self.time_zone, infer_time_zone(dates))
        return [np.nan if value is None else convert_to_number(value) for value in values]

    @cached_property
    def boolean_codes(self) -> list[float] | None:
        """The floats for False and True, or None if the column does not accept booleans."""
        return self.encode_values([False, True]) if self._accepted_types <= {"number"} else None


NUMBER = Feature("number")


def create_type_error(expected: set[str], value: Any) -> ValueError:
    return ValueError(
        f"the model needs {' and '.join(sorted(expected))} values there, not "
        f"{infer_value_type(value)} values such as {reprlib.repr(value)}; convert the column"
    )


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def merge_numeric_types(value_types: set[str]) -> set[str]:
    """Replace "boolean" by "number", because True equals 1."""
    return {"number" if name == "boolean" else name for name in value_types}


def normalize_categories(distinct: list[Any]) -> list[Any]:
    if set(map(type, distinct)) <= {str, int, bool}:
        return distinct
    return list(map(normalize_category, distinct))
