import numpy as np
import pytest

from benches.suites.wavelets import compute_energies_pywt
from mpesr import WaveletPacketFeatures
from mpesr.wavelet import packet_energies

TIME = np.arange(256)


def generate_noisy_sinusoids(frequencies, n_rows=120):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % len(frequencies)
    waves = np.sin(2 * np.pi * (np.outer(np.take(frequencies, y), TIME) + rng.random((n_rows, 1))))
    return (waves + rng.normal(size=waves.shape)) * rng.lognormal(size=(n_rows, 1)), y


@pytest.mark.parametrize("wavelet", ["haar", "db2", "db8", "sym5", "coif3"])
@pytest.mark.parametrize(
    ("shape", "level"), [((1, 8), 3), ((9, 96), 5), ((3, 2, 77), 4), ((20, 2), 1)]
)
def test_energies_equal_pywavelets(wavelet, shape, level):
    X = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    padded = np.zeros((*shape[:-1], -(-shape[-1] // 2**level) * 2**level))
    padded[..., : shape[-1]] = X
    expected = pytest.approx(compute_energies_pywt(padded, wavelet, level), rel=1e-11)
    assert packet_energies(X, wavelet, level) == expected
    assert packet_energies(np.asfortranarray(X, float), wavelet, level) == expected


@pytest.mark.parametrize("search", ["joint", "additive"])
def test_bands_partition_spectrum_and_preserve_energy(search):
    X = np.random.default_rng(0).normal(size=(40, 8))
    model = WaveletPacketFeatures(8, wavelet="db2", search=search, sampling_rate=100).fit(
        X, np.arange(40) % 2
    )
    for resized in map(model.resize, range(1, 9)):
        assert resized.bands_.shape == (resized.n_bands, 2)
        assert [0, *resized.bands_[:, 1]] == [*resized.bands_[:, 0], 50]
        assert np.exp(resized.transform([np.arange(1, 9)])).sum() == pytest.approx(204)


def test_bands_are_in_frequency_order():
    model = WaveletPacketFeatures(8, max_level=3).fit(*generate_noisy_sinusoids([0.1, 0.3]))
    peak_index = model.transform([np.sin(2 * np.pi * 4.5 / 16 * TIME)]).argmax()
    assert model.bands_[peak_index].tolist() == [0.25, 0.3125]


def test_joint_search_separates_adjacent_frequencies():
    X, y = generate_noisy_sinusoids([0.2578, 0.2734], 300)
    model = WaveletPacketFeatures(max_level=5, max_bands=10, rule="1se").fit(X, y)
    assert model.frontier_.cv_loss.min() < 0.05
    assert 0.265625 in model.resize(6).bands_
    assert model.resize(6)._get_fit().model.bank.split_gains.sum() == pytest.approx(
        model.resize(6).information_, abs=0.02
    )
    assert len(model.resize(6).plot().patches) == 11


@pytest.mark.parametrize("channel_count", [2, 9])
def test_channels_share_one_bank(channel_count):
    X, y = generate_noisy_sinusoids([0.03, 0.09])
    signals = np.random.default_rng(1).normal(size=(len(X), channel_count, 256))
    signals[:, -1], signals[:, 0] = X * 1e-9, 0
    model = WaveletPacketFeatures(4).fit(signals, y)
    features = model.transform(signals.tolist())
    assert model.bands_[0].tolist() == [0, 0.0625]
    assert np.isfinite(features).all()
    assert features[:, -4:] == pytest.approx(
        WaveletPacketFeatures(4).fit_transform(X, y) + 2 * np.log(1e-9)
    )
    assert model.get_feature_names_out()[4] == "channel1_band_0_0.0625"
    with pytest.raises(ValueError, match="X has 1 channels"):
        model.transform(X)


def test_zero_signals_give_finite_features():
    assert np.isfinite(
        WaveletPacketFeatures().fit_transform(np.zeros((10, 50)), np.arange(10) % 2)
    ).all()


@pytest.mark.parametrize(
    ("options", "scale", "message"),
    [
        ({"wavelet": "bior2.2"}, 1, "not orthogonal"),
        ({"wavelet": "dmey"}, 1, "not orthogonal"),
        ({"wavelet": "morl"}, 1, "must name a discrete wavelet"),
        ({"max_level": 9}, 1, "too many for 256 samples"),
        ({"sampling_rate": 0}, 1, "sampling_rate must be"),
        ({}, np.nan, "column 0 of X contains NaN"),
        ({}, 1e200, "too large to square"),
    ],
)
def test_invalid_input_raises_value_error(options, scale, message):
    X, y = generate_noisy_sinusoids([0.1, 0.2], 10)
    with pytest.raises(ValueError, match=message):
        WaveletPacketFeatures(**options).fit(X * scale, y)
