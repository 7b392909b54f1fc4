"""The smoothing strengths, in rows, that `smoothing="auto"` means.

benches/derive_smoothing.py measures the constants.
"""

from mpesr import _core
from mpesr.tree._decision_tree import DecisionTree
from mpesr.tree._predictive_tree import TreeComponents
from mpesr.tree._statistics import NodeStatistics
from mpesr.tree._tasks import Task

#: The candidates of cross-validation. The loss changes little between values a factor of 4 apart.
#: Classes that do not overlap need 1, and a class of 1% needs 512, which is five of its rows.
CLASSIFICATION_STRENGTHS = (1.0, 3.0, 9.0, 32.0, 128.0, 512.0)
#: Includes 0, for a noiseless target.
REGRESSION_STRENGTHS = (0.0, 2.0, 8.0, 32.0, 128.0)
#: Without folds. Test error at 4 to 32 leaves is nearly constant from 1 to 8, and 1 is the largest
#: strength at which every pure leaf of unweighted rows predicts its own class.
FIXED_CLASSIFICATION_STRENGTH = 1.0
#: Without folds, for a target that is pure noise. It minimizes test error at 4 to 32 leaves.
MAX_FIXED_REGRESSION_STRENGTH = 16.0
#: Spans the range of `compute_regression_strength`, whose result is known only after growth.
REGRESSION_BOUND_STRENGTHS = (0.0, 1.0, 2.0, 4.0, 8.0, MAX_FIXED_REGRESSION_STRENGTH)


def compute_regression_strength(tree: DecisionTree, max_leaves: int) -> float:
    """Return a strength that is 0 if `max_leaves` leaves of the unsmoothed `tree` fit exactly."""
    root_risk = tree.risk.item(0)
    if root_risk == 0:
        return 0.0
    unexplained_fraction = tree.frontier(max_leaves).risk.item(-1) / root_risk
    return float(MAX_FIXED_REGRESSION_STRENGTH * unexplained_fraction)


def replace_estimates(
    tree: DecisionTree, statistics: NodeStatistics, task: Task, smoothing: float
) -> DecisionTree:
    """Return a tree with the same splits, whose estimates and risks follow from the arguments."""
    components = TreeComponents(
        tree.left, tree.right, tree.splits, statistics, task, tree.schema, tree.classes
    )
    risks = _core.tree.compute_smoothed_risks(
        tree.left, tree.right, task=task, statistics=statistics, smoothing=smoothing
    )
    return DecisionTree._from_components(components, risks, smoothing)
