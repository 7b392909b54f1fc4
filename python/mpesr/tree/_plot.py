"""A left-to-right plot of a decision tree, in O(nodes). Lengths are in points.

Each leaf has its own horizontal band. A condition is written on the edge to its node, left of all
that node's descendants, so no two labels overlap. The leaves' bars are aligned on the right.
"""

import textwrap
from copy import replace
from typing import Any, NamedTuple

import numpy as np

from mpesr._base.errors import check_limit
from mpesr._base.typing import Axes
from mpesr._display.plotting import (
    MAX_LEGEND_CLASSES,
    POINTS_PER_INCH,
    get_class_color,
    import_pyplot,
    measure_text_width,
    scale_with_axes,
    truncate_categories,
    truncate_names,
)
from mpesr.tree._text import TreeFormatter, VisitedNode

#: Larger figures are slow to render and cannot be read.
MAX_LEAVES, MAX_WIDTH = 250, 12_000
LIMIT_ADVICE = "; pass max_depth, or prune first"
FONT_SIZE = 9.0
LINE_HEIGHT = 1.25 * FONT_SIZE
PADDING = 5.0
BAR_WIDTH = 60.0
SMALL_FONT_SCALE = 0.8
PATH_COLOR = "black"
LABEL_CHARACTERS = 30
MAX_LABEL_CATEGORIES = 6
MAX_EDGE_NAME_LENGTH = 12


class _Layout(NamedTuple):
    """By node: the x range and the y coordinate of the edge that leads to it."""

    start: dict[int, float]
    end: dict[int, float]
    y: dict[int, float]
    bottom: float


class _PlotFormatter(TreeFormatter):
    """A copy of `formatter` with truncated column names, categories and class names."""

    def __init__(self, formatter: TreeFormatter) -> None:
        schema = formatter._schema
        self.tree, self.class_names = formatter.tree, truncate_names(formatter.class_names)
        self._schema = replace(
            schema,
            names=None if schema.names is None else truncate_names(schema.names),
            typed_features={
                index: truncate_categories(feature)
                for index, feature in schema.typed_features.items()
            },
        )


def _measure_width(text: str) -> float:
    return measure_text_width([text], FONT_SIZE)


def _compute_bar_segments(formatter: TreeFormatter, node: int) -> list[tuple[float, Any]]:
    """Return the fraction and color of each class, or of the mean within the range of means."""
    value, class_count = formatter.tree.value, len(formatter.class_names)
    if not class_count:
        fraction = (value[node] - value.min()) / (np.ptp(value) or 1)
        return [(fraction, get_class_color(0, 1)), (1 - fraction, "0.9")]
    return [
        (fraction, get_class_color(index, class_count))
        for index, fraction in enumerate(value[node])
        if fraction > 0
    ]


def _layout_legend(class_names: list[str], width: float, top: float) -> list[tuple[float, float]]:
    """Return the position of each class name, in lines below the tree."""
    positions, x, y = [], PADDING, top - 2 * LINE_HEIGHT
    for name in class_names if len(class_names) <= MAX_LEGEND_CLASSES else []:
        length = LINE_HEIGHT + _measure_width(name) + 2 * PADDING
        if x + length > width and x > PADDING:
            x, y = PADDING, y - LINE_HEIGHT - 2
        positions.append((x, y))
        x += length
    return positions


def _layout_nodes(
    formatter: TreeFormatter,
    nodes: list[VisitedNode],
    labels: dict[int, str],
    rates: dict[int, str],
) -> _Layout:
    left, right = formatter.tree.left.item, formatter.tree.right.item
    start, end, y, bottom, label_height = {0: 0.0}, {}, {}, 0.0, 0.0
    for node, _, _, _, is_expanded in nodes:
        rate_width = SMALL_FONT_SCALE * _measure_width(rates[node]) if is_expanded else 0
        end[node] = start[node] + max(_measure_width(labels[node]), rate_width) + 2 * PADDING
        # Labels are above their edges, so a subtree's first leaf reserves height for its ancestors.
        label_height = max(label_height, LINE_HEIGHT * (labels[node].count("\n") + 1))
        if is_expanded:
            start[left(node)] = start[right(node)] = end[node]
        else:
            y[node] = bottom = bottom - label_height - 2 * PADDING
            label_height = 0.0
    for node, _, _, _, is_expanded in reversed(nodes):
        if is_expanded:
            y[node] = (y[left(node)] + y[right(node)]) / 2
    return _Layout(start, end, y, bottom)


def _get_edge_style(formatter: TreeFormatter, node: int, path: set[int]) -> dict[str, Any]:
    """The width shows the node's share of the rows."""
    share = formatter.tree.n_rows[node] / formatter.tree.n_rows[0]
    color, min_width = (PATH_COLOR, 1.5) if node in path else ("0.65", 0.6)
    return {"color": color, "linewidth": min_width + 2.4 * share, "solid_capstyle": "butt"}


def plot_tree(formatter: TreeFormatter, max_depth: int, path: set[int], ax: Axes | None) -> Axes:
    plt, tree = import_pyplot(), formatter.tree
    depths = tree.node_depths
    is_terminal = (depths == max_depth) | ((depths < max_depth) & (tree.left < 0))
    check_limit("leaves to draw", int(np.count_nonzero(is_terminal)), MAX_LEAVES, LIMIT_ADVICE)

    formatter = _PlotFormatter(formatter)
    nodes = list(formatter.traverse_preorder(max_depth))
    labels = {
        node: textwrap.fill(formatter.format_branch(branch, MAX_LABEL_CATEGORIES), LABEL_CHARACTERS)
        for node, _, branch, _, _ in nodes
    }
    rates = {
        node: formatter.format_rates(
            node, MAX_EDGE_NAME_LENGTH if is_expanded else LABEL_CHARACTERS
        )
        for node, _, _, _, is_expanded in nodes
    }
    captions = {
        node: f"{formatter.format_prediction(node)}  ({rates[node].partition('; mean ')[0]})"
        + (" ..." if tree.left[node] >= 0 else "")
        for node, _, _, _, is_expanded in nodes
        if not is_expanded
    }
    start, end, y, bottom = _layout_nodes(formatter, nodes, labels, rates)
    bar_start = max(end.values())
    end |= dict.fromkeys(captions, bar_start)
    width = bar_start + BAR_WIDTH + measure_text_width(captions.values(), FONT_SIZE) + 2 * PADDING
    legend = _layout_legend(formatter.class_names, width, bottom)
    for name, (x, _) in zip(formatter.class_names, legend, strict=False):
        width = max(width, x + LINE_HEIGHT + _measure_width(name))
    height = LINE_HEIGHT - (legend[-1][1] if legend else bottom)
    check_limit("points of width", int(width), MAX_WIDTH, LIMIT_ADVICE)

    if ax is None:
        figure = plt.figure(figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH))
        ax = figure.add_axes((0, 0, 1, 1))
    assert ax is not None
    ax.set(xlim=(0, width), ylim=(-height, 0))
    ax.set_axis_off()
    font: dict[str, Any] = {"fontsize": FONT_SIZE, "parse_math": False, "usetex": False}
    small_font: dict[str, Any] = font | {"fontsize": SMALL_FONT_SCALE * FONT_SIZE, "color": "0.35"}
    for node, _, _, _, is_expanded in nodes:
        emphasis: dict[str, Any] = font | {"fontweight": "bold" if node in path else "normal"}
        ax.text(start[node] + PADDING, y[node] + 2, labels[node], va="bottom", **emphasis)
        ax.plot([start[node], end[node]], [y[node]] * 2, **_get_edge_style(formatter, node, path))
        if is_expanded:
            ax.text(start[node] + PADDING, y[node] - 3, rates[node], va="top", **small_font)
            for child in (tree.left.item(node), tree.right.item(node)):
                ax.plot(
                    [end[node]] * 2, [y[node], y[child]], **_get_edge_style(formatter, child, path)
                )
            continue
        fractions, colors = zip(*_compute_bar_segments(formatter, node), strict=True)
        lengths = BAR_WIDTH * np.array(fractions)
        spans = list(zip(end[node] + np.cumsum(lengths) - lengths, lengths, strict=True))
        ax.broken_barh(spans, (y[node] - FONT_SIZE / 2, FONT_SIZE), facecolors=colors)
        ax.text(end[node] + BAR_WIDTH + PADDING, y[node], captions[node], va="center", **emphasis)
    for index, (x, center) in enumerate(legend):
        color = get_class_color(index, len(legend))
        ax.broken_barh([(x, FONT_SIZE)], (center - FONT_SIZE / 2, FONT_SIZE), facecolors=color)
        ax.text(x + LINE_HEIGHT, center, formatter.class_names[index], va="center", **font)
    scale_with_axes(ax, width, height)
    return ax
