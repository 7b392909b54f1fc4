"""The held-out rows that select the size of a pruned model."""

from copy import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import pdtr
from sklearn.utils.class_weight import compute_sample_weight

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.typing import Array, ArrayInput, FloatArray, IntArray, RowIndices
from mpesr._data.targets import check_regression_targets, count_rows, encode_held_out_labels
from mpesr._data.weights import ValidationTotals, compute_weight_scale, get_weighted_rows
from mpesr._model_selection import (
    LOSS_NAMES,
    RULES,
    Frontier,
    Loss,
    Rule,
    SizeCurve,
    resolve_scoring,
    select_size,
)
from mpesr._model_selection.losses import PROPER_LOSSES
from mpesr.tree import ClassificationTask, RegressionTask

#: rule="1se" estimates the error of paired differences from this many batches of rows.
BATCH_COUNT = 20
#: Rows are taken to include the training rows if new rows would fill every leaf with a probability
#: below exp(-12), about 6e-6.
MIN_EXPECTED_SHORTFALLS = 12
TRAINING_ROWS_MESSAGE = (
    "X and y include the rows that the model was fitted on, which would select an overfitted size; "
    "pass held-out rows, or only n_leaves or alpha"
)


def _includes_training_rows(model: Any, leaves: IntArray, target: Array) -> bool:
    """Return whether every leaf gets as many rows as in training, which new rows would not do."""
    expected_shortfalls = 0.0
    for estimator, row_leaves in zip(getattr(model, "estimators_", [model]), leaves.T, strict=True):
        tree = estimator.tree_
        is_leaf, counts = tree.children_left < 0, np.bincount(row_leaves, minlength=tree.node_count)
        train_counts = tree.n_node_samples[is_leaf]
        if np.any(counts[is_leaf] < train_counts):
            return False
        # On a designed grid, new rows can repeat X with other targets.
        is_singleton = counts[row_leaves] == 1
        values = tree.value[row_leaves[is_singleton], 0]
        predictions = values.argmax(axis=1) if hasattr(model, "classes_") else values[:, 0]
        if not np.allclose(predictions, target[is_singleton]):
            return False
        mean_counts = train_counts * len(target) / train_counts.sum()
        expected_shortfalls += pdtr(train_counts - 1, mean_counts).sum()
    return expected_shortfalls >= MIN_EXPECTED_SHORTFALLS


def _compute_class_factors(model: Any, classes: Array | None, labels: Array) -> FloatArray:
    """Return the factor that the model's `class_weight` puts on each row; 1 if it is unseen."""
    class_weight = getattr(model, "class_weight", None)
    if class_weight is None or classes is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str):
        is_known, row_factors = labels < len(classes), np.ones(len(labels))
        row_factors[is_known] = compute_sample_weight("balanced", labels[is_known])
        return row_factors
    factors = [class_weight.get(label, 1) for label in classes.tolist()]
    return np.array([*factors, 1], float)[labels]


class ValidationSet(NamedTuple):
    #: Of shape (rows, trees). It has no columns before `route_rows`.
    leaves: IntArray
    #: Indices into the model's classes, or float64 values. The next index is any unseen class.
    target: Array
    #: It counts the unseen classes, if there are any, as one further class.
    task: ClassificationTask | RegressionTask
    weights: FloatArray
    #: `weights` times the class weights of the model.
    combined_weights: FloatArray
    loss: Loss | Literal["squared_error"]
    rule: Rule

    @classmethod
    def from_inputs(
        cls,
        model: Any,
        classes: Array | None,
        X: ArrayInput,
        y: ArrayInput,
        sample_weight: ArrayInput,
        scoring: str,
        rule: Rule,
    ) -> Self:
        row_count = count_rows(X)
        loss: Loss | Literal["squared_error"] = "squared_error"
        task: ClassificationTask | RegressionTask = RegressionTask()
        if classes is not None:
            # Among an ensemble's many candidates, the least error rate is mostly noise.
            loss = resolve_scoring(scoring, "error" if hasattr(model, "tree_") else "brier")
            target: Array = encode_held_out_labels(y, row_count, classes)
            task = ClassificationTask(max(len(classes), int(target.max()) + 1))
        else:
            parameters.check_option("scoring", scoring, ("auto", "squared_error"))
            target = check_regression_targets(y, row_count)
        weights = parameters.check_weights(sample_weight, row_count)
        rule = parameters.check_option("rule", rule, RULES)
        weights = np.ones(row_count) if weights is None else weights / compute_weight_scale(weights)
        combined_weights = weights * _compute_class_factors(model, classes, target)
        leaves = np.empty((row_count, 0), np.int64)
        return cls(leaves, target, task, weights, combined_weights, loss, rule)

    def route_rows(self, model: Any, X: ArrayInput) -> Self:
        """Return a copy with the rows' leaves in a scikit-learn tree or forest."""
        if sparse.issparse(X):
            # scikit-learn's trees refuse 64-bit indices.
            X = X.tocsr(copy=True)
            X.indices, X.indptr = sparse.safely_cast_index_arrays(X)
        leaves = model.apply(X).reshape(len(self.target), -1).astype(np.int64, copy=False)
        if _includes_training_rows(model, leaves, self.target):
            raise ValueError(TRAINING_ROWS_MESSAGE)
        return self._replace(leaves=leaves)

    def sum_losses(self, outputs: FloatArray) -> FloatArray:
        """Return the loss sums of probabilities or predicted values, for each of `split_rows`."""
        if isinstance(self.task, RegressionTask):
            losses = proper_losses = (outputs - self.target) ** 2
            errors = np.zeros(len(losses))
        else:
            probabilities = np.zeros((len(outputs), self.task.n_classes))
            probabilities[:, : outputs.shape[1]] = outputs
            losses, errors, proper_losses = (
                _core.compute_row_losses(probabilities, self.target, name)
                for name in (self.loss, "error", PROPER_LOSSES[self.loss])
            )
        terms = np.column_stack([losses, losses**2, errors, proper_losses])
        return np.array([self.combined_weights[rows] @ terms[rows] for rows in self.split_rows()])

    def get_node_values(self, estimator: Any) -> FloatArray:
        """Return the prediction of each node of a tree. An unseen class has probability 0."""
        values = estimator.tree_.value[:, 0]
        if isinstance(self.task, RegressionTask):
            return np.ascontiguousarray(values[:, 0])
        if self.target.max() == values.shape[1]:
            values = np.pad(values, ((0, 0), (0, 1)))
        return np.ascontiguousarray(values)

    def split_rows(self) -> list[RowIndices]:
        """Return the batches of rows for which `select_size` needs loss sums."""
        rows = get_weighted_rows(len(self.target), self.combined_weights)
        batch_count = min(BATCH_COUNT, len(rows)) if self.rule == "1se" else 1
        return [rows[start::batch_count] for start in range(batch_count)]

    def select_size(self, frontier: Frontier, batch_losses: list[FloatArray]) -> Frontier:
        curve = SizeCurve(
            replace(frontier, loss_name=LOSS_NAMES[self.loss]), batch_losses, loss=self.loss
        )
        totals = ValidationTotals.from_rows(self.split_rows(), self.weights, self.combined_weights)
        return select_size(curve, totals, self.rule)
