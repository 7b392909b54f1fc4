"""Shrinking of forests and boosted models. Trees are arrays by node, as in `tree`."""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol, final, type_check_only

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import BoolArray, FloatArray, IntArray, Matrix
from mpesr._core.tree import Splits, SplitsLike

__all__ = ["SmallEnsemble", "SmallTree", "shrink_ensemble"]

@type_check_only
class TreeLike(Protocol):
    @property
    def left(self) -> IntArray: ...
    @property
    def right(self) -> IntArray: ...
    @property
    def splits(self) -> SplitsLike: ...
    @property
    def value(self) -> FloatArray:
        """Shape (n_nodes, n_outputs) in a forest, and otherwise (n_nodes, 1)."""
    @property
    def output(self) -> int:
        """The output that a boosted tree adds to; 0 in a forest."""

@type_check_only
class ShrinkOptionsLike(Protocol):
    @property
    def link(self) -> Literal["mean", "mean_probability", "sum", "sigmoid", "softmax"]: ...
    @property
    def offsets(self) -> FloatArray:
        """For each output of a boosted model, a constant that its trees add to; [0] in a forest."""
    @property
    def is_categorical(self) -> BoolArray: ...
    @property
    def weights(self) -> FloatArray:
        """Positive, with one entry per row."""
    @property
    def budgets(self) -> Sequence[int]:
        """The maximum leaf count of each result, descending."""
    @property
    def max_trees(self) -> int: ...

@final
class SmallTree:
    left: IntArray
    right: IntArray
    splits: Splits
    value: FloatArray
    weight: FloatArray
    risk: FloatArray
    output: int

@final
class SmallEnsemble:
    trees: list[SmallTree]
    loss: float

def shrink_ensemble(
    context: ExecutionContext, x: Matrix, trees: Iterable[TreeLike], options: ShrinkOptionsLike
) -> list[SmallEnsemble]:
    """Return one ensemble per budget. A boosted one has its trees in rounds of one per output."""
