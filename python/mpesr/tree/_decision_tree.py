"""The public decision tree: prediction, pruning, display and conversion."""

from copy import replace
from typing import Any, Self

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import ExecutionContext, get_context
from mpesr._base.typing import ArrayInput, Axes, IntArray
from mpesr._data.schema import TreeMatrix
from mpesr._data.table import convert_to_one_row
from mpesr._serialization import replace_fields
from mpesr.tree._categories import drop_unused_categories
from mpesr.tree._explainable import ExplainableTree
from mpesr.tree._plot import plot_tree
from mpesr.tree._predictive_tree import PredictiveTree
from mpesr.tree._tasks import Risk
from mpesr.tree._text import Names, TreeFormatter
from mpesr.tree.sklearn.exporter import compute_float32_thresholds, export_tree
from mpesr.tree.sklearn.importer import import_components, import_predicted_classes


class DecisionTree(ExplainableTree, PredictiveTree, tag="decision_tree"):
    """A `Tree` that predicts. Its risks and alphas are per unit of training weight.

    It comes from a fitted estimator's `tree_` and `full_tree_`, or from `from_sklearn`. A pruning
    holds only the categories that it needs to predict and to print.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,), or None for regression
    criterion : {"gini", "entropy", "squared_error", "poisson"}
    smoothing : float
        The number of rows with which each node's `value` is pulled towards its parent's.
    impurity : ndarray of shape (n_nodes,)
        The criterion at each node, times the node's fraction of the root's weight.

    See Also
    --------
    PrunedTreeClassifier, PrunedTreeRegressor : Grow a tree and select its size.

    Examples
    --------
    >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
    >>> model = sklearn.tree.DecisionTreeClassifier(random_state=0).fit(X, y)
    >>> mpesr.DecisionTree.from_sklearn(model).pruning_path().n_leaves
    array([9, 7, 4, 3, 2, 1])
    """

    def __init__(self) -> None:
        raise TypeError("a DecisionTree comes from a fitted estimator or from from_sklearn")

    @classmethod
    def from_sklearn(cls, model: Any, risk: Risk | None = None) -> Self:
        """Import a fitted scikit-learn tree, with the same node indices and the same routing.

        Parameters
        ----------
        model : DecisionTreeClassifier or DecisionTreeRegressor
            Or an extra tree.
        risk : {"error", "gini", "entropy"}, optional
            For a classifier, "error" by default. A regressor's risk is its own criterion.

        Returns
        -------
        tree : DecisionTree

        Raises
        ------
        TypeError
            If `model` is not a scikit-learn tree.
        ValueError
            If `model` is not fitted, has several outputs, or has monotonic constraints.

        See Also
        --------
        to_sklearn : The reverse conversion.
        """
        components = import_components(model, risk)
        risks = _core.tree.compute_node_risks(components.task, components.statistics)
        return cls._from_components(components, risks, 0.0, import_predicted_classes(model))

    def to_sklearn(self) -> Any:
        """Return the same tree as a fitted scikit-learn estimator.

        Returns
        -------
        model : DecisionTreeClassifier or DecisionTreeRegressor

        Raises
        ------
        ValueError
            If scikit-learn cannot represent the tree: it has a loss matrix, splits on dates or on
            too many categories, or separates values that are equal in float32.

        See Also
        --------
        from_sklearn : The reverse conversion.
        """
        return export_tree(self)

    def to_text(
        self,
        max_depth: int | None = None,
        *,
        feature_names: Names = None,
        class_names: Names = None,
    ) -> str:
        """Return one indented line per node.

        Parameters
        ----------
        max_depth : int, optional
            Deeper nodes are omitted.
        feature_names, class_names : list of str, optional
            Replace the names from training.

        Returns
        -------
        text : str

        See Also
        --------
        rules, plot : Other views of the tree.
        """
        depth = parameters.check_optional_integer("max_depth", max_depth, min_value=0)
        return TreeFormatter(self, feature_names, class_names).format_text(depth)

    def rules(
        self, *, complete: bool = False, feature_names: Names = None, class_names: Names = None
    ) -> list[dict[str, Any]]:
        """Return one record per leaf, which a data frame constructor accepts.

        Parameters
        ----------
        complete : bool, default=False
            Whether each rule also states where missing and unseen values go, so that every row
            satisfies exactly the rule of its leaf. A missing value satisfies a condition only if
            the condition says so. An unseen category satisfies ``!=`` and ``not in``.
        feature_names, class_names : list of str, optional
            Replace the names from training.

        Returns
        -------
        records : list of dict
            The keys are "node", "rule", "prediction", "rows" and, per class, "p(<class>)".
        """
        if complete not in (True, False):
            raise ValueError(f"complete must be True or False, not {complete!r}")
        return TreeFormatter(self, feature_names, class_names).create_rules(complete)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        max_depth: int | None = None,
        highlight: ArrayInput = None,
        feature_names: Names = None,
        class_names: Names = None,
    ) -> Axes:
        """Draw the tree from left to right, with one line per leaf.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default, a new figure of the size that the tree needs. Text scales with the axes.
        max_depth : int, optional
            Deeper nodes are omitted.
        highlight : array-like, Series or data frame, optional
            One row of X, whose path is emphasised.
        feature_names, class_names : list of str, optional
            Replace the names from training.

        Returns
        -------
        ax : matplotlib Axes

        Raises
        ------
        TooLargeError
            If the plot would have more than 250 leaves, or be too wide.
        """
        depth = parameters.check_optional_integer("max_depth", max_depth, min_value=0)
        path = (
            [] if highlight is None else self.decision_path(convert_to_one_row(highlight)).indices
        )
        return plot_tree(TreeFormatter(self, feature_names, class_names), depth, set(path), ax)

    def _get_tree(self) -> Self:
        return self

    def _get_context(self) -> ExecutionContext:
        return get_context()

    def _encode_for_tree(self, X: ArrayInput) -> TreeMatrix:
        return self.schema.encode_for_trees(X)

    def _repr_html_(self) -> str:
        return TreeFormatter(self).format_html()

    def _create_pruning(self, indices: IntArray, left: IntArray, right: IntArray) -> Self:
        pruning = super()._create_pruning(indices, left, right)
        return drop_unused_categories(pruning, keep_printed=True)

    def _drop_training_values(self) -> Self:
        """Return a tree without neighbors, and without categories that only its text needs."""
        thresholds = compute_float32_thresholds(self)
        splits = replace(self.splits, neighbors=None, float32_thresholds=thresholds)
        return drop_unused_categories(replace_fields(self, splits=splits), keep_printed=False)
