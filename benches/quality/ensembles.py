"""Print the test loss that `prune` adds to forests and boosted models, and its cost.

Run `MPESR_BENCH_DATA=data python -m benches.quality.ensembles [MODEL ...]`.
"""

import argparse
import pickle
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import log_loss
from xgboost import XGBClassifier

import mpesr
from benches.quality.lookahead import format_records, generate_splits
from mpesr.ensemble._libraries import find_adapter_type

TABLES = [
    "letter",
    "satellite",
    "spam",
    "vehicle",
    "uci/magic",
    "uci/fault",
    "uci/rice",
    "uci/page",
]
REGRESSION_TABLES = ["concrete", "diamonds", "Sacramento", "Wage"]
MODELS = {
    "forest": partial(RandomForestClassifier, n_jobs=-1, random_state=0),
    "regressor": partial(RandomForestRegressor, n_jobs=-1, random_state=0),
    "lightgbm": partial(LGBMClassifier, n_jobs=-1, verbose=-1),
    "xgboost": partial(XGBClassifier, n_jobs=-1),
}
FRACTIONS, MAX_ROWS = (0.1, 0.03, 0.01), 8000
#: The compression is the largest on the frontier whose test error is within this of the original's.
ERROR_MARGIN = 0.005


def time_call(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def compute_added_loss(small, large, test):
    """Return points of error, or percent of squared error."""
    small_loss, large_loss = 1 - small.score(*test), 1 - large.score(*test)
    return 100 * (small_loss - large_loss) / (1 if is_classifier(large) else large_loss)


def compute_best_refit_loss(model, leaf_count, train, test):
    """Return the least test log loss of nine refits: three tree sizes by three learning rates."""
    class_count = len(model.classes_)
    losses = []
    for tree_size in (2, 4, 12):
        round_count = leaf_count // (tree_size * (1 if class_count == 2 else class_count))
        size_parameter = "num_leaves" if isinstance(model, LGBMClassifier) else "max_leaves"
        for rate in (0.2, 0.5, 0.9) if round_count else ():
            options = {
                "n_estimators": round_count,
                "learning_rate": rate,
                size_parameter: tree_size,
            }
            refit = clone(model).set_params(**options).fit(*train)
            losses.append(log_loss(test[1], refit.predict_proba(test[0]), labels=model.classes_))
    return min(losses, default=np.inf)


def evaluate_split(model, train, test, options):
    model, fit_seconds = time_call(model.fit, *train)
    leaf_count, record = sum(find_adapter_type(model)(model).leaf_counts), {}
    for fraction in FRACTIONS:
        small, seconds = time_call(mpesr.prune, model, n_leaves=fraction, X_train=train[0])
        record[f"added at {fraction:.0%}"] = compute_added_loss(small, model, test)
        record[f"fits at {fraction:.0%}"] = seconds / fit_seconds
        if fraction == FRACTIONS[0]:
            record["pickle size"] = len(pickle.dumps(small)) / len(pickle.dumps(model))
            small_seconds, large_seconds = (
                min(time_call(each.predict, train[0])[1] for _ in range(2))
                for each in (small, model)
            )
            record["prediction time"] = small_seconds / large_seconds
        if options.refits and not hasattr(model, "estimators_"):
            loss = log_loss(test[1], small.predict_proba(test[0]), labels=model.classes_)
            best_loss = compute_best_refit_loss(model, int(fraction * leaf_count), train, test)
            record[f"beats refits at {fraction:.0%}"] = float(loss < best_loss)
    if options.frontier and is_classifier(model):
        frontier = mpesr.pruning_frontier(model, *test, X_train=train[0])
        sizes = frontier.sizes[frontier.cv_error <= frontier.cv_error[-1] + ERROR_MARGIN]
        record["compression"] = leaf_count / sizes[0]
    return record


def encode_split(train, test, is_regression):
    X = pd.get_dummies(pd.concat([train[0], test[0]])).to_numpy(float)
    y = np.r_[train[1], test[1]]
    y, count = y if is_regression else np.unique(y, return_inverse=True)[1], len(train[1])
    return (X[:count], y[:count]), (X[count : count + MAX_ROWS], y[count : count + MAX_ROWS])


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benches.quality.ensembles", description=__doc__
    )
    parser.add_argument("models", nargs="*", help=", ".join(MODELS))
    parser.add_argument("--splits", type=int, default=2)
    parser.add_argument("--refits", action="store_true", help="compare boosted models with refits")
    parser.add_argument("--frontier", action="store_true", help="measure the compression")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for method in options.models or MODELS:
        is_regression = method == "regressor"
        splits = generate_splits(
            REGRESSION_TABLES if is_regression else TABLES, options.splits, MAX_ROWS
        )
        records = [
            {"table": name, "method": method}
            | evaluate_split(MODELS[method](), *encode_split(train, test, is_regression), options)
            for name, train, test in splits
        ]
        print(format_records(records), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
