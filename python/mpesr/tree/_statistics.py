"""The sums over the training rows of each node."""

from typing import Self

import numpy as np

from mpesr import _core
from mpesr._base.typing import FloatArray, IntArray
from mpesr._serialization import Record, array_of, replace_fields, stored


class _PerNodeArrays(Record):
    def take_nodes(self, indices: IntArray) -> Self:
        return replace_fields(
            self, **{name: each.take(indices, 0) for name, each in vars(self).items()}
        )


class ClassStatistics(_PerNodeArrays, tag="class_statistics"):
    n_rows: IntArray = stored("n_rows", array_of(np.int64))
    #: Of shape (n_nodes, n_classes).
    class_weights: FloatArray = stored("class_weights", array_of(np.float64, 2))

    @property
    def weight(self) -> FloatArray:
        return self.class_weights.sum(axis=1)

    def scale_weights(self, factor: float) -> Self:
        return replace_fields(self, class_weights=self.class_weights * factor)


class RegressionStatistics(_PerNodeArrays, tag="regression_statistics"):
    n_rows: IntArray = stored("n_rows", array_of(np.int64))
    weight: FloatArray = stored("weight", array_of(np.float64))
    mean: FloatArray = stored("mean", array_of(np.float64))
    #: The weighted sum of the criterion's deviance from `mean`.
    deviance: FloatArray = stored("deviance", array_of(np.float64))

    def scale_weights(self, factor: float) -> Self:
        return replace_fields(self, weight=self.weight * factor, deviance=self.deviance * factor)


type NodeStatistics = ClassStatistics | RegressionStatistics


def convert_statistics(
    result: _core.tree.ClassStatistics | _core.tree.RegressionStatistics,
) -> NodeStatistics:
    """Return a kernel's result as a Record, which can be stored."""
    if isinstance(result, _core.tree.ClassStatistics):
        return ClassStatistics(result.n_rows, result.class_weights)
    return RegressionStatistics(result.n_rows, result.weight, result.mean, result.deviance)
