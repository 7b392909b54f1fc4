"""Class moments, projection and subset searches, and Gaussian classifiers.

Array arguments and attributes are one-dimensional and C-contiguous: a shape such as
(n_classes, size) describes the array before `ravel()`. Only the results of `transform`,
`predict_proba`, `predict` and `compute_loss_sums` are two-dimensional. Getters return copies.
"""

from collections.abc import Sequence
from typing import Literal, Protocol, Self, final, type_check_only

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray, IntArray, Matrix, RowIndices
from mpesr._data.targets import ClassificationDataset

__all__ = [
    "CalibrationFit",
    "GaussianClassifier",
    "Moments",
    "ObjectiveValue",
    "ReducedModel",
    "TrainingSet",
    "apply_class_distributions",
    "compute_bhattacharyya_distance",
    "compute_cholesky_factor",
    "compute_kl_divergence",
    "compute_loss_sums",
    "compute_moments",
    "compute_positive_probability",
    "fit_calibrations",
    "search_reductions",
]

@type_check_only
class SearchSettings(Protocol):
    """The attributes that `search_reductions` reads."""

    @property
    def method(self) -> Literal["projection", "subset", "full_rank"]:
        """With "full_rank" there is no search: the one model keeps every direction."""

    @property
    def objective(self) -> Literal["fisher", "gaussian_bound", "pairwise", "sample"]: ...
    @property
    def shrinkage(self) -> float | None:
        """Weight of the pooled covariance in each class covariance; None estimates it."""

    @property
    def priors(self) -> FloatArray | None:
        """Shape (n_classes,); None uses the class weights."""

    @property
    def max_size(self) -> int: ...

@final
class Moments:
    """Weighted class moments. Instances can be pickled."""

    def __new__(
        cls, weights: FloatArray, counts: FloatArray, means: FloatArray, scatter: FloatArray
    ) -> Self: ...
    @property
    def weights(self) -> FloatArray:
        """Total sample weight per class, shape (n_classes,)."""

    @property
    def counts(self) -> FloatArray:
        """Row count per class, shape (n_classes,)."""

    @property
    def means(self) -> FloatArray:
        """Shape (n_classes, n_features)."""

    @property
    def scatter(self) -> FloatArray:
        """Scatter about the class means, shape (n_classes, or 1 if pooled, n_features**2)."""

    def merge_with(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows; neither operand changes."""

    def __getnewargs__(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]: ...

@final
class TrainingSet:
    """The row indices of one search, and moments of a partition of them (possibly none)."""

    def __new__(cls, moments: Sequence[Moments], rows: RowIndices) -> Self: ...

@final
class ReducedModel:
    """The best reduction of one size, and the Gaussian class model of its output."""

    @property
    def reduction(self) -> FloatArray | IntArray:
        """Components of shape (size, n_features), or column indices of shape (size,)."""

    @property
    def center(self) -> FloatArray:
        """Subtracted from X: shape (n_features,) for components, (size,) for column indices."""

    @property
    def priors(self) -> FloatArray:
        """Shape (n_classes,)."""

    @property
    def means(self) -> FloatArray:
        """Shape (n_classes, size)."""

    @property
    def covariances(self) -> FloatArray:
        """Shape (n_classes, or 1 if pooled, size, size)."""

    @property
    def information(self) -> float:
        """The objective in nats."""

@final
class ObjectiveValue:
    @property
    def value(self) -> float:
        """The objective in nats."""

    @property
    def gradient(self) -> FloatArray:
        """The gradient with respect to `projection`; empty unless it was requested."""

@final
class CalibrationFit:
    @property
    def likelihood_power(self) -> float:
        """The exponent of the class likelihoods."""

    @property
    def prior_weight(self) -> float:
        """The weight of the priors in their mixture with the posterior."""

    @property
    def log_loss(self) -> float:
        """The weighted mean log loss of the calibrated probabilities."""

@final
class GaussianClassifier:
    """A reduction followed by the plug-in Bayes classifier. Shapes are as in `ReducedModel`."""

    def __new__(
        cls,
        reduction: FloatArray | IntArray,
        center: FloatArray,
        priors: FloatArray,
        means: FloatArray,
        covariances: FloatArray,
        likelihood_power: float = 1.0,
        prior_weight: float = 0.0,
    ) -> Self: ...
    def transform(self, context: ExecutionContext, x: Matrix) -> FloatArray:
        """Return the reduced rows, shape (n_rows, size)."""

    def predict_proba(self, context: ExecutionContext, x: Matrix) -> FloatArray:
        """Return class probabilities, shape (n_rows, n_classes)."""

    def predict(self, context: ExecutionContext, x: Matrix) -> IntArray:
        """Return class indices, shape (n_rows, 1)."""

    def evaluate_objective(
        self,
        context: ExecutionContext,
        objective: Literal["fisher", "gaussian_bound", "pairwise"],
        projection: FloatArray | None,
        with_gradient: bool,
    ) -> ObjectiveValue:
        """Evaluate `objective` after a further `projection` of shape (n_components, size)."""

def compute_moments(
    context: ExecutionContext,
    data: ClassificationDataset,
    row_lists: Sequence[RowIndices],
    pooled: bool,
) -> list[Moments]:
    """Return the moments of each list of rows; `pooled` sums the scatter over the classes."""

def search_reductions(
    context: ExecutionContext,
    data: ClassificationDataset | None,
    training_sets: Sequence[TrainingSet],
    settings: SearchSettings,
) -> list[list[ReducedModel]]:
    """Return, for each training set, the best model of each size in increasing order of size."""

def compute_loss_sums(
    context: ExecutionContext,
    data: ClassificationDataset,
    classifiers: Sequence[GaussianClassifier],
    row_lists: Sequence[RowIndices],
    scoring: str,
) -> FloatArray:
    """Return weighted sums of loss and squared loss of `classifiers[i]` on `row_lists[i]`.

    The shape is (len(classifiers), 2).
    """

def fit_calibrations(
    context: ExecutionContext,
    data: ClassificationDataset,
    classifier_groups: Sequence[Sequence[GaussianClassifier]],
    row_lists: Sequence[RowIndices],
    min_prior_weight: float,
) -> list[CalibrationFit]:
    """Fit one calibration per group of classifiers, whose item i is evaluated on `row_lists[i]`."""

def compute_cholesky_factor(context: ExecutionContext, name: str, matrix: FloatArray) -> FloatArray:
    """Return the lower-triangular factor of a square `matrix`, which errors call `name`."""

def compute_kl_divergence(
    context: ExecutionContext, mean_difference: FloatArray, cov0: FloatArray, cov1: FloatArray
) -> float:
    """Return the Kullback-Leibler divergence KL(N0 || N1) in nats."""

def compute_bhattacharyya_distance(
    context: ExecutionContext, mean_difference: FloatArray, cov0: FloatArray, cov1: FloatArray
) -> float:
    """Return the Bhattacharyya distance between two normal distributions in nats."""

def apply_class_distributions(
    context: ExecutionContext,
    values: FloatArray,
    labels: IntArray,
    means: FloatArray,
    cholesky_factors: FloatArray,
) -> None:
    """Replace each standard normal row z of `values` by `means[k] + cholesky_factors[k] @ z`.

    `values` has shape (n_rows, n_features), and k is the row's entry in `labels`.
    """

def compute_positive_probability(
    quadratic_coefficients: Sequence[float], linear_coefficients: Sequence[float], constant: float
) -> float:
    """Return P(sum(a[i] * z[i]**2 + b[i] * z[i]) + constant > 0) for standard normal z."""
