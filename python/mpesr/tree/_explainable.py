"""The methods that explain and export a tree, for `DecisionTree` and for the estimators."""

from collections.abc import Iterable
from typing import Any

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import ArrayInput, FloatArray
from mpesr._data.schema import TreeMatrix
from mpesr._export.sql import TableName
from mpesr.tree._deployment import convert_to_onnx, convert_to_sql
from mpesr.tree._explanation import compute_contributions, compute_paths, evaluate_leaves
from mpesr.tree._predictive_tree import PredictiveTree


class ExplainableTree:
    def _get_tree(self) -> PredictiveTree:
        raise NotImplementedError

    def _get_context(self) -> ExecutionContext:
        raise NotImplementedError

    def _encode_for_tree(self, X: ArrayInput) -> TreeMatrix:
        raise NotImplementedError

    def predict_contributions(self, X: ArrayInput) -> FloatArray:
        """Return each column's exact, path-dependent Shapley value in each row's prediction.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)

        Returns
        -------
        contributions : ndarray of shape (n_rows, n_features + 1), or with a last axis of classes
            The last column is the base value: the mean prediction over the training rows. A row
            sums to its predicted value, or to its probability of the class.

        See Also
        --------
        decision_path : The nodes that a row passes.

        Examples
        --------
        >>> model = mpesr.PrunedTreeRegressor(2).fit([[0, 5], [1, 5]], [2, 8])
        >>> model.predict_contributions([[1, 5]])
        array([[3., 0., 5.]])
        """
        return compute_contributions(
            self._get_tree(), self._encode_for_tree(X), self._get_context()
        )

    def decision_path(self, X: ArrayInput) -> Any:
        """Return the nodes from the root to each row's leaf.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)

        Returns
        -------
        indicator : scipy.sparse.csr_array of shape (n_rows, n_nodes)

        See Also
        --------
        apply : Only the leaf.
        """
        tree, context = self._get_tree(), self._get_context()
        return compute_paths(tree, tree._find_leaves(self._encode_for_tree(X), context), context)

    def evaluate_leaves(
        self, X: ArrayInput, y: ArrayInput, sample_weight: ArrayInput = None
    ) -> list[dict[str, Any]]:
        """Return each leaf's rule, with its statistics on these rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
        y, sample_weight : array-like of shape (n_rows,)
            With weights, every count is a sum of weights.

        Returns
        -------
        records : list of dict
            Those of `DecisionTree.rules`, in which "rows" counts these rows, and "share" is their
            fraction. A classifier adds "count(<class>)", "rate(<class>)" and "lift(<class>)", the
            rate over that of all these rows. A regressor adds "mean" and "std". A statistic of no
            rows is NaN.

        Raises
        ------
        ValueError
            If `y` has another length than `X`, or no class of the tree.
        """
        tree = self._get_tree()
        leaves = tree._find_leaves(self._encode_for_tree(X), self._get_context())
        return evaluate_leaves(tree, leaves, y, sample_weight)

    def to_sql(self, table: TableName, *, dialect: str, keep: Iterable[str] = ()) -> str:
        """Return a SELECT statement that predicts for every row of a table.

        Columns must have their parsed types, and categories match exactly. It needs the extra
        ``sql``.

        Parameters
        ----------
        table : str, or tuple of str
            The table's name, or the parts of a qualified name, as in ``("sales", "loans")``.
        dialect : str
            One of sqlglot's. "sqlite", "duckdb" and "postgres" are tested.
        keep : list of str, optional
            Columns to select as they are, such as a key.

        Returns
        -------
        query : str
            It selects `keep`, "prediction", "proba_<class>" for each class, and "leaf".

        Raises
        ------
        ValueError
            If `dialect` is unknown, or `keep` has the name of an output.
        TooLargeError
            If the tree has more than 16,384 leaves.

        See Also
        --------
        to_onnx : The same tree for a runtime.
        """
        return convert_to_sql(self._get_tree(), table, dialect, keep)

    def to_onnx(self) -> Any:
        """Return the tree as an ONNX model. It needs the extra ``onnx``.

        Fitted on an array, the model has one input, "X". Fitted on a frame, it has one input of
        shape (n_rows, 1) per used column, named as the column. Text is a string, which is empty if
        missing. Anything else is a double, which is NaN if missing; times are in seconds.

        Returns
        -------
        model : onnx.ModelProto
            Its outputs are "prediction", "probabilities" for a classifier, and "leaf".

        Raises
        ------
        ValueError
            If a used column mixes types, or is text in an array.

        See Also
        --------
        to_sql : The same tree for a database.
        """
        return convert_to_onnx(self._get_tree())
