"""The classification tree: its labels, class weights and losses."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import get_context
from mpesr._base.typing import Array, ArrayInput, FloatArray, RandomStateInput
from mpesr._data.labelled import align_class_matrix, convert_to_mapping
from mpesr._data.schema import ColumnSelection
from mpesr._data.targets import find_class_indices, get_class_indices
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import (
    ClassifierScoreMixin,
    CrossValidation,
    Loss,
    Rule,
    Scoring,
    lazy_on_dask,
    resolve_scoring,
)
from mpesr.tree._estimator import BasePrunedTree
from mpesr.tree._lookahead import Search
from mpesr.tree._tasks import CRITERIA, RISKS, ClassificationTask, Criterion, NodeRisk, Risk, Task

#: The validation loss that `scoring="auto"` means for each risk.
DEFAULT_LOSSES: dict[NodeRisk, Loss] = {
    "error": "error",
    "gini": "brier",
    "entropy": "log_loss",
    "error+brier": "error+brier",
    "error+log_loss": "error+log_loss",
}
#: What `risk="auto"` means for each criterion. The error alone is flat under a rare class, and a
#: proper loss alone spends the leaves of a small tree on splits that change no label.
AUTO_RISKS: dict[Criterion, NodeRisk] = {"gini": "error+brier", "entropy": "error+log_loss"}
RISK_OPTIONS: tuple[Risk | Literal["auto"], ...] = ("auto", *RISKS)


def _build_loss_matrix(costs: Mapping[Any, Any], classes: Array) -> FloatArray:
    """Return the 0–1 loss with `costs` applied. Pairs with a class absent from y are skipped."""
    class_count = len(classes)
    for pair in costs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"the keys of loss must be (true, predicted) pairs, not {pair!r}")
    labels = [label for pair in costs for label in pair]
    indices = find_class_indices("loss", labels, classes).reshape(-1, 2)
    is_known = indices.max(axis=1) < class_count
    if not is_known.any():
        # Raises for the first unseen label, unless `costs` is empty.
        get_class_indices("loss", labels, classes)
    values = [parameters.check_number(f"loss[{pair!r}]", cost) for pair, cost in costs.items()]
    matrix = 1 - np.eye(class_count)
    matrix[*indices[is_known].T] = np.array(values)[is_known]
    return matrix


def _check_loss_matrix(loss: Any, classes: Array) -> FloatArray:
    class_count, loss = len(classes), convert_to_mapping("loss", loss, classes)
    if isinstance(loss, Mapping):
        loss = _build_loss_matrix(loss, classes)
    matrix = parameters.check_floats("loss", align_class_matrix("loss", loss, classes), 2)
    if matrix.shape != (class_count, class_count):
        raise ValueError(
            f"loss must have shape {class_count, class_count}, with one row per true class, "
            f"not {matrix.shape}"
        )
    if matrix.min() < 0 or matrix.max() > 1e50:
        raise ValueError("loss must not be negative, nor above 1e50")
    return matrix


class PrunedTreeClassifier(ClassifierScoreMixin, BasePrunedTree, tag="pruned_tree_classifier"):
    """A CART tree, pruned optimally to the size that cross-validation selects.

    Parameters
    ----------
    n_leaves : "cv" or int, default="cv"
        An integer is a maximum: the result is the smallest pruning of minimum risk with at most
        that many leaves.
    max_leaves : int, optional
        The largest size on the frontier; a larger integer `n_leaves` raises it. Validation
        selects within it, and growth stops where no optimal pruning within it can reach, which
        is faster and gives the same trees for the same `smoothing`.
    search : {"greedy", "lookahead", "thorough"}, default="greedy"
        Whether other splits than the greedy ones are tried, which gives better small trees. The
        search covers sizes up to `max_leaves`, else an integer `n_leaves`, else 64, and at most
        256. With "cv", each fold repeats it, and validation may prefer the greedy tree.
    alpha : float, optional
        A penalty per leaf, instead of "cv". It applies before `n_leaves` and `max_leaves`.
    criterion : {"gini", "entropy"}, default="gini"
        The impurity that growth minimizes.
    risk : {"auto", "error", "gini", "entropy"}, default="auto"
        The training loss that pruning minimizes. "gini" is the Brier score, and "entropy" the log
        loss in bits. "auto" is the error plus the Brier score, or plus the log loss if `criterion`
        is "entropy"; with `loss` it is the expected loss, and with `alpha` it is "error".
    smoothing : "auto" or float, default="auto"
        Each node's estimate is pulled towards its parent's by this many rows; 0 gives raw
        frequencies. "auto" is 0 under ``risk="error"`` or `alpha`. Otherwise it is validated with
        the size, or fixed if `n_leaves` is an integer.
    loss : array-like of shape (n_classes, n_classes), data frame or dict, optional
        The cost of each prediction; rows are the true class. A dict ``{(true, predicted): cost}``
        changes entries of the 0–1 loss. A data frame is read by its row and column labels. Both
        may include classes that y lacks.
    class_weight : "balanced", dict or Series, optional
        The weight of each class, by label; 1 for a class that is omitted.
    categorical_features : list of names or indices, or a mask, optional
        Columns to split by category, besides text, categorical and boolean ones.
    max_depth : int, optional
    min_samples_leaf : int or float, default=1
        A number of rows, or a fraction of them. A whole-number sample weight counts as that many
        rows; `class_weight` does not count.
    cv : "auto", int, splitter or list of index pairs, default="auto"
    rule : {"auto", "min", "1se"}, default="auto"
        The smallest size whose validation loss is practically the minimum, the size of the
        minimum, or the smallest within one standard error of that.
    scoring : {"auto", "error", "log_loss", "brier"}, default="auto"
        The validation loss, which affects only the selected size. "auto" follows `risk`.
    random_state : int, RandomState, Generator or None, default=0
        Shuffles the folds. Growth itself is deterministic.
    n_jobs : int, optional
        Threads; by default every usable core. The result does not depend on it.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    tree_, full_tree_ : DecisionTree
        The selected tree, and the greedy tree before pruning. With `max_leaves`, `full_tree_` may
        omit nodes that no size on the frontier needs.
    n_leaves_ : int
    smoothing_ : float
        The smoothing strength, in rows.
    frontier_ : Frontier
    classes_ : ndarray of shape (n_classes,)
    feature_importances_ : ndarray of shape (n_features,)

    See Also
    --------
    PrunedTreeRegressor : The same for a numeric target.
    prune : Prune a fitted scikit-learn tree or forest.

    Examples
    --------
    >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
    >>> model = mpesr.PrunedTreeClassifier().fit(X, y)
    >>> model.resize(3).score(X, y)
    0.96
    """

    def __init__(
        self,
        n_leaves: int | Literal["cv"] = "cv",
        *,
        max_leaves: int | None = None,
        search: Search = "greedy",
        alpha: float | None = None,
        criterion: Criterion = "gini",
        risk: Risk | Literal["auto"] = "auto",
        smoothing: float | Literal["auto"] = "auto",
        loss: Any = None,
        class_weight: Any = None,
        categorical_features: ColumnSelection = None,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 1,
        cv: CrossValidation = "auto",
        rule: Rule = "auto",
        scoring: Scoring = "auto",
        random_state: RandomStateInput = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_leaves = n_leaves
        self.max_leaves = max_leaves
        self.search = search
        self.alpha = alpha
        self.criterion = criterion
        self.risk = risk
        self.smoothing = smoothing
        self.loss = loss
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.cv = cv
        self.rule = rule
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @lazy_on_dask
    def predict_proba(self, X: ArrayInput) -> FloatArray:
        """Return each row's class probabilities, which reflect the weights but not `loss`.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        probabilities : ndarray or Dask array of shape (n_rows, n_classes)
        """
        matrix = self._encode_for_tree(X)
        return self.tree_._predict_probabilities(matrix, get_context(self.n_jobs))

    def _create_task(self, data: TrainingSet) -> ClassificationTask:
        assert data.classes is not None
        class_count = len(data.classes)
        if self.max_depth is None and self.max_leaves is None and self.min_samples_leaf == 1:
            # Every class gets a leaf, so this lower bound is known before growth.
            _core.ensure_memory(32.0 * class_count**2, f"a tree of {class_count} classes")
        criterion = parameters.check_option("criterion", self.criterion, CRITERIA)
        risk = parameters.check_option("risk", self.risk, RISK_OPTIONS)
        matrix = None if self.loss is None else _check_loss_matrix(self.loss, data.classes)
        auto_risk = AUTO_RISKS[criterion] if matrix is None and self.alpha is None else "error"
        return ClassificationTask(
            class_count, criterion, auto_risk if risk == "auto" else risk, matrix
        )

    def _resolve_loss(self, task: Task) -> Loss:
        assert isinstance(task, ClassificationTask)
        return resolve_scoring(self.scoring, DEFAULT_LOSSES[task.risk])

    def _uses_plain_cart(self) -> bool:
        return self.risk == "error" or super()._uses_plain_cart()

    def _get_resolved_parameters(self) -> dict[str, Any]:
        risk = "error" if self.risk == "auto" and self.alpha is not None else self.risk
        return super()._get_resolved_parameters() | {"risk": risk}

    def _compute_class_weights(self, classes: Array, totals: FloatArray) -> FloatArray | None:
        if self.class_weight is None:
            return None
        class_weight = convert_to_mapping("class_weight", self.class_weight, classes)
        labels = classes.tolist()
        if isinstance(class_weight, Mapping):
            # A key may be absent from y, as in an outer fold, only if every class has a weight.
            if not all(label in class_weight for label in labels):
                get_class_indices("class_weight", list(class_weight), classes)
            weights = [class_weight.get(label, 1) for label in labels]
            return parameters.check_weights(weights, len(labels), "class_weight")
        if not isinstance(class_weight, str) or class_weight != "balanced":
            raise ValueError(
                f'class_weight must be None, "balanced", a dict or a Series, not {class_weight!r}'
            )
        mean_total = totals.sum() / np.count_nonzero(totals)
        return np.asarray(mean_total / np.where(totals > 0, totals, np.inf))
