"""Pruning scikit-learn's models, against other methods that give the same leaf count."""

import copy
import pickle
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import mpesr
from benches import data
from benches.case import Case, Trial
from benches.evaluation import format_error, split_train_test


def count_leaves(model):
    return sum(tree.get_n_leaves() for tree in getattr(model, "estimators_", [model]))


def fit_forest(X, y, **parameters):
    return RandomForestClassifier(n_jobs=-1, random_state=0, **parameters).fit(X, y)


def load_problem(name, fraction):
    """Return (forest, max_leaves, training set, validation set, test set)."""
    X, y, X_rest, y_rest = split_train_test(*data.load_dataset(name), seed=7)
    full_model = fit_forest(X, y)
    return (
        full_model,
        int(fraction * count_leaves(full_model)),
        (X, y),
        (X_rest[::2], y_rest[::2]),
        (X_rest[1::2], y_rest[1::2]),
    )


def make_contender(prepare_reduction):
    def create_trial(full_model, max_leaves, train, held_out, test):
        def format_quality(reduced_model):
            pickle_ratio = len(pickle.dumps(reduced_model)) / len(pickle.dumps(full_model))
            n_trees = len(reduced_model.estimators_)
            return (
                f"test {format_error(reduced_model, *test)}, {n_trees} trees, "
                f"{count_leaves(reduced_model):,} leaves, pickle size {pickle_ratio:.1%}"
            )

        return Trial(prepare_reduction(full_model, max_leaves, train, held_out), format_quality)

    return create_trial


def prepare_truncation(full_model, max_leaves, *_):
    def run_trial():
        reduced_model = copy.copy(full_model)
        sizes = np.cumsum([count_leaves(tree) for tree in full_model.estimators_])
        reduced_model.estimators_ = full_model.estimators_[
            : max(1, np.abs(sizes - max_leaves).argmin() + 1)
        ]
        return reduced_model

    return run_trial


def prepare_ccp_refit(full_model, max_leaves, train, _):
    """Refit with the `ccp_alpha` that gives `max_leaves`. The bisection for it is not timed."""
    low, high = 1e-6, 0.1
    for _ in range(14):
        middle = (low * high) ** 0.5
        low, high = (
            (middle, high)
            if count_leaves(mpesr.prune(full_model, alpha=middle)) > max_leaves
            else (low, middle)
        )
    return partial(fit_forest, *train, ccp_alpha=high)


CONTENDERS = {
    "mpesr, no data": make_contender(
        lambda full_model, max_leaves, *_: partial(mpesr.prune, full_model, n_leaves=max_leaves)
    ),
    "mpesr, held-out rows": make_contender(
        lambda full_model, max_leaves, _, held_out: partial(
            mpesr.prune, full_model, *held_out, n_leaves=max_leaves
        )
    ),
    "fewer trees": make_contender(prepare_truncation),
    "max_leaf_nodes": make_contender(
        lambda _, max_leaves, train, __: partial(
            fit_forest, *train, max_leaf_nodes=max_leaves // 100
        )
    ),
    "ccp_alpha": make_contender(prepare_ccp_refit),
}


def create_leaf_count_trial(run):
    return Trial(run, lambda model: f"{count_leaves(model):,} leaves")


def fit_large_tree():
    return (mpesr.PrunedTreeClassifier(alpha=0).fit(*data.make_waveform(1_000_000)).to_sklearn(),)


def create_sklearn_prune_trial(model):
    def run_trial():
        reduced_model = copy.copy(model).set_params(ccp_alpha=1e-4)
        reduced_model._prune_tree()
        return reduced_model

    return create_leaf_count_trial(run_trial)


def generate_cases():
    for name in ["letter", "satellite", "spam", "waveform-2e4"]:
        for fraction in [0.25, 0.1, 0.03]:
            yield Case(
                f"{name} at {fraction:.0%} of the leaves",
                partial(load_problem, name, fraction),
                CONTENDERS,
            )
    yield Case(
        "a forest of a million leaves, to a tenth",
        partial(data.make_waveform, 110_000),
        {
            "mpesr": lambda X, y: create_leaf_count_trial(
                partial(mpesr.prune, fit_forest(X, y), n_leaves=100_000)
            ),
            "forest fit": lambda X, y: create_leaf_count_trial(partial(fit_forest, X, y)),
        },
    )
    yield Case(
        "the tree of waveform-1e6, at alpha 1e-4",
        fit_large_tree,
        {
            "mpesr": lambda model: create_leaf_count_trial(partial(mpesr.prune, model, alpha=1e-4)),
            "scikit-learn's _prune_tree": create_sklearn_prune_trial,
        },
    )
