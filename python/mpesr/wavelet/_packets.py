"""Filters, signals and the energies of packet nodes, in O(taps · levels) per sample.

Nodes are numbered as in a binary heap, in order of frequency: node 1 is the whole signal, and node
n has the lower half-band 2n and the upper half-band 2n + 1.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.errors import check_limit, import_extra
from mpesr._base.execution import ExecutionContext, get_context
from mpesr._base.typing import ArrayInput, FloatArray, Matrix
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable

#: The packet tree of this depth has 8,191 nodes.
MAX_LEVEL = 12
#: More channels per sample than this indicate swapped axes. A dense sensor array, such as 306
#: channels of 32 samples, is below it.
MAX_CHANNEL_RATIO = 10
#: A last axis shorter than SHORT_SIGNAL_LENGTH is a typical channel count, such as 3, 9 or 12, and
#: too short to resolve frequencies, so the limit is lower.
SHORT_SIGNAL_LENGTH, MAX_SHORT_CHANNEL_RATIO = 16, 4
#: The tabulated coefficients of PyWavelets' orthogonal filters are not exact.
ORTHOGONALITY_TOLERANCE = 1e-8


def get_filters(wavelet: Any) -> FloatArray:
    """Return the low-pass and the high-pass filter of `wavelet`, of shape (2, n_taps)."""
    pywt = import_extra("pywt", "wavelet")
    if isinstance(wavelet, pywt.Wavelet):
        return _check_orthogonal_filters(wavelet)
    if not isinstance(wavelet, str) or wavelet.lower() not in pywt.wavelist(kind="discrete"):
        raise ValueError(
            f'wavelet must name a discrete wavelet of PyWavelets, such as "db8", not {wavelet!r}'
        )
    return _get_filters_by_name(wavelet).copy()


@cache
def _get_filters_by_name(name: str) -> FloatArray:
    return _check_orthogonal_filters(import_extra("pywt", "wavelet").Wavelet(name))


def _check_orthogonal_filters(wavelet: Any) -> FloatArray:
    filters = parameters.check_floats("wavelet", [wavelet.dec_lo, wavelet.dec_hi])
    tap_count = filters.shape[1]
    # The inner products at even shifts must be the identity at shift 0, and zero elsewhere.
    residuals = np.array(
        [filters[:, shift:] @ filters[:, : tap_count - shift].T for shift in range(0, tap_count, 2)]
    )
    residuals[0] -= np.eye(2)
    if np.abs(residuals).max() > ORTHOGONALITY_TOLERANCE:
        raise ValueError(
            f"the wavelet {wavelet.name!r} is not orthogonal, so it does not preserve energy; use "
            f'one such as "db8", "sym8", "coif3" or "haar"'
        )
    return filters


def _check_axis_order(shape: tuple[int, ...]) -> None:
    """Raise ValueError if `shape` is far more plausible as (rows, time, channels)."""
    row_count, channel_count, signal_length = shape
    max_ratio = (
        MAX_SHORT_CHANNEL_RATIO if signal_length < SHORT_SIGNAL_LENGTH else MAX_CHANNEL_RATIO
    )
    if signal_length and channel_count > max_ratio * signal_length:
        raise ValueError(
            f"X has shape {row_count, channel_count, signal_length}, which is {channel_count} "
            f"channels of {signal_length} samples. The axis order must be (rows, channels, time); "
            f"for (rows, time, channels), pass X.transpose(0, 2, 1)"
        )


def flatten_channels(X: ArrayInput) -> tuple[ArrayInput, int | None]:
    """Return X with one row per signal and channel, and the channel count (None if X is 2-D)."""
    parameters.reject_lazy("X", X)
    if isinstance(X, Sequence) and len(X) and np.ndim(X[0]) == 2:
        X = parameters.check_floats("X", X, finite=False)
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) > 3:
        raise ValueError(f"X must have shape (rows, time) or (rows, channels, time), not {shape}")
    if len(shape) < 3:
        return X, None
    _check_axis_order(shape)
    return np.asanyarray(X).reshape(shape[0] * shape[1], shape[2]), shape[1]


def check_level(name: str, value: Any, signal_length: int) -> int:
    level = parameters.check_integer(name, value, 0)
    check_limit("levels", level, MAX_LEVEL)
    if level > max(1, (signal_length - 1).bit_length()):
        raise ValueError(
            f"{name}={level} gives {2**level} bands, too many for {signal_length} samples"
        )
    return level


def list_nodes(max_level: int) -> range:
    return range(1, 2 << max_level)


def compute_energies(
    context: ExecutionContext,
    signals: Matrix,
    filters: FloatArray,
    max_level: int,
    nodes: Sequence[int],
    *,
    pad_with_mean: bool,
) -> FloatArray:
    """Return the energy of each of `nodes` in each row, of shape (len(signals), len(nodes))."""
    low_pass, high_pass = filters
    return _core.wavelet.compute_packet_energies(
        context, signals, (low_pass, high_pass), pad_with_mean, max_level, nodes
    )


def compute_band_edges(nodes: Sequence[int]) -> FloatArray:
    """Return each node's lowest and highest frequency, in cycles per sample."""
    level_sizes = np.array([1 << (node.bit_length() - 1) for node in nodes])[:, None]
    return np.asarray((np.array(nodes)[:, None] - level_sizes + [0, 1]) / (2 * level_sizes))


def packet_energies(
    X: ArrayInput, wavelet: Any = "db8", level: int = 6, *, n_jobs: int | None = None
) -> FloatArray:
    """Compute the energy of every node of the wavelet packet tree, with periodic extension.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_times) or (n_rows, n_channels, n_times)
        Signals are padded with zeros to a multiple of ``2**level``, which preserves their energy.
        `WaveletPacketFeatures` pads with the mean instead.
    wavelet : str or pywt.Wavelet, default="db8"
        It must be orthogonal.
    level : int, default=6
        The depth of the tree.
    n_jobs : int, optional
        The number of threads.

    Returns
    -------
    energies : ndarray of shape (n_rows, n_nodes) or (n_rows, n_channels, n_nodes)
        The ``2**(level + 1) - 1`` nodes are ordered by level, starting with the whole signal, and
        by ascending frequency within a level.

    Raises
    ------
    ValueError
        If `wavelet` is not orthogonal, X is not finite, or the signals are too short for `level`.

    See Also
    --------
    mpesr.WaveletPacketFeatures : Select the nodes that are informative about a class.

    Examples
    --------
    >>> mpesr.wavelet.packet_energies([[1, 1, 3, 1]], "haar", level=1).round(9)
    array([[12., 10.,  2.]])
    """
    flattened, channel_count = flatten_channels(X)
    schema, signals = FeatureSchema.fit_numeric(InputTable(flattened))
    level = check_level("level", level, schema.n_features)
    nodes = list_nodes(level)
    with schema.label_errors():
        energies = compute_energies(
            get_context(n_jobs), signals, get_filters(wavelet), level, nodes, pad_with_mean=False
        )
    return energies.reshape(-1, channel_count, len(nodes)) if channel_count else energies
