"""The format 1 migration of `mpesr.WaveletPacketFeatures`."""

from typing import Any

from mpesr._serialization.format1.common import create_fit_result, register_estimator_migration
from mpesr._serialization.state import Fields, from_state


def _migrate_bank(attributes: Fields) -> Any:
    fields = {
        "bands": attributes["bands"],
        "split_nodes": attributes["splits"],
        "split_gains": attributes["gains"],
        "information": attributes["information"],
    }
    return from_state("filter_bank", fields)


@register_estimator_migration("wavelet_packet_features")
def migrate_wavelet_features(attributes: Fields) -> Any:
    fields = {
        "filters": attributes["_filters_"],
        "max_level": attributes["max_level_"],
        "energy_offsets": attributes["_floors_"],
        "sampling_rate": attributes["_rate_"],
        "pad_with_mean": False,
    }
    transform = from_state("packet_transform", fields)
    if transform.channel_count != attributes["_channels_"]:
        raise ValueError(
            f"_floors_ has {transform.channel_count} values; expected {attributes['_channels_']}"
        )
    bank = _migrate_bank(attributes["_member_"])
    model = from_state("wavelet_model", {"transform": transform, "bank": bank})
    if "_members_" not in attributes:
        return create_fit_result(attributes, model, None, [])
    banks = [_migrate_bank(member) for member in attributes["_members_"]]
    candidates = from_state("wavelet_candidates", {"transform": transform, "banks": banks})
    return create_fit_result(attributes, model, candidates, [attributes["frontier_"]])
