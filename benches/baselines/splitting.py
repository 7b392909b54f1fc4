"""The best split of a node, by exhaustive search."""

import itertools
import math


def compute_impurity(criterion, y, weights):
    """Return the impurity of `y` multiplied by the sum of `weights`.

    The Poisson deviance is infinite if `y` sums to zero, because such a child is not allowed.
    """
    total = sum(weights)
    if criterion == "squared_error":
        mean = sum(w * value for value, w in zip(y, weights, strict=True)) / total
        return sum(w * (value - mean) ** 2 for value, w in zip(y, weights, strict=True))
    if criterion == "poisson":
        mean = sum(w * value for value, w in zip(y, weights, strict=True)) / total
        pairs = zip(y, weights, strict=True)
        terms = [w * value * math.log(value / mean) for value, w in pairs if value > 0]
        return 2 * sum(terms) if mean > 0 else math.inf
    counts = [sum(w for value, w in zip(y, weights, strict=True) if value == c) for c in set(y)]
    if criterion == "gini":
        return total - sum(count * count for count in counts) / total
    return sum(count * math.log2(total / count) for count in counts)


def compute_split_cost(criterion, y, weights, goes_left):
    children = [
        [row for row, left in enumerate(goes_left) if left == side] for side in (True, False)
    ]
    return sum(
        compute_impurity(criterion, [y[i] for i in rows], [weights[i] for i in rows])
        for rows in children
    )


def enumerate_splits(column, categorical):
    """Yield the `goes_left` mask of every split of `column`. NaN is missing."""
    values = sorted({value for value in column if not math.isnan(value)})
    if categorical:
        sizes = range(len(values) + 1)
        subsets = [set(part) for size in sizes for part in itertools.combinations(values, size)]
    else:
        subsets = [set(values[:end]) for end in range(len(values) + 1)]
    for subset, missing_left in itertools.product(subsets, (False, True)):
        yield [missing_left if math.isnan(value) else value in subset for value in column]


def find_min_split_cost(criterion, columns, categorical, y, weights, min_leaf=1, frequencies=None):
    """Return the minimum weighted impurity after one split, or None if no split is valid.

    `min_leaf` bounds each child's sum of `frequencies`, which default to 1 per row.
    """
    frequencies = frequencies or [1] * len(y)
    max_size = sum(frequencies) - min_leaf
    costs = [
        compute_split_cost(criterion, y, weights, goes_left)
        for index, column in enumerate(columns)
        for goes_left in enumerate_splits(column, index in categorical)
        if min_leaf <= sum(itertools.compress(frequencies, goes_left)) <= max_size
    ]
    return min(filter(math.isfinite, costs), default=None)
