"""Optimal pruning of trees, and decision trees that are grown to be pruned (section 5.1)."""

from mpesr.tree._classifier import PrunedTreeClassifier
from mpesr.tree._decision_tree import DecisionTree
from mpesr.tree._regressor import PrunedTreeRegressor
from mpesr.tree._splits import SplitKind
from mpesr.tree._tasks import ClassificationTask, RegressionTask
from mpesr.tree._tree import PruningPath, Tree

__all__ = [
    "ClassificationTask",
    "DecisionTree",
    "PrunedTreeClassifier",
    "PrunedTreeRegressor",
    "PruningPath",
    "RegressionTask",
    "SplitKind",
    "Tree",
]
