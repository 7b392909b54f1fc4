"""Selection of a size from validation losses (section 4.1). O(folds · sizes)."""

from collections.abc import Sequence
from copy import replace
from typing import Literal, NamedTuple

import numpy as np

from mpesr._base.typing import FloatArray
from mpesr._data.weights import ValidationTotals
from mpesr._model_selection.frontier import Frontier
from mpesr._model_selection.losses import (
    LOSS,
    LOSS_NAMES,
    PROPER_LOSSES,
    Loss,
    RegressionLoss,
    stack_fold_losses,
)

type Rule = Literal["auto", "min", "1se"]

RULES: tuple[Rule, ...] = ("auto", "min", "1se")
#: Losses within this relative tolerance are tied, because weighted sums round differently.
TIE_TOLERANCE = 1e-11
#: rule="auto" accepts a loss that exceeds the minimum by at most both of these fractions: of the
#: minimum, and of its gain over the first size. The second matters where that gain is small, as
#: under a rare class. With 1% and 2%, trees have 12% fewer leaves and 0.1 points more test error.
LOSS_TOLERANCE, GAIN_TOLERANCE = 0.002, 0.01


class SizeCurve(NamedTuple):
    """The training risk and the validation losses of one sequence of sizes."""

    frontier: Frontier
    #: Per fold, an (n_sizes, 4) array of loss sums, with the columns that `losses` defines.
    #: A fold may have fewer sizes than `frontier`; its last row then holds for the larger ones.
    fold_losses: Sequence[FloatArray] = ()
    #: The first size is selected unless another lowers the total validation loss by this much.
    min_total_gain: float = 0.0
    loss: Loss | RegressionLoss = "error"


def _compute_paired_errors(differences: FloatArray, totals: ValidationTotals) -> FloatArray:
    """Return the standard error of each size's mean difference, from its (folds, sizes) sums."""
    fold_count, mean = len(differences), differences.sum(axis=0) / totals.weight
    deviations = differences - totals.fold_weights[:, None] * mean
    variance = (deviations**2).sum(axis=0) * fold_count / (fold_count - 1) / totals.weight**2
    return np.asarray(np.sqrt(variance * totals.repeat_count))


def select_size(curve: SizeCurve, totals: ValidationTotals, rule: Rule) -> Frontier:
    """Return the curve's frontier with the validation losses and `best_size` set."""
    frontier = curve.frontier
    fold_sums = stack_fold_losses(curve.fold_losses, len(frontier.sizes))
    loss, mean_square, error, proper_loss = (fold_sums.sum(axis=0) / totals.weight).T.copy()
    standard_error = np.sqrt(np.maximum(mean_square - loss**2, 0) / totals.row_count)

    def find_first_within(margin: FloatArray | float) -> int:
        return int(np.argmax(loss <= (loss.min() + margin) * (1 + TIE_TOLERANCE)))

    index, gain = find_first_within(0.0), loss[0] - loss.min()
    if rule == "auto":
        index = find_first_within(min(LOSS_TOLERANCE * loss.min(), GAIN_TOLERANCE * gain))
    if gain * totals.row_count < curve.min_total_gain:
        index = 0
    elif rule == "1se" and len(fold_sums) == 1:
        index = find_first_within(standard_error[index])
    elif rule == "1se":
        differences = fold_sums[:, :, LOSS] - fold_sums[:, [index], LOSS]
        index = find_first_within(_compute_paired_errors(differences, totals))
    elif index + 1 >= max(map(len, curve.fold_losses)):
        # The loss still fell at the folds' largest size, which their fewer rows limit.
        index += int(np.argmin(frontier.risk[index:]))
    return replace(
        frontier,
        cv_loss=loss,
        cv_se=standard_error,
        cv_error=None if curve.loss in ("squared_error", "poisson") else error,
        # A classifier without probabilities has no proper loss.
        cv_proper_loss=None if np.isnan(proper_loss).any() else proper_loss,
        proper_loss_name=LOSS_NAMES[PROPER_LOSSES[curve.loss]],
        best_size=int(frontier.sizes[index]),
    )
