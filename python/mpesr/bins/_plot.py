"""A stacked bar chart of the class fractions in each of a column's bins."""

import textwrap

import numpy as np

from mpesr._base.typing import Array, Axes
from mpesr._data.feature import Feature
from mpesr._display.plotting import (
    MAX_LEGEND_CLASSES,
    POINTS_PER_INCH,
    escape_mathtext,
    format_label,
    get_axes,
    get_class_color,
    measure_text_width,
    truncate_categories,
    truncate_names,
)
from mpesr.bins._model import ColumnBins
from mpesr.bins._table import format_bin_labels

#: Longer tick labels would leave little width for the bars.
MAX_LABEL_CATEGORIES = 4
#: Tick labels wrap at this length, which fits an interval between two numbers of 17 digits.
MAX_LINE_LENGTH = 60
#: In inches: the bars, the margins and the legend's frame.
BASE_WIDTH = 5.5


def plot_bins(
    bins: ColumnBins, feature: Feature, column_name: str, classes: Array, ax: Axes | None
) -> Axes:
    bin_count, class_count = bins.output_bin_count, len(classes)
    counts, positions = bins.bin_counts[:bin_count], np.arange(bin_count)
    row_counts = counts.sum(axis=1)
    labels = format_bin_labels(bins, truncate_categories(feature), MAX_LABEL_CATEGORIES)
    tick_labels = [
        f"{textwrap.fill(label, MAX_LINE_LENGTH, break_on_hyphens=False)}  ({row_count:,.0f})"
        for label, row_count in zip(labels, row_counts, strict=True)
    ]
    class_names = truncate_names(classes.tolist()) if class_count <= MAX_LEGEND_CLASSES else []

    # The figure must be large enough for the tick labels and for the legend.
    text_width = measure_text_width(tick_labels) + measure_text_width(class_names)
    bar_height = 0.3 + 0.17 * max(label.count("\n") for label in tick_labels)
    height = 1.3 + max(bar_height * bin_count, 0.24 * len(class_names))
    ax = get_axes(ax, figsize=(BASE_WIDTH + text_width / POINTS_PER_INCH, height))

    fractions = counts / np.where(row_counts > 0, row_counts, 1)[:, None]
    offsets = fractions.cumsum(axis=1) - fractions
    bars = [
        ax.barh(positions, widths, left=left, color=get_class_color(index, class_count))
        for index, (widths, left) in enumerate(zip(fractions.T, offsets.T, strict=True))
    ]
    ax.set_yticks(positions, map(escape_mathtext, tick_labels))
    ax.set(
        title=format_label(column_name),
        xlabel="share of the bin's rows",
        xlim=(0, 1),
        ylim=(bin_count - 0.5, -0.5),
    )
    if class_names:
        ax.legend(bars, map(escape_mathtext, class_names), loc="upper left", bbox_to_anchor=(1, 1))
    return ax
