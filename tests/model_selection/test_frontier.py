import dataclasses
import math

import numpy as np
import pytest

from mpesr import Frontier, PrunedTreeClassifier


@pytest.mark.parametrize(
    ("penalty", "penalty_function"),
    [
        ("linear", float),
        ("sqrt", math.sqrt),
        ("log", math.log),
        (lambda k: min(k, 9),) * 2,
        (lambda k: k // 4,) * 2,
    ],
)
@pytest.mark.parametrize("fidelity", [None, math.exp])
def test_selection_equals_a_search_over_the_sizes(penalty, penalty_function, fidelity):
    rng = np.random.default_rng(0)
    frontier = Frontier(np.arange(1, 60, 2), 3 / np.arange(1, 31) + rng.random(30) / 10)
    risk = np.array([(fidelity or float)(value) for value in frontier.risk])
    for alpha in 10 ** rng.uniform(-4, 2, 100):
        best = np.argmin(
            risk + alpha * np.array([penalty_function(size) for size in frontier.sizes])
        )
        assert frontier.select(alpha, penalty, fidelity) == frontier.sizes[best]
    for alpha in frontier.breakpoints(penalty, fidelity):
        before, at, after = (
            frontier.select(alpha * factor, penalty, fidelity) for factor in (1 - 1e-9, 1, 1 + 1e-9)
        )
        assert before > at == after


def test_repr_is_truncated_and_marks_best_size():
    sizes = np.arange(1, 5001)
    lines = str(Frontier(sizes, 1 / sizes, 1 / sizes, sizes * 0.0, 777)).splitlines()
    assert len(lines) <= 15
    assert [line.split()[0] for line in lines if "chosen" in line] == ["777"]


def test_plots_overlay_and_keep_their_labels_as_text(iris):
    frontier = PrunedTreeClassifier().fit(*iris).frontier_
    ax = frontier.plot(frontier.plot(label=r"$\first$"), label="_second")
    ax.figure.canvas.draw()
    assert len(ax.get_legend().texts) == 2 * len(frontier.plot().get_legend().texts)
    assert ax.lines[0].get_ydata().tolist() == frontier.to_dict()["cv_loss"].tolist()


def test_frontier_is_immutable_and_validated():
    frontier = Frontier([1, 2], [2.0, 1.0])
    with pytest.raises(dataclasses.FrozenInstanceError):
        frontier.best_size = 2
    with pytest.raises(ValueError, match="read-only"):
        frontier.risk[0] = 0
    with pytest.raises(ValueError, match="increasing"):
        Frontier([2, 1], [2.0, 1.0])
    with pytest.raises(ValueError, match="penalty must not decrease"):
        frontier.select(1, lambda size: -size)
