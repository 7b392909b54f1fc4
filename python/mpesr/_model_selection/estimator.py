"""The base class of the estimators: `fit`, `resize`, `compact` and the shared attributes."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Self, cast

import numpy as np
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.validation import check_is_fitted, validate_data

from mpesr._base import parameters
from mpesr._base.errors import TooLargeError
from mpesr._base.execution import ExecutionContext, track_progress
from mpesr._base.typing import Array, ArrayInput, Matrix
from mpesr._data.schema import UnseenCategoryWarning
from mpesr._data.table import InputTable
from mpesr._distributed.arrays import check_dask_array, map_row_blocks
from mpesr._model_selection.driver import FitDriver, FitResult
from mpesr._model_selection.frontier import Frontier
from mpesr._model_selection.size_selection import RULES
from mpesr._serialization import SerializableEstimator


def check_on_frontier(size: int, max_size: int, limit_parameter: str) -> int:
    if size > max_size:
        raise ValueError(
            f"size {size} is not on the frontier, which ends at {max_size}; if the data allow "
            f"more, fit again with a larger {limit_parameter}"
        )
    return size


def _may_hold_row_indices(cv: object) -> bool:
    is_sklearn_splitter = type(cv).__module__.startswith("sklearn.")
    is_plain = isinstance(cv, int | np.integer | str) or is_sklearn_splitter
    return not is_plain or isinstance(cv, PredefinedSplit)


class SizedEstimator[Candidates, Model](FitDriver[Candidates, Model], SerializableEstimator):
    """An estimator with a model of every size. See `FitDriver` for the hooks that fit it."""

    n_jobs: int | None
    verbose: int

    def fit(
        self,
        X: ArrayInput,
        y: ArrayInput,
        sample_weight: ArrayInput = None,
        groups: ArrayInput = None,
    ) -> Self:
        """Find a model of each size, and keep the requested or validated one.

        A fit that fails or is interrupted leaves the estimator unchanged.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Whole numbers act as that many copies of the row. Other weights are relative: their
            scale has no effect.
        groups : array-like of shape (n_rows,), optional
            Rows of one group stay in one fold.

        Returns
        -------
        self : object

        Raises
        ------
        ValueError
            If a parameter or the data is invalid.
        TooLargeError
            If the input exceeds a limit, or the fit would exceed the available memory.
        """
        with self._start_fit() as context:
            fit_result = self._run_fit(X, y, sample_weight, groups, context)
        self._fit_result = fit_result
        return self

    @contextmanager
    def _start_fit(self) -> Iterator[ExecutionContext]:
        """Apply `n_jobs` and `verbose` within the block."""
        parameters.check_option("rule", self.rule, RULES)
        with track_progress(self.n_jobs, self.verbose, type(self).__name__) as context:
            try:
                yield context
            except TooLargeError:
                raise
            except MemoryError as error:
                raise TooLargeError(f"the fit ran out of memory: {error}") from error

    def resize(self, size: Any) -> Self:
        """Return a fitted copy with another size. It needs no data.

        Parameters
        ----------
        size : int

        Returns
        -------
        estimator : object

        Raises
        ------
        ValueError
            If the estimator is compacted, or `size` is not on its frontier.

        See Also
        --------
        compact : Discard the other sizes.
        """
        candidates = self._get_candidates("resize()")
        model = self._extract_model(candidates, self._check_size("size", size))
        fit_result = copy.replace(self._get_fit(), model=model)
        return self._copy_with(fit_result, **{self._size_parameter: size})

    def compact(self) -> Self:
        """Return a copy that holds only what prediction needs, and so cannot be resized.

        A `cv` that may hold row indices is replaced by its default. Given a frame with column
        names, a compacted tree or selector requires only the columns that it uses, in any order.

        Returns
        -------
        estimator : object

        See Also
        --------
        resize : Change the size first.
        """
        fit_result = copy.replace(self._get_fit(), candidates=None, frontiers=[])
        compacted = self._copy_with(self._compact_fit(fit_result))
        if _may_hold_row_indices(self.cv):
            compacted.cv = self._get_parameter_default("cv")
        return compacted

    def _compact_fit(self, fit: FitResult[Candidates, Model]) -> FitResult[Candidates, Model]:
        """Remove from `fit.model` and `fit.schema` what prediction does not need."""
        return fit

    def _copy_with(self, fit_result: FitResult[Candidates, Model], **changes: Any) -> Self:
        estimator = copy.copy(self)
        estimator.__dict__.update(changes, _fit_result=fit_result)
        return estimator

    def _get_fit(self) -> FitResult[Candidates, Model]:
        """Return the fitted state, or raise NotFittedError, which is an AttributeError."""
        fit_result: FitResult[Candidates, Model] = self._fit_result
        if fit_result is None:
            check_is_fitted(self)
        return fit_result

    def _get_candidates(self, caller: str, error_type: type[Exception] = ValueError) -> Candidates:
        candidates = self._get_fit().candidates
        if candidates is None:
            raise error_type(
                f"{caller} requires the models of the other sizes, which compact() removed; use "
                f"the original estimator, or fit again"
            )
        return candidates

    def _get_attribute[T](self, name: str, value: T | None) -> T:
        if value is None:
            raise AttributeError(f"this {type(self).__name__} has no attribute {name!r}")
        return value

    @property
    def frontier_(self) -> Frontier:
        """Training risk, and validation loss if the size was validated, at every size."""
        self._get_candidates("frontier_", AttributeError)
        return self._get_fit().frontiers[0]

    @property
    def classes_(self) -> Array:
        """The sorted class labels."""
        return self._get_attribute("classes_", self._get_fit().classes)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of X in `fit`."""
        return self._get_attribute("n_features_in_", self._get_fit().schema.n_features or None)

    @property
    def feature_names_in_(self) -> Array:
        """The column names of X in `fit`, if all were strings."""
        return self._get_attribute("feature_names_in_", self._get_fit().schema.feature_names)

    @property
    def n_sampled_rows_(self) -> int:
        """The number of rows in the sample, after a fit on Dask."""
        return self._get_attribute("n_sampled_rows_", self._get_fit().n_sampled_rows)

    def _check_table(self, X: ArrayInput) -> InputTable:
        """Check the number and the names of the columns of X against those in `fit`."""
        schema, table = self._get_fit().schema, InputTable(X, is_prediction_input=True)
        # scikit-learn's check is slow on a frame, and is needed only for its messages.
        has_other_columns = table.names != schema.names or table.shape[1] != schema.n_features
        if has_other_columns and not schema.selects_by_name(table):
            validate_data(self, table.get_header(), reset=False, skip_check_array=True)
        return table

    def _encode_features(self, X: ArrayInput) -> Matrix:
        return self._get_fit().schema.encode_matrix(self._check_table(X))

    def _validate_fields(self) -> None:
        if self._fit_result is not None:
            if (self._get_fit().classes is not None) != self._has_classes:
                raise ValueError(f"the stored classes do not match {type(self).__name__}")
            self._validate_fit(self._get_fit())

    def _validate_fit(self, fit: FitResult[Candidates, Model]) -> None:
        """Raise ValueError if a loaded model or candidate contradicts the schema or the classes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags


def lazy_on_dask[Method: Callable[..., Any]](method: Method) -> Method:
    """Make a row-wise method of a SizedEstimator return a Dask array for a Dask array."""

    @wraps(method)
    def dispatch_by_input(self: SizedEstimator[Any, Any], X: ArrayInput) -> Any:
        if not parameters.is_lazy(X):
            return method(self, X)
        X = check_dask_array(X)
        # The lookup by name includes scikit-learn's wrapper for set_output.
        with warnings.catch_warnings(action="ignore", category=UnseenCategoryWarning):
            example = getattr(self, method.__name__)(np.zeros((1, *X.shape[1:]), X.dtype))
        if not isinstance(example, np.ndarray):
            raise ValueError('a data frame would gather every row; set_output(transform="default")')
        # The example has checked the columns, and blocks have no names.
        compacted = self.compact()
        fit = compacted._get_fit()
        fit = copy.replace(fit, schema=copy.replace(fit.schema, names=None))
        return map_row_blocks(compacted._copy_with(fit, n_jobs=1), method.__name__, X, example[:0])

    return cast(Method, dispatch_by_input)
