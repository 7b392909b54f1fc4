"""The base class of the estimators that reduce the columns and classify with Gaussians."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.special import entr
from sklearn.utils.metaestimators import available_if

from mpesr._base import parameters
from mpesr._base.errors import check_limit
from mpesr._base.execution import ExecutionContext, get_context
from mpesr._base.typing import Array, ArrayInput, FloatArray
from mpesr._data.labelled import check_priors
from mpesr._data.targets import ClassificationDataset, encode_known_labels, encode_labels
from mpesr._data.training_set import TrainingSet
from mpesr._data.weights import ValidationTotals, are_frequencies, compute_weight_scale
from mpesr._distributed.dataset import DistributedDataset
from mpesr._model_selection import (
    LOSS_NAMES,
    SUFFICIENT_TEST_ROWS,
    ClassifierScoreMixin,
    FitResult,
    Fold,
    Frontier,
    Loss,
    Scoring,
    SearchResult,
    SizeCurve,
    SizedEstimator,
    check_on_frontier,
    lazy_on_dask,
    resolve_scoring,
)
from mpesr._serialization import Record, list_of, stored
from mpesr.gaussian import _distributed
from mpesr.gaussian._calibration import MIN_ROWS_PER_COLUMN, calibrate_models, needs_held_out_rows
from mpesr.gaussian._held_out import HeldOutPoints
from mpesr.gaussian._model import INFORMATION_KINDS, Objective, ReducedModel
from mpesr.gaussian._moments import Moments, MomentsRecord, compute_training_moments
from mpesr.gaussian._search import (
    MAX_PAIRED_CLASSES,
    SearchSettings,
    compute_fold_losses,
    search_models,
)
from mpesr.gaussian._winsorize import compute_column_limits

#: The loss for scoring="auto". The error alone is the same at every size under a rare class.
DEFAULT_LOSS: Loss = "error+brier"


class GaussianCandidates(Record, tag="gaussian_candidates"):
    """What `resize` and `partial_fit` need, and `compact` removes."""

    #: `models[index]` has size `index + 1`.
    models: list[ReducedModel] = stored("models", list_of(ReducedModel))
    #: The moments of all training rows, or None if `partial_fit` cannot continue the fit.
    moments: MomentsRecord | None = stored("moments", MomentsRecord, None)
    #: None except for a calibrated projection of few rows per column.
    held_out: HeldOutPoints | None = stored("held_out", HeldOutPoints, None, default=None)


def _check_partial_fit_available(estimator: GaussianEstimator) -> bool:
    size = getattr(estimator, estimator._size_parameter)
    if isinstance(size, str) or estimator.objective == "sample":
        raise AttributeError(
            f"partial_fit requires an integer {estimator._size_parameter} and an objective other "
            'than "sample"'
        )
    return True


class GaussianEstimator(ClassifierScoreMixin, SizedEstimator[GaussianCandidates, ReducedModel]):
    """A subclass sets the class variables and implements `_uses_moments`."""

    _method: ClassVar[Literal["projection", "subset"]]
    #: The name of the parameter that limits the frontier, and the limit if it is None.
    _max_size_parameter: ClassVar[str]
    _default_max_size: ClassVar[int]

    objective: Objective
    shrinkage: float | Literal["auto"]
    priors: Any
    scoring: Scoring

    def _uses_moments(self, data: ClassificationDataset, row_count: int) -> bool:
        """Return whether to search full covariance matrices instead of the rows."""
        raise NotImplementedError

    def _check_settings(self, data: TrainingSet) -> SearchSettings:
        assert data.classes is not None
        objective = parameters.check_option("objective", self.objective, INFORMATION_KINDS)
        class_count, size = len(data.classes), self._get_requested_size()
        if objective in ("sample", "pairwise"):
            check_limit("classes", class_count, MAX_PAIRED_CLASSES, '; use objective="fisher"')

        max_size = size or self._default_max_size
        if size is None and objective == "fisher" and self._method == "projection":
            # The class means span at most class_count - 1 dimensions.
            max_size = max(1, min(max_size, class_count - 1))
        name = self._max_size_parameter
        max_size = parameters.check_optional_integer(name, getattr(self, name), max_size)

        shrinkage, priors = None, None
        if not (isinstance(self.shrinkage, str) and self.shrinkage == "auto"):
            shrinkage = parameters.check_number('shrinkage, unless "auto",', self.shrinkage, 0, 1)
        if self.priors is not None:
            priors = check_priors(self.priors, data.classes)
        return SearchSettings(
            method=self._method,
            objective=objective,
            shrinkage=shrinkage,
            priors=priors,
            max_size=min(max(max_size, size or 1), data.schema.n_features),
        )

    def _is_calibrated(self) -> bool:
        return self.objective == "sample" and isinstance(self.shrinkage, str)

    def _uses_validation(self) -> bool:
        return super()._uses_validation() or self._is_calibrated()

    def _get_sufficient_test_rows(self, feature_count: int) -> int:
        """Keep every fold wherever calibration and plots use the held-out rows."""
        return max(SUFFICIENT_TEST_ROWS, MIN_ROWS_PER_COLUMN * feature_count)

    def _select_model(
        self,
        data: TrainingSet,
        result: SearchResult[GaussianCandidates],
        totals: ValidationTotals | None,
    ) -> FitResult[GaussianCandidates, ReducedModel]:
        """With an integer size, the folds only calibrate."""
        return super()._select_model(data, result, None if self._get_requested_size() else totals)

    def _search_sizes(
        self, data: TrainingSet, folds: list[Fold], context: ExecutionContext
    ) -> SearchResult[GaussianCandidates]:
        settings, loss = self._check_settings(data), resolve_scoring(self.scoring, DEFAULT_LOSS)
        dataset = winsorized = data.to_classification_dataset()
        selects_size = self._get_requested_size() is None
        if not (selects_size or needs_held_out_rows(dataset)):
            folds = []
        if settings.objective == "sample":
            winsorized = compute_column_limits(dataset, data.rows).clip_rows(dataset)
        train_rows, test_rows = (
            [data.rows, *(fold.train for fold in folds)],
            [fold.test for fold in folds],
        )
        moments: list[list[Moments]] = [[] for _ in train_rows]
        with data.schema.label_errors():
            if self._uses_moments(dataset, len(data.rows)):
                moments = compute_training_moments(
                    context, winsorized, data.rows, folds, pooled=settings.is_pooled
                )
            model_lists = search_models(context, winsorized, moments, train_rows, settings)
        held_out, fold_losses = None, []
        if self._is_calibrated():
            model_lists = calibrate_models(context, dataset, model_lists, moments, test_rows)
            if self._method == "projection":
                held_out = HeldOutPoints.from_folds(context, dataset, model_lists, folds)
        if folds and selects_size:
            fold_losses = compute_fold_losses(context, dataset, model_lists[1:], test_rows, loss)
        record = self._record_moments(moments[0], data)
        return self._create_result(
            GaussianCandidates(model_lists[0], record, held_out), fold_losses
        )

    def _needs_dask_sample(self) -> bool:
        return self.objective == "sample"

    def _search_distributed(
        self, data: DistributedDataset, sample: TrainingSet, context: ExecutionContext
    ) -> SearchResult[GaussianCandidates]:
        settings, loss = self._check_settings(sample), resolve_scoring(self.scoring, DEFAULT_LOSS)
        dataset = sample.to_classification_dataset()
        selects_size, limits, winsorized = self._get_requested_size() is None, None, None
        if self._needs_dask_sample():
            limits = compute_column_limits(dataset, sample.rows)
            winsorized = limits.clip_rows(dataset)
        folds = data.folds if data.folds and (selects_size or needs_held_out_rows(dataset)) else []
        moments = _distributed.compute_training_moments(
            data, sample.schema, limits, pooled=settings.is_pooled
        )[: len(folds) + 1]
        # No row is in fold -1, so its training rows are the whole sample.
        train_rows = [data.sample.get_rows(fold, held_out=False) for fold in (-1, *folds)]
        model_lists = search_models(context, winsorized, moments, train_rows, settings)
        if self._is_calibrated():
            test_rows = [data.sample.get_rows(fold, held_out=True) for fold in folds]
            model_lists = calibrate_models(context, dataset, model_lists, moments, test_rows)
        fold_losses = []
        if folds and selects_size:
            fold_losses = _distributed.compute_fold_losses(
                data, sample.schema, model_lists[1:], loss
            )
        record = self._record_moments(moments[0], sample)
        return self._create_result(GaussianCandidates(model_lists[0], record), fold_losses)

    def _record_moments(self, moments: list[Moments], data: TrainingSet) -> MomentsRecord | None:
        """With `partial_fit` available there are no folds, so `moments` has at most one item."""
        is_resumable = moments and hasattr(self, "partial_fit")
        return MomentsRecord.from_training_set(moments[0], data) if is_resumable else None

    def _create_result(
        self, candidates: GaussianCandidates, fold_losses: list[FloatArray]
    ) -> SearchResult[GaussianCandidates]:
        models, loss = candidates.models, resolve_scoring(self.scoring, DEFAULT_LOSS)
        frontier = Frontier(
            np.arange(1, len(models) + 1),
            entr(models[0].priors).sum() - np.array([model.information for model in models]),
            size_name=self._size_parameter.removeprefix("n_"),
            risk_name=f"H(Y) - {self.objective}",
            loss_name=LOSS_NAMES[loss],
        )
        return SearchResult(candidates, [SizeCurve(frontier, fold_losses, loss=loss)])

    def _extract_model(self, candidates: GaussianCandidates, size: int) -> ReducedModel:
        check_on_frontier(size, len(candidates.models), self._max_size_parameter)
        return candidates.models[size - 1]

    def _validate_fit(self, fit: FitResult[GaussianCandidates, ReducedModel]) -> None:
        candidates = fit.candidates
        if not (
            isinstance(fit.model, ReducedModel)
            and isinstance(candidates, GaussianCandidates | None)
        ):
            raise ValueError(f"the stored fitted state is not that of {type(self).__name__}")
        dimensions = self.n_features_in_, len(self.classes_)
        for model in [fit.model, *(candidates.models if candidates else [])]:
            model.check_dimensions(*dimensions)
            if (model.columns is not None) != (self._method == "subset"):
                raise ValueError(f"a stored model is not one of {type(self).__name__}")
        if candidates and candidates.held_out:
            candidates.held_out.check_dimensions(
                max(fit.model.size, len(candidates.models)), len(self.classes_)
            )

    @property
    def priors_(self) -> FloatArray:
        """The prior probability of each class."""
        return self._get_fit().model.priors

    @property
    def information_(self) -> float:
        """The value of the objective at the selected size, in nats."""
        return self._get_fit().model.information

    @property
    def information_kind_(self) -> str:
        """Which bound on the mutual information `information_` is."""
        return INFORMATION_KINDS[self._get_fit().model.objective]

    @available_if(_check_partial_fit_available)
    def partial_fit(
        self,
        X: ArrayInput,
        y: ArrayInput,
        classes: ArrayInput = None,
        sample_weight: ArrayInput = None,
    ) -> Self:
        """Add a batch to the class moments and search again. The result equals one `fit`.

        A call that fails or is interrupted leaves the estimator unchanged.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        classes : array-like of shape (n_classes,), optional
            The labels of all batches. Required in the first call.
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self : object

        Raises
        ------
        ValueError
            If `classes` is missing or has changed, or the fitted model has no class moments.
        """
        with self._start_fit() as context:
            previous = self._get_stored_moments() if self.__sklearn_is_fitted__() else None
            batch = self._read_batch(X, y, classes, sample_weight)
            settings, dataset = self._check_settings(batch), batch.to_classification_dataset()
            with batch.schema.label_errors():
                [[moments]] = compute_training_moments(
                    context, dataset, batch.rows, [], pooled=settings.is_pooled
                )
            record = MomentsRecord.from_training_set(moments, batch)
            if previous is not None:
                record = previous.merge_with(record)
            [models] = search_models(
                context, None, [[record.to_moments()]], [batch.rows[:0]], settings
            )
            result = self._create_result(GaussianCandidates(models, record), [])
            fit_result = self._select_model(batch, result, None)
        self._fit_result = fit_result
        return self

    def _get_stored_moments(self) -> MomentsRecord:
        candidates = self._get_fit().candidates
        if candidates is None or candidates.moments is None:
            raise ValueError(
                "partial_fit cannot continue this model, which has no class moments: compact() "
                "removed them, or fit ran with other parameters or on a wide X"
            )
        return candidates.moments

    def _read_batch(
        self, X: ArrayInput, y: ArrayInput, classes: ArrayInput, sample_weight: ArrayInput
    ) -> TrainingSet:
        if classes is not None:
            classes = encode_labels(classes, len(classes))[0]
        if self.__sklearn_is_fitted__():
            if classes is not None and not np.array_equal(classes, self.classes_):
                raise ValueError(f"classes is not the same as on the first call, {self.classes_}")
            schema, classes = self._get_fit().schema, self.classes_
            matrix = schema.check_finite(self._encode_features(X))
        elif classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        else:
            schema, matrix = self._read_features(X)
        weights = parameters.check_weights(sample_weight, len(matrix))
        labels = encode_known_labels(y, len(matrix), classes)
        scale = compute_weight_scale(weights)
        normalized = None if weights is None else weights / scale
        return TrainingSet(
            schema, matrix, labels, normalized, classes, None, scale, are_frequencies(weights)
        )

    @lazy_on_dask
    def predict_proba(self, X: ArrayInput) -> FloatArray:
        """Return the probabilities of the class Gaussians in the reduced space, as calibrated.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
        """
        fit, matrix = self._get_fit(), self._encode_features(X)
        with fit.schema.label_errors():
            return fit.model.predict_proba(get_context(self.n_jobs), matrix)

    @lazy_on_dask
    def predict(self, X: ArrayInput) -> Array:
        """Return each row's class of maximum posterior probability.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        labels : ndarray of shape (n_rows,)
        """
        fit, matrix = self._get_fit(), self._encode_features(X)
        with fit.schema.label_errors():
            return self.classes_.take(fit.model.predict(get_context(self.n_jobs), matrix))
