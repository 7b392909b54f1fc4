"""Histograms, entropy, divergences and mutual information, in nats.

The arguments `p` and `q` are flattened row-major matrices with one histogram of `bin_count` bins
per row.
"""

from collections.abc import Sequence
from typing import Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray, Matrix

__all__ = [
    "Histogram",
    "MutualInformation",
    "compute_divergences",
    "compute_entropies",
    "compute_histogram",
    "compute_histogram_divergence",
    "compute_mutual_information",
    "compute_pairwise_divergences",
]

@type_check_only
class Sample(Protocol):
    @property
    def name(self) -> str:
        """The parameter name, for error messages."""

    @property
    def matrix(self) -> Matrix: ...
    @property
    def weights(self) -> FloatArray | None: ...

@type_check_only
class UniformBins(Protocol):
    @property
    def bin_count(self) -> int: ...
    @property
    def range(self) -> tuple[float, float] | None:
        """The lower and upper bound; None uses the range of the samples."""

@final
class Histogram:
    @property
    def counts(self) -> FloatArray:
        """The total weight per cell, flattened in row-major order."""

    @property
    def edges(self) -> list[FloatArray]:
        """The bin edges of each axis."""

@final
class MutualInformation:
    @property
    def nats(self) -> float: ...
    @property
    def degrees_of_freedom(self) -> float:
        """Distinct pairs - distinct values of x - distinct values of y + 1."""

def compute_entropies(context: ExecutionContext, p: FloatArray, bin_count: int) -> FloatArray: ...
def compute_divergences(
    context: ExecutionContext, p: FloatArray, q: FloatArray, bin_count: int
) -> FloatArray:
    """Return D(p[i] || q[i]) for each row i. An argument with one row is broadcast."""

def compute_pairwise_divergences(
    context: ExecutionContext, p: FloatArray, q: FloatArray, bin_count: int
) -> FloatArray:
    """Return the matrix of D(p[i] || q[j])."""

def compute_histogram(
    context: ExecutionContext, sample: Sample, bins: Sequence[UniformBins | FloatArray]
) -> Histogram:
    """`bins` has one entry per column of the sample; an array holds edges."""

def compute_histogram_divergence(
    context: ExecutionContext,
    a: Sample,
    b: Sample,
    bins: Sequence[UniformBins | FloatArray],
    smoothing: float,
) -> float:
    """Return D(a || b) on shared bins, after adding `smoothing` to every count."""

def compute_mutual_information(
    context: ExecutionContext,
    x: NDArray[np.int64 | np.int32 | np.uint8],
    y: NDArray[np.int64 | np.int32 | np.uint8],
    weights: FloatArray | None,
) -> MutualInformation | None:
    """Return None if the range of `x` or `y` is too wide to index a table."""
