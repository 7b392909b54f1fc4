"""A condition on one column that holds for exactly the values that a model's split selects."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from mpesr._data.feature import Feature


class Predicate(NamedTuple):
    """With neither `threshold` nor `categories`, the test accepts every value."""

    column: int
    accepts_missing: bool
    #: The test is value <= threshold. Dates, durations and times of day are in seconds.
    threshold: float | None = None
    #: The test is that the value equals one of these.
    categories: tuple[Any, ...] | None = None
    #: Whether a value that is not missing is accepted if it fails the test, not if it passes.
    is_negated: bool = False

    def create_complement(self) -> Predicate:
        return self._replace(
            accepts_missing=not self.accepts_missing, is_negated=not self.is_negated
        )


def select_categories(
    column: int, feature: Feature, codes: Iterable[int], *, accepts_missing: bool
) -> Predicate:
    """Return the predicate of these category codes, with the unseen-value rule of `feature`."""
    selected = set(codes)
    is_negated = accepts_missing and (feature.unseen_is_missing or feature.kind == "ordered")
    if feature.none_code is not None:
        accepts_missing = feature.none_code in selected
    categories = tuple(
        category
        for code, category in enumerate(feature.categories)
        if (code in selected) != is_negated and category is not None
    )
    return Predicate(column, accepts_missing, None, categories, is_negated)


def get_value_type(feature: Feature, name: str) -> str:
    """Return the type of the column's values, as `infer_value_type` names it."""
    value_types = feature.value_types
    if len(value_types) > 1 or any(isinstance(each, bytes) for each in feature.categories):
        raise ValueError(
            f"cannot export column {name!r}: its categories are bytes or have several types; "
            f"convert the column to text, and fit again"
        )
    return next(iter(value_types), "number")
