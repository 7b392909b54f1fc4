"""The fitted state of `WaveletPacketFeatures`. See `_packets` for the numbering of nodes."""

import numpy as np

from mpesr._base.typing import FloatArray, IntArray
from mpesr._serialization import Record, array_of, list_of, stored


class FilterBank(Record, tag="filter_bank"):
    """A pruned packet tree, whose leaves partition the spectrum."""

    #: The leaf nodes, in ascending order of frequency.
    bands: IntArray = stored("bands", array_of(np.int64))
    #: The internal nodes in ascending order, and the information that each split adds, in nats.
    split_nodes: IntArray = stored("split_nodes", array_of(np.int64))
    split_gains: FloatArray = stored("split_gains", array_of(np.float64))
    information: float = stored("information", float)

    def _validate_fields(self) -> None:
        expected = (len(self.bands) - 1,)
        if not self.split_nodes.shape == self.split_gains.shape == expected:
            raise ValueError(
                f"split_nodes and split_gains have shapes {self.split_nodes.shape} and "
                f"{self.split_gains.shape}; expected {expected}"
            )
        if self.bands.min() < 1:
            raise ValueError(f"bands contains node {self.bands.min()}; expected at least 1")


class PacketTransform(Record, tag="packet_transform"):
    """The settings that map signals to log energies, which the banks of all sizes share."""

    #: Of shape (2, n_taps): the low-pass and the high-pass filter.
    filters: FloatArray = stored("filters", array_of(np.float64, 2))
    max_level: int = stored("max_level", int)
    #: Per channel, the constant that is added to each energy before the logarithm.
    energy_offsets: FloatArray = stored("energy_offsets", array_of(np.float64))
    #: In hertz.
    sampling_rate: float | None = stored("sampling_rate", float, None)
    #: Whether each signal is padded with its mean, as opposed to zeros.
    pad_with_mean: bool = stored("pad_with_mean", bool)

    @property
    def channel_count(self) -> int:
        return len(self.energy_offsets)

    def convert_to_log(self, energies: FloatArray) -> FloatArray:
        """Overwrite `energies`, of shape (n_rows, n_channels, n_nodes), with log energies."""
        energies += self.energy_offsets[:, None]
        return np.log(energies, out=energies)

    def check_bank(self, bank: FilterBank) -> None:
        if int(bank.bands.max()).bit_length() - 1 > self.max_level:
            raise ValueError(
                f"bands contains node {bank.bands.max()}, deeper than max_level={self.max_level}"
            )

    def _validate_fields(self) -> None:
        if len(self.filters) != 2:
            raise ValueError(f"filters has shape {self.filters.shape}; expected 2 rows")
        if not self.channel_count:
            raise ValueError("energy_offsets is empty; expected one value per channel")


class WaveletModel(Record, tag="wavelet_model"):
    """The model of one size."""

    transform: PacketTransform = stored("transform", PacketTransform)
    bank: FilterBank = stored("bank", FilterBank)

    def _validate_fields(self) -> None:
        self.transform.check_bank(self.bank)


class WaveletCandidates(Record, tag="wavelet_candidates"):
    """What `resize` needs, and `compact` removes."""

    transform: PacketTransform = stored("transform", PacketTransform)
    #: `banks[index]` has `index + 1` bands.
    banks: list[FilterBank] = stored("banks", list_of(FilterBank))

    def _validate_fields(self) -> None:
        for bank in self.banks:
            self.transform.check_bank(bank)
