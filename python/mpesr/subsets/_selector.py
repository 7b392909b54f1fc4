"""The subset of columns of maximum mutual information with the class."""

from collections.abc import Callable
from copy import replace
from typing import Any, Literal

import numpy as np
from sklearn import get_config
from sklearn.feature_selection import SelectorMixin

from mpesr._base.errors import NotFiniteError
from mpesr._base.execution import ExecutionContext, get_context
from mpesr._base.typing import Array, ArrayInput, BoolArray, FloatArray, IntArray, Matrix
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import convert_to_matrix
from mpesr._data.targets import ClassificationDataset
from mpesr._model_selection import CrossValidation, FitResult, Rule, Scoring, lazy_on_dask
from mpesr.gaussian import GaussianEstimator, Objective, ReducedModel

#: If the covariance matrices have more entries (16 MiB), their columns are computed on demand.
MAX_COVARIANCE_ENTRIES = 2**21


def _get_sorted_columns(model: ReducedModel) -> IntArray:
    assert model.columns is not None
    return np.sort(model.columns)


class MIFeatureSelector(SelectorMixin, GaussianEstimator, tag="mi_feature_selector"):
    """Select the columns of maximum joint mutual information with the class, and classify.

    Parameters
    ----------
    n_features : "cv" or int, default="cv"
        The number of columns. "cv" selects it by cross-validation. A column that is linearly
        dependent on the selected ones is never added.
    max_features : int, optional
        The frontier's largest size: by default an integer `n_features`, or else 32.
    objective, shrinkage, priors, cv, rule, scoring, random_state, n_jobs, verbose
        As for `MIProjection`.

    Attributes
    ----------
    subsets_ : list of ndarray
        The sorted column indices of the best subset found at each size. The subsets need not be
        nested.
    n_features_ : int
    information_, information_kind_, frontier_, classes_, priors_
        As for `MIProjection`.

    See Also
    --------
    MIProjection : Combine columns linearly instead of selecting them.

    Examples
    --------
    >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
    >>> mpesr.MIFeatureSelector(2).fit(X, y).get_support(indices=True)
    array([2, 3])
    """

    _method = "subset"
    _size_parameter = "n_features"
    _max_size_parameter = "max_features"
    _default_max_size = 32

    def __init__(
        self,
        n_features: int | Literal["cv"] = "cv",
        *,
        objective: Objective = "sample",
        shrinkage: float | Literal["auto"] = "auto",
        priors: Any = None,
        max_features: int | None = None,
        cv: CrossValidation = "auto",
        rule: Rule = "auto",
        scoring: Scoring = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_features = n_features
        self.objective = objective
        self.shrinkage = shrinkage
        self.priors = priors
        self.max_features = max_features
        self.cv = cv
        self.rule = rule
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _uses_moments(self, data: ClassificationDataset, row_count: int) -> bool:
        matrix_count = 1 if self.objective == "fisher" else data.n_classes
        return bool(matrix_count * data.matrix.shape[1] ** 2 <= MAX_COVARIANCE_ENTRIES)

    @property
    def subsets_(self) -> list[IntArray]:
        candidates = self._get_candidates("subsets_", AttributeError)
        return [_get_sorted_columns(model) for model in candidates.models]

    @property
    def n_features_(self) -> int:
        return self._get_fit().model.size

    def _get_support_mask(self) -> BoolArray:
        return np.isin(np.arange(self.n_features_in_), _get_sorted_columns(self._get_fit().model))

    def _compact_fit(self, fit: FitResult[Any, ReducedModel]) -> FitResult[Any, ReducedModel]:
        return replace(fit, schema=fit.schema.require_only(_get_sorted_columns(fit.model).tolist()))

    def _run_prediction[T](
        self, predict: Callable[[ExecutionContext, Matrix], T], X: ArrayInput
    ) -> T:
        """Call `predict` on the encoded X, ignoring the values of the discarded columns."""
        fit, context = self._get_fit(), get_context(self.n_jobs)
        columns = _get_sorted_columns(fit.model)
        matrix = fit.schema.encode_matrix(self._check_table(X), columns.tolist())
        try:
            return predict(context, matrix)
        except NotFiniteError:
            masked = np.zeros(matrix.shape, matrix.dtype)
            masked[:, columns] = matrix[:, columns]
        with fit.schema.label_errors():
            return predict(context, masked)

    @lazy_on_dask
    def predict_proba(self, X: ArrayInput) -> FloatArray:
        """Return the calibrated probabilities of the class Gaussians on the selected columns.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
        """
        return self._run_prediction(self._get_fit().model.predict_proba, X)

    @lazy_on_dask
    def predict(self, X: ArrayInput) -> Array:
        """Return each row's class of maximum posterior probability given the selected columns.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        labels : ndarray of shape (n_rows,)
        """
        return self.classes_.take(self._run_prediction(self._get_fit().model.predict, X))

    @lazy_on_dask
    def transform(self, X: ArrayInput) -> Any:
        """Return the selected columns, in their order in training.

        The discarded columns may have missing values. With `set_output`, the columns of a data
        frame keep their dtypes.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        selected : ndarray or data frame of shape (n_rows, n_features_)
        """
        fit, table = self._get_fit(), self._check_table(X)
        columns = _get_sorted_columns(fit.model)
        if type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biu":
            return np.asarray(X)[:, columns]
        indices = columns.tolist()
        if table.is_sparse:
            selected = X.tocsr()[:, columns].toarray()
        else:
            matrix = fit.schema.encode_matrix(table, indices)
            is_row_major = matrix.flags.c_contiguous
            selected = matrix.take(columns, axis=1) if is_row_major else matrix[:, columns]
        selected_schema = FeatureSchema(len(indices), list(map(fit.schema.get_label, indices)))
        selected = selected_schema.check_finite(convert_to_matrix(selected))
        output_config = getattr(self, "_sklearn_output_config", {})
        library = output_config.get("transform", get_config()["transform_output"])
        if table.names is None or library not in ("pandas", "polars"):
            return selected
        if source_indices := fit.schema.locate_columns(table):
            indices = [source_indices[index] for index in indices]
        return table.take_frame_columns(indices, library)

    @lazy_on_dask
    def inverse_transform(self, X: ArrayInput) -> Any:
        """Return the columns of X at their original indices, with zeros in the other columns.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features_)

        Returns
        -------
        expanded : ndarray of shape (n_rows, n_features_in_)
        """
        return super().inverse_transform(X)
