"""The format 1 migration of `mpesr.MIDiscretizer`."""

from typing import Any

from mpesr._serialization.format1.common import create_fit_result, register_estimator_migration
from mpesr._serialization.state import Fields, from_state


def _migrate_bins(attributes: Fields) -> Any:
    fields = {
        "cuts": attributes["cuts"],
        "cell_bins": attributes["bin_of"],
        "bin_counts": attributes["counts"],
        "woe": None,
    }
    return from_state("column_bins", fields)


def _migrate_path(attributes: Fields) -> Any:
    fields = {
        "cuts": attributes["cuts"],
        "cell_counts": attributes["counts"],
        "groupings": attributes["groupings"],
        "information": attributes["information"],
        # In format 1, a column of one bin kept unseen categories out of that bin.
        "has_catch_all": False,
        "smoothing": None,
        "has_trend": False,
    }
    return from_state("binning_path", fields)


@register_estimator_migration("mi_discretizer")
def migrate_discretizer(attributes: Fields) -> Any:
    model_fields = {
        "columns": [_migrate_bins(bins) for bins in attributes["_bins_"]],
        "information": attributes["information_"],
        "is_exact": attributes["exact_"],
    }
    model = from_state("binning_model", model_fields)
    if "_binnings_" not in attributes:
        return create_fit_result(attributes, model, None, [])
    candidate_fields = {
        "paths": [_migrate_path(path) for path in attributes["_binnings_"]],
        "is_exact": attributes["exact_"],
        "max_bins": attributes["_cap_"],
    }
    candidates = from_state("binning_candidates", candidate_fields)
    frontiers = [attributes["frontier_"], *attributes["frontiers_"]]
    return create_fit_result(attributes, model, candidates, frontiers)
