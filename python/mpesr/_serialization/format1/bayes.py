"""Format 1 migrations of `mpesr.bayes`."""

from mpesr._serialization.state import Fields, register_migration


@register_migration("discrete_model", "gaussian_model")
def migrate_model(attributes: Fields) -> Fields:
    """Add `feature_names`, which format 1 did not store."""
    return attributes | {"feature_names": None}


@register_migration("tradeoff")
def migrate_tradeoff(attributes: Fields) -> Fields:
    """Return `attributes` unchanged: the stored keys equal the format 1 attribute names."""
    return attributes
