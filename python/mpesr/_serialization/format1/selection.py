"""The format 1 migration of `mpesr.Selection`."""

from typing import Any

from mpesr._serialization.format1.common import create_fit_result, register_estimator_migration
from mpesr._serialization.state import Fields, from_state


def _create_candidate(size: int, index: int, pipeline: Any) -> Any:
    return from_state("fitted_candidate", {"size": size, "index": index, "pipeline": pipeline})


@register_estimator_migration("selection")
def migrate_selection(attributes: Fields) -> Any:
    model = _create_candidate(
        attributes["chosen_size_"], attributes["best_index_"], attributes["best_estimator_"]
    )
    names = attributes.get("feature_names_in_")
    schema = {
        "n_features": attributes.get("n_features_in_", 0),
        "names": None if names is None else names.tolist(),
        "typed_features": {},
    }
    candidates, frontiers = None, []
    if "_members_" in attributes:
        members = attributes["_members_"]
        candidates = [_create_candidate(size, *member) for size, member in members.items()]
        frontiers = [attributes["frontier_"]]
    return create_fit_result(
        attributes, model, candidates, frontiers, from_state("feature_schema", schema)
    )
