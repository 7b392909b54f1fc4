"""Supervised binning. Quality is the mutual information of bin and class on the training set."""

from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import mpesr
from benches import data
from benches.case import Case, Trial


def make_credit_data(n_rows, n_features):
    """Return log-normal features and a monotonic event rate, as fastbinning assumes."""
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(n_rows, n_features))
    log_odds = np.tanh(2 * np.log(X[:, 0])) + np.log(X[:, -1]) / 2 - 1
    return X, (rng.logistic(size=n_rows) > log_odds).astype(np.int32)


def format_information(columns, y):
    return f"{np.mean([mpesr.info.mutual_information(bins, y) for bins in columns]):.6f} nats"


def create_mpesr_trial(n_bins, X, y):
    return Trial(
        partial(mpesr.MIDiscretizer(n_bins).fit, X, y),
        lambda model: format_information(model.transform(X).T, y),
    )


def create_fastbinning_trial(X, y):
    from fastbinning import NumericalBinning

    columns = X.T.copy()

    def format_quality(results):
        upper_edges = [[interval.range[1] for interval in bins] for bins in results]
        return format_information(map(np.searchsorted, upper_edges, columns, strict=True), y)

    return Trial(
        lambda: [NumericalBinning(10, 0.01, 0.3).fit(column, y) for column in columns],
        format_quality,
    )


def create_tree_trial(X, y):
    columns = X.T[:, :, None].copy()

    def fit_trees():
        return [
            DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=10).fit(column, y)
            for column in columns
        ]

    return Trial(
        fit_trees,
        lambda results: format_information(
            map(DecisionTreeClassifier.apply, results, columns, strict=True), y
        ),
    )


def generate_cases():
    fixed_size, default = (
        {"mpesr": partial(create_mpesr_trial, 10)},
        {"mpesr, default fit": partial(create_mpesr_trial, "cv")},
    )
    for shape in [(1_000_000, 1), (100_000, 50), (1000, 1000), (200, 3)]:
        yield Case(
            "10 bins, {:,} × {:,}".format(*shape),
            partial(make_credit_data, *shape),
            fixed_size
            | {"fastbinning": create_fastbinning_trial, "entropy tree": create_tree_trial}
            | default,
        )
    for name in ["letter", "phoneme"]:
        yield Case(
            f"10 bins, {name}",
            partial(data.load_dataset, name),
            fixed_size | {"entropy tree": create_tree_trial} | default,
        )
