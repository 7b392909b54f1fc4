"""The condition that the splits on a path impose on one column, and its text."""

from typing import NamedTuple

from mpesr._data.feature import Feature
from mpesr._display.features import format_categories, format_threshold
from mpesr._display.text import escape_text
from mpesr.tree._predictive_tree import PredictiveTree
from mpesr.tree._splits import SplitKind


class Condition(NamedTuple):
    """The default accepts every value."""

    accepts_missing: bool = True
    #: The text mentions missing values only if training had some.
    saw_missing: bool = False
    #: Formatted thresholds: lower_bound < value <= upper_bound.
    lower_bound: str | None = None
    upper_bound: str | None = None
    #: Category codes. None accepts every value, and an empty set accepts none.
    included: frozenset[int] | None = None
    excluded: frozenset[int] = frozenset()

    def intersect_with(self, descendant: Condition) -> Condition:
        """Add the condition of a deeper split, whose bounds are therefore the tighter."""
        included = self.included if descendant.included is None else descendant.included
        if included is not None and self.included is not None:
            included &= self.included
        excluded = self.excluded | descendant.excluded
        lower, upper = descendant.lower_bound, descendant.upper_bound
        return Condition(
            accepts_missing=self.accepts_missing and descendant.accepts_missing,
            saw_missing=self.saw_missing or descendant.saw_missing,
            lower_bound=self.lower_bound if lower is None else lower,
            upper_bound=self.upper_bound if upper is None else upper,
            included=None if included is None else included - excluded,
            excluded=excluded,
        )

    def format_text(self, name: str, feature: Feature, max_categories: int | None = None) -> str:
        """Omit missing values if training had none, and list the shorter set of categories."""
        if self.included == frozenset():
            return f"{name} is missing"
        is_complement = not self.included and is_printed_as_complement(len(self.excluded), feature)
        text = self._format_values(name, feature, is_complement, max_categories)
        if text is None:
            return f"{name} is not missing"
        return f"{text}, or missing" if self.accepts_missing and self.saw_missing else text

    def format_complete_text(self, name: str, feature: Feature) -> str:
        """Also state whether missing and unseen values satisfy the condition."""
        unseen_is_missing = feature.unseen_is_missing or feature.kind == "ordered"
        missing = "missing or unseen" if unseen_is_missing else "missing"
        # "not in" accepts unseen values, so it is incorrect where they are routed as missing.
        is_complement = unseen_is_missing and not self.included and bool(self.excluded)
        is_empty = is_complement and len(self.excluded) == len(feature.categories)
        if self.included == frozenset() or is_empty:
            return f"{name} is {missing}"
        text = self._format_values(name, feature, is_complement, None)
        if text is None:
            return (
                f"{name} is {'neither missing nor unseen' if unseen_is_missing else 'not missing'}"
            )
        if self.accepts_missing:
            return f"{text}, or {missing}"
        is_negated = self.excluded and not self.included and not is_complement
        return f"{text}, and not missing" if is_negated else text

    def _format_values(
        self, name: str, feature: Feature, is_complement: bool, max_categories: int | None
    ) -> str | None:
        """Return the condition on values that are not missing, or None if it accepts all."""
        if self.included or self.excluded:
            return self._format_categories(name, feature, is_complement, max_categories)
        if self.upper_bound is None:
            return None if self.lower_bound is None else f"{name} > {self.lower_bound}"
        if self.lower_bound is None:
            return f"{name} <= {self.upper_bound}"
        return f"{self.lower_bound} < {name} <= {self.upper_bound}"

    def _format_categories(
        self, name: str, feature: Feature, is_complement: bool, max_categories: int | None
    ) -> str:
        codes, is_negated = self.included or self.excluded, not self.included
        if is_complement:
            codes, is_negated = frozenset(range(len(feature.categories))) - codes, False
        categories = [feature.categories[code] for code in sorted(codes)]
        if len(categories) == 1:
            return f"{name} {'!=' if is_negated else '='} {escape_text(categories[0])}"
        operator = "not in" if is_negated else "in"
        return f"{name} {operator} {format_categories(categories, max_categories)}"


def is_printed_as_complement(excluded_count: int, feature: Feature) -> bool:
    """Return whether the text lists the remaining categories, which are no more numerous."""
    category_count = len(feature.categories)
    return feature.has_all_categories and excluded_count < category_count <= 2 * excluded_count


def create_child_conditions(tree: PredictiveTree, node: int) -> tuple[Condition, Condition]:
    """Return the conditions of the left and the right child of a split."""
    splits = tree.splits
    missing_left, saw_missing = splits.missing_left.item(node), splits.saw_missing.item(node)
    left, right = (missing_left, saw_missing), (not missing_left, saw_missing)
    match splits.split_kind.item(node):
        case SplitKind.CATEGORIES:
            codes = frozenset(splits.get_left_codes(node))
            return Condition(*left, included=codes), Condition(*right, excluded=codes)
        case SplitKind.MISSING:
            return Condition(*left), Condition(*right, included=frozenset())
        case _:
            feature = tree.schema[splits.feature.item(node)]
            bound = format_threshold(splits.threshold.item(node), feature)
            return Condition(*left, upper_bound=bound), Condition(*right, lower_bound=bound)
