"""Long names and control characters in plots and tables, and the warning for a numeric target."""

from copy import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import mpesr
from mpesr._display.plotting import MAX_NAME_LENGTH, truncate_names

PADDINGS = {"long": "lorem ipsum " * 167, "wide": "W" * 2000, "control": "\x1b[2J\n\t\0$\u202e"}
CLASSIFIERS = [
    mpesr.MIDiscretizer,
    mpesr.MIFeatureSelector,
    mpesr.MIProjection,
    mpesr.PrunedTreeClassifier,
]


def create_table(padding):
    codes = np.arange(240) % 12
    X = pd.DataFrame({f"column{padding}": [f"{code}{padding}{code}" for code in codes]})
    return X, [f"class{padding}{code % 3}" for code in codes]


def create_frontier(padding):
    names = {name: name + padding for name in ("size_name", "risk_name", "loss_name")}
    return mpesr.Frontier([1, 2], [2.0, 1.0], [2.0, 1.5], [0.1, 0.1], 2, **names)


def create_tradeoff(padding):
    model = mpesr.bayes.GaussianModel([0.5, 0.5], [[-1, -1], [1, 1]], np.eye(2))
    return replace(mpesr.bayes.tradeoff(model, model), size_name=f"size{padding}")


def plot_tree(padding):
    return mpesr.PrunedTreeClassifier(3).fit(*create_table(padding)).tree_.plot()


def plot_bins(padding):
    return mpesr.MIDiscretizer(3).fit(*create_table(padding)).plot()


def plot_projection(padding):
    X, y = np.random.default_rng(0).normal(size=(240, 2)), create_table(padding)[1]
    return mpesr.MIProjection(2).fit(X, y).plot(X, y)


def plot_frontier(padding):
    return create_frontier(padding).plot(label=padding, risk=True)


def plot_tradeoff(padding):
    return create_tradeoff(padding).plot()


@pytest.mark.parametrize("padding", PADDINGS.values(), ids=PADDINGS)
@pytest.mark.parametrize(
    "plot", [plot_tree, plot_bins, plot_projection, plot_frontier, plot_tradeoff]
)
def test_plot_text_is_truncated_and_escaped(plot, padding):
    ax = plot(padding)
    # A collapsed layout or a missing glyph issues a warning, which fails the test.
    ax.figure.draw_without_rendering()
    assert max(ax.figure.get_size_inches()) < 25
    assert ax.get_window_extent().width > 3 * ax.figure.dpi
    for text in ax.figure.findobj(Text):
        assert len(text.get_text()) < 300
        assert text.get_text().replace("\n", "").isprintable()
        assert "[2J\n" not in text.get_text()


@pytest.mark.parametrize("create_result", [create_frontier, create_tradeoff])
def test_repr_escapes_control_characters(create_result):
    lines = repr(create_result(PADDINGS["control"])).split("\n")
    assert len(lines) == 3
    assert all(line.isprintable() for line in lines)
    assert r"\x1b[2J\n" in lines[0]


def test_truncated_names_stay_distinct():
    names = ["a" * MAX_NAME_LENGTH, *(f"{'a' * 99}{middle}{'z' * 99}" for middle in "xy")]
    truncated = truncate_names(names)
    assert truncated[0] == names[0]
    assert len(set(truncated)) == 3


def test_plot_does_not_truncate_text_exports():
    X, y = create_table(PADDINGS["long"])
    tree, bins = mpesr.PrunedTreeClassifier(3).fit(X, y).tree_, mpesr.MIDiscretizer(3).fit(X, y)
    expected = tree.to_text(), bins.table()
    tree.plot()
    bins.plot()
    assert (tree.to_text(), bins.table()) == expected
    assert X.columns[0] in expected[0]


class SearchStartedError(Exception):
    pass


def fit_until_search(estimator_type, y, is_lazy, sample_weight=None):
    class Estimator(estimator_type):
        def _search_sizes(self, *args):
            raise SearchStartedError

        _search_distributed = _search_sizes

    X = np.random.default_rng(0).normal(size=(len(y), 2))
    with pytest.raises(SearchStartedError):
        Estimator().fit(da.from_array(X) if is_lazy else X, y, sample_weight)


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("estimator_type", CLASSIFIERS)
def test_price_target_warns_before_search(estimator_type, dtype, is_lazy):
    prices = (50_000 + 250 * (np.arange(2930) % 1032)).astype(dtype)
    with pytest.warns(UserWarning, match="1,032 .* 2,930 rows.*PrunedTreeRegressor") as records:
        fit_until_search(estimator_type, prices, is_lazy)
    assert [record.filename for record in records] == [__file__]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize(
    ("y", "sample_weight"),
    [
        (np.arange(2000) % 100, None),
        (np.arange(20_000) % 1000, None),
        (np.arange(2000) % 100, np.full(2000, 1e-3)),
        (np.arange(200), np.full(200, 20)),
        ((np.arange(2930) % 1032).astype(str), None),
        (np.arange(30), None),
    ],
)
def test_class_labels_do_not_warn(y, sample_weight, is_lazy):
    fit_until_search(mpesr.MIDiscretizer, y, is_lazy, sample_weight)
