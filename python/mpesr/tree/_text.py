"""A decision tree as text, rules and HTML. The cost is linear in the output."""

import html
from collections.abc import Iterable, Iterator
from copy import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from mpesr import _core
from mpesr._display.features import format_number
from mpesr._display.records import PLAIN_TEXT_DIV, Records
from mpesr._display.text import escape_text, format_percent, truncate_text
from mpesr.tree._conditions import Condition, create_child_conditions
from mpesr.tree._predictive_tree import PredictiveTree
from mpesr.tree._statistics import RegressionStatistics

#: More classes would not fit on one line.
MAX_LISTED_CLASSES = 4
#: A mean is printed with about four significant digits, or with more if that is necessary for an
#: error below this fraction of the target's standard deviation.
MEAN_RELATIVE_TOLERANCE, MEAN_DEVIATION_TOLERANCE = 5e-4, 1e-3
#: These limits keep a notebook responsive.
HTML_MAX_NODES, HTML_MAX_DEPTH, HTML_MAX_CATEGORIES = 400, 40, 12
#: Deeper nodes start collapsed.
HTML_EXPANDED_DEPTH = 4
HTML_INDENT = 'style="margin-left:1.5em"'

type Names = Iterable[object] | None
#: A column index, and the condition on that column.
type Branch = tuple[int, Condition]


class VisitedNode(NamedTuple):
    node: int
    depth: int
    #: The branch from the parent; None at the root.
    branch: Branch | None
    is_last_child: bool
    #: Whether the traversal also visits the children.
    is_expanded: bool


def _check_names(parameter: str, names: Iterable[object], expected_count: int) -> list[str]:
    escaped = [escape_text(name) for name in names]
    if len(escaped) != expected_count:
        raise ValueError(f"{parameter} must have {expected_count} entries, not {len(escaped)}")
    return escaped


def _format_weight(weight: float) -> str:
    return f"{weight:.0f}" if weight >= 1000 else f"{weight:.4g}"


class TreeFormatter:
    def __init__(
        self, tree: PredictiveTree, feature_names: Names = None, class_names: Names = None
    ) -> None:
        self.tree, self._schema = tree, tree.schema
        if feature_names is not None:
            names = _check_names("feature_names", feature_names, tree.schema.n_features)
            self._schema = replace(tree.schema, names=names)
        classes = [] if tree.classes is None else tree.classes.tolist()
        self.class_names = _check_names(
            "class_names", classes if class_names is None else class_names, len(classes)
        )

    def traverse_preorder(self, max_depth: int) -> Iterator[VisitedNode]:
        tree = self.tree
        stack: list[tuple[int, int, Branch | None, bool]] = [(0, 0, None, True)]
        while stack:
            node, depth, branch, is_last_child = stack.pop()
            is_expanded = tree.left.item(node) >= 0 and depth < max_depth
            yield VisitedNode(node, depth, branch, is_last_child, is_expanded)
            if is_expanded:
                column, (left, right) = tree.feature.item(node), create_child_conditions(tree, node)
                stack.append((tree.right.item(node), depth + 1, (column, right), True))
                stack.append((tree.left.item(node), depth + 1, (column, left), False))

    def format_branch(self, branch: Branch | None, max_categories: int | None = None) -> str:
        if branch is None:
            return "all rows"
        column, condition = branch
        return condition.format_text(
            self._format_name(column), self._schema[column], max_categories
        )

    def _format_name(self, column: int) -> str:
        return escape_text(self._schema.get_name(column))

    def format_prediction(self, node: int) -> str:
        tree = self.tree
        if tree.predicted_class is not None:
            return self.class_names[int(tree.predicted_class.item(node))]
        mean, deviation = tree.value.item(node), tree.impurity.item(0) ** 0.5
        tolerance = min(
            MEAN_RELATIVE_TOLERANCE * abs(mean), MEAN_DEVIATION_TOLERANCE * (deviation or abs(mean))
        )
        return format_number(mean, tolerance)

    def format_counts(self, node: int, max_classes: int = MAX_LISTED_CLASSES) -> str:
        statistics = self.tree.statistics
        row_count = statistics.n_rows.item(node)
        rows = "1 row" if row_count == 1 else f"{row_count} rows"
        if node:
            rows += f", {format_percent(row_count / statistics.n_rows.item(0))}"
        if isinstance(statistics, RegressionStatistics):
            return rows
        weights = statistics.class_weights[node].tolist()
        order = sorted(
            compress(range(len(weights)), weights), key=weights.__getitem__, reverse=True
        )
        listed = [(self.class_names[index], weights[index]) for index in order[:max_classes]]
        if others := order[max_classes:]:
            listed.append(("others", sum(weights[index] for index in others)))
        total = sum(weights)
        parts = [
            f"{name}: {_format_weight(weight)} ({format_percent(weight / total)})"
            for name, weight in listed
        ]
        return f"{rows}; {'weights ' if self._has_weighted_totals else ''}{', '.join(parts)}"

    def format_rates(self, node: int, max_name_length: int) -> str:
        """Return the share of the rows, and the mean or the rates of the classes that tell most.

        Of two classes that is the rarer in training, and of more the two most frequent in the node.
        """
        tree, statistics = self.tree, self.tree.statistics
        share = f"{format_percent(tree.n_rows.item(node) / tree.n_rows.item(0))} of rows"
        if isinstance(statistics, RegressionStatistics):
            return f"{share}; mean {self.format_prediction(node)}"
        weights = statistics.class_weights[node]
        indices = [index for index in np.argsort(-weights, kind="stable")[:2] if weights[index]]
        if len(weights) == 2:
            indices = [statistics.class_weights[0].argmin()]
        rates = (
            f"{format_percent(weights[index] / weights.sum())} "
            + truncate_text(self.class_names[index], max_name_length)
            for index in indices
        )
        return f"{share}; {', '.join(rates)}"

    @cached_property
    def _has_weighted_totals(self) -> bool:
        """Whether the class totals of any node differ from row counts."""
        statistics = self.tree.statistics
        if isinstance(statistics, RegressionStatistics):
            return False
        totals = statistics.class_weights
        return bool(
            (totals != totals.round()).any() or (totals.sum(axis=1) != statistics.n_rows).any()
        )

    def _format_line(self, visited: VisitedNode, max_categories: int | None = None) -> str:
        line = self.format_branch(visited.branch, max_categories)
        if not visited.is_expanded:
            line += f" -> {self.format_prediction(visited.node)}"
        is_truncated = not visited.is_expanded and self.tree.left.item(visited.node) >= 0
        return f"{line}  ({self.format_counts(visited.node)}){' ...' if is_truncated else ''}"

    def format_text(self, max_depth: int) -> str:
        depths = self.tree.node_depths
        _core.ensure_memory(8.0 * depths[depths <= max_depth].sum(), "the text of the tree")
        lines, indents = [], [""]
        for visited in self.traverse_preorder(max_depth):
            del indents[visited.depth + 1 :]
            connector, indent = ("`-- ", "    ") if visited.is_last_child else ("|-- ", "|   ")
            if not visited.depth:
                connector = indent = ""
            lines.append(indents[-1] + connector + self._format_line(visited))
            indents.append(indents[-1] + indent)
        return "\n".join(lines)

    def create_rules(self, complete: bool) -> Records:
        tree, records = self.tree, Records()
        # For each depth on the current path, the conditions by column.
        paths: list[dict[int, Condition]] = [{}]
        predictions = tree.node_predictions.tolist()
        for node, depth, branch, _, is_expanded in self.traverse_preorder(tree.n_nodes):
            if branch:
                (column, condition), parent = branch, paths[depth - 1]
                condition = parent.get(column, Condition()).intersect_with(condition)
                paths[depth:] = [parent | {column: condition}]
            if is_expanded:
                continue
            record = {
                "node": node,
                "rule": self._format_rule(paths[-1], complete),
                "prediction": predictions[node],
                "rows": int(tree.n_rows[node]),
            }
            if self.class_names:
                probabilities = zip(self.class_names, tree.value[node].tolist(), strict=True)
                record |= {f"p({name})": probability for name, probability in probabilities}
            records.append(record)
        return records

    def _format_rule(self, conditions: dict[int, Condition], complete: bool) -> str:
        format_condition = Condition.format_complete_text if complete else Condition.format_text
        parts = [
            format_condition(condition, self._format_name(column), self._schema[column])
            for column, condition in conditions.items()
        ]
        if len(parts) > 1:
            suffixes = ("or missing", "or unseen", "and not missing")
            parts = [f"({part})" if part.endswith(suffixes) else part for part in parts]
        return " and ".join(parts) or self.format_branch(None)

    def format_html(self) -> str:
        """Return nested <details> elements, down to the depth that the limits allow."""
        node_counts = np.cumsum(np.bincount(self.tree.node_depths))
        max_depth = min(HTML_MAX_DEPTH, int(np.count_nonzero(node_counts <= HTML_MAX_NODES)) - 1)
        parts, open_count = [f"<div><b>{html.escape(repr(self.tree)[1:-1])}</b>"], 0
        for visited in self.traverse_preorder(max_depth):
            parts.append("</details>" * (open_count - visited.depth))
            line = html.escape(self._format_line(visited, HTML_MAX_CATEGORIES))
            if visited.is_expanded:
                state = " open" if visited.depth < HTML_EXPANDED_DEPTH else ""
                parts.append(f"<details {HTML_INDENT}{state}><summary>{line}</summary>")
            else:
                parts.append(f"<div {HTML_INDENT}>{line}</div>")
            open_count = visited.depth + visited.is_expanded
        return f"{PLAIN_TEXT_DIV}{''.join(parts)}{'</details>' * open_count}</div></div>"
