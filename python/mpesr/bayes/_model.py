"""The base class of joint distributions of features and class, and the type of their errors."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.typing import Array, ArrayInput, FloatArray, IntArray
from mpesr._serialization import Record, array_of, list_of, stored

#: Class probabilities, by position or by label.
type Priors = ArrayLike | Mapping[Any, float]
type Seed = int | np.random.Generator | np.random.RandomState | None


class Estimate(float):
    """A float with a standard error.

    Parameters
    ----------
    value : float
    standard_error : float, default=0
        Zero if `value` is exact.

    See Also
    --------
    bayes_error, plugin_error, fano_bound : The functions that return it.

    Examples
    --------
    >>> mpesr.bayes.Estimate(0.25, 0.001)
    0.25 ± 0.001
    """

    standard_error: float

    def __new__(cls, value: float, standard_error: float = 0.0) -> Self:
        estimate = super().__new__(cls, value)
        estimate.standard_error = float(standard_error)
        return estimate

    def __repr__(self) -> str:
        return (
            f"{self:.6g} ± {self.standard_error:.2g}" if self.standard_error else repr(float(self))
        )


# Pickles refer to the class by its public path.
Estimate.__module__ = "mpesr.bayes"


class Model(Record):
    """A joint distribution of X and Y. Subclasses supply the integrals of the error functions."""

    priors: FloatArray = stored("priors", array_of(np.float64))
    #: 0, 1, … unless the model was fitted to other labels.
    classes: Array = stored("classes", array_of(None))
    #: The column labels if the model was fitted to a data frame.
    feature_names: list[Any] | None = stored("feature_names", list_of(str, int), None)

    def predict_proba(self, X: ArrayInput) -> FloatArray:
        raise NotImplementedError

    def predict(self, X: ArrayInput) -> Array:
        """Apply the Bayes rule of this model (eq. 1).

        Parameters
        ----------
        X : array-like
            As for `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class with the highest posterior; the first such class if there is a tie.
        """
        return self.classes.take(self._predict_indices(X))

    def transform(self, mapping: Any, /) -> Self:
        raise NotImplementedError

    def _predict_indices(self, X: ArrayInput) -> IntArray:
        """Return the predictions as indices into `classes`."""
        raise NotImplementedError

    def _align_estimate(self, estimate: Self) -> Self:
        """Return `estimate` on the feature space of this model, or raise ValueError."""
        raise NotImplementedError

    def _compute_error(self, classifier: Self, n_points: int, random_state: Seed) -> Estimate:
        """Return the error rate under this model of an aligned model's Bayes rule (eq. 4)."""
        raise NotImplementedError

    def _compute_conditional_entropy(self, n_points: int, random_state: Seed) -> Estimate:
        """Return H(Y | X) in nats."""
        raise NotImplementedError

    def _compute_class_divergences(self, other: Self) -> FloatArray:
        """Return D(self ‖ other) of each class-conditional distribution, in nats."""
        raise NotImplementedError

    def _sample_labels(self, rng: np.random.Generator, n: int, n_features: int) -> IntArray:
        """Draw `n` class indices, after checking that the whole sample fits in memory."""
        row_count = parameters.check_integer("n", n, 0)
        _core.ensure_memory(24.0 * row_count * n_features, f"{row_count:,} rows")
        return rng.choice(len(self.priors), row_count, p=self.priors)
