"""The data of a decision tree, and prediction in O(rows · depth).

Display and export depend on this class, and `DecisionTree` adds their methods to it.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import ExecutionContext, get_context
from mpesr._base.typing import Array, ArrayInput, BoolArray, FloatArray, IntArray
from mpesr._data.schema import FeatureSchema, TreeMatrix
from mpesr._serialization import array_of, stored
from mpesr.tree._splits import Splits
from mpesr.tree._statistics import ClassStatistics, NodeStatistics, RegressionStatistics
from mpesr.tree._tasks import ClassificationTask, RegressionTask, Task
from mpesr.tree._tree import Tree, check_shapes, set_read_only

#: Beyond this strength every estimate equals the root's, and products with weights may overflow.
MAX_SMOOTHING = 1e18


class TreeComponents(NamedTuple):
    """What growth or import determines. The risks and the estimates follow from it."""

    left: IntArray
    right: IntArray
    splits: Splits
    statistics: NodeStatistics
    task: Task
    schema: FeatureSchema
    classes: Array | None


class PredictiveTree(Tree):
    """A `Tree` with a split and an estimate at each node."""

    splits: Splits = stored("splits", Splits)
    statistics: NodeStatistics = stored("statistics", ClassStatistics, RegressionStatistics)
    schema: FeatureSchema = stored("schema", FeatureSchema)
    #: "gini", "entropy", "squared_error" or "poisson".
    criterion: str = stored("criterion", str)
    #: The criterion at each node, times the node's fraction of the root's weight.
    impurity: FloatArray = stored("impurity", array_of(np.float64))
    has_loss_matrix: bool = stored("has_loss_matrix", bool)
    #: The number of rows with which each estimate is pulled towards its parent's.
    smoothing: float = stored("smoothing", float)
    # The remaining fields are None for regression.
    classes: Array | None = stored("classes", array_of(None), None)
    #: The index in `classes` of each node's prediction.
    predicted_class: Array | None = stored("predicted_class", array_of(np.uint16), None)
    #: Added to each node's class weights, in models that were stored in format 1.
    pseudo_counts: FloatArray | None = stored("pseudo_counts", array_of(np.float64), None)

    @classmethod
    def _from_components(
        cls,
        components: TreeComponents,
        risks: _core.tree.NodeRisks,
        smoothing: float = 0.0,
        predicted_class: IntArray | None = None,
    ) -> Self:
        """By default `predicted_class` is the class of minimum expected loss."""
        left, right, splits, statistics, task, schema, classes = components
        has_loss_matrix = False
        if isinstance(task, ClassificationTask):
            has_loss_matrix = task.loss_matrix is not None
            if predicted_class is None:
                predicted_class = _core.tree.estimate_nodes(
                    left, right, task=task, statistics=statistics, smoothing=smoothing
                ).predicted_class
        return cls._from_attributes(
            **vars(Tree.from_arrays(left, right, risks.risk, risks.scale, task.risk_name)),
            splits=splits,
            statistics=statistics,
            schema=schema,
            criterion=task.criterion,
            impurity=risks.impurity,
            has_loss_matrix=has_loss_matrix,
            classes=None if classes is None else classes.copy(),
            predicted_class=None if predicted_class is None else predicted_class.astype(np.uint16),
            smoothing=smoothing,
            pseudo_counts=None,
        )

    @property
    def split_kind(self) -> NDArray[np.int8]:
        """The `SplitKind` of each node."""
        return self.splits.split_kind

    @property
    def feature(self) -> IntArray:
        """The index of the column that each node splits on, or -1 at a leaf."""
        return self.splits.feature

    @property
    def threshold(self) -> FloatArray:
        """Values <= threshold go left. NaN at leaves and categorical splits."""
        return self.splits.threshold

    @property
    def missing_left(self) -> BoolArray:
        """Whether a missing value goes left at each node."""
        return self.splits.missing_left

    @property
    def n_rows(self) -> IntArray:
        """The number of training rows in each node. A whole-number weight counts as that many."""
        return self.statistics.n_rows

    @property
    def weight(self) -> FloatArray:
        """The training weight in each node."""
        return self.statistics.weight

    @cached_property
    def value(self) -> FloatArray:
        """Each node's class probabilities, of shape (n_nodes, n_classes), or its mean."""
        statistics = self.statistics
        if self.smoothing:
            # A pruning keeps every node's ancestors, so it gives the full tree's estimates.
            task = (
                RegressionTask() if self.classes is None else ClassificationTask(len(self.classes))
            )
            estimates = _core.tree.estimate_nodes(
                self.left, self.right, task=task, statistics=statistics, smoothing=self.smoothing
            )
            return set_read_only(estimates.value)
        if isinstance(statistics, RegressionStatistics):
            return statistics.mean
        # NumPy's order of summation gives the probabilities of format 1 models to the last bit.
        pseudo_counts = 0.0 if self.pseudo_counts is None else self.pseudo_counts
        weights: FloatArray = statistics.class_weights + pseudo_counts
        weights /= weights.sum(axis=1, keepdims=True)
        return set_read_only(weights)

    @cached_property
    def node_predictions(self) -> Array:
        """Each node's class label, or its mean."""
        if self.classes is None or self.predicted_class is None:
            return self.value
        return set_read_only(self.classes.take(self.predicted_class))

    @cached_property
    def _predictor(self) -> _core.tree.TreePredictor:
        return _core.tree.TreePredictor(self.left, self.right, self.splits)

    def left_categories(self, node: int) -> list[Any]:
        """Return the categories that a categorical split sends left. All others go right.

        Parameters
        ----------
        node : int

        Returns
        -------
        categories : list
            Empty for the other kinds of node.
        """
        categories = self.schema[int(self.feature[node])].categories
        return [categories[code] for code in self.splits.get_left_codes(node)]

    def feature_importances(self) -> FloatArray:
        """Return each column's fraction of the impurity that the splits remove.

        Returns
        -------
        importances : ndarray of shape (n_features,)
        """
        return _core.tree.compute_feature_importances(
            self.left, self.right, self.feature, self.impurity, self.schema.n_features
        )

    def apply(self, X: ArrayInput) -> IntArray:
        """Return the node index of each row's leaf.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)

        Returns
        -------
        leaves : ndarray of shape (n_rows,)
        """
        return self._find_leaves(self.schema.encode_for_trees(X), get_context())

    def predict(self, X: ArrayInput) -> Array:
        """Return each row's class label, or its mean.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)

        Returns
        -------
        predictions : ndarray of shape (n_rows,)
        """
        return self.node_predictions.take(self.apply(X))

    def predict_proba(self, X: ArrayInput) -> FloatArray:
        """Return each row's class probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)

        Raises
        ------
        TypeError
            If this is a regression tree.
        """
        if self.classes is None:
            raise TypeError("a regression tree has no class probabilities")
        return self._predict_probabilities(self.schema.encode_for_trees(X), get_context())

    def _find_leaves(self, matrix: TreeMatrix, context: ExecutionContext) -> IntArray:
        with self.schema.label_errors():
            return self._predictor.find_leaves(context, matrix)

    def _predict_probabilities(self, matrix: TreeMatrix, context: ExecutionContext) -> FloatArray:
        with self.schema.label_errors():
            return self._predictor.predict_values(context, matrix, self.value)

    def _take_nodes(self, indices: IntArray, is_leaf: BoolArray) -> dict[str, Any]:
        predicted_class = self.predicted_class
        return super()._take_nodes(indices, is_leaf) | {
            "splits": self.splits.take_nodes(indices, is_leaf),
            "statistics": self.statistics.take_nodes(indices),
            "impurity": self.impurity[indices],
            "predicted_class": None if predicted_class is None else predicted_class[indices],
        }

    def _validate_fields(self) -> None:
        super()._validate_fields()
        self._predictor  # noqa: B018 (its constructor validates the splits)
        check_shapes(self.left.shape, impurity=self.impurity, n_rows=self.n_rows)
        parameters.check_number("smoothing", self.smoothing, max_value=MAX_SMOOTHING)
        self._validate_estimates()
        if self.feature.max() >= self.schema.n_features:
            raise ValueError(
                f"a node splits on column {self.feature.max()}, but the tree has "
                f"{self.schema.n_features} columns"
            )
        columns = np.repeat(self.feature, self.splits.n_categories).tolist()
        category_counts = [len(self.schema[column].categories) for column in columns]
        if np.any(self.splits.categories >= category_counts):
            raise ValueError("a split has a category code that is out of range for its column")

    def _validate_estimates(self) -> None:
        statistics, classes, predicted_class = self.statistics, self.classes, self.predicted_class
        if isinstance(statistics, RegressionStatistics):
            if any(each is not None for each in (classes, predicted_class, self.pseudo_counts)):
                raise ValueError("a regression tree has classes, predicted_class or pseudo_counts")
            check_shapes(self.left.shape, **vars(statistics))
            return
        if classes is None or predicted_class is None:
            raise ValueError("a classification tree lacks classes or predicted_class")
        check_shapes(self.left.shape, predicted_class=predicted_class)
        check_shapes((self.n_nodes, len(classes)), class_weights=statistics.class_weights)
        check_shapes(classes.shape, pseudo_counts=self.pseudo_counts)
        if predicted_class.max() >= len(classes):
            raise ValueError(
                f"a node predicts class {predicted_class.max()}, but the tree has "
                f"{len(classes)} classes"
            )
