"""A joint distribution with one Gaussian per class. Construction is O(n_classes · n_features³)."""

from functools import cached_property
from typing import Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from mpesr import _core, info
from mpesr._base import parameters
from mpesr._base.execution import get_context
from mpesr._base.typing import Array, ArrayInput, FloatArray, IntArray
from mpesr._data.labelled import align_features, check_priors, get_row_labels
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.targets import ClassificationDataset
from mpesr._serialization import array_of, replace_fields, stored
from mpesr.bayes._integrals import GaussianMixture, compute_two_class_error, estimate_expectation
from mpesr.bayes._model import Estimate, Model, Priors, Seed

type Objective = Literal["pairwise", "gaussian_bound", "fisher"]


class GaussianModel(Model, tag="gaussian_model"):
    """Class priors, and one Gaussian distribution per class.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), dict or Series
        Non-negative probabilities that sum to 1. The labels of a dict or a Series are those of
        the rows of `means` if it is a data frame, and otherwise 0, 1, ….
    means : array-like of shape (n_classes, n_features)
    covariances : array-like of shape (n_classes, n_features, n_features)
        A single matrix of shape (n_features, n_features) is shared by all classes.

    Attributes
    ----------
    priors, means, covariances : ndarray
        Read-only, with one entry per class.
    classes : ndarray of shape (n_classes,)
        0, 1, … unless the model was fitted to other labels.
    feature_names : list or None
        The column labels if it was fitted to a data frame. Predictions check their order.

    Raises
    ------
    ValueError
        If the shapes differ, `priors` is not a distribution, or a covariance matrix is not
        symmetric positive definite.

    See Also
    --------
    DiscreteModel : A model on a finite alphabet.

    Examples
    --------
    >>> model = mpesr.bayes.GaussianModel([0.5, 0.5], [[-1, -1], [1, 1]], np.eye(2))
    >>> model.transform([[1, 1]]).covariances.ravel()
    array([2., 2.])
    """

    means: FloatArray = stored("means", array_of(np.float64, 2))
    covariances: FloatArray = stored("covariances", array_of(np.float64, 3))

    def __init__(self, priors: Priors, means: ArrayLike, covariances: ArrayLike) -> None:
        row_labels = get_row_labels("means", means)
        means, covariances = align_features(
            {"means": means, "covariances": covariances}, ("covariances",)
        )
        means = parameters.check_floats("means", means, 2).copy()
        n_classes, n_features = means.shape
        if not means.size:
            raise ValueError(f"means is empty: its shape is {means.shape}")
        covariances = parameters.check_floats("covariances", covariances)
        shape = (n_classes, n_features, n_features)
        if covariances.shape not in (shape, shape[1:]):
            raise ValueError(
                f"covariances must have shape {shape} to match means, not {covariances.shape}"
            )
        classes = np.arange(n_classes)
        self._set_attributes(
            priors=check_priors(priors, classes if row_labels is None else row_labels),
            classes=classes,
            feature_names=None,
            means=means,
            covariances=np.array(np.broadcast_to(covariances, shape)),
        )
        self._validate_fields()

    def _validate_fields(self) -> None:
        n_classes, n_features = self.means.shape
        for name, array, expected in (
            ("priors", self.priors, (n_classes,)),
            ("classes", self.classes, (n_classes,)),
            ("covariances", self.covariances, (n_classes, n_features, n_features)),
        ):
            if array.shape != expected:
                raise ValueError(f"{name} has shape {array.shape}; expected {expected}")
        if (names := self.feature_names) is not None and len(names) != n_features:
            raise ValueError(f"feature_names has {len(names)} entries; expected {n_features}")
        self._classifier, self._mixture  # noqa: B018 (building them validates the values)

    @cached_property
    def _schema(self) -> FeatureSchema:
        return FeatureSchema(self.n_features, self.feature_names)

    @cached_property
    def _mixture(self) -> GaussianMixture:
        factors = [
            _core.gauss.compute_cholesky_factor(
                get_context(), f"covariances (class {label!r})", covariance.ravel()
            )
            for label, covariance in zip(self.classes.tolist(), self.covariances, strict=True)
        ]
        return GaussianMixture(self.priors, self.means, np.reshape(factors, self.covariances.shape))

    @cached_property
    def _classifier(self) -> _core.gauss.GaussianClassifier:
        center = self.priors @ self.means
        return _core.gauss.GaussianClassifier(
            reduction=np.arange(self.n_features),
            center=center,
            priors=self.priors,
            means=(self.means - center).ravel(),
            covariances=self.covariances.ravel(),
        )

    @property
    def n_features(self) -> int:
        """The dimension of X."""
        return int(self.means.shape[1])

    @classmethod
    def from_data(
        cls,
        X: ArrayInput,
        y: ArrayInput,
        priors: Priors | None = None,
        *,
        sample_weight: ArrayInput = None,
    ) -> Self:
        """Fit the means and covariances by maximum likelihood (eq. 32).

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Finite numbers.
        y : array-like of shape (n_rows,)
            Class labels.
        priors : array-like of shape (n_classes,), dict or Series, optional
            The default is the weighted class frequencies. A dict or a Series is read by label,
            and a class that it omits has probability 0.
        sample_weight : array-like of shape (n_rows,), optional
            Non-negative row weights.

        Returns
        -------
        GaussianModel

        Raises
        ------
        ValueError
            If a class has at most `n_features` rows, or its covariance matrix is singular.
        """
        schema, matrix = FeatureSchema.fit_numeric(InputTable(X))
        classes, data = ClassificationDataset.from_inputs(
            schema.check_finite(matrix), y, sample_weight
        )
        with schema.label_errors():
            (moments,) = _core.gauss.compute_moments(
                get_context(), data, [data.get_rows()], pooled=False
            )
        n_features, row_counts, class_weights = schema.n_features, moments.counts, moments.weights
        if row_counts.min() <= n_features:
            raise ValueError(
                f"class {classes.tolist()[row_counts.argmin()]!r} has {row_counts.min():.0f} rows; "
                f"a positive definite covariance requires more than n_features={n_features}"
            )
        model = cls(
            class_weights / class_weights.sum()
            if priors is None
            else check_priors(priors, classes),
            moments.means.reshape(-1, n_features),
            moments.scatter.reshape(-1, n_features, n_features) / class_weights[:, None, None],
        )
        return replace_fields(model, classes=classes, feature_names=schema.names)

    def sample(self, n: int, random_state: Seed = None) -> tuple[FloatArray, Array]:
        """Draw independent rows from the model.

        Parameters
        ----------
        n : int
            The row count.
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        X : ndarray of shape (n, n_features)
        y : ndarray of shape (n,)
            The class of each row.
        """
        rng = parameters.create_generator(random_state)
        labels = self._sample_labels(rng, n, self.n_features)
        normals = rng.standard_normal((len(labels), self.n_features))
        return self._mixture.transform_normals(normals, labels), self.classes.take(labels)

    def predict_proba(self, X: ArrayInput) -> FloatArray:
        """Compute the posterior class probabilities.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)

        Raises
        ------
        ValueError
            If `X` has another feature count, other column names, or a value that is not finite.
        """
        matrix = self._schema.encode_matrix(X)
        return self._classifier.predict_proba(get_context(), matrix)

    def _predict_indices(self, X: ArrayInput) -> IntArray:
        matrix = self._schema.encode_matrix(X)
        return self._classifier.predict(get_context(), matrix).ravel()

    def _check_projection(self, A: ArrayLike) -> FloatArray:
        projection, n_features = np.atleast_2d(parameters.check_floats("A", A)), self.n_features
        if projection.shape[1:] != (n_features,) or not 0 < len(projection) <= n_features:
            raise ValueError(
                f"A has shape {projection.shape}; expected (n_components, {n_features}) with "
                f"1 <= n_components <= {n_features}"
            )
        return projection

    def transform(self, A: ArrayLike, /) -> Self:
        """Apply a linear map to the features (proposition 3).

        Parameters
        ----------
        A : array-like of shape (n_components, n_features)

        Returns
        -------
        GaussianModel
            The joint distribution of ``A @ x`` and the class.

        Raises
        ------
        ValueError
            If `A` has another shape, or its rows are linearly dependent.
        """
        projection = self._check_projection(A)
        factors = projection @ self._mixture.cholesky_factors
        try:
            projected = type(self)(
                self.priors, self.means @ projection.T, factors @ factors.transpose(0, 2, 1)
            )
        except ValueError:
            raise ValueError("the rows of A must be linearly independent") from None
        return replace_fields(projected, classes=self.classes)

    @overload
    def information(
        self, A: ArrayLike | None = None, *, objective: Objective, gradient: Literal[False] = False
    ) -> float: ...
    @overload
    def information(
        self, A: ArrayLike | None = None, *, objective: Objective, gradient: Literal[True]
    ) -> tuple[float, FloatArray]: ...
    def information(
        self, A: ArrayLike | None = None, *, objective: Objective, gradient: bool = False
    ) -> float | tuple[float, FloatArray]:
        """Compute a bound on the mutual information I(AX; Y).

        Parameters
        ----------
        A : array-like of shape (n_components, n_features), optional
            The default is the identity.
        objective : {"pairwise", "gaussian_bound", "fisher"}
            "pairwise" is a lower bound and "gaussian_bound" an upper bound (eq. 20). "fisher" is
            the latter with the pooled covariance for every class.
        gradient : bool, default=False
            Whether to return the gradient too.

        Returns
        -------
        value : float
            The bound in nats.
        gradient : ndarray of shape (n_components, n_features)
            The gradient with respect to `A`, only if `gradient` is true.

        Raises
        ------
        ValueError
            If `objective` is unknown, or `A` has another shape or linearly dependent rows.

        See Also
        --------
        mpesr.MIProjection : Maximises these objectives over `A`.
        """
        parameters.check_option("objective", objective, ("pairwise", "gaussian_bound", "fisher"))
        evaluate = self._classifier.evaluate_objective
        if A is None and not gradient:
            return evaluate(get_context(), objective, projection=None, with_gradient=False).value
        projection = np.eye(self.n_features) if A is None else self._check_projection(A)
        result = evaluate(get_context(), objective, projection.ravel(), with_gradient=gradient)
        if gradient:
            return result.value, result.gradient.reshape(projection.shape)
        return result.value

    def _align_estimate(self, estimate: Self) -> Self:
        if estimate.n_features != self.n_features:
            raise ValueError(
                f"true has {self.n_features} features, but estimate has {estimate.n_features}"
            )
        return estimate

    def _compute_error(self, classifier: Self, n_points: int, random_state: Seed) -> Estimate:
        if len(self.priors) == 1:
            return Estimate(0)
        if len(self.priors) == 2:
            return compute_two_class_error(self._mixture, classifier._mixture)

        def compute_error_probabilities(X: FloatArray) -> FloatArray:
            posteriors = self.predict_proba(X)
            predicted = (
                posteriors.argmax(axis=1) if classifier is self else classifier._predict_indices(X)
            )
            posteriors[np.arange(len(X)), predicted] = 0
            return np.asarray(posteriors.sum(axis=1))

        return estimate_expectation(
            self._mixture, compute_error_probabilities, n_points, random_state
        )

    def _compute_conditional_entropy(self, n_points: int, random_state: Seed) -> Estimate:
        return estimate_expectation(
            self._mixture, lambda X: info.entropy(self.predict_proba(X)), n_points, random_state
        )

    def _compute_class_divergences(self, other: Self) -> FloatArray:
        by_class = zip(self.means, self.covariances, other.means, other.covariances, strict=True)
        return np.array([info.gaussian_kl(*arguments) for arguments in by_class])

    def __repr__(self) -> str:
        return f"<GaussianModel: {len(self.priors)} classes, {self.n_features} features>"
