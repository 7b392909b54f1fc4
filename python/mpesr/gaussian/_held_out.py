"""The out-of-fold coordinates of the training rows, for the plot of a projection of wide data.

They cost one `transform` of the rows per fold and size.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Self

import numpy as np

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, FloatArray, LabelArray, Matrix
from mpesr._data.targets import ClassificationDataset
from mpesr._model_selection import Fold
from mpesr._serialization import Record, array_of, stored
from mpesr.gaussian._model import ReducedModel, check_shape

#: With more rows per column, a plot of the training rows shows little spurious separation.
MAX_ROWS_PER_COLUMN = 10
#: Relative to the unit pooled variance; it excludes directions in which training rows collapse.
ALIGNMENT_RIDGE = 0.01


def _hash_rows(matrix: Matrix) -> Array:
    digests = (blake2b(row.astype("<f8").tobytes(), digest_size=8).digest() for row in matrix)
    return np.frombuffer(b"".join(digests), "<i8").astype(np.int64)


def _align_points(points: FloatArray, target: FloatArray, fold: Fold) -> FloatArray:
    """Map the test rows of `points` by the affine regression of `target` on the training rows."""
    centered, target = points - points[fold.train].mean(axis=0), target[fold.train]
    train = centered[fold.train]
    gram = train.T @ train + ALIGNMENT_RIDGE * len(train) * np.eye(points.shape[1])
    coefficients = np.linalg.solve(gram, train.T @ target)
    return np.asarray(centered[fold.test] @ coefficients + target.mean(axis=0))


class HeldOutPoints(Record, tag="held_out_points"):
    """Each tested row as its fold's model projects it, in the coordinates of the final model."""

    #: They identify a training row when it is passed to `plot`.
    row_hashes: Array = stored("row_hashes", array_of(np.int64))
    labels: LabelArray = stored("labels", array_of(np.uint16))
    #: Of shape (n_sizes, n_rows, 2). At size 1 both coordinates are equal.
    points: FloatArray = stored("points", array_of(np.float64, 3))

    @classmethod
    def from_folds(
        cls,
        context: ExecutionContext,
        data: ClassificationDataset,
        model_lists: Sequence[Sequence[ReducedModel]],
        folds: Sequence[Fold],
    ) -> Self | None:
        """`model_lists` holds the models of all rows and then of each fold."""
        models, *fold_models = model_lists
        if not folds or len(data.get_rows()) > MAX_ROWS_PER_COLUMN * data.matrix.shape[1]:
            return None
        points = np.zeros((len(models), len(data.labels), 2))
        for index, model in enumerate(models):
            target = model.transform(context, data.matrix)[:, :2]
            for fold, candidates in zip(folds, fold_models, strict=True):
                fold_points = candidates[index].transform(context, data.matrix)
                points[index, fold.test] = _align_points(fold_points, target, fold)
        rows = np.unique(np.concatenate([fold.test for fold in folds]))
        return cls(_hash_rows(data.matrix)[rows], data.labels[rows], points[:, rows])

    def get_points(self, size: int) -> FloatArray:
        return self.points[size - 1, :, :size]

    def replace_training_rows(self, matrix: Matrix, points: FloatArray) -> FloatArray:
        """Return the first two columns of `points`, out of fold for the training rows."""
        index_by_hash = {value: index for index, value in enumerate(self.row_hashes.tolist())}
        indices = np.array([index_by_hash.get(value, -1) for value in _hash_rows(matrix).tolist()])
        held_out = self.get_points(points.shape[1])[indices]
        return np.where(indices[:, None] >= 0, held_out, points[:, :2])

    def estimate_gaussians(self, model: ReducedModel) -> tuple[FloatArray, FloatArray]:
        """Return the class means and covariances of the points at the size of `model`."""
        points, class_count = self.get_points(model.size), len(model.priors)
        indicators = self.labels == np.arange(class_count)[:, None]
        counts = indicators.sum(axis=1)
        means = indicators @ points / np.maximum(counts, 1)[:, None]
        residuals = points - means[self.labels]
        scatter = np.einsum("cr,ri,rj->cij", indicators, residuals, residuals)
        # One row's worth of the pooled covariance gives an ellipse to a class of one row.
        pooled = scatter.sum(axis=0) / len(points) + 1e-9 * np.eye(points.shape[1])
        return means, (scatter + pooled) / np.maximum(counts, 1)[:, None, None]

    def check_dimensions(self, size_count: int, class_count: int) -> None:
        """Raise ValueError if the points do not match the estimator that holds them."""
        check_shape("points", self.points, (size_count, len(self.labels), 2))
        if self.labels.max() >= class_count:
            raise ValueError(f"labels reaches {self.labels.max()}; expected below {class_count}")

    def _validate_fields(self) -> None:
        check_shape("labels", self.labels, self.row_hashes.shape)
        check_shape("points", self.points, (len(self.points), len(self.labels), 2))
