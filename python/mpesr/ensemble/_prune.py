"""`prune` and `pruning_frontier`, for the fitted trees and ensembles of other libraries."""

import copy
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from mpesr._base import parameters
from mpesr._base.typing import ArrayInput
from mpesr._model_selection import Frontier, Rule, Scoring
from mpesr.ensemble._forest import ForestPruner
from mpesr.ensemble._libraries import find_adapter_type
from mpesr.ensemble._refit import Candidate, Refitter
from mpesr.ensemble._single_tree import TreePruner
from mpesr.ensemble._sklearn_adapters import ForestAdapter
from mpesr.ensemble._validation_set import TRAINING_ROWS_MESSAGE, ValidationSet
from mpesr.tree.sklearn import check_supported

type Risk = Literal["error", "gini", "entropy"]


def _transform_rows(model: Any, X: ArrayInput) -> tuple[Any, ArrayInput]:
    """Return the final estimator of nested Pipelines, and X transformed by the earlier steps."""
    while isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            if X is not None and step not in (None, "passthrough"):
                X = step.transform(X)
        model = model.steps[-1][1]
    return model, X


def _are_equal(first: Any, second: Any) -> bool:
    if first.shape != second.shape or sparse.issparse(first) != sparse.issparse(second):
        return False
    if sparse.issparse(first):
        return not (first != second).nnz
    return np.array_equal(first, second, equal_nan=True)


class _Problem:
    """The checked arguments that `prune` and `pruning_frontier` share."""

    def __init__(
        self,
        model: Any,
        held_out: tuple[ArrayInput, ArrayInput, ArrayInput, str, Rule],
        train: tuple[ArrayInput, ArrayInput],
        risk: Risk | None,
        max_trees: int | None,
    ) -> None:
        (X, y, sample_weight, scoring, rule), (X_train, train_weight) = held_out, train
        if (X is None) != (y is None) or (X is None and sample_weight is not None):
            raise ValueError("held-out data needs both X and y")
        if X_train is None and train_weight is not None:
            raise ValueError("train_weight needs X_train")
        self.estimator, self._X = _transform_rows(model, X)
        self._risk, self.max_trees = risk, parameters.check_optional_integer("max_trees", max_trees)
        adapter_type = find_adapter_type(self.estimator)
        self._is_boosted = adapter_type is not ForestAdapter
        self.refitter: Refitter | None = None
        if X_train is None and not self._is_boosted:
            check_supported(self.estimator)
            classes = getattr(self.estimator, "classes_", None)
            trees = getattr(self.estimator, "estimators_", [self.estimator])
            self.leaf_counts = [(tree.tree_.node_count + 1) // 2 for tree in trees]
        else:
            adapter = adapter_type(self.estimator)
            classes, self.leaf_counts = adapter.classes, adapter.leaf_counts
            if X_train is None:
                raise ValueError(
                    f"pruning a {type(self.estimator).__name__} requires X_train, because boosted "
                    f"trees must be refitted; pass the training rows, or others like them"
                )
            if risk is not None:
                raise ValueError("risk does not apply with X_train, which matches the large model")
            X_train = _transform_rows(model, X_train)[1]
            self.refitter = Refitter(adapter, X_train, train_weight, self.max_trees)
            if X is not None and _are_equal(adapter.encode_rows(self._X), self.refitter.encoded):
                raise ValueError(f"X equals X_train: {TRAINING_ROWS_MESSAGE}")
        self.validation: ValidationSet | None = None
        if X is not None:
            self.validation = ValidationSet.from_inputs(
                self.estimator, classes, self._X, y, sample_weight, scoring, rule
            )

    def resolve_budget(self, n_leaves: object) -> int:
        leaf_count = sum(self.leaf_counts)
        if isinstance(n_leaves, Real) and not isinstance(n_leaves, Integral):
            if not 0 < float(n_leaves) <= 1:
                raise ValueError(
                    f"n_leaves must be an integer or a fraction in (0, 1], not {n_leaves}"
                )
            # The margin keeps 0.29 · 100 from rounding down to 28.
            return max(1, int(float(n_leaves) * leaf_count + 1e-6))
        if n_leaves is None and self.max_trees < len(self.leaf_counts):
            return max(leaf_count * self.max_trees // len(self.leaf_counts), self.max_trees)
        return parameters.check_optional_integer("n_leaves", n_leaves)

    def create_pruner(self, model: Any) -> tuple[TreePruner | ForestPruner, ValidationSet | None]:
        """Return the pruner that does not refit, and the held-out rows as it reads them."""
        validation = None if self.validation is None else self.validation.route_rows(model, self._X)
        if hasattr(model, "estimators_"):
            return ForestPruner(model, self._risk, self.max_trees), validation
        return TreePruner(model, self._risk), validation

    def compare_refits(self, max_leaves: int) -> tuple[Frontier, list[Candidate]]:
        """With held-out rows, a forest that is pruned without refitting competes too."""
        assert self.refitter is not None
        candidates = []
        if self.validation is not None and not self._is_boosted:
            pruner, validation = self.create_pruner(self.estimator)
            forest = pruner.prune_to_size(max_leaves, validation)
            candidates.append(self.refitter.create_forest_candidate(forest))
        candidates += self.refitter.list_candidates(max_leaves, has_every_size=True)
        return self.refitter.compare_candidates(candidates, self._X, self.validation)


def prune(
    model: Any,
    X: ArrayInput = None,
    y: ArrayInput = None,
    *,
    n_leaves: int | float | None = None,
    alpha: float | None = None,
    X_train: ArrayInput = None,
    train_weight: ArrayInput = None,
    max_trees: int | None = None,
    risk: Risk | None = None,
    sample_weight: ArrayInput = None,
    scoring: Scoring | Literal["squared_error"] = "auto",
    rule: Rule = "min",
) -> Any:
    """Return a smaller copy of a fitted tree, forest or boosted model, of the same class.

    Parameters
    ----------
    model : estimator
        A decision tree, forest, `GradientBoosting` or `HistGradientBoosting` model of scikit-learn,
        a LightGBM or XGBoost model or booster, or a Pipeline that ends in one. It is not modified.
    X, y : optional
        Rows that the model was *not* fitted on. They select the size, up to `n_leaves`. A row of
        a class that the model has not seen counts as misclassified at every size.
    n_leaves : int or float, optional
        The maximum total number of leaves, or a fraction of the model's. The number of trees is
        chosen along with their size.
    alpha : float, optional
        A penalty per leaf, as `ccp_alpha` is. It applies first, and keeps every tree.
    X_train : optional
        The training rows, or others like them. The small model is refitted on them to match the
        large one, which is much more accurate than pruning alone. A boosted model requires it.
        It excludes `alpha` and `risk`.
    train_weight : array-like, optional
        Of the rows of `X_train`.
    max_trees : int, optional
        The maximum number of trees, which prediction time follows. Without `n_leaves`, the trees
        keep their mean size.
    risk : {"error", "gini", "entropy"}, optional
        By default the model's own impurity, which is the only choice for a regressor.
    sample_weight : array-like, optional
        Of the held-out rows. It is multiplied by the model's `class_weight`.
    scoring : {"auto", "error", "log_loss", "brier"}, default="auto"
        The held-out loss; "auto" is the error rate for a tree, the Brier score for an ensemble, and
        squared error for a regressor. The Brier score is summed over all classes, from 0 to 2, so
        for two classes it is twice scikit-learn's `brier_score_loss`.
    rule : {"auto", "min", "1se"}, default="min"

    Returns
    -------
    pruned : estimator
        It loads and predicts without mpesr.

    Raises
    ------
    TypeError
        If the type of `model` is not supported.
    ValueError
        If `model` has several outputs, constraints, linear leaves, or a ranking or custom
        objective; if no size is specified, or a boosted model lacks `X_train`; or if `X`
        includes the training rows, or `y` has no class of the model or labels of another type.

    See Also
    --------
    pruning_frontier : The risk and the held-out loss at each size.

    Examples
    --------
    >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
    >>> model = sklearn.tree.DecisionTreeClassifier(random_state=0).fit(X, y)
    >>> mpesr.prune(model, n_leaves=3).score(X, y)
    0.96
    """
    problem = _Problem(
        model, (X, y, sample_weight, scoring, rule), (X_train, train_weight), risk, max_trees
    )
    max_leaves, pruned = problem.resolve_budget(n_leaves), problem.estimator
    has_size_limit = X is not None or n_leaves is not None
    if not has_size_limit and alpha is None and max_trees is None:
        raise ValueError("prune needs n_leaves, max_trees, alpha, or held-out X and y")
    if problem.refitter is None:
        pruner, validation = problem.create_pruner(pruned)
        if alpha is not None or not has_size_limit:
            pruned = pruner.prune_at_alpha(alpha or 0.0)
        if has_size_limit:
            if alpha is not None:
                pruner, validation = problem.create_pruner(pruned)
            pruned = pruner.prune_to_size(max_leaves, validation)
    elif alpha is not None:
        raise ValueError("alpha does not apply with X_train; pass n_leaves or max_trees")
    elif X is None:
        [candidate] = problem.refitter.list_candidates(max_leaves, has_every_size=False)
        pruned = candidate.create_model()
    else:
        frontier, candidates = problem.compare_refits(max_leaves)
        pruned = candidates[frontier.sizes.tolist().index(frontier.best_size)].create_model()
    return copy.deepcopy(model, {id(problem.estimator): pruned})


def pruning_frontier(
    model: Any,
    X: ArrayInput = None,
    y: ArrayInput = None,
    *,
    X_train: ArrayInput = None,
    train_weight: ArrayInput = None,
    max_trees: int | None = None,
    risk: Risk | None = None,
    sample_weight: ArrayInput = None,
    scoring: Scoring | Literal["squared_error"] = "auto",
    rule: Rule = "min",
) -> Frontier:
    """Return the training risk, and held-out loss if X and y are given, at each number of leaves.

    Parameters
    ----------
    model, X, y, X_train, train_weight, max_trees, risk, sample_weight, scoring, rule
        As for `prune`.

    Returns
    -------
    frontier : Frontier
        A tree's has every size. A forest's has the sizes at which the held-out loss falls and
        then the unpruned forest with its own loss, or without data up to 32 sizes; its risk is the
        mean over the kept trees. The Brier score is summed over all classes, so for two classes it
        is twice scikit-learn's `brier_score_loss`. With `X_train`, each size is 70% of the next,
        and the risk is the loss of matching the large model on those rows.

    Raises
    ------
    TypeError, ValueError
        As for `prune`.

    See Also
    --------
    prune : The model of one size.
    """
    problem = _Problem(
        model, (X, y, sample_weight, scoring, rule), (X_train, train_weight), risk, max_trees
    )
    if problem.refitter is not None:
        return problem.compare_refits(problem.resolve_budget(None))[0]
    pruner, validation = problem.create_pruner(problem.estimator)
    return pruner.compute_frontier(validation)
