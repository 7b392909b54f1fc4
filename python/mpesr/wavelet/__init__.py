"""Wavelet packet filter banks of maximum mutual information with the class."""

from mpesr.wavelet._features import WaveletPacketFeatures
from mpesr.wavelet._packets import packet_energies

__all__ = ["WaveletPacketFeatures", "packet_energies"]
