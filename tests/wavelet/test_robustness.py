from pathlib import Path

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import mpesr
from benches.suites.wavelets import compute_energies_pywt
from mpesr import WaveletPacketFeatures


def generate_tones(y, sample_count=250, amplitude=1.0, seed=0):
    rng = np.random.default_rng(seed)
    cycles = np.outer(np.where(y, 0.11, 0.19), np.arange(sample_count)) + rng.random((len(y), 1))
    return amplitude * np.sin(2 * np.pi * cycles) + rng.normal(size=cycles.shape)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_signal_is_padded_with_its_mean(dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(21, 2, 27)) + 5 * rng.normal(size=(21, 2, 1))).astype(dtype)
    model = WaveletPacketFeatures(8, max_level=3).fit(X, np.arange(21) % 2)
    padded = np.pad(X.astype(float), [(0, 0), (0, 0), (0, 5)], mode="mean")
    expected = compute_energies_pywt(padded, level=3)[..., -8:].reshape(21, -1)
    assert np.exp(model.transform(X)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("offset", [0, 512])
def test_constant_offset_does_not_hide_tones(offset):
    y = np.arange(400) % 2
    X = generate_tones(y) + offset
    model = make_pipeline(WaveletPacketFeatures(max_bands=8), LinearDiscriminantAnalysis())
    assert model.fit(X[:200], y[:200]).score(X[200:], y[200:]) >= 0.99


def assert_padding(model, mode):
    X = np.random.default_rng(0).normal(3, size=(5, 13))
    expected = np.sum(np.pad(X, [(0, 0), (0, 3)], mode=mode) ** 2, axis=1)
    for each in (model, model.resize(2)):
        assert np.exp(each.transform(X)).sum(axis=1) == pytest.approx(expected)


def test_format_1_bank_pads_with_zeros_until_refitted(tmp_path):
    # The file holds WaveletPacketFeatures(3, wavelet="db2", max_level=2), fitted on 13 samples.
    model, path = mpesr.load(Path(__file__).parent / "format_1_bank.mpesr"), tmp_path / "bank.mpesr"
    assert_padding(model, "constant")
    mpesr.save(model, path)
    assert_padding(mpesr.load(path), "constant")
    model.fit(generate_tones(np.arange(20) % 2, 13), np.arange(20) % 2)
    mpesr.save(model, path)
    assert_padding(mpesr.load(path), "mean")


@pytest.mark.parametrize("search", ["joint", "additive"])
@pytest.mark.parametrize(
    "extreme_row", [0, 9999, 9999 * np.eye(250)[7]], ids=["0", "9999", "spike"]
)
def test_one_extreme_row_does_not_change_the_information(search, extreme_row):
    y, model, differences = np.arange(400) % 2, WaveletPacketFeatures(6, search=search), []
    for seed in range(4):
        X = generate_tones(y, amplitude=0.5, seed=seed)
        expected = model.fit(X, y).information_
        X[0] = extreme_row
        differences.append(model.fit(X, y).information_ - expected)
    # Without clipping, the mean is 0.05 or more.
    assert np.abs(differences).mean() < 0.02


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_noise_carries_no_information(dtype):
    y = np.arange(200) % 2
    X = generate_tones(y, 256).astype(dtype)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    X[y == 1] *= 1 + 2 * np.finfo(dtype).eps
    assert WaveletPacketFeatures(1).fit(X, y).information_ == pytest.approx(0, abs=1e-9)


def test_channel_of_rounding_noise_equals_constant_channel():
    y = np.arange(200) % 2
    X = np.stack([generate_tones(y, amplitude=0.5), np.full((200, 250), 0.3)], axis=1)
    expected = WaveletPacketFeatures(max_bands=6).fit(X, y)
    X[y == 1, 1] = 0.1 + 0.2
    model = WaveletPacketFeatures(max_bands=6).fit(X, y)
    assert model.bands_.tolist() == expected.bands_.tolist()
    assert model.frontier_.cv_loss == pytest.approx(expected.frontier_.cv_loss)


def test_integer_weights_equal_repeated_rows_when_values_are_clipped():
    y, weights = np.arange(100) % 2, np.tile([0, 1, 2, 3, 4], 20)
    X = generate_tones(y, amplitude=0.5)
    X[1] *= 9999
    model = WaveletPacketFeatures(4).fit(X, y, sample_weight=weights)
    expected = WaveletPacketFeatures(4).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert model.bands_.tolist() == expected.bands_.tolist()
    assert model.information_ == pytest.approx(expected.information_, rel=1e-9)


def test_default_scoring_ranks_a_rare_class():
    y, aucs = np.arange(3000) % 50 == 0, []
    model = make_pipeline(WaveletPacketFeatures(max_bands=8), LinearDiscriminantAnalysis())
    for seed in range(4):
        X = generate_tones(y, 128, amplitude=0.35, seed=seed)
        scores = model.fit(X[:1500], y[:1500]).decision_function(X[1500:])
        aucs.append(roc_auc_score(y[1500:], scores))
    # scoring="error" selects one band, whose mean AUC is 0.50.
    assert np.mean(aucs) > 0.7
