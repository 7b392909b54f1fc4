"""Signals with the time axis before the channels are refused."""

import numpy as np
import pytest

from mpesr import WaveletPacketFeatures
from mpesr.wavelet import packet_energies

Y = np.arange(20) % 2


@pytest.mark.parametrize("shape", [(20, 512, 3), (20, 100, 12), (20, 512, 32)])
def test_channels_last_raises(shape):
    X = np.random.default_rng(0).normal(size=shape)
    fitted = WaveletPacketFeatures(2).fit(X.transpose(0, 2, 1), Y)
    for function in (
        lambda X: WaveletPacketFeatures(2).fit(X, Y),
        fitted.transform,
        packet_energies,
    ):
        with pytest.raises(ValueError, match=r"axis order must be \(rows, channels, time\)"):
            function(X)


def test_64_channels_of_32_samples_fit():
    X = np.random.default_rng(0).normal(size=(20, 64, 32))
    assert WaveletPacketFeatures(2).fit_transform(X, Y).shape == (20, 128)
