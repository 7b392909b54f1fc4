"""Fitting and scoring of a user's transformers, each followed by one classifier."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mpesr import _core
from mpesr._base.typing import FloatArray, RowIndices
from mpesr._data.targets import ClassificationDataset, get_class_indices
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import Loss
from mpesr._model_selection.losses import PROPER_LOSSES
from mpesr._serialization import Record, stored


class FittedCandidate(Record, tag="fitted_candidate"):
    size: int = stored("size", int)
    #: The index in the user's list of candidates.
    index: int = stored("index", int)
    pipeline: Pipeline = stored("pipeline", Pipeline)


class CandidateEvaluator:
    def __init__(self, data: TrainingSet, classifier: Any, loss: Loss) -> None:
        if data.weights is not None and not has_fit_parameter(classifier, "sample_weight"):
            raise ValueError(f"{type(classifier).__name__} does not take sample_weight")
        assert data.classes is not None
        self._dataset, self._classes = data.to_classification_dataset(), data.classes
        self._classifier, self._loss = classifier, loss

    def fit_pipelines(self, candidates: list[Any], rows: RowIndices) -> list[Pipeline]:
        subset = self._dataset.take_rows(rows)
        return [self._fit_pipeline(candidate, subset) for candidate in candidates]

    def fit_best_pipeline(self, candidates: list[Any], rows: RowIndices) -> Pipeline:
        """Return the pipeline of least training loss."""
        pipelines = self.fit_pipelines(candidates, rows)
        if len(pipelines) == 1:
            return pipelines[0]
        return pipelines[self.compute_losses(pipelines, rows)[:, 0].argmin()]

    def compute_losses(self, pipelines: list[Pipeline], rows: RowIndices) -> FloatArray:
        """Return the loss sums of each pipeline."""
        subset = self._dataset.take_rows(rows)
        losses = np.array([self._compute_row_losses(pipeline, subset) for pipeline in pipelines])
        return np.asarray(
            (losses if subset.weights is None else losses * subset.weights).sum(axis=2)
        )

    def _fit_pipeline(self, candidate: Any, subset: ClassificationDataset) -> Pipeline:
        def get_fit_arguments(step: Any) -> dict[str, Any]:
            is_weighted = subset.weights is not None and has_fit_parameter(step, "sample_weight")
            return {"sample_weight": subset.weights} if is_weighted else {}

        # The steps are fitted directly: the arguments of Pipeline.fit depend on metadata routing.
        pipeline = clone(Pipeline([("transform", candidate), ("classify", self._classifier)]))
        X, y, transformer = subset.matrix, self._classes[subset.labels], pipeline[0]
        if hasattr(transformer, "fit_transform"):
            X = transformer.fit_transform(X, y, **get_fit_arguments(transformer))
        elif transformer != "passthrough":
            X = transformer.fit(X, y, **get_fit_arguments(transformer)).transform(X)
        pipeline[1].fit(X, y, **get_fit_arguments(pipeline[1]))
        return pipeline

    def _compute_row_losses(self, pipeline: Pipeline, subset: ClassificationDataset) -> FloatArray:
        """Return a (4, rows) array, in the order of the columns of loss sums."""
        is_error = pipeline.predict(subset.matrix) != self._classes[subset.labels]
        errors, proper_losses = np.asarray(is_error, float), np.full(len(is_error), np.nan)
        if hasattr(pipeline, "predict_proba"):
            # The training rows of a fold may lack a class.
            probabilities = np.zeros((len(subset.labels), len(self._classes)))
            columns = get_class_indices("y", pipeline.classes_.tolist(), self._classes)
            probabilities[:, columns] = pipeline.predict_proba(subset.matrix)
            proper_losses = _core.compute_row_losses(
                probabilities, subset.labels, PROPER_LOSSES[self._loss]
            )
        losses = errors if self._loss == "error" else proper_losses
        return np.array([losses, losses**2, errors, proper_losses])
