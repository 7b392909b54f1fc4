"""Draws the curves and the axes of a frontier's plot."""

import numpy as np

from mpesr._base.typing import Axes, ColorType, FloatArray, IntArray
from mpesr._display.plotting import format_label

#: On a curve with more points, markers overlap.
MAX_MARKERS = 40
#: Sizes that span more than this ratio get a logarithmic axis, so that small sizes stay visible.
MAX_LINEAR_RATIO = 50
#: A legend entry has up to two names, and must fit in axes of the default width.
MAX_LEGEND_NAME_LENGTH = 24


def format_legend_entry(label: str | None, description: str, name: str) -> str:
    """Return "label: description name", with `label` and `name` escaped and truncated."""
    prefix = "" if label is None else f"{format_label(label, MAX_LEGEND_NAME_LENGTH)}: "
    return f"{prefix}{description} {format_label(name, MAX_LEGEND_NAME_LENGTH)}"


def plot_curve(
    ax: Axes,
    sizes: IntArray,
    values: FloatArray,
    label: str,
    *,
    standard_errors: FloatArray | None = None,
    color: ColorType | None = None,
    linestyle: str | None = None,
) -> ColorType:
    """Draw `values` against `sizes`, in a band of one standard error. Return the color used."""
    (line,) = ax.plot(
        sizes,
        values,
        label=label,
        marker="." if len(sizes) <= MAX_MARKERS else None,
        color=color,
        linestyle=linestyle,
    )
    if standard_errors is not None:
        lower, upper = values - standard_errors, values + standard_errors
        ax.fill_between(sizes, lower, upper, color=line.get_color(), alpha=0.2, linewidth=0)
    return line.get_color()


def mark_size(
    ax: Axes, sizes: IntArray, values: FloatArray, size: int, label: str, color: ColorType
) -> None:
    """Draw a marker on the curve of `values` at `size`."""
    value = values[np.searchsorted(sizes, size)]
    ax.plot(size, value, "o", color=color, markeredgecolor="black", label=label)


def format_axes(ax: Axes, sizes: IntArray, x_label: str, y_label: str) -> None:
    """Set the scale and the legend, and add the labels to those of earlier plots on `ax`."""
    if sizes[0] > 0 and sizes[-1] > MAX_LINEAR_RATIO * sizes[0]:
        ax.set_xscale("log")
    elif ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=True)
    for axis, label in ((ax.xaxis, x_label), (ax.yaxis, y_label)):
        labels = [*filter(None, axis.get_label_text().split(" / ")), format_label(label)]
        axis.set_label_text(" / ".join(dict.fromkeys(labels)))
    legend = ax.legend(ax.get_lines(), [str(line.get_label()) for line in ax.get_lines()])
    # Otherwise a legend that is wider than the axes collapses them.
    legend.set_in_layout(False)
