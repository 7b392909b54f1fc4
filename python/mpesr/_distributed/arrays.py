"""Validates, rechunks and maps Dask arrays, without computing them."""

import math
from functools import partial
from typing import Any

import numpy as np

from mpesr import _core
from mpesr._base.errors import import_extra
from mpesr._base.parameters import is_lazy
from mpesr._base.typing import Array, ArrayInput, DaskArray


def _densify_block(block: Any, dtype: np.dtype[Any]) -> Array:
    """Convert a sparse or masked block to a plain array, with NaN for masked values."""
    _core.ensure_memory(float(dtype.itemsize * math.prod(block.shape)), "a block of X as floats")
    block = block.astype(dtype)
    return np.asarray(block.todense() if hasattr(block, "todense") else np.ma.filled(block, np.nan))


def check_dask_array(X: ArrayInput) -> DaskArray:
    """Return X with dense blocks, chunked along the first axis only."""
    if not isinstance(X, import_extra("dask.array", "dask").Array):
        raise TypeError(
            f"X is a lazy {type(X).__name__}; pass X.to_dask_array(lengths=True), or compute it"
        )
    if np.isnan(X.shape).any():
        raise ValueError("the chunks of X have unknown sizes; call X.compute_chunk_sizes() first")
    if X.dtype.kind not in "biuf" or X.ndim < 2 or not X.size:
        raise ValueError(f"a Dask X must be a table of numbers, not {X.dtype} of shape {X.shape}")
    if type(import_extra("dask.array.utils", "dask").meta_from_array(X)) is not np.ndarray:
        dtype = np.result_type(X.dtype, np.float32)
        X = X.map_blocks(_densify_block, dtype, meta=np.empty((0,) * X.ndim, dtype))
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def _call_on_block(model: object, method_name: str, empty_result: Array, block: Array) -> Array:
    result: Array = getattr(model, method_name)(block) if len(block) else empty_result
    return result


def map_row_blocks(model: object, method_name: str, X: DaskArray, empty_result: Array) -> DaskArray:
    """Apply a method of `model` lazily to each block. `empty_result` is its result for no rows."""
    function = partial(_call_on_block, model, method_name, empty_result)
    chunks = (X.chunks[0], *empty_result.shape[1:])
    dropped_axes = list(range(empty_result.ndim, X.ndim))
    return X.map_blocks(function, chunks=chunks, drop_axis=dropped_axes, meta=empty_result)


def align_chunks(X: DaskArray, name: str, values: ArrayInput) -> DaskArray:
    """Return `values` as a Dask vector with the row chunks of X, or None if it is None."""
    if values is None:
        return None
    dask_array = import_extra("dask.array", "dask")
    if is_lazy(values) and not isinstance(values, dask_array.Array):
        raise TypeError(
            f"{name} is a lazy {type(values).__name__}; pass {name}.to_dask_array(lengths=True)"
        )
    array = values if is_lazy(values) else dask_array.from_array(np.asarray(values), chunks=-1)
    if array.shape != X.shape[:1]:
        raise ValueError(
            f"{name} must have shape {X.shape[:1]}, one value per row, not {array.shape}"
        )
    return array.rechunk(X.chunks[:1])
