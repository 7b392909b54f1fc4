"""The regression tree."""

from typing import Any, Literal

from mpesr._base import parameters
from mpesr._base.typing import RandomStateInput
from mpesr._data.schema import ColumnSelection
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import CrossValidation, RegressorScoreMixin, Rule
from mpesr.tree._estimator import BasePrunedTree
from mpesr.tree._lookahead import Search
from mpesr.tree._tasks import (
    REGRESSION_CRITERIA,
    RegressionCriterion,
    RegressionTask,
    Task,
    ValidationLoss,
)


class PrunedTreeRegressor(RegressorScoreMixin, BasePrunedTree, tag="pruned_tree_regressor"):
    """A regression tree, pruned optimally to the size that cross-validation selects.

    The other parameters, and the attributes, are those of `PrunedTreeClassifier` that do not
    concern classes.

    Parameters
    ----------
    criterion : {"squared_error", "poisson"}, default="squared_error"
        The deviance that growth and pruning minimize. "poisson" requires y >= 0, not all zero.
    smoothing : "auto" or float, default="auto"
        Each node's estimate is pulled towards its parent's by this many rows; 0 gives raw means.
        "auto" is 0 under `alpha`. Otherwise it is validated with the size or, if `n_leaves` is an
        integer, grows with the fraction of the deviance that this size leaves unexplained.
    scoring : {"auto", "squared_error", "poisson"}, default="auto"
        The validation loss, which affects only the selected size. "auto" follows `criterion`.

    See Also
    --------
    PrunedTreeClassifier : The same for class labels.

    Examples
    --------
    >>> model = mpesr.PrunedTreeRegressor(n_leaves=2).fit([[0], [1], [2], [3]], [2, 2, 8, 8])
    >>> model.predict([[0.5], [9]])
    array([2., 8.])
    """

    _has_classes = False

    def __init__(
        self,
        n_leaves: int | Literal["cv"] = "cv",
        *,
        max_leaves: int | None = None,
        search: Search = "greedy",
        alpha: float | None = None,
        criterion: RegressionCriterion = "squared_error",
        smoothing: float | Literal["auto"] = "auto",
        categorical_features: ColumnSelection = None,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 1,
        cv: CrossValidation = "auto",
        rule: Rule = "auto",
        scoring: RegressionCriterion | Literal["auto"] = "auto",
        random_state: RandomStateInput = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_leaves = n_leaves
        self.max_leaves = max_leaves
        self.search = search
        self.alpha = alpha
        self.criterion = criterion
        self.smoothing = smoothing
        self.categorical_features = categorical_features
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.cv = cv
        self.rule = rule
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _create_task(self, data: TrainingSet) -> RegressionTask:
        task = RegressionTask(
            parameters.check_option("criterion", self.criterion, REGRESSION_CRITERIA)
        )
        if task.criterion == "poisson":
            task.check_targets(data.target)
            if not data.target[data.rows].any():
                raise ValueError('criterion="poisson" requires a positive sum of y, but it is 0')
        return task

    def _resolve_loss(self, task: Task) -> ValidationLoss:
        assert isinstance(task, RegressionTask)
        options: tuple[RegressionCriterion | Literal["auto"], ...] = ("auto", *REGRESSION_CRITERIA)
        scoring = parameters.check_option("scoring", self.scoring, options)
        if scoring == "poisson" and task.criterion != "poisson":
            raise ValueError('scoring="poisson" requires criterion="poisson"')
        return task.criterion if scoring == "auto" else scoring

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.criterion == "poisson"
        return tags
