"""Shapley values, decision paths, and the statistics of each leaf on new rows."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import roots_sh_legendre

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, ArrayInput, FloatArray, IntArray
from mpesr._data.schema import TreeMatrix
from mpesr._data.targets import check_regression_targets, encode_held_out_labels
from mpesr._display.records import Records
from mpesr.tree._predictive_tree import PredictiveTree
from mpesr.tree._text import TreeFormatter


@cache
def _compute_quadrature(degree: int) -> tuple[FloatArray, FloatArray]:
    """Return the Gauss-Legendre rule on [0, 1] that integrates polynomials of `degree` exactly."""
    points, weights = roots_sh_legendre(degree // 2 + 1)
    return points, weights


def compute_contributions(
    tree: PredictiveTree, matrix: TreeMatrix, context: ExecutionContext
) -> FloatArray:
    # A path has at most this many distinct columns; the degree of the integrand is one less.
    column_count = min(tree.depth, int(np.count_nonzero(np.bincount(tree.feature + 1)[1:])))
    value = tree.value.reshape(tree.n_nodes, -1)
    with tree.schema.label_errors():
        contributions = _core.tree.compute_contributions(
            context, matrix, tree, value, *_compute_quadrature(max(0, column_count - 1))
        )
    return contributions.reshape(len(contributions), -1, *tree.value.shape[1:])


def compute_paths(tree: PredictiveTree, leaves: IntArray, context: ExecutionContext) -> Any:
    paths = _core.tree.list_paths(context, tree.left, tree.right, leaves)
    ones = np.ones(len(paths.nodes), np.int32)
    return sparse.csr_array((ones, paths.nodes, paths.starts), (len(leaves), tree.n_nodes))


def evaluate_leaves(
    tree: PredictiveTree, leaves: IntArray, y: ArrayInput, sample_weight: ArrayInput
) -> Records:
    formatter, weights = TreeFormatter(tree), parameters.check_weights(sample_weight, len(leaves))
    weights = np.ones(len(leaves)) if weights is None else weights

    def sum_by_leaf(values: Any) -> FloatArray:
        return np.bincount(leaves, weights * values, tree.n_nodes).astype(float)

    totals = sum_by_leaf(1)
    rows = np.bincount(leaves, minlength=tree.n_nodes) if sample_weight is None else totals
    columns: dict[str, Array] = {"rows": rows, "share": totals / totals.sum()}
    with np.errstate(invalid="ignore"):
        if tree.classes is None:
            targets = check_regression_targets(y, len(leaves))
            means = columns["mean"] = sum_by_leaf(targets) / totals
            columns["std"] = np.sqrt(
                sum_by_leaf(np.nan_to_num(targets - means[leaves]) ** 2) / totals
            )
        else:
            labels = encode_held_out_labels(y, len(leaves), tree.classes)
            for index, name in enumerate(formatter.class_names):
                counts = sum_by_leaf(labels == index)
                rates = counts / totals
                columns[f"count({name})"], columns[f"rate({name})"] = (
                    counts.astype(rows.dtype),
                    rates,
                )
                columns[f"lift({name})"] = rates / (counts.sum() / totals.sum())
    return Records(
        record | {key: values.item(record["node"]) for key, values in columns.items()}
        for record in formatter.create_rules(complete=False)
    )
