"""A column's bins as text labels and as table records. O(bins · categories)."""

from itertools import pairwise
from typing import Any

import numpy as np

from mpesr._base.typing import Array
from mpesr._data.feature import Feature
from mpesr._display.features import format_categories, format_threshold
from mpesr.bins._model import SPECIAL_COUNT, ColumnBins


def group_categories(bins: ColumnBins, feature: Feature) -> list[list[Any]]:
    """Return the categories in each regular bin."""
    if bins.is_catch_all:
        return [list(feature.categories)]
    codes = np.arange(len(feature.categories))
    category_bins = (
        bins.cell_bins[:-SPECIAL_COUNT] if bins.cuts is None else np.searchsorted(bins.cuts, codes)
    )
    return [
        [feature.categories[code] for code in codes[category_bins == index]]
        for index in range(bins.size)
    ]


def _format_intervals(cuts: list[float], feature: Feature) -> list[str]:
    thresholds = [format_threshold(cut, feature) for cut in cuts]
    interior = [f"> {lower} and <= {upper}" for lower, upper in pairwise(thresholds)]
    return [f"<= {thresholds[0]}", *interior, f"> {thresholds[-1]}"]


def format_bin_labels(bins: ColumnBins, feature: Feature, max_categories: int | None) -> list[str]:
    """Return a label for each output bin, which lists at most `max_categories` categories."""
    if feature.categories:
        groups = group_categories(bins, feature)
        labels = [format_categories(group, max_categories) for group in groups]
    elif bins.cuts is None or bins.size == 1:
        labels = ["any value"]
    else:
        labels = _format_intervals(bins.cuts.tolist(), feature)
    return [*labels, "missing"][: bins.output_bin_count]


def create_bin_records(
    bins: ColumnBins, feature: Feature, column_name: str, classes: Array
) -> list[dict[str, Any]]:
    """Return one record per output bin."""
    records, woe = [], bins.compute_woe()
    share_keys = [f"share of {label}" for label in classes.tolist()]
    for index, label in enumerate(format_bin_labels(bins, feature, None)):
        class_counts = bins.bin_counts[index]
        row_count = float(class_counts.sum())
        record = {"column": column_name, "bin": index, "values": label, "rows": row_count}
        record.update(zip(share_keys, (class_counts / (row_count or 1)).tolist(), strict=True))
        if len(classes) == 2:
            record["woe"] = float(woe[index])
        records.append(record)
    return records
