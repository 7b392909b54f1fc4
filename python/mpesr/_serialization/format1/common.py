"""Format 1 migrations of the types that all families use, and of an estimator's shared state."""

from collections.abc import Callable
from typing import Any

from mpesr._serialization.estimator import OUTPUT_ATTRIBUTE, REQUESTS_ATTRIBUTE
from mpesr._serialization.routing import export_requests
from mpesr._serialization.state import Fields, from_state, get_type, register_migration


@register_migration("feature")
def migrate_feature(attributes: Fields) -> Fields:
    return {
        "kind": attributes["kind"],
        "categories": attributes["levels"],
        "has_all_categories": attributes["complete"],
        "unseen_is_missing": False,
        "value_types": [],
        "parsed_types": [],
        "similar_categories": [],
        "time_zone": None,
    }


@register_migration("feature_schema")
def migrate_schema(attributes: Fields) -> Fields:
    return {
        "n_features": attributes["count"],
        "names": attributes["names"],
        "typed_features": attributes["special"],
    }


@register_migration("frontier")
def migrate_frontier(attributes: Fields) -> Fields:
    return attributes | {
        "cv_error": None,
        "cv_proper_loss": None,
        "proper_loss_name": "proper loss",
    }


def create_fit_result(
    attributes: Fields, model: Any, candidates: Any, frontiers: list[Any], schema: Any = None
) -> Any:
    """Return the fitted state of a sized estimator. `candidates` is None if it was compacted."""
    fields = {
        "schema": schema or attributes["_columns_"],
        "classes": attributes.get("classes_"),
        "model": model,
        "candidates": candidates,
        "frontiers": frontiers,
        "n_sampled_rows": attributes.get("n_sampled_rows_"),
    }
    return from_state("fit_result", fields)


def register_estimator_migration[F: Callable[[Fields], Any]](*tags: str) -> Callable[[F], F]:
    """Return a decorator for a function that builds a fitted estimator's Record."""

    def add_migration(migrate_fit: F) -> F:
        for tag in tags:
            register_migration(tag)(lambda old, tag=tag: migrate_estimator(tag, old, migrate_fit))  # type: ignore[misc]
        return migrate_fit

    return add_migration


def migrate_estimator(tag: str, attributes: Fields, migrate_fit: Callable[[Fields], Any]) -> Fields:
    attributes = attributes.copy()
    output, requests = (attributes.pop(key, None) for key in (OUTPUT_ATTRIBUTE, REQUESTS_ATTRIBUTE))
    # Private fitted attributes were named `_like_this_`, and public ones are now properties.
    fitted = {
        name
        for name in attributes
        if name.endswith("_") and (name.startswith("_") or hasattr(get_type(tag), name))
    }
    return {
        "parameters": {name: value for name, value in attributes.items() if name not in fitted},
        "attributes": {},
        "output": output,
        "requests": None if requests is None else export_requests(requests),
        "fit": migrate_fit(attributes) if fitted else None,
    }
