from collections.abc import Sequence
from typing import Literal, Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray, Matrix, RowIndices
from mpesr._data.targets import ClassificationDataset

__all__ = ["BinningResult", "encode_bins", "fit_bins"]

@type_check_only
class BinSettings(Protocol):
    @property
    def max_bins(self) -> int: ...
    @property
    def max_candidates(self) -> int: ...
    @property
    def min_bin_size(self) -> float | None: ...
    @property
    def loss(self) -> Literal["error", "log_loss", "brier", "error+brier", "error+log_loss"]: ...

@type_check_only
class ColumnSpec(Protocol):
    @property
    def n_categories(self) -> int | None: ...
    @property
    def monotonic(self) -> bool: ...

@type_check_only
class ColumnEncoding(Protocol):
    @property
    def cuts(self) -> FloatArray | None: ...
    @property
    def codes(self) -> FloatArray: ...

@final
class BinningResult:
    #: The cuts of all sizes, in increasing order. None for a categorical column.
    cuts: FloatArray | None
    #: Of shape (n_cells + 2, n_classes). The last rows are missing values and unseen categories.
    cell_counts: FloatArray
    #: A bin's estimate is proportional to `pseudo_counts` plus its cells' `smoothed_counts`.
    smoothed_counts: FloatArray
    pseudo_counts: FloatArray
    #: The Kruskal-Wallis statistic. Zero for a categorical column, and without folds.
    rank_statistic: float
    #: Of shape (n_sizes, n_cells): the bin of each cell.
    groupings: NDArray[np.uint16]
    #: The mutual information at each size, in nats.
    information: FloatArray
    is_exact: bool
    #: Per fold, an (n_sizes, 4) array of loss sums.
    fold_losses: list[FloatArray]

def fit_bins(
    context: ExecutionContext,
    data: ClassificationDataset,
    columns: Sequence[ColumnSpec],
    rows: RowIndices,
    folds: Sequence[tuple[RowIndices, RowIndices]],
    settings: BinSettings,
) -> list[BinningResult]: ...
def encode_bins(
    context: ExecutionContext, x: Matrix, encodings: Sequence[ColumnEncoding]
) -> FloatArray: ...
