"""The base class of the tree estimators: grow a tree, validate every size, and prune."""

from copy import replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from mpesr._base import parameters
from mpesr._base.execution import ExecutionContext, get_context
from mpesr._base.typing import Array, ArrayInput, FloatArray, IntArray
from mpesr._data.schema import ColumnSelection, FeatureSchema, TreeMatrix
from mpesr._data.table import InputTable
from mpesr._data.training_set import TrainingSet
from mpesr._distributed.dataset import DistributedDataset
from mpesr._model_selection import (
    LOSS_NAMES,
    FitResult,
    Fold,
    Frontier,
    SearchResult,
    SizeCurve,
    SizedEstimator,
    check_on_frontier,
    lazy_on_dask,
)
from mpesr.tree._decision_tree import DecisionTree
from mpesr.tree._distributed import grow_distributed_tree
from mpesr.tree._explainable import ExplainableTree
from mpesr.tree._growth import GrowthOptions, RowSubset, WeightedFold, grow_trees
from mpesr.tree._lookahead import (
    DEFAULT_SEARCH_LEAVES,
    MAX_SEARCH_LEAVES,
    SEARCHES,
    Search,
    SearchedTrees,
    validate_search,
)
from mpesr.tree._predictive_tree import MAX_SMOOTHING
from mpesr.tree._selected_pruning import SelectedPruning
from mpesr.tree._smoothing import (
    CLASSIFICATION_STRENGTHS,
    FIXED_CLASSIFICATION_STRENGTH,
    REGRESSION_BOUND_STRENGTHS,
    REGRESSION_STRENGTHS,
    compute_regression_strength,
    replace_estimates,
)
from mpesr.tree._tasks import Task, ValidationLoss

type Candidates = DecisionTree | SearchedTrees
type TreeFit = FitResult[Candidates, SelectedPruning]


class BasePrunedTree(ExplainableTree, SizedEstimator[Candidates, SelectedPruning]):
    """A subclass implements `_create_task` and `_resolve_loss`."""

    _size_parameter = "n_leaves"
    _default_fold_count = 10

    n_leaves: int | Literal["cv"]
    max_leaves: int | None
    search: Search
    alpha: float | None
    categorical_features: ColumnSelection
    max_depth: int | None
    min_samples_leaf: int | float
    smoothing: float | Literal["auto"]

    def _create_task(self, data: TrainingSet) -> Task:
        raise NotImplementedError

    def _resolve_loss(self, task: Task) -> ValidationLoss:
        """Check `scoring`, and return the loss that selects the size."""
        raise NotImplementedError

    def _uses_plain_cart(self) -> bool:
        """Return whether the parameters ask for the paper's trees and risks."""
        return self.alpha is not None

    def _has_auto_smoothing(self) -> bool:
        return isinstance(self.smoothing, str) and self.smoothing == "auto"

    def _resolve_strengths(self, has_folds: bool) -> tuple[float, ...]:
        if not self._has_auto_smoothing():
            return (_check_smoothing(self.smoothing),)
        if self._uses_plain_cart():
            return (0.0,)
        if self._has_classes:
            return CLASSIFICATION_STRENGTHS if has_folds else (FIXED_CLASSIFICATION_STRENGTH,)
        return REGRESSION_STRENGTHS if has_folds else (0.0,)

    def _computes_strength_after_growth(self) -> bool:
        return (
            not self._has_classes
            and self._get_requested_size() is not None
            and self._has_auto_smoothing()
            and not self._uses_plain_cart()
        )

    def _resolve_max_leaves(self) -> int | None:
        """Return the checked `max_leaves`, raised to an integer `n_leaves`."""
        if self.max_leaves is None:
            return None
        max_leaves = parameters.check_optional_integer("max_leaves", self.max_leaves)
        return max(max_leaves, self._get_requested_size() or 1)

    def _check_options(self, data: TrainingSet, has_folds: bool) -> GrowthOptions:
        task, strengths = self._create_task(data), self._resolve_strengths(has_folds)
        max_leaves = self._resolve_max_leaves()
        return GrowthOptions(
            task,
            self._resolve_loss(task),
            strengths,
            parameters.check_optional_integer("max_depth", self.max_depth),
            *_check_min_leaf_size(self.min_samples_leaf),
            discount_all_categorical=not self._uses_plain_cart(),
            # Pruning by alpha comes first, and depends on the whole tree.
            max_leaves=max_leaves if max_leaves and self.alpha is None else parameters.UNLIMITED,
            bound_strengths=(
                REGRESSION_BOUND_STRENGTHS if self._computes_strength_after_growth() else strengths
            ),
        )

    def _finalize_tree(self, tree: DecisionTree, data: TrainingSet, task: Task) -> DecisionTree:
        """Smooth a regression tree of a requested size, and restore the unit of the weights."""
        if self._computes_strength_after_growth():
            strength = compute_regression_strength(tree, self._get_requested_size())
            tree = replace_estimates(tree, tree.statistics, task, strength)
        return _restore_weights(tree, data)

    def _read_features(self, X: ArrayInput) -> tuple[FeatureSchema, TreeMatrix]:
        return FeatureSchema.fit_for_trees(InputTable(X), self.categorical_features)

    def _uses_validation(self) -> bool:
        if self.alpha is not None:
            parameters.check_number("alpha", self.alpha)
        return super()._uses_validation() and self.alpha is None

    def _search_sizes(
        self, data: TrainingSet, folds: list[Fold], context: ExecutionContext
    ) -> SearchResult[Candidates]:
        options = self._check_options(data, bool(folds))
        weighted_folds = [self._weight_fold(data, fold) for fold in folds]
        search = parameters.check_option("search", self.search, SEARCHES)
        greedy_context = context if search == "greedy" else context.without_progress()
        [tree], fold_frontiers = grow_trees(
            data, data.rows, weighted_folds, options, greedy_context
        )
        tree = self._finalize_tree(tree, data, options.task)
        greedy = [frontier for [frontier] in fold_frontiers]
        if search == "greedy":
            return _create_result(tree, [frontier.losses for frontier in greedy], options)
        max_leaves = self._resolve_max_leaves()
        max_size = max_leaves or self._get_requested_size() or DEFAULT_SEARCH_LEAVES
        max_size = min(max_size, MAX_SEARCH_LEAVES)
        search_options = options._replace(
            search=search, max_leaves=max_size, strengths=(tree.smoothing,)
        )
        trees, searched = grow_trees(data, data.rows, weighted_folds, search_options, context)
        fold_losses: list[FloatArray] = []
        if folds:
            max_size, fold_losses = validate_search(greedy, searched, max_size)
        trees = [_restore_weights(each, data) for each in trees if max_size > 1]
        return _create_result(
            SearchedTrees(tree, trees, max_size, max_leaves), fold_losses, options
        )

    def _weight_fold(self, data: TrainingSet, fold: Fold) -> WeightedFold:
        """Training rows get class weights from their own totals, and test rows from all rows."""
        class_weights = None
        if data.classes is not None and data.class_weights is not None:
            weights = None if data.weights is None else data.weights[fold.train]
            totals = np.bincount(data.target[fold.train], weights, len(data.classes))
            class_weights = self._compute_class_weights(data.classes, totals.astype(float))
        return WeightedFold(
            RowSubset(fold.train, class_weights), RowSubset(fold.test, data.class_weights)
        )

    def _needs_dask_sample(self) -> bool:
        if parameters.check_option("search", self.search, SEARCHES) != "greedy":
            raise ValueError(
                f"search={self.search!r} fits in memory; compute X, or a sample of it, first"
            )
        return True

    def _search_distributed(
        self, data: DistributedDataset, sample: TrainingSet, context: ExecutionContext
    ) -> SearchResult[Candidates]:
        options = self._check_options(sample, bool(data.folds))
        tree, fold_losses = grow_distributed_tree(data, sample, options, context)
        mean_class_weight = float(tree.weight[0]) / data.total_weight
        tree = self._finalize_tree(tree, sample, options.task)
        return _create_result(tree, fold_losses, options)._replace(weight_scale=mean_class_weight)

    def _choose_size(self, frontiers: list[Frontier]) -> int | None:
        return frontiers[0].best_size if frontiers else self._get_requested_size()

    def _extract_model(self, candidates: Candidates, size: int | None) -> SelectedPruning:
        # With neither a size nor an alpha, there were too few rows for cross-validation.
        alpha = 0.0 if self.alpha is None and size is None else self.alpha
        max_leaves = self._resolve_max_leaves()
        size = size or max_leaves
        if isinstance(candidates, SearchedTrees):
            (candidates, size), alpha = candidates.find_source(alpha, size), None
        tree = candidates.prune(alpha, size)
        pruning = SelectedPruning(candidates, tree.node_ids, max_leaves)
        vars(pruning)["tree"] = tree
        return pruning

    def resize(self, size: int) -> Self:
        """Return a fitted copy with the best tree of at most `size` leaves.

        The copy has `alpha=None`, `smoothing=smoothing_` and the `max_leaves` that the fit used,
        so that a refit gives the same tree.

        Parameters
        ----------
        size : int

        Returns
        -------
        estimator : object

        Raises
        ------
        ValueError
            If the estimator is compacted, or `size` is less than 1 or exceeds `max_leaves`.

        See Also
        --------
        compact : Discard the other sizes.
        """
        fit = self._get_fit()
        if (max_leaves := fit.model.max_leaves) is not None:
            check_on_frontier(self._check_size("size", size), max_leaves, "max_leaves")
        changes = self._get_resolved_parameters() | {"n_leaves": size, "max_leaves": max_leaves}
        estimator = self._copy_with(fit, **changes)
        return super(BasePrunedTree, estimator).resize(size)

    def _get_resolved_parameters(self) -> dict[str, Any]:
        """Return the parameters under which an integer `n_leaves` keeps the fitted risks."""
        return {"alpha": None, "smoothing": self.smoothing_}

    def _compact_fit(self, fit: TreeFit) -> TreeFit:
        tree = fit.model.tree._drop_training_values()
        tree = replace(tree, schema=tree.schema.require_only(fit.model.used_columns))
        return replace(fit, model=SelectedPruning(tree, None), schema=tree.schema)

    def _validate_fit(self, fit: TreeFit) -> None:
        expected_classes = None if fit.classes is None else fit.classes.tolist()
        candidates = fit.candidates or fit.model.source
        trees = candidates.trees if isinstance(candidates, SearchedTrees) else []
        for tree in (fit.model.source, _get_greedy_tree(candidates), *trees):
            if not isinstance(tree, DecisionTree):
                raise ValueError(f"the full tree is a {type(tree).__name__}; expected DecisionTree")
            classes = None if tree.classes is None else tree.classes.tolist()
            if tree.schema.n_features != fit.schema.n_features or classes != expected_classes:
                raise ValueError("the tree does not match the estimator's columns and classes")

    @property
    def tree_(self) -> DecisionTree:
        """The pruned tree."""
        return self._get_fit().model.tree

    @property
    def full_tree_(self) -> DecisionTree:
        """The greedy tree before pruning."""
        return _get_greedy_tree(self._get_candidates("full_tree_", AttributeError))

    @property
    def n_leaves_(self) -> int:
        """The number of leaves of `tree_`."""
        return self.tree_.n_leaves

    @property
    def smoothing_(self) -> float:
        """The smoothing strength of the estimates, in rows."""
        return self._get_fit().model.source.smoothing

    @property
    def frontier_(self) -> Frontier:
        """Every size up to `max_leaves`; computed on first use if the fit did not validate."""
        candidates, fit = self._get_candidates("frontier_", AttributeError), self._get_fit()
        if fit.frontiers:
            return fit.frontiers[0]
        if isinstance(candidates, SearchedTrees):
            return candidates.frontier
        return candidates._full_frontier if fit.model.max_leaves is None else fit.model.frontier

    @property
    def feature_importances_(self) -> FloatArray:
        """Each column's fraction of the impurity that the splits of `tree_` remove."""
        return self.tree_.feature_importances()

    def _get_tree(self) -> DecisionTree:
        return self.tree_

    def _get_context(self) -> ExecutionContext:
        return get_context(self.n_jobs)

    def _encode_for_tree(self, X: ArrayInput) -> TreeMatrix:
        """Use the pruned tree's schema, whose category codes differ from the estimator's."""
        model = self._get_fit().model
        return model.tree.schema.encode_for_trees(self._check_table(X), model.used_columns)

    @lazy_on_dask
    def apply(self, X: ArrayInput) -> IntArray:
        """Return the node index, in `tree_`, of each row's leaf.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        leaves : ndarray or Dask array of shape (n_rows,)
        """
        return self.tree_._find_leaves(self._encode_for_tree(X), get_context(self.n_jobs))

    @lazy_on_dask
    def predict(self, X: ArrayInput) -> Array:
        """Return each row's class of minimum expected loss, or its mean.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        predictions : ndarray or Dask array of shape (n_rows,)
        """
        return self.tree_.node_predictions.take(self.apply(X))

    def to_sklearn(self) -> Any:
        """Return the pruned tree as a fitted scikit-learn estimator.

        Returns
        -------
        model : DecisionTreeClassifier or DecisionTreeRegressor

        Raises
        ------
        ValueError
            If scikit-learn cannot represent the tree; see `DecisionTree.to_sklearn`.
        """
        return self.tree_.to_sklearn()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _check_smoothing(smoothing: object) -> float:
    if isinstance(smoothing, str):
        raise ValueError(f'smoothing must be "auto" or a number of rows, not {smoothing!r}')
    return parameters.check_number("smoothing", smoothing, max_value=MAX_SMOOTHING)


def _check_min_leaf_size(min_samples_leaf: object) -> tuple[int, float]:
    """Return the minimum as a row count and as a fraction of the rows; both must hold."""
    if isinstance(min_samples_leaf, Real) and 0 < float(min_samples_leaf) < 1:
        return 1, float(min_samples_leaf)
    alternatives = "a fraction between 0 and 1"
    return parameters.check_integer("min_samples_leaf", min_samples_leaf, 1, alternatives), 0.0


def _get_greedy_tree(candidates: Candidates) -> DecisionTree:
    return candidates.greedy if isinstance(candidates, SearchedTrees) else candidates


def _restore_weights(tree: DecisionTree, data: TrainingSet) -> DecisionTree:
    """Convert the node weights to the unit of `sample_weight`."""
    if data.weight_scale == 1:
        return tree
    return replace(tree, statistics=tree.statistics.scale_weights(data.weight_scale))


def _create_result(
    candidates: Candidates, fold_losses: list[FloatArray], options: GrowthOptions
) -> SearchResult[Candidates]:
    """Without folds there is no curve: the frontier can cost more than growth, so it stays lazy."""
    if not fold_losses:
        return SearchResult(candidates, [])
    loss, max_leaves, tree = options.loss, options.max_leaves, _get_greedy_tree(candidates)
    loss_name = "expected loss" if loss == "error" and tree.has_loss_matrix else LOSS_NAMES[loss]
    frontier = (
        candidates.frontier if isinstance(candidates, SearchedTrees) else tree.frontier(max_leaves)
    )
    fold_losses = [losses[:max_leaves] for losses in fold_losses]
    curve = SizeCurve(replace(frontier, loss_name=loss_name), fold_losses, loss=loss)
    return SearchResult(candidates, [curve])
