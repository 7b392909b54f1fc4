"""Print the test losses and times of each `search`, and those of anytime ConTree.

Run `MPESR_BENCH_DATA=data python -m benches.quality.lookahead [PART ...]`.
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benches import data
from benches.quality.contenders import LEAF_COUNTS
from benches.quality.metrics import format_markdown
from benches.quality.tables import REGRESSION_TABLES, load_table
from mpesr import PrunedTreeClassifier, PrunedTreeRegressor

SEARCHES = ("greedy", "lookahead", "thorough")
OTHER_TABLES = ["satellite", "spam", "vehicle", "letter", "income", "votes"]
SMALL_ROW_COUNT, CONTREE_SECONDS = 600, 10.0


def list_uci_tables():
    paths = sorted(data.get_data_path("uci").glob("*.csv.gz"))
    return [f"uci/{path.name.removesuffix('.csv.gz')}" for path in paths]


def generate_splits(names, split_count, train_size=None):
    """Yield each table's name, training rows and test rows. The default is a 70/30 split."""
    for name in names:
        X, y = load_table(name)
        size = min(int(0.7 * len(y)), train_size or len(y))
        for seed in range(split_count):
            X_train, X_test, y_train, y_test = train_test_split(
                X, y, train_size=size, random_state=seed
            )
            yield name, (X_train, y_train), (X_test, y_test)


def time_fit(model, train):
    start = time.perf_counter()
    model.fit(*train)
    return 1e3 * (time.perf_counter() - start)


def evaluate_sizes(model_class, splits, searches):
    """Yield the error, or the squared error relative to the variance, in percent."""
    for name, train, test in splits:
        for search in searches:
            model = model_class(LEAF_COUNTS[-1], max_leaves=LEAF_COUNTS[-1], search=search)
            milliseconds = time_fit(model, train)
            losses = {
                str(size): 100 - 100 * model.resize(size).score(*test) for size in LEAF_COUNTS
            }
            mean_loss = np.mean(list(losses.values()))
            yield {"table": name, "method": search, **losses, "mean": mean_loss, "ms": milliseconds}


def evaluate_validated_size(splits, searches):
    for name, train, test in splits:
        for search in searches:
            model = PrunedTreeClassifier(search=search).fit(*train)
            yield {"table": name, "method": search, "error": 100 - 100 * model.score(*test)}


def evaluate_contree(splits):
    """At each depth, mpesr gets as many leaves as ConTree's tree has, at any depth."""
    from pytrees import ConTreeClassifier

    for name, train, test in splits:
        train, test = ((X.to_numpy(), y.to_numpy()) for X, y in (train, test))
        model = PrunedTreeClassifier(32, max_leaves=32, search="thorough")
        ours = {"table": name, "method": "thorough", "ms": time_fit(model, train)}
        theirs = {"table": name, "method": "ConTree", "ms": 0.0}
        for depth in (2, 3, 4, 5):
            peer = ConTreeClassifier(
                max_depth=depth, max_time=CONTREE_SECONDS, use_lds=True, sort_by_heuristic=True
            )
            theirs["ms"] += time_fit(peer, train)
            leaf_count = int(np.count_nonzero(peer.tree_.children_left < 0))
            theirs[f"depth {depth}"] = 100 - 100 * peer.score(*test)
            ours[f"depth {depth}"] = 100 - 100 * model.resize(leaf_count).score(*test)
        yield from (ours, theirs)


def format_records(records):
    """Average over splits; then report the mean and the median over tables."""
    by_table = pd.DataFrame(records).groupby(["method", "table"], sort=False).mean()
    by_method = by_table.groupby("method", sort=False)
    return format_markdown(by_method.agg(lambda each: f"{each.mean():.2f} ({each.median():.2f})"))


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benches.quality.lookahead", description=__doc__
    )
    parser.add_argument("parts", nargs="*", help="uci, other, regression, small or contree")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=SEARCHES)
    options = parser.parse_args()
    uci_tables, count, searches = list_uci_tables(), options.splits, options.searches
    parts = {
        "uci": evaluate_sizes(PrunedTreeClassifier, generate_splits(uci_tables, count), searches),
        "other": evaluate_sizes(
            PrunedTreeClassifier, generate_splits(OTHER_TABLES, count), searches
        ),
        "regression": evaluate_sizes(
            PrunedTreeRegressor, generate_splits(REGRESSION_TABLES, count), searches
        ),
        "small": evaluate_validated_size(
            generate_splits(uci_tables + OTHER_TABLES, count, SMALL_ROW_COUNT), searches
        ),
        "contree": evaluate_contree(generate_splits(uci_tables, count)),
    }
    for part in options.parts or parts:
        print(f"\n{part}\n\n{format_records(parts[part])}", flush=True)


if __name__ == "__main__":
    main()
