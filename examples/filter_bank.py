"""Selects a filter bank that separates three machine faults in synthetic vibration signals.

Each fault has one resonance frequency, and two of the three are close. The amplitude of each signal
is random and independent of the fault.
"""

import numpy as np
from scipy.signal import iirpeak, lfilter
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import mpesr

SAMPLING_RATE, RESONANCES = 8000, (590, 660, 2900)
rng = np.random.default_rng(0)
y = rng.integers(0, 3, 900)
X = rng.normal(size=(900, 2048))
for fault, frequency in enumerate(RESONANCES):
    noise = rng.normal(size=X[y == fault].shape)
    X[y == fault] += 1.5 * lfilter(*iirpeak(frequency, frequency / 40, SAMPLING_RATE), noise)
X *= rng.lognormal(size=(900, 1))
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

for name, options in [("8 equal bands", {"max_level": 3}), ("8 selected bands", {})]:
    bank = mpesr.WaveletPacketFeatures(8, sampling_rate=SAMPLING_RATE, **options)
    model = make_pipeline(bank, mpesr.MIProjection()).fit(X, y)
    print(f"{name}: test error {1 - model.score(X_test, y_test):.1%}, edges {bank.bands_[1:, 0]}")
bank.plot().figure.savefig("filter_bank.png")
