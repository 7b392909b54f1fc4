"""The names of the validation losses, and the layout of their sums. Rust computes them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mpesr._base import parameters
from mpesr._base.typing import FloatArray

type Loss = Literal["error", "log_loss", "brier", "error+brier", "error+log_loss"]
type RegressionLoss = Literal["squared_error", "poisson"]
type Scoring = Literal["auto", "error", "log_loss", "brier"]

SCORINGS: tuple[Scoring, ...] = ("auto", "error", "log_loss", "brier")
LOSS_NAMES: dict[Loss | RegressionLoss, str] = {
    "error": "error",
    "log_loss": "log loss",
    "brier": "Brier score",
    "error+brier": "error + Brier",
    "error+log_loss": "error + log loss",
    "squared_error": "squared error",
    "poisson": "Poisson deviance",
}
#: The proper loss that is reported beside each loss.
PROPER_LOSSES: dict[Loss | RegressionLoss, Loss | RegressionLoss] = {
    "error": "brier",
    "log_loss": "log_loss",
    "brier": "brier",
    "error+brier": "brier",
    "error+log_loss": "log_loss",
    "squared_error": "squared_error",
    "poisson": "poisson",
}
#: The columns of an array of loss sums: the weighted sums over rows of the loss that selects the
#: size, of its square, of the classification error, and of the proper loss.
LOSS, SQUARED_LOSS, ERROR, PROPER_LOSS = range(LOSS_SUM_COUNT := 4)


def resolve_scoring(scoring: object, default: Loss) -> Loss:
    """Check the `scoring` parameter, and return `default` for "auto"."""
    checked = parameters.check_option("scoring", scoring, SCORINGS)
    return default if checked == "auto" else checked


def stack_fold_losses(fold_losses: Sequence[FloatArray], size_count: int) -> FloatArray:
    """Return a (folds, `size_count`, 4) array. A fold's last row holds for the larger sizes."""
    indices = np.arange(size_count)
    return np.array([losses.take(indices, axis=0, mode="clip") for losses in fold_losses])
