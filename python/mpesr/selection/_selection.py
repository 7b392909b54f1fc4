"""Size selection (eqs. 12 to 14) among a user's own transformers."""

from copy import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from mpesr._base import parameters
from mpesr._base.execution import ExecutionContext, limit_threads
from mpesr._base.typing import Array, ArrayInput, FloatArray
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.targets import count_rows
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import (
    LOSS_NAMES,
    ClassifierScoreMixin,
    CrossValidation,
    FitResult,
    Fold,
    Frontier,
    Rule,
    Scoring,
    SearchResult,
    SizeCurve,
    SizedEstimator,
    resolve_scoring,
)
from mpesr.gaussian import PlugInClassifier
from mpesr.selection._candidates import CandidateEvaluator, FittedCandidate

type SelectionFit = FitResult[list[FittedCandidate], FittedCandidate]


def _has_probabilities(selection: Selection) -> bool:
    return selection.classifier is None or hasattr(selection.classifier, "predict_proba")


class Selection(
    ClassifierScoreMixin,
    TransformerMixin,
    SizedEstimator[list[FittedCandidate], FittedCandidate],
    tag="selection",
):
    """The estimator that `select` fits; see there for the parameters.

    Attributes
    ----------
    best_estimator_ : Pipeline
        The selected transformer and its classifier, fitted on all rows.
    best_index_ : int
        Its index in `candidates`.
    chosen_size_ : int
    frontier_ : Frontier
    classes_ : ndarray of shape (n_classes,)

    See Also
    --------
    select : Create and fit this estimator.
    """

    _size_parameter = "chosen_size"

    def __init__(
        self,
        candidates: Any,
        *,
        size: Any,
        classifier: Any = None,
        chosen_size: int | str = "cv",
        cv: CrossValidation = "auto",
        rule: Rule = "auto",
        scoring: Scoring = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.candidates = candidates
        self.size = size
        self.classifier = classifier
        self.chosen_size = chosen_size
        self.cv = cv
        self.rule = rule
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_candidates(self) -> list[Any]:
        candidates = list(self.candidates) if isinstance(self.candidates, list | tuple) else []
        if not candidates or not all(
            each == "passthrough" or hasattr(each, "transform") for each in candidates
        ):
            raise TypeError(
                'candidates must be a list of transformers or "passthrough", not '
                f"{self.candidates!r}"
            )
        if not callable(self.size) and np.shape(self.size) != (len(candidates),):
            raise ValueError(
                f"size must be a callable, or have an entry for each of the {len(candidates)} "
                "candidates"
            )
        if resolve_scoring(self.scoring, "error") != "error" and not _has_probabilities(self):
            raise ValueError(f"scoring={self.scoring!r} needs a classifier with predict_proba")
        return candidates

    def _read_features(self, X: ArrayInput) -> tuple[FeatureSchema, Any]:
        """X is passed to the candidates unchanged, and need not be a table."""
        count_rows(X)
        validate_data(recorder := BaseEstimator(), X, skip_check_array=True)
        names = list(getattr(recorder, "feature_names_in_", [])) or None
        return FeatureSchema(getattr(recorder, "n_features_in_", 0), names), indexable(X)[0]

    def _encode_rows(self, data: TrainingSet) -> TrainingSet:
        X = data.matrix
        try:
            table = InputTable(X if data.schema.n_features else np.array(X, object)[:, None])
            schema, matrix = FeatureSchema.fit_for_trees(table, None)
        except TypeError, ValueError:
            # Rows that only the candidates can read are treated as distinct.
            schema, matrix = FeatureSchema(1), np.arange(len(data.target), dtype=float)[:, None]
        return replace(data, schema=schema, matrix=matrix)

    def _search_sizes(
        self, data: TrainingSet, folds: list[Fold], context: ExecutionContext
    ) -> SearchResult[list[FittedCandidate]]:
        candidates, loss = self._check_candidates(), resolve_scoring(self.scoring, "error")
        classifier = PlugInClassifier() if self.classifier is None else self.classifier
        evaluator = CandidateEvaluator(data, classifier, loss)

        pipelines = evaluator.fit_pipelines(candidates, data.rows)
        raw_sizes = [self.size(each[0]) for each in pipelines] if callable(self.size) else self.size
        sizes = np.array([parameters.check_integer("each size", size) for size in raw_sizes])
        indices_by_size = [np.flatnonzero(sizes == size).tolist() for size in np.unique(sizes)]
        risks = evaluator.compute_losses(pipelines, data.rows)[:, 0]
        best = [min(indices, key=risks.__getitem__) for indices in indices_by_size]

        fold_losses = []
        for fold_count, fold in enumerate(folds, 1):
            context.report_progress(fold_count / (len(folds) + 1))
            # The choice within a size is part of the fit, so each fold repeats it.
            fold_pipelines = [
                evaluator.fit_best_pipeline([candidates[index] for index in indices], fold.train)
                for indices in indices_by_size
            ]
            fold_losses.append(evaluator.compute_losses(fold_pipelines, fold.test))

        total_weight = len(data.rows) if data.weights is None else data.weights[data.rows].sum()
        name = LOSS_NAMES[loss]
        frontier = Frontier(sizes[best], risks[best] / total_weight, risk_name=name, loss_name=name)
        return SearchResult(
            [FittedCandidate(int(sizes[index]), index, pipelines[index]) for index in best],
            [SizeCurve(frontier, fold_losses, loss=loss)],
        )

    def _choose_size(self, frontiers: list[Frontier]) -> Any:
        return self._get_requested_size() or frontiers[0].best_size or int(frontiers[0].sizes[0])

    def _extract_model(self, candidates: list[FittedCandidate], size: int) -> FittedCandidate:
        sizes = [candidate.size for candidate in candidates]
        if size not in sizes:
            raise ValueError(f"size {size} is not on the frontier, whose sizes are {sizes}")
        return candidates[sizes.index(size)]

    def _compact_fit(self, fit: SelectionFit) -> SelectionFit:
        steps = [
            (name, step.compact() if isinstance(step, SizedEstimator) else step)
            for name, step in fit.model.pipeline.steps
        ]
        return replace(fit, model=replace(fit.model, pipeline=Pipeline(steps)))

    def _validate_fit(self, fit: SelectionFit) -> None:
        if not all(type(each) is FittedCandidate for each in [fit.model, *(fit.candidates or [])]):
            raise ValueError("a stored candidate is not a fitted Pipeline")

    @property
    def best_estimator_(self) -> Pipeline:
        return self._get_fit().model.pipeline

    @property
    def best_index_(self) -> int:
        return self._get_fit().model.index

    @property
    def chosen_size_(self) -> int:
        return self._get_fit().model.size

    def transform(self, X: ArrayInput) -> Any:
        """Return X in the selected representation."""
        with limit_threads(self.n_jobs):
            return self.best_estimator_[:1].transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the output names of the selected transformer."""
        step = self.best_estimator_[0]
        if isinstance(step, str):
            return np.asarray(OneToOneFeatureMixin.get_feature_names_out(self, input_features))
        return np.asarray(step.get_feature_names_out(input_features))

    def predict(self, X: ArrayInput) -> Array:
        with limit_threads(self.n_jobs):
            return np.asarray(self.best_estimator_.predict(X))

    @available_if(_has_probabilities)
    def predict_proba(self, X: ArrayInput) -> FloatArray:
        with limit_threads(self.n_jobs):
            return np.asarray(self.best_estimator_.predict_proba(X))


def select(
    candidates: Any,
    X: ArrayInput,
    y: ArrayInput,
    *,
    size: Any,
    classifier: Any = None,
    cv: CrossValidation = "auto",
    sample_weight: ArrayInput = None,
    groups: ArrayInput = None,
    **options: Any,
) -> Selection:
    """Keep the candidate of least training loss at each size, and cross-validate the sizes.

    Parameters
    ----------
    candidates : iterable of transformers
        They are cloned. "passthrough" stands for the columns as they are.
    size : sequence of int, or callable
        Each candidate's size, or a function from the fitted candidate to its size.
    classifier : estimator, optional
        By default the Gaussian plug-in rule.
    sample_weight : array-like of shape (n_rows,), optional
        It weighs the losses and the classifier, and each transformer that takes weights.
    cv, groups, rule, scoring, random_state, n_jobs, verbose
        As for `MIProjection`. `n_jobs` reaches mpesr's own steps, unless they have their own.

    Returns
    -------
    selection : Selection
        A fitted classifier and transformer.

    Raises
    ------
    TypeError
        If a candidate has no `transform` method.
    ValueError
        If `size` does not match `candidates`, or the classifier lacks a required method.

    See Also
    --------
    Frontier : The type of `selection.frontier_`.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
    >>> found = mpesr.select([PCA(k) for k in (1, 2, 3)], X, y, size=lambda pca: pca.n_components)
    >>> found.resize(2).transform(X).shape
    (150, 2)
    """
    candidate_list = (
        list(candidates)
        if np.iterable(candidates) and not isinstance(candidates, Pipeline)
        else candidates
    )
    return Selection(candidate_list, size=size, classifier=classifier, cv=cv, **options).fit(
        X, y, sample_weight, groups
    )
