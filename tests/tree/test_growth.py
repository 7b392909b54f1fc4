import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benches.baselines import splitting
from mpesr import PrunedTreeClassifier, PrunedTreeRegressor, _core
from mpesr.tree import SplitKind

REGRESSION_CRITERIA = ["squared_error", "poisson"]
CRITERIA = ["gini", "entropy", *REGRESSION_CRITERIA]


def grow_full_tree(X, y, weights=None, criterion="gini", **parameters):
    model_type = PrunedTreeRegressor if criterion in REGRESSION_CRITERIA else PrunedTreeClassifier
    return model_type(alpha=0, criterion=criterion, **parameters).fit(X, y, weights).full_tree_


def assert_same_splits(first, second):
    for name in ("left", "feature", "threshold", "missing_left"):
        assert_array_equal(getattr(first, name), getattr(second, name))


def compute_left_mask(tree, node, values):
    threshold = tree.threshold[node]
    is_left = (
        np.isin(values, tree.left_categories(node))
        if tree.split_kind[node] == SplitKind.CATEGORIES
        else values <= threshold
    )
    return np.where(np.isnan(values), tree.missing_left[node], is_left)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(24))
def test_every_split_equals_brute_force(seed, criterion):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(5, 60)
    X = np.c_[
        rng.normal(size=row_count),
        rng.integers(0, 3, row_count),
        rng.integers(0, 6, row_count),
        rng.integers(0, 3, row_count),
    ]
    X[rng.random(X.shape) < [0, 0.15, 0.4][seed % 3]] = np.nan
    y = (
        rng.normal(size=row_count)
        if criterion == "squared_error"
        else rng.integers(0, rng.integers(2, 6), row_count)
    )
    if criterion == "poisson":
        y = y * rng.random(row_count)
        y[0] = 1
    weights = [
        np.ones(row_count),
        rng.integers(1, 4, row_count),
        rng.random(row_count),
        np.ones(row_count),
    ][seed % 4]
    min_leaf = 3 if seed % 5 == 0 else 1
    tree = grow_full_tree(
        X, y, weights, criterion, categorical_features=[2, 3], min_samples_leaf=min_leaf
    )

    stack, leaves = [(0, np.arange(row_count))], tree.apply(X)
    while stack:
        node, rows = stack.pop()
        targets_and_weights = y[rows].tolist(), weights[rows].tolist()
        frequencies = weights[rows].tolist() if weights.dtype.kind == "i" else None
        min_cost = splitting.find_min_split_cost(
            criterion, X[rows].T.tolist(), {2, 3}, *targets_and_weights, min_leaf, frequencies
        )
        assert tree.n_rows[node] == (sum(frequencies) if frequencies else len(rows))
        assert tree.weight[node] == pytest.approx(weights[rows].sum())
        if tree.left[node] < 0:
            assert min_cost is None or len(set(targets_and_weights[0])) == 1
            assert np.all(leaves[rows] == node)
            continue
        left = compute_left_mask(tree, node, X[rows, tree.feature[node]])
        assert splitting.compute_split_cost(
            criterion, *targets_and_weights, left.tolist()
        ) == pytest.approx(min_cost, abs=1e-8)
        stack += [(tree.left[node], rows[left]), (tree.right[node], rows[~left])]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_node_sizes_match_sklearn_with_6000_rows(criterion):
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(6000, 3)), rng.integers(0, 4, (6000, 2))].astype(np.float32)
    y = np.digitize(X.sum(axis=1) + rng.normal(size=6000), range(7))
    reference_type = (
        DecisionTreeRegressor if criterion in REGRESSION_CRITERIA else DecisionTreeClassifier
    )
    expected = reference_type(criterion=criterion, max_depth=5).fit(X, y).tree_.n_node_samples
    assert_array_equal(grow_full_tree(X, y, None, criterion, max_depth=5).n_rows, expected)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_splits_are_invariant_to_threads_layout_dtype_and_row_order(criterion):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 50, (9000, 8)).astype(float)
    X[rng.random(X.shape) < 0.05] = np.nan
    y, order = rng.integers(0, 3, len(X)), rng.permutation(len(X))
    expected = grow_full_tree(X, y, None, criterion, n_jobs=1)
    for table, target in [
        (X, y),
        (np.asfortranarray(X, np.float32), y),
        (X[order], y[order]),
        (X.astype(">f8")[::-1], y[::-1]),
    ]:
        assert_same_splits(grow_full_tree(table, target, None, criterion, n_jobs=3), expected)


def test_xor_frontier_and_path():
    tree = grow_full_tree([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert_array_equal(tree.frontier().risk * 4, [2, 2, 1, 0])
    assert_array_equal(tree.pruning_path().n_leaves, [4, 1])
    assert_allclose(tree.pruning_path().alphas * 4, [0, 2 / 3])


def test_zero_gain_split_gives_no_negative_alpha():
    path = grow_full_tree(
        np.repeat([[0], [1]], [5, 10], axis=0), [0, 0, 1, 1, 1] * 3, risk="gini"
    ).pruning_path()
    assert (path.alphas.tolist(), path.n_leaves.tolist()) == ([0], [1])


def test_gini_risk_keeps_split_that_error_risk_prunes():
    X, y = np.repeat([[0], [1]], [7, 3], axis=0), [0] * 6 + [1, 0, 0, 1]
    assert grow_full_tree(X, y).prune(alpha=0).n_leaves == 1
    assert_allclose(grow_full_tree(X, y, risk="gini").pruning_path().alphas * 10, [0, 16 / 105])


@pytest.mark.parametrize(
    "pair",
    [(16777216, 16777217), (0, 1e-7), (1, np.nextafter(1, 2)), (1e308, 1.7e308), (0, 5e-324)],
)
def test_thresholds_have_float64_precision(pair):
    X = np.array(pair, float)[:, None]
    assert_array_equal(PrunedTreeClassifier().fit(X, [0, 1]).predict(X), [0, 1])


@pytest.mark.parametrize("weight", [0.1, 1.1])
def test_uniform_weights_equal_no_weights(iris, weight):
    unweighted, weighted = (
        PrunedTreeClassifier().fit(*iris),
        PrunedTreeClassifier().fit(*iris, np.full(150, weight)),
    )
    assert_same_splits(weighted.full_tree_, unweighted.full_tree_)
    assert_same_splits(weighted.tree_, unweighted.tree_)


def test_fit_with_weights_spanning_30_orders_of_magnitude():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 3)), rng.integers(0, 2, 300)
    assert_array_equal(grow_full_tree(X, y, 10.0 ** rng.uniform(-30, 0, 300)).predict(X), y)


def test_missing_only_split():
    tree = grow_full_tree([[np.nan], [np.nan], [1], [2]], [1, 1, 0, 0])
    assert_array_equal(tree.predict([[np.nan], [1e30]]), [1, 0])
    assert tree.split_kind.tolist() == [SplitKind.MISSING, SplitKind.LEAF, SplitKind.LEAF]


@pytest.mark.parametrize("y", [[0, 0, 0, 1], [1, 0, 0, 0]])
def test_missing_value_defaults_to_child_with_larger_weight(y):
    assert grow_full_tree([[0], [1], [2], [3]], y).predict([[np.nan]]) == [0]


def test_multiclass_split_of_14_categories_is_near_optimal():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 14, 150).astype(float)
    y = (rng.integers(0, 4, 14)[x.astype(int)] + (rng.random(150) < 0.4)) % 4
    tree = grow_full_tree(x[:, None], y, categorical_features=[0], max_depth=1)
    targets_and_weights = y.tolist(), [1] * 150
    actual_cost = splitting.compute_split_cost(
        "gini", *targets_and_weights, compute_left_mask(tree, 0, x).tolist()
    )
    assert actual_cost <= 1.001 * splitting.find_min_split_cost(
        "gini", [x.tolist()], {0}, *targets_and_weights
    )


@pytest.mark.parametrize("n_classes", [2, 5])
def test_accuracy_with_3000_noisy_or_informative_categories(n_classes):
    rng = np.random.default_rng(0)
    X = np.c_[rng.random((20_000, 2)), rng.integers(0, 3000, 20_000)]
    noise = rng.random(20_000) < 0.3

    def compute_accuracy(column_count, signal):
        y = np.where(noise, rng.integers(0, n_classes, 20_000), signal.astype(int) % n_classes)
        model = PrunedTreeClassifier(cv=3, categorical_features=[2] if column_count == 3 else None)
        return model.fit(X[:15_000, :column_count], y[:15_000]).score(
            X[15_000:, :column_count], y[15_000:]
        )

    smooth = (X[:, 0] + X[:, 1]) * 2
    assert compute_accuracy(3, smooth) > compute_accuracy(2, smooth) - 0.02
    assert compute_accuracy(3, X[:, 2]) > 0.65


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [6, 7, 14, 15, 30])
def test_category_subset_is_optimal_for_any_class_count(n_classes, criterion):
    rng, y = np.random.default_rng(0), np.arange(200) % n_classes
    X, weights = rng.integers(0, 7, (200, 2)).astype(float), rng.integers(1, 4, 200)
    tree = grow_full_tree(X, y, weights, criterion, categorical_features=[0, 1], max_depth=1)
    targets_and_weights, left = (
        (y.tolist(), weights.tolist()),
        compute_left_mask(tree, 0, X[:, tree.feature[0]]),
    )
    min_cost = splitting.find_min_split_cost(
        criterion, X.T.tolist(), {0, 1}, *targets_and_weights, 1
    )
    assert splitting.compute_split_cost(
        criterion, *targets_and_weights, left.tolist()
    ) == pytest.approx(min_cost, abs=1e-8)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_min_samples_leaf_counts_whole_number_weights(criterion):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=700), rng.integers(0, 3, 700), rng.integers(0, 40, 700)]
    X[rng.random(X.shape) < 0.1] = np.nan
    y, weights = rng.integers(0, 3, 700), rng.integers(1, 6, 700)
    parameters = {"criterion": criterion, "min_samples_leaf": 7, "categorical_features": [2]}
    assert_same_splits(
        grow_full_tree(X, y, weights, **parameters),
        grow_full_tree(X.repeat(weights, axis=0), y.repeat(weights), **parameters),
    )


@pytest.mark.parametrize("category_count", [3, 8, 32, 33, 1000])
def test_noise_categories_lower_r2_by_less_than_0_04(category_count):
    differences = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.normal(size=(6000, 4)), rng.integers(0, category_count, 6000)]
        y = X[:, 0] + X[:, 1] * X[:, 2] + 0.7 * rng.normal(size=6000)
        without_column, with_column = (
            PrunedTreeRegressor(60, categorical_features=categorical)
            .fit(table[:3000], y[:3000])
            .score(table[3000:], y[3000:])
            for table, categorical in [(X[:, :4], None), (X, [4])]
        )
        differences.append(without_column - with_column)
    assert np.mean(differences) < 0.04


def test_significant_categorical_column_is_not_discounted():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=500), rng.integers(0, 10, 500)]
    y = X[:, 0] + X[:, 1] % 3 + rng.normal(size=500)
    parameters = {"categorical_features": [1], "min_samples_leaf": 1}
    actual = PrunedTreeRegressor(8, **parameters).fit(X, y).full_tree_
    assert_same_splits(actual, grow_full_tree(X, y, None, "squared_error", **parameters))


@pytest.mark.parametrize("category_count", [2, 4, 6])
def test_discount_allows_xor_of_categorical_columns(category_count):
    X = np.indices((category_count, category_count)).reshape(2, -1).T.repeat(10, axis=0)
    y = X.sum(axis=1) % 2
    assert_array_equal(PrunedTreeClassifier(categorical_features=[0, 1]).fit(X, y).predict(X), y)


@pytest.mark.parametrize("repeat_count", [1, 30])
def test_discount_allows_three_categories_that_determine_three_classes(repeat_count):
    y = np.arange(3).repeat(repeat_count)
    model = PrunedTreeClassifier(3, categorical_features=[0]).fit(y[:, None], y)
    assert_array_equal(model.predict(y[:, None]), y)


def test_choose_thresholds_equals_fitted_thresholds(iris):
    tree = grow_full_tree(*iris)
    is_split = tree.split_kind == SplitKind.THRESHOLD
    below, above = tree.splits.neighbors[is_split].T
    assert_array_equal(_core.choose_thresholds(below, above, False), tree.threshold[is_split])
    assert np.all(np.abs(tree.threshold[is_split] - (below + above) / 2) <= (above - below) / 3.999)
    with pytest.raises(ValueError, match="below < above"):
        _core.choose_thresholds(above, below, False)
