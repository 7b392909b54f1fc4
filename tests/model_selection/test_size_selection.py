import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import mpesr
from mpesr._data.weights import ValidationTotals
from mpesr._model_selection import SizeCurve, select_size


def select_from_means(fold_means, rule):
    """Each fold has 100 rows whose losses have a standard deviation of 1."""
    means = np.array(fold_means, float)
    sums = 100 * np.stack([means, means**2 + 1, means, means], axis=2)
    sizes = np.arange(1, means.shape[1] + 1)
    totals = ValidationTotals(np.full(len(means), 100.0), 100 * len(means))
    return select_size(SizeCurve(mpesr.Frontier(sizes, 1 / sizes), sums), totals, rule).best_size


@pytest.mark.parametrize(
    ("losses", "expected_size"),
    [([3, 1.003, 1.0019, 1, 2], 3), ([1.01, 1.001, 1.00009, 1, 2], 3), ([1, 1.001, 1.1], 1)],
)
def test_auto_rule_is_relative_to_both_loss_and_gain(losses, expected_size):
    assert select_from_means([losses] * 2, "auto") == expected_size


def test_one_standard_error_rule_uses_paired_differences():
    offsets = np.array([[0.0], [0.5], [1], [2]])
    assert select_from_means(offsets + np.array([1.001, 1, 2]), "1se") == 2
    noise = np.array([[0.1], [-0.1], [0.1], [-0.1]]) * [1, 0, 0]
    assert select_from_means(offsets + noise + [1.05, 1, 2], "1se") == 1
    assert select_from_means(offsets + noise + [1.06, 1, 2], "1se") == 2


@pytest.mark.parametrize("scoring", ["error", "brier", "log_loss"])
def test_frontier_reports_error_and_proper_loss_of_refits(iris, scoring):
    (X, y), cv = iris, StratifiedKFold(3)
    model = mpesr.MIProjection(objective="fisher", cv=cv, scoring=scoring)
    frontier = clone(model).fit(X, y).frontier_
    probabilities = cross_val_predict(
        model.set_params(n_components=1), X, y, cv=cv, method="predict_proba"
    )
    brier = ((probabilities - np.eye(3)[y]) ** 2).sum(axis=1).mean()
    expected = log_loss(y, probabilities) if scoring == "log_loss" else brier
    assert frontier.cv_error[0] == pytest.approx(np.mean(probabilities.argmax(axis=1) != y))
    assert frontier.cv_proper_loss[0] == pytest.approx(expected)
    legend = {text.get_text() for text in frontier.plot().get_legend().texts}
    for name in ("held-out error", f"held-out {frontier.proper_loss_name}"):
        assert name in legend
        assert repr(frontier).count(name) == 1
