"""The class moments and the validation losses of a Dask array. Each takes one pass."""

from functools import partial

from mpesr import _core
from mpesr._base.typing import FloatArray
from mpesr._data.schema import FeatureSchema
from mpesr._data.targets import ClassificationDataset
from mpesr._distributed.dataset import WORKER_CONTEXT, DistributedDataset
from mpesr._distributed.plan import Block
from mpesr._model_selection import Loss
from mpesr.gaussian import _search
from mpesr.gaussian._model import ReducedModel
from mpesr.gaussian._moments import Moments, ensure_moments_memory, exclude_fold
from mpesr.gaussian._winsorize import ColumnLimits


def _read_block(schema: FeatureSchema, class_count: int, block: Block) -> ClassificationDataset:
    matrix = schema.check_finite(schema.encode_matrix(block.X))
    return ClassificationDataset(matrix, block.target, block.weights, class_count)


def _compute_block_moments(
    schema: FeatureSchema,
    class_count: int,
    fold_count: int,
    pooled: bool,
    limits: ColumnLimits | None,
    block: Block,
) -> list[Moments]:
    test_rows = [block.get_rows(fold, held_out=True) for fold in range(fold_count)]
    data = _read_block(schema, class_count, block)
    if limits is not None:
        data = limits.clip_rows(data)
    return _core.gauss.compute_moments(WORKER_CONTEXT, data, test_rows, pooled)


def _merge_moments(first: list[Moments], second: list[Moments]) -> list[Moments]:
    return list(map(_core.gauss.Moments.merge_with, first, second, strict=True))


def compute_training_moments(
    data: DistributedDataset, schema: FeatureSchema, limits: ColumnLimits | None, *, pooled: bool
) -> list[list[Moments]]:
    """For all rows and then each of `data.folds`, return the moments of the training rows."""
    class_count = len(data.classes)
    ensure_moments_memory(data.n_folds + 1, class_count, data.n_features, pooled=pooled)
    test_moments: list[Moments] = data.map_reduce(
        partial(_compute_block_moments, schema, class_count, data.n_folds, pooled, limits),
        _merge_moments,
    )
    return [test_moments, *(exclude_fold(test_moments, fold) for fold in data.folds)]


def _compute_block_losses(
    schema: FeatureSchema,
    folds: list[int],
    fold_models: list[list[ReducedModel]],
    loss: Loss,
    block: Block,
) -> list[FloatArray]:
    data = _read_block(schema, len(fold_models[0][0].priors), block)
    test_rows = [block.get_rows(fold, held_out=True) for fold in folds]
    return _search.compute_fold_losses(WORKER_CONTEXT, data, fold_models, test_rows, loss)


def compute_fold_losses(
    data: DistributedDataset,
    schema: FeatureSchema,
    fold_models: list[list[ReducedModel]],
    loss: Loss,
) -> list[FloatArray]:
    """Return the losses of the models of each of `data.folds`, as in `SizeCurve.fold_losses`."""
    fold_losses: list[FloatArray] = data.map_reduce(
        partial(_compute_block_losses, schema, data.folds, fold_models, loss)
    )
    return fold_losses
