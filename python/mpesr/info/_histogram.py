"""Histograms of samples and the divergence between two samples, in O(n_values + n_cells)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import get_context
from mpesr._base.typing import Array, ArrayInput, FloatArray, Matrix
from mpesr._data.labelled import UNLABELLED_TYPES, align_features
from mpesr._data.table import convert_to_matrix
from mpesr.info._units import convert_to_base

#: A bin count or edges, or one of these per dimension.
type BinsArgument = ArrayLike | Sequence[ArrayLike]
#: None or (low, high), or one of these per dimension.
type RangeArgument = ArrayLike | Sequence[ArrayLike | None] | None


class Sample(NamedTuple):
    #: The parameter name, for error messages.
    name: str
    matrix: Matrix
    weights: FloatArray | None


class UniformBins(NamedTuple):
    bin_count: int
    #: None uses the range of the samples.
    range: tuple[float, float] | None


def _check_sample(name: str, values: ArrayInput, weights: ArrayInput, weights_name: str) -> Sample:
    if type(values) is not np.ndarray or values.dtype.kind != "f":
        # float32 is preserved because NumPy rounds the edges to the dtype of the sample.
        dtype = np.float32 if getattr(values, "dtype", None) == np.float32 else np.float64
        values = parameters.check_floats(name, values, finite=False).astype(dtype, copy=False)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            f"{name} must have shape (n_rows,) or (n_rows, n_dimensions), not {values.shape}"
        )
    weights = parameters.check_weights(weights, len(values), weights_name)
    if weights is not None and np.count_nonzero(weights) < len(weights):
        # A row of weight 0 must not affect the inferred range.
        has_weight = weights > 0
        values, weights = values[has_weight], weights[has_weight]
    return Sample(name, convert_to_matrix(values if values.ndim == 2 else values[:, None]), weights)


def _check_range(value_range: Any) -> tuple[float, float] | None:
    if value_range is None:
        return None
    try:
        low, high = map(float, value_range)
    except TypeError, ValueError:
        low = high = math.nan
    if not -math.inf < low <= high < math.inf:
        raise ValueError(
            f"range must be a finite (low, high) pair for each dimension, not {value_range!r}"
        )
    return low, high


def _check_axis_bins(bins: object, value_range: object) -> UniformBins | FloatArray:
    if isinstance(bins, int | str) or not np.iterable(bins):
        bin_count = parameters.check_integer("bins", bins, 1, "edges")
        return UniformBins(bin_count, _check_range(value_range))
    if value_range is not None:
        raise ValueError(f"range must be None when bins holds edges, not {value_range!r}")
    return parameters.check_floats("bins", bins, 1, finite=False)


def _check_bins(
    values: ArrayInput, n_dimensions: int, bins: object, value_range: object
) -> list[UniformBins | FloatArray]:
    """Return the bins of each dimension of `values`."""
    if n_dimensions == 1 and np.ndim(values) == 1:
        return [_check_axis_bins(bins, value_range)]
    axis_bins = (
        list(bins) if np.iterable(bins) and not isinstance(bins, str) else [bins] * n_dimensions
    )
    axis_ranges = list(value_range) if np.iterable(value_range) else [value_range] * n_dimensions
    for name, entries in (("bins", axis_bins), ("range", axis_ranges)):
        if len(entries) != n_dimensions:
            raise ValueError(
                f"{name} has {len(entries)} entries; expected {n_dimensions}, one per dimension"
            )
    return list(map(_check_axis_bins, axis_bins, axis_ranges, strict=True))


def histogram(
    x: ArrayInput,
    bins: BinsArgument = 10,
    range: RangeArgument = None,
    *,
    weights: ArrayInput = None,
) -> tuple[Array, Any]:
    """Compute a histogram as `numpy.histogram` does, or `numpy.histogramdd` for a matrix.

    Parameters
    ----------
    x : array-like of shape (n_rows,) or (n_rows, n_dimensions)
        Values outside the edges are ignored.
    bins : int or array-like, default=10
        A bin count or increasing edges. For a matrix, one bin count or one entry per dimension.
    range : (low, high), optional
        For a matrix, one entry per dimension. The default is the minimum and maximum of `x`.
    weights : array-like of shape (n_rows,), optional
        Non-negative row weights. A row of weight 0 is ignored, also by the default `range`.

    Returns
    -------
    counts : ndarray
        One axis per dimension; int64 without `weights`, else float64.
    edges : ndarray or list of ndarray
        For a matrix, one array per dimension.

    Raises
    ------
    ValueError
        If `x` contains NaN, or infinity when the range is inferred, or if `bins` or `range` is
        invalid.
    TooLargeError
        If there are more than 1e9 cells, or they do not fit in memory.

    See Also
    --------
    histogram_kl : The divergence between the histograms of two samples.

    Examples
    --------
    >>> mpesr.info.histogram([0, 1, 1, 4], bins=2)
    (array([3, 1]), array([0., 2., 4.]))
    """
    sample = _check_sample("x", x, weights, "weights")
    axis_bins = _check_bins(x, sample.matrix.shape[1], bins, range)
    result = _core.info.compute_histogram(get_context(), sample, axis_bins)
    edges = result.edges
    counts = result.counts.reshape([len(axis_edges) - 1 for axis_edges in edges])
    return (
        counts.astype(np.int64) if weights is None else counts,
        edges[0] if np.ndim(x) == 1 else edges,
    )


def histogram_kl(
    a: ArrayInput,
    b: ArrayInput,
    bins: BinsArgument = 10,
    range: RangeArgument = None,
    *,
    a_weights: ArrayInput = None,
    b_weights: ArrayInput = None,
    smoothing: float = 0,
    base: float | None = None,
) -> float:
    """Compute D(a‖b) between the histograms of two samples, on shared bins.

    Parameters
    ----------
    a, b : array-like of shape (n_rows,) or (n_rows, n_dimensions)
        The row counts may differ. The columns of two data frames are paired by name.
    bins, range
        As for `histogram`. The default range covers both samples.
    a_weights, b_weights : array-like of shape (n_rows,), optional
        Non-negative row weights. A row of weight 0 is ignored, also by the default `range`.
    smoothing : float, default=0
        A pseudocount added to every bin of both histograms.
    base : float, optional
        The base of the logarithm, such as 2 for bits. The default is e.

    Returns
    -------
    float
        Infinite if `smoothing` is 0 and a bin contains values of `a` but none of `b`.

    Raises
    ------
    ValueError
        As for `histogram`, and if the samples differ in dimension or one has no value within
        the bins.

    See Also
    --------
    histogram : The counts and edges of one sample.
    kl_divergence : The divergence between two histograms.

    Examples
    --------
    >>> mpesr.info.histogram_kl([0, 1], [0, 1, 8, 9], bins=2, base=2)
    1.0
    """
    if not isinstance(a, UNLABELLED_TYPES) and all(
        len(getattr(each, "shape", ())) == 2 for each in (a, b)
    ):
        a, b = align_features({"a": a, "b": b})
    a_sample = _check_sample("a", a, a_weights, "a_weights")
    b_sample = _check_sample("b", b, b_weights, "b_weights")
    n_dimensions = a_sample.matrix.shape[1]
    if n_dimensions != b_sample.matrix.shape[1]:
        raise ValueError(f"a has {n_dimensions} dimensions but b has {b_sample.matrix.shape[1]}")
    if smoothing != 0:
        smoothing = parameters.check_number("smoothing", smoothing, 0, 1e100)
    nats = _core.info.compute_histogram_divergence(
        get_context(), a_sample, b_sample, _check_bins(a, n_dimensions, bins, range), smoothing
    )
    return convert_to_base(nats, base)
