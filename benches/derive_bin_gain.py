"""Measure how often a column gets several bins, under each setting of the two significance rules.

Run `python -m benches.derive_bin_gain`. The constants are in `mpesr.bins._search`.
"""

from itertools import product
from unittest.mock import patch

import numpy as np

from mpesr import MIDiscretizer
from mpesr.bins import _search

COLUMN_COUNT = 150
#: The row count and the fraction of positive rows.
TABLE_SHAPES = ((200, 0.5), (5000, 0.01))


def compute_split_fraction(row_count, positive_fraction, shift):
    """Return the fraction of columns with several bins. Positive rows are shifted by `shift`."""
    rng = np.random.default_rng(0)
    y = rng.random(row_count) < positive_fraction
    X = rng.normal(size=(row_count, COLUMN_COUNT)) + shift * y[:, None]
    return np.mean(MIDiscretizer().fit(X, y).n_bins_ > 1)


def main():
    print("MIN_LOG_LOSS_GAIN, TREND_SIGNIFICANCE: noise and signal in", TABLE_SHAPES)
    for gain, level in product((0.0, 2.0, 5.0, 10.0), (1e-12, 0.01, 0.05)):
        with patch.multiple(_search, MIN_LOG_LOSS_GAIN=gain, TREND_SIGNIFICANCE=level):
            fractions = [
                compute_split_fraction(*shape, shift)
                for shape in TABLE_SHAPES
                for shift in (0, 0.5)
            ]
        print(f"{gain:4}, {level:5}:", *(f"{fraction:5.0%}" for fraction in fractions))


if __name__ == "__main__":
    main()
