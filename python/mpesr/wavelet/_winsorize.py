"""Removes extreme values and rounding noise from the log energies that the bank search scores.

The cost is two quantiles per channel and node: O(rows · nodes), times log(rows) with weights.
"""

import numpy as np

from mpesr._base.typing import FloatArray
from mpesr._data.training_set import TrainingSet

#: With this tail probability the bounds of a Gaussian column are at 4.9 standard deviations, so
#: clean data is almost unchanged, and one extreme row in more than 20 cannot move them far.
MAX_TAIL_PROBABILITY = 0.05
#: A difference of log energies is a relative difference of energies. It is rounding noise if it is
#: below this many machine epsilons of the dtype of X, or below MIN_RESOLUTION, which bounds the
#: error of the float64 filtering and logarithm.
EPSILON_MULTIPLE, MIN_RESOLUTION = 8, 1e-12


def winsorize_log_energies(log_energies: FloatArray, data: TrainingSet) -> None:
    """Clip `log_energies`, of shape (n_rows, n_channels, n_nodes), in place.

    Each column's bounds are its tail quantiles, widened on both sides by the distance between them.
    A column in which that distance is rounding noise becomes constant. The bounds depend on the
    labels only through the class totals, so all folds can share them.
    """
    weights = None if data.weights is None else data.weights[data.rows]
    class_totals = np.bincount(data.target[data.rows], weights)
    # At least half of the rarest class lies between the quantiles.
    min_prior = class_totals[class_totals > 0].min() / class_totals.sum()
    # The factor moves the probability off the steps of the empirical distribution, where rounding
    # could select different quantiles for weights and for repeated rows.
    tail_probability = min(MAX_TAIL_PROBABILITY, min_prior / 2) * (1 - 1e-9)
    lower, upper = np.quantile(
        log_energies[data.rows],
        [tail_probability, 1 - tail_probability],
        axis=0,
        method="inverted_cdf",
        weights=weights,
    )
    resolution = max(EPSILON_MULTIPLE * float(np.finfo(data.matrix.dtype).eps), MIN_RESOLUTION)
    upper = np.where(upper - lower > resolution, upper, lower)
    margin = upper - lower
    np.clip(log_energies, lower - margin, upper + margin, out=log_energies)
