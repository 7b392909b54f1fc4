"""The criterion, risk and loss matrix of a tree, in the form that the kernels read."""

from typing import Literal, NamedTuple

from mpesr._base.typing import FloatArray
from mpesr._model_selection import LOSS_NAMES, Loss

type Criterion = Literal["gini", "entropy"]
type RegressionCriterion = Literal["squared_error", "poisson"]
type Risk = Literal["error", "gini", "entropy"]
#: What `risk` resolves to.
type NodeRisk = Risk | Literal["error+brier", "error+log_loss"]
type ValidationLoss = Loss | RegressionCriterion

CRITERIA: tuple[Criterion, ...] = ("gini", "entropy")
REGRESSION_CRITERIA: tuple[RegressionCriterion, ...] = ("squared_error", "poisson")
RISKS: tuple[Risk, ...] = ("error", "gini", "entropy")


class ClassificationTask(NamedTuple):
    """The target holds class indices."""

    n_classes: int
    criterion: Criterion = "gini"
    risk: NodeRisk = "error"
    #: Indexed by (true, predicted). None is the 0-1 loss.
    loss_matrix: FloatArray | None = None

    @property
    def risk_name(self) -> str:
        if self.risk == "gini" or self.risk == "entropy":
            return self.risk
        return LOSS_NAMES[self.risk] if self.loss_matrix is None else "expected loss"


class RegressionTask(NamedTuple):
    """The target holds float64 values."""

    criterion: RegressionCriterion = "squared_error"

    @property
    def risk_name(self) -> str:
        return LOSS_NAMES[self.criterion]

    def check_targets(self, y: FloatArray) -> None:
        if self.criterion == "poisson" and y.min(initial=0) < 0:
            raise ValueError(f'criterion="poisson" requires y >= 0, but y contains {y.min():g}')


type Task = ClassificationTask | RegressionTask
