"""A reduction of the columns, and the Gaussian class model of its output.

Prediction costs O(size · n_features + n_classes · size²) per row.
"""

from functools import cached_property
from typing import Literal, Self

import numpy as np

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, FloatArray, IntArray, Matrix
from mpesr._serialization import Record, array_of, stored

type Objective = Literal["sample", "pairwise", "gaussian_bound", "fisher"]

INFORMATION_KINDS: dict[Objective, str] = {
    "sample": "variational lower bound, estimated on the training rows",
    "pairwise": "lower bound under the Gaussian model",
    "gaussian_bound": "upper bound under the Gaussian model",
    "fisher": "upper bound under the Gaussian model with one covariance",
}


def check_shape(name: str, array: Array, *expected: tuple[int, ...]) -> None:
    """Raise ValueError unless `array` has one of the `expected` shapes."""
    if array.shape not in expected:
        raise ValueError(
            f"{name} has shape {array.shape}; expected {' or '.join(map(str, expected))}"
        )


class ReducedModel(Record, tag="reduced_gaussian_model"):
    """The best projection or subset of one size. Exactly one of the first two fields is None."""

    #: Of shape (size, n_features).
    components: FloatArray | None = stored("components", array_of(np.float64, 2), None)
    #: Of shape (size,): indices of columns of X, in the order of the axes of `means`.
    columns: IntArray | None = stored("columns", array_of(np.int64), None)
    #: Subtracted from X: of shape (n_features,) with `components`, and (size,) with `columns`.
    center: FloatArray = stored("center", array_of(np.float64))
    priors: FloatArray = stored("priors", array_of(np.float64))
    #: Of shape (n_classes, size).
    means: FloatArray = stored("means", array_of(np.float64, 2))
    #: Of shape (n_classes, size, size), or (1, size, size) if pooled.
    covariances: FloatArray = stored("covariances", array_of(np.float64, 3))
    objective: Objective = stored("objective", str)
    #: The value of `objective`, in nats.
    information: float = stored("information", float)
    #: The exponents of `priors` and of the class likelihoods in the posterior, and the weight of
    #: the priors, after that exponent, in their mixture with the posterior.
    prior_power: float = stored("prior_power", float, default=1.0)
    likelihood_power: float = stored("likelihood_power", float, default=1.0)
    prior_weight: float = stored("prior_weight", float, default=0.0)

    @classmethod
    def from_core(cls, model: _core.gauss.ReducedModel, objective: Objective) -> Self:
        reduction: Array = model.reduction
        priors = model.priors
        means = model.means.reshape(len(priors), -1)
        size, is_subset = means.shape[1], reduction.dtype.kind == "i"
        return cls(
            components=None if is_subset else reduction.reshape(size, -1),
            columns=reduction if is_subset else None,
            center=model.center,
            priors=priors,
            means=means,
            covariances=model.covariances.reshape(-1, size, size),
            objective=objective,
            information=model.information,
        )

    @property
    def size(self) -> int:
        return int(self.means.shape[1])

    @cached_property
    def classifier(self) -> _core.gauss.GaussianClassifier:
        """The model with its covariances factorized."""
        reduction = self.columns if self.components is None else self.components.ravel()
        assert reduction is not None
        priors = self.priors
        if self.prior_power != 1:
            priors = priors**self.prior_power / (priors**self.prior_power).sum()
        return _core.gauss.GaussianClassifier(
            reduction,
            self.center,
            priors,
            self.means.ravel(),
            self.covariances.ravel(),
            self.likelihood_power,
            self.prior_weight,
        )

    def transform(self, context: ExecutionContext, matrix: Matrix) -> FloatArray:
        return self.classifier.transform(context, matrix)

    def predict_proba(self, context: ExecutionContext, matrix: Matrix) -> FloatArray:
        return self.classifier.predict_proba(context, matrix)

    def predict(self, context: ExecutionContext, matrix: Matrix) -> IntArray:
        """Return each row's class index."""
        return self.classifier.predict(context, matrix).ravel()

    def check_dimensions(self, feature_count: int, class_count: int) -> None:
        """Raise ValueError if the model does not match the estimator that holds it."""
        check_shape("priors", self.priors, (class_count,))
        if self.columns is None:
            check_shape("center", self.center, (feature_count,))
        elif not 0 <= self.columns.min() <= self.columns.max() < feature_count:
            raise ValueError(f"columns is {self.columns}; expected indices below {feature_count}")

    def _validate_fields(self) -> None:
        parameters.check_option("objective", self.objective, INFORMATION_KINDS)
        if not 0 < self.prior_power <= 1:
            raise ValueError(f"prior_power is {self.prior_power}; expected a value in (0, 1]")
        class_count, size = len(self.priors), self.size
        check_shape("means", self.means, (class_count, size))
        check_shape("covariances", self.covariances, (class_count, size, size), (1, size, size))
        if self.components is not None and self.columns is None:
            check_shape("components", self.components, (size, len(self.center)))
        elif self.columns is not None and self.components is None:
            check_shape("columns", self.columns, (size,))
        else:
            raise ValueError("exactly one of components and columns must be None")
        self.classifier  # noqa: B018 (the constructor validates the values)
