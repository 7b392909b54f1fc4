"""Format 1 migrations of `mpesr.gaussian` and `mpesr.subsets`, whose arrays were flat."""

from typing import Any

from mpesr._base.typing import Array
from mpesr._serialization.format1.common import create_fit_result, register_estimator_migration
from mpesr._serialization.state import Fields, from_state

#: The parameter `objective` may have changed since the fit, but `information_kind_` has not.
OBJECTIVES_BY_KIND = {
    "variational lower bound, estimated on the training rows": "sample",
    "lower bound under the Gaussian model": "pairwise",
    "upper bound under the Gaussian model": "gaussian_bound",
    "upper bound under the Gaussian model with one covariance": "fisher",
}


def _migrate_model(attributes: Fields, objective: str) -> Any:
    reduction, priors = attributes["map"], attributes["priors"]
    means = attributes["means"].reshape(len(priors), -1)
    size, is_subset = means.shape[1], reduction.dtype.kind == "i"
    fields = {
        "components": None if is_subset else reduction.reshape(size, -1),
        "columns": reduction if is_subset else None,
        "center": attributes["centre"],
        "priors": priors,
        "means": means,
        "covariances": attributes["covariances"].reshape(-1, size, size),
        "objective": objective,
        "information": attributes["information"],
        "prior_power": 1.0,
        "likelihood_power": 1.0,
        "prior_weight": 0.0,
    }
    return from_state("reduced_gaussian_model", fields)


def _migrate_moments(weights: Array, counts: Array, means: Array, scatter: Array) -> Any:
    means = means.reshape(len(weights), -1)
    scatter = scatter.reshape(-1, means.shape[1], means.shape[1])
    fields: Fields = {"weights": weights, "counts": counts, "means": means, "scatter": scatter}
    # Format 1 did not normalize weights, nor record whether they were whole numbers.
    fields["weight_scale"] = 1.0
    fields["has_frequency_weights"] = bool((weights == weights.round()).all())
    return from_state("class_moments", fields)


@register_estimator_migration("mi_projection", "mi_feature_selector")
def migrate_gaussian_estimator(attributes: Fields) -> Any:
    objective = OBJECTIVES_BY_KIND[attributes["information_kind_"]]
    model = _migrate_model(attributes["_member_"], objective)
    if "_members_" not in attributes:
        return create_fit_result(attributes, model, None, [])
    moments = attributes.get("_moments_")
    fields = {
        "models": [_migrate_model(member, objective) for member in attributes["_members_"]],
        "moments": None if moments is None else _migrate_moments(*moments),
        "held_out": None,
    }
    candidates = from_state("gaussian_candidates", fields)
    return create_fit_result(attributes, model, candidates, [attributes["frontier_"]])


@register_estimator_migration("plug_in_classifier")
def migrate_plug_in_classifier(attributes: Fields) -> Any:
    fields = {
        "schema": attributes["_columns_"],
        "classes": attributes["classes_"],
        "model": _migrate_model(attributes["_member_"], "gaussian_bound"),
    }
    return from_state("plug_in_fit", fields)
