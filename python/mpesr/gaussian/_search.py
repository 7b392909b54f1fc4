"""The search for the best model of each size, and validation losses. Rust computes both."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray, RowIndices
from mpesr._data.targets import ClassificationDataset
from mpesr._model_selection import Loss
from mpesr.gaussian._model import Objective, ReducedModel
from mpesr.gaussian._moments import Moments

#: The limit for the objectives whose cost is quadratic in the number of classes.
MAX_PAIRED_CLASSES = 2000
#: Up to this many columns, full covariance matrices are cheap regardless of the row count.
SMALL_FEATURE_COUNT = 64


class SearchSettings(NamedTuple):
    #: With "full_rank" there is no search: the only model keeps every direction.
    method: Literal["projection", "subset", "full_rank"]
    objective: Objective
    #: None estimates the shrinkage.
    shrinkage: float | None = None
    #: None uses each class's fraction of the total weight.
    priors: FloatArray | None = None
    max_size: int = 1

    @property
    def is_pooled(self) -> bool:
        """Whether all classes share one covariance matrix."""
        return self.objective == "fisher"


def is_tall(data: ClassificationDataset, row_count: int) -> bool:
    """Return whether a projection is cheaper to find from moments than in the span of the rows."""
    return int(data.matrix.shape[1]) <= max(row_count, SMALL_FEATURE_COUNT)


def search_models(
    context: ExecutionContext,
    data: ClassificationDataset | None,
    moments: Sequence[Sequence[Moments]],
    train_rows: Sequence[RowIndices],
    settings: SearchSettings,
) -> list[list[ReducedModel]]:
    """For each item of `train_rows`, return the best model of each size, starting at size 1.

    `moments[index]` covers a partition of that training set, or is empty. `data` is required if it
    is empty, and for the objective "sample".
    """
    training_sets = list(map(_core.gauss.TrainingSet, moments, train_rows, strict=True))
    return [
        [ReducedModel.from_core(model, settings.objective) for model in models]
        for models in _core.gauss.search_reductions(context, data, training_sets, settings)
    ]


def fit_plug_in_model(
    context: ExecutionContext, data: ClassificationDataset, rows: RowIndices
) -> ReducedModel:
    """Fit one Gaussian per class to all columns of `rows`, with automatic shrinkage."""
    moments = []
    if is_tall(data, len(rows)):
        moments = _core.gauss.compute_moments(context, data, [rows], pooled=False)
    settings = SearchSettings("full_rank", "gaussian_bound")
    [[model]] = search_models(context, data, [moments], [rows], settings)
    return model


def compute_fold_losses(
    context: ExecutionContext,
    data: ClassificationDataset,
    fold_models: Sequence[Sequence[ReducedModel]],
    test_rows: Sequence[RowIndices],
    loss: Loss,
) -> list[FloatArray]:
    """Return the losses of each fold's models on its test rows, as in `SizeCurve.fold_losses`."""
    classifiers = [model.classifier for models in fold_models for model in models]
    row_lists = [rows for models, rows in zip(fold_models, test_rows, strict=True) for _ in models]
    loss_sums = _core.gauss.compute_loss_sums(context, data, classifiers, row_lists, loss)
    return np.split(loss_sums, np.cumsum([len(models) for models in fold_models])[:-1])
