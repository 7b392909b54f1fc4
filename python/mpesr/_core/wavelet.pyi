"""Wavelet packet energies, and the search for filter banks. A bank is a list of node indices."""

from collections.abc import Sequence

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray, Matrix, RowIndices
from mpesr._data.targets import ClassificationDataset

__all__ = ["compute_packet_energies", "score_banks", "search_banks"]

def compute_packet_energies(
    context: ExecutionContext,
    x: Matrix,
    filters: tuple[FloatArray, FloatArray],
    pad_with_mean: bool,
    max_level: int,
    nodes: Sequence[int],
) -> FloatArray:
    """Return the energy of each signal (a row of `x`) in each node, shape (n_rows, len(nodes))."""

def score_banks(
    context: ExecutionContext,
    groups: Sequence[ClassificationDataset],
    rows: RowIndices,
    max_level: int,
    banks: Sequence[Sequence[int]],
) -> list[float]:
    """Return each bank's information in nats. A group has one column per channel and node."""

def search_banks(
    context: ExecutionContext,
    groups: Sequence[ClassificationDataset],
    row_lists: Sequence[RowIndices],
    max_level: int,
    max_bands: int,
) -> list[list[list[int]]]:
    """Return, for each list of rows, the best bank of each size."""
