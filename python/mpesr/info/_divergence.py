"""Entropy and Kullback-Leibler divergence of histograms, in O(n_bins) per result."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import get_context
from mpesr._base.typing import FloatArray
from mpesr._data.labelled import UNLABELLED_TYPES, pair_axes, read_labelled, strip_labels
from mpesr.info._units import convert_to_base

#: Counts or probabilities, optionally by label.
type Histograms = ArrayLike | Mapping[Any, float]


def _pair_histograms(
    p: Histograms, q: Histograms, axis: int | None, pair_rows: bool = True
) -> tuple[Any, Any]:
    """Pair the bins by label if both have labels; if `pair_rows`, also the histograms of frames."""
    first, second = read_labelled("p", p), read_labelled("q", q)
    if first is None or second is None:
        return p if first is None else first.values, q if second is None else second.values
    p_ndim, q_ndim = first.values.ndim, second.values.ndim
    min_ndim = min(p_ndim, q_ndim)
    # `_check_histograms` reports an invalid axis.
    if isinstance(axis, int | np.integer) and -min_ndim <= axis < min_ndim:
        first, second = pair_axes(first, second, (axis % p_ndim, axis % q_ndim), fill_zeros=True)
        row_axis = 1 - axis % 2
        # A single histogram is broadcast, whatever its label.
        if (
            pair_rows
            and min_ndim == 2
            and min(len(first.axes[row_axis]), len(second.axes[row_axis])) > 1
        ):
            first, second = pair_axes(first, second, (row_axis, row_axis))
    elif axis is None and p_ndim == q_ndim:
        for bin_axis in range(p_ndim):
            first, second = pair_axes(first, second, (bin_axis, bin_axis), fill_zeros=True)
    return first.values, second.values


def _check_histograms(name: str, counts: Any, axis: int | None, smoothing: float = 0) -> FloatArray:
    """Return the smoothed counts with the bins on the last axis. Rust validates the values."""
    array = parameters.check_floats(name, counts, finite=False)
    if axis is None:
        array = array.ravel()
    elif axis != -1 or not array.ndim:
        if not isinstance(axis, int | np.integer) or not -array.ndim <= axis < array.ndim:
            raise ValueError(f"{name} of shape {array.shape} has no axis {axis!r}")
        array = np.moveaxis(array, axis, -1)
    if not array.shape[-1]:
        raise ValueError(f"{name} has no bins: its shape is {np.shape(counts)}")
    if smoothing != 0:
        pseudocount = parameters.check_number("smoothing", smoothing, 0, 1e100)
        # Negative counts stay negative, so that Rust rejects them.
        array = np.where(array < 0, array, array + pseudocount)
    return array


def _check_bin_count(p: FloatArray, q: FloatArray) -> int:
    if p.shape[-1] != q.shape[-1]:
        raise ValueError(f"p has {p.shape[-1]} bins but q has {q.shape[-1]}")
    return int(p.shape[-1])


def _convert_result(nats: FloatArray, base: float | None) -> float | FloatArray:
    """Convert the unit, and a zero-dimensional array to a float."""
    return convert_to_base(nats, base) if nats.ndim else convert_to_base(nats.item(), base)


def _compute_broadcast_divergences(p: FloatArray, q: FloatArray) -> FloatArray:
    bin_count = _check_bin_count(p, q)
    try:
        shape = np.broadcast_shapes(p.shape[:-1], q.shape[:-1])
    except ValueError:
        raise ValueError(
            f"p and q cannot be broadcast: without the bin axis, their shapes are {p.shape[:-1]} "
            f"and {q.shape[:-1]}"
        ) from None
    if 0 in shape:
        return np.empty(shape)
    # Rust broadcasts a single histogram without copying it.
    if p.shape != q.shape and min(p.size, q.size) != bin_count:
        _core.ensure_memory(
            16.0 * bin_count * math.prod(shape), "p and q broadcast together (see pairwise_kl)"
        )
        p, q = np.broadcast_arrays(p, q)
    nats = _core.info.compute_divergences(get_context(), p.ravel(), q.ravel(), bin_count)
    return nats.reshape(shape)


def entropy(p: Histograms, *, axis: int | None = -1, base: float | None = None) -> Any:
    """Compute the entropy of each histogram.

    Parameters
    ----------
    p : array-like or dict
        Counts or probabilities. Each histogram is normalised to sum to 1.
    axis : int or None, default=-1
        The axis of the bins; None treats the whole array as one histogram.
    base : float, optional
        The base of the logarithm, such as 2 for bits. The default is e.

    Returns
    -------
    float or ndarray
        A float for one histogram, else an array of the shape of `p` without `axis`.

    Raises
    ------
    ValueError
        If a count is negative or not finite, or a histogram is empty or all zero.

    See Also
    --------
    kl_divergence : The divergence between two histograms.
    mutual_information : The information shared by two columns of labels.

    Examples
    --------
    >>> mpesr.info.entropy([[1, 1, 0], [2, 1, 1]], base=2)
    array([1. , 1.5])
    """
    if not isinstance(p, UNLABELLED_TYPES):
        p = strip_labels("p", p)
    counts = _check_histograms("p", p, axis)
    nats = _core.info.compute_entropies(get_context(), counts.ravel(), counts.shape[-1])
    return _convert_result(nats.reshape(counts.shape[:-1]), base)


def kl_divergence(
    p: Histograms,
    q: Histograms,
    *,
    axis: int | None = -1,
    smoothing: float = 0,
    base: float | None = None,
) -> Any:
    """Compute the Kullback-Leibler divergence D(p‖q) between histograms.

    Parameters
    ----------
    p, q : array-like, dict, Series or data frame
        Counts or probabilities. Each histogram is normalised to sum to 1. All axes but `axis`
        are broadcast. If both have labels, as the results of ``value_counts()`` do, they are
        paired by label, and a bin that one lacks has count 0. Results are in the order of `p`.
    axis : int or None, default=-1
        The axis of the bins in both; None treats each array as one histogram.
    smoothing : float, default=0
        A pseudocount added to every bin of `p` and `q`.
    base : float, optional
        The base of the logarithm, such as 2 for bits. The default is e.

    Returns
    -------
    float or ndarray
        One value per pair of histograms. It is infinite if a bin is zero in `q` but not in `p`.

    Raises
    ------
    ValueError
        If a count is negative or not finite, a histogram is empty or all zero, or the shapes are
        incompatible.

    See Also
    --------
    pairwise_kl : The divergence of every pair of rows.
    histogram_kl : The divergence between two samples.

    Examples
    --------
    >>> mpesr.info.kl_divergence([5, 0], [1, 1], base=2)
    1.0
    """
    if not (isinstance(p, UNLABELLED_TYPES) and isinstance(q, UNLABELLED_TYPES)):
        p, q = _pair_histograms(p, q, axis)
    p_counts = _check_histograms("p", p, axis, smoothing)
    q_counts = _check_histograms("q", q, axis, smoothing)
    # For one pair of short histograms, broadcasting would cost more than the kernel.
    if p_counts.ndim == q_counts.ndim == 1 and axis is not None:
        bin_count = _check_bin_count(p_counts, q_counts)
        nats = _core.info.compute_divergences(get_context(), p_counts, q_counts, bin_count)
        return convert_to_base(nats.item(), base)
    if axis is None and (p_shape := np.asarray(p).shape) != (q_shape := np.asarray(q).shape):
        raise ValueError(f"p of shape {p_shape} does not match q of shape {q_shape}")
    return _convert_result(_compute_broadcast_divergences(p_counts, q_counts), base)


def pairwise_kl(
    p: ArrayLike, q: ArrayLike | None = None, *, smoothing: float = 0, base: float | None = None
) -> FloatArray:
    """Compute D(p[i]‖q[j]) for every pair of rows.

    Parameters
    ----------
    p : array-like of shape (n_p, n_bins)
        Counts or probabilities, with one histogram per row.
    q : array-like of shape (n_q, n_bins), optional
        The default is `p`. The columns of two data frames are paired by label.
    smoothing : float, default=0
        A pseudocount added to every bin of `p` and `q`.
    base : float, optional
        The base of the logarithm, such as 2 for bits. The default is e.

    Returns
    -------
    ndarray of shape (n_p, n_q)
        Infinite where a bin is zero in ``q[j]`` but not in ``p[i]``.

    Raises
    ------
    ValueError
        If a count is negative or not finite, a histogram is all zero, or the shapes are not as
        above.
    TooLargeError
        If the result does not fit in memory.

    See Also
    --------
    kl_divergence : The divergence of corresponding rows.

    Examples
    --------
    >>> mpesr.info.pairwise_kl([[1, 0], [1, 1]], base=2)
    array([[ 0.,  1.],
           [inf,  0.]])
    """
    if q is not None and not (isinstance(p, UNLABELLED_TYPES) or isinstance(q, UNLABELLED_TYPES)):
        p, q = _pair_histograms(p, q, -1, pair_rows=False)
    p_counts = _check_histograms("p", p, -1, smoothing)
    q_counts = p_counts if q is None else _check_histograms("q", q, -1, smoothing)
    for name, counts in (("p", p_counts), ("q", q_counts)):
        if counts.ndim != 2 or not len(counts):
            raise ValueError(
                f"{name} has shape {counts.shape}; expected (n_histograms, n_bins) with "
                f"n_histograms >= 1"
            )
    nats = _core.info.compute_pairwise_divergences(
        get_context(), p_counts.ravel(), q_counts.ravel(), _check_bin_count(p_counts, q_counts)
    )
    return convert_to_base(nats, base)
