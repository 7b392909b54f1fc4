import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benches.baselines import pruning
from mpesr import PrunedTreeClassifier, TooLargeError, Tree


def make_random_children(rng, leaf_count):
    """Return the children of a random tree with shuffled node indices."""
    left, right, leaves = [-1], [-1], [0]
    while len(leaves) < leaf_count:
        node = leaves.pop(rng.integers(len(leaves)))
        left[node], right[node] = len(left), len(left) + 1
        leaves += [len(left), len(left) + 1]
        left += [-1, -1]
        right += [-1, -1]
    new_indices = np.array([0, *rng.permutation(np.arange(1, len(left))), -1], int)
    old_indices = np.argsort(new_indices[:-1])
    return new_indices[np.array(left)[old_indices]].tolist(), new_indices[
        np.array(right)[old_indices]
    ].tolist()


def make_random_risks(rng, left, right, kind):
    risk = [Fraction(int(rng.integers(-3 if kind == "any" else 0, 5))) for _ in left]
    if kind != "any":
        for node in reversed(pruning.list_preorder(left, right)):
            if left[node] >= 0:
                risk[node] += risk[left[node]] + risk[right[node]]
    return [value / (21 if kind == "fractions" else 1) for value in risk]


def make_chain(leaf_count):
    nodes = np.arange(2 * leaf_count - 1)
    is_split = (nodes % 2 == 0) & (nodes < nodes[-1])
    risk = np.where(is_split, (leaf_count - nodes // 2) ** 2, 0)
    return Tree(np.where(is_split, nodes + 1, -1), np.where(is_split, nodes + 2, -1), risk)


@pytest.mark.parametrize("kind", ["counts", "fractions", "any"])
@pytest.mark.parametrize("seed", range(40))
def test_every_pruning_equals_enumeration(seed, kind):
    rng = np.random.default_rng(seed)
    left, right = make_random_children(rng, rng.integers(1, 11))
    risk = make_random_risks(rng, left, right, kind)
    tree, prunings = Tree(left, right, risk), pruning.enumerate_prunings(left, right, risk)
    frontier, path = tree.frontier(), tree.pruning_path()

    for max_leaves in range(1, tree.n_leaves + 1):
        optimum = min(each for each in prunings if each[1] <= max_leaves)
        assert tuple(tree.prune(n_leaves=max_leaves).node_ids) == optimum[3]
        assert frontier.risk[max_leaves - 1] == pytest.approx(optimum[0], abs=1e-12)
        assert_allclose(tree.frontier(max_leaves).risk, frontier.risk[:max_leaves])

    expected_path = pruning.compute_path(left, right, risk)
    assert_allclose(
        np.c_[path.alphas, path.n_leaves, path.risk], np.array(expected_path, float), atol=1e-12
    )
    assert_allclose(frontier.breakpoints(), path.alphas[1:])
    for alpha in [entry[0] + step for entry in expected_path for step in (0, Fraction(1, 1000))]:
        optimum = min(prunings, key=lambda each: (each[0] + alpha * each[1], each[1]))
        assert tuple(tree.prune(alpha=float(alpha)).node_ids) == optimum[3]
        assert tuple(pruning.prune_at_alpha(left, right, risk, alpha)[0]) == optimum[3]
        assert frontier.select(float(alpha)) == optimum[1]


@pytest.mark.parametrize("risk", ["error", "gini", "entropy"])
def test_large_tree_matches_baselines(risk):
    rng = np.random.default_rng(0)
    model = PrunedTreeClassifier(alpha=0, risk=risk).fit(
        rng.random((2500, 3)), rng.integers(3, size=2500)
    )
    tree = model.full_tree_
    expected = pruning.compute_frontier(tree.left.tolist(), tree.right.tolist(), tree.risk.tolist())
    assert_allclose(tree.frontier().risk, expected, atol=1e-13)
    path = tree.pruning_path()
    assert path.alphas[0] == 0
    assert np.all(np.diff(path.alphas) > 0)
    assert [tree.prune(alpha=alpha).n_leaves for alpha in path.alphas] == path.n_leaves.tolist()
    assert_allclose(tree.frontier().risk[path.n_leaves - 1], path.risk, atol=1e-13)


def test_optimal_prunings_need_not_be_nested():
    tree = Tree(
        [1, 3, 5, -1, -1, 7, -1, -1, -1],
        [2, 4, 6, -1, -1, 8, -1, -1, -1],
        [20, 3, 5, 0, 0, 5, 0, 0, 0],
    )
    assert_array_equal(tree.frontier().risk, [20, 8, 5, 3, 0])
    assert not set(tree.prune(n_leaves=3).node_ids) <= set(tree.prune(n_leaves=4).node_ids)
    assert_array_equal(tree.prune(n_leaves=4).prune(n_leaves=2).node_ids, [0, 1, 2])


def test_large_node_risk_does_not_reduce_precision():
    tree = Tree([1, 2, -1, -1, -1], [4, 3, -1, -1, -1], [3.3, 1e30, 0.1, 0.1, 0.1])
    assert_allclose(tree.pruning_path().alphas, [0, 1.5])
    assert_allclose(tree.frontier().risk, [3.3, 3.3, 0.3])


def test_prune_chain_of_6000_leaves():
    tree = make_chain(6000)
    assert tree.depth == 5999
    assert tree.prune(n_leaves=5000).total_risk == tree.frontier().risk[4999] == 1001**2


def test_frontier_of_deep_chain_requires_max_leaves():
    tree = make_chain(400_000)
    with pytest.raises(TooLargeError, match="too deep"):
        tree.frontier()
    assert len(tree.frontier(50).sizes) == 50


def test_tree_copies_inputs_and_is_read_only_and_picklable():
    risk = np.array([3.0, 1, 1])
    tree = Tree([1, -1, -1], [2, -1, -1], risk)
    risk[0] = 0
    assert pickle.loads(pickle.dumps(tree)).prune(alpha=0.5).n_leaves == 2
    with pytest.raises(ValueError, match="read-only"):
        tree.left[0] = 5


@pytest.mark.parametrize(
    ("left", "right", "risk", "message"),
    [
        ([1, 0, -1], [2, 2, -1], [1, 1, 1], "cycle"),
        ([1, -1], [1, -1], [1, 1], "shared child"),
        ([-1, 2, 1], [-1, 1, 2], [1, 1, 1], "unreachable"),
        ([1, -1, -1], [7, -1, -1], [1, 1, 1], "out of range"),
        ([1, -1, -1], [-2, -1, -1], [1, 1, 1], "out of range"),
        ([1, -1], [-1, -1], [1, 1], "one child"),
        ([1.5, -1, -1], [2, -1, -1], [1, 1, 1], "integer"),
        ([1, -1, -1], [2, -1, -1], [1, np.nan, 1], "NaN"),
        ([1, -1, -1], [2, -1, -1], [1, 1e308, 1], "finite"),
        ([1, -1, -1], [2, -1, -1], [1, 1], "length"),
        ([1, -1, -1], [2, -1], [1, 1, 1], "length"),
        ([[-1]], [[-1]], [[1]], "dimensional"),
        ([], [], [], "empty"),
        (["a"], [-1], [1], "numbers"),
    ],
)
def test_invalid_tree_arrays_raise(left, right, risk, message):
    with pytest.raises(ValueError, match=message):
        Tree(left, right, risk)


@pytest.mark.parametrize(
    "arguments", [{}, {"alpha": -1}, {"alpha": np.nan}, {"n_leaves": 0}, {"n_leaves": 2.5}]
)
def test_invalid_prune_arguments_raise(arguments):
    with pytest.raises(ValueError, match=r"alpha|n_leaves"):
        make_chain(3).prune(**arguments)


def test_large_internal_risk_does_not_affect_path():
    tree = Tree(
        [1, 3, 5, -1, -1, -1, -1], [2, 4, 6, -1, -1, -1, -1], [1.2e-15, 1e18, 0.8, 0, 0, 0, 0]
    )
    path = tree.pruning_path()
    assert path.alphas[1] == pytest.approx(4e-16, rel=1e-12, abs=0)
    assert [tree.prune(alpha).n_leaves for alpha in path.alphas] == path.n_leaves.tolist() == [4, 1]
