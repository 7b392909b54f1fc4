"""The pruning kernels: against scikit-learn, against pure Python, and by tree size."""

from functools import partial

import numpy as np

import mpesr
from benches import data
from benches.baselines import pruning
from benches.case import Case, Trial


def grow_waveform_tree(n_rows, risk="error"):
    return (
        mpesr.PrunedTreeClassifier(alpha=0, risk=risk).fit(*data.make_waveform(n_rows)).full_tree_,
    )


def make_plain_tree(n_rows):
    """Return the waveform tree as a `Tree` whose risks are misclassification counts."""
    (tree,) = grow_waveform_tree(n_rows)
    return (mpesr.Tree(tree.left, tree.right, np.rint(tree.risk * n_rows)),)


def grow_noisy_tree(n_leaves, risk):
    """Grow a tree of about `n_leaves` leaves on labels of which 30% are flipped."""
    rng = np.random.default_rng(0)
    X = rng.random((int(n_leaves * 3.63), 4), dtype=np.float32)
    y = (X[:, 0] + X[:, 1] > 1) ^ (rng.random(len(X)) < 0.3)
    return (mpesr.PrunedTreeClassifier(alpha=0, risk=risk).fit(X, y).full_tree_,)


def make_chain_tree(n_leaves):
    nodes = np.arange(2 * n_leaves - 1)
    is_internal = (nodes % 2 == 0) & (nodes < nodes[-1])
    risk = np.where(is_internal, (n_leaves - nodes // 2) ** 1.5, 0).round()
    return (
        mpesr.Tree(
            np.where(is_internal, nodes + 1, -1), np.where(is_internal, nodes + 2, -1), risk
        ),
    )


def create_path_trial(tree):
    return Trial(
        tree.pruning_path, lambda path: f"{len(path.alphas)} trees, of {tree.n_leaves} leaves"
    )


def create_frontier_trial(tree):
    return Trial(tree.frontier, lambda frontier: f"{len(frontier.sizes)} sizes")


def make_prune_contender(**parameters):
    return lambda tree: Trial(
        partial(tree.prune, **parameters), lambda subtree: f"{subtree.n_leaves} leaves"
    )


def create_sklearn_path_trial(tree):
    from sklearn.tree._tree import ccp_pruning_path

    # Exported rather than refitted, so that both prune the same tree.
    exported = tree.to_sklearn().tree_
    return Trial(
        partial(ccp_pruning_path, exported), lambda path: f"{len(path['ccp_alphas'])} steps"
    )


def make_python_contender(kernel, format_quality, *arguments):
    def create_trial(tree):
        lists = tree.left.tolist(), tree.right.tolist(), tree.risk.tolist()
        return Trial(partial(kernel, *lists, *arguments), format_quality)

    return create_trial


def generate_cases():
    yield Case(
        "every size and the path, waveform-1e6",
        partial(grow_waveform_tree, 1_000_000),
        {
            "mpesr, every size, error risk": create_frontier_trial,
            "mpesr, path, error risk": create_path_trial,
            "scikit-learn, path, Gini risk": create_sklearn_path_trial,
        },
    )
    yield Case(
        "every size and the path, waveform-1e6, Gini risk",
        partial(grow_waveform_tree, 1_000_000, "gini"),
        {"mpesr, every size": create_frontier_trial, "mpesr, path": create_path_trial},
    )
    load_large_tree = partial(make_plain_tree, 1_000_000)
    python_prune = make_python_contender(
        pruning.prune_at_alpha, lambda result: f"{(len(result[0]) + 1) // 2} leaves", 2.0
    )
    yield Case(
        "kernel: one alpha",
        load_large_tree,
        {"mpesr": make_prune_contender(alpha=2.0), "pure Python": python_prune},
    )
    python_path = make_python_contender(
        pruning.compute_path, lambda entries: f"{len(entries)} trees"
    )
    yield Case(
        "kernel: path", load_large_tree, {"mpesr": create_path_trial, "pure Python": python_path}
    )
    python_frontier = make_python_contender(
        pruning.compute_frontier, lambda risks: f"{len(risks)} sizes"
    )
    yield Case(
        "kernel: every size",
        partial(make_plain_tree, 100_000),
        {"mpesr": create_frontier_trial, "pure Python": python_frontier},
    )
    for risk in ["error", "gini"]:
        for n_leaves in [10_000, 100_000, 1_000_000]:
            yield Case(
                f"scaling: {n_leaves:,} leaves, {risk}",
                partial(grow_noisy_tree, n_leaves, risk),
                {"mpesr, path": create_path_trial, "mpesr, every size": create_frontier_trial},
            )
    yield Case(
        "scaling: a chain of 100,000 leaves",
        partial(make_chain_tree, 100_000),
        {
            "mpesr, path": create_path_trial,
            "mpesr, every size": create_frontier_trial,
            "mpesr, 90,000 leaves": make_prune_contender(n_leaves=90_000),
        },
    )
