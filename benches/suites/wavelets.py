"""Packet energies, and filter banks on spoken digits. One Gaussian classifier follows each bank."""

from functools import partial

import numpy as np

import mpesr
from benches import data
from benches.case import Case, Trial
from benches.suites.gaussian import create_classifier


def compute_energies_pywt(X, wavelet="db8", level=6):
    import pywt

    tree = pywt.WaveletPacket(X, wavelet, "periodization", level, axis=-1)
    levels = [[tree], *(tree.get_level(depth, "freq") for depth in range(1, level + 1))]
    return np.stack(
        [np.einsum("...t,...t", node.data, node.data) for nodes in levels for node in nodes],
        axis=-1,
    )


def load_spoken_digits(target):
    file = np.load(data.get_data_path("spoken_digits.npz"))
    X, y, is_test = file["signals"].astype(float), file[target], file["take"] < 15
    return X[~is_test], y[~is_test], X[is_test], y[is_test]


def compute_uniform_energies(n_bands, X):
    return mpesr.wavelet.packet_energies(X, level=n_bands.bit_length() - 1)[:, -n_bands:]


def compute_octave_energies(n_bands, X):
    """Return the band energies of the discrete wavelet transform, up to the maximum level."""
    import pywt

    levels = min(n_bands - 1, X.shape[1].bit_length() - 1)
    return np.stack(
        [
            (coefficients**2).sum(axis=1)
            for coefficients in pywt.wavedec(X, "db8", "periodization", levels)
        ],
        axis=1,
    )


def compute_mel_energies(n_bands, X):
    """Return the energies of triangular mel filters, for a sampling rate of 8 kHz."""
    band_edges = 700 * ((1 + 4000 / 700) ** np.linspace(0, 1, n_bands + 2) - 1)
    frequencies = np.fft.rfftfreq(X.shape[1], 1 / 8000)
    weights = [np.interp(frequencies, band_edges[i : i + 3], [0, 1, 0]) for i in range(n_bands)]
    return np.abs(np.fft.rfft(X)) ** 2 @ np.transpose(weights)


def make_bank_contender(fit_bank):
    """`fit_bank(X, y)` returns a function from signals to features."""

    def create_trial(X, y, X_test, y_test):
        def format_quality(transform):
            model = create_classifier().fit(transform(X), y)
            return f"test error {1 - model.score(transform(X_test), y_test):.2%}"

        def run_trial():
            transform = fit_bank(X, y)
            transform(X)
            return transform

        return Trial(run_trial, format_quality)

    return create_trial


def make_learned_contender(n_bands, search):
    return make_bank_contender(
        lambda X, y: mpesr.WaveletPacketFeatures(n_bands, search=search).fit(X, y).transform
    )


def make_fixed_contender(compute_energies, n_bands):
    return make_bank_contender(lambda *_: lambda X: np.log(compute_energies(n_bands, X) + 1e-6))


def generate_cases():
    for shape in [(3000, 4096), (20, 256)]:
        yield Case(
            "energies, {:,} × {:,}".format(*shape),
            lambda shape=shape: (np.random.default_rng(0).normal(size=shape),),
            {
                name: lambda X, run=run: Trial(
                    partial(run, X), lambda energies: f"sum {energies.sum():.12g}"
                )
                for name, run in [
                    ("mpesr", mpesr.wavelet.packet_energies),
                    ("PyWavelets", compute_energies_pywt),
                ]
            },
        )
    for target in ("digit", "speaker"):
        for n_bands in (8, 16):
            yield Case(
                f"{n_bands} bands, {target}",
                partial(load_spoken_digits, target),
                {
                    "mpesr": make_learned_contender(n_bands, "joint"),
                    "mpesr, additive": make_learned_contender(n_bands, "additive"),
                    "uniform": make_fixed_contender(compute_uniform_energies, n_bands),
                    "wavelet transform": make_fixed_contender(compute_octave_energies, n_bands),
                    "mel": make_fixed_contender(compute_mel_energies, n_bands),
                },
            )
        yield Case(
            f"default fit, {target}",
            partial(load_spoken_digits, target),
            {"mpesr": make_learned_contender("cv", "joint")},
        )
