"""The fit driver: read the data, create folds, run a family's search, and select a size."""

import warnings
from collections.abc import Sequence
from copy import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mpesr._base import parameters
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, ArrayInput, FloatArray
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.targets import check_regression_targets, count_rows, encode_labels
from mpesr._data.training_set import TrainingSet
from mpesr._data.weights import (
    ValidationTotals,
    are_frequencies,
    compute_effective_row_count,
    compute_weight_scale,
)
from mpesr._distributed.dataset import DistributedDataset, DistributedOptions
from mpesr._model_selection.folds import (
    SUFFICIENT_TEST_ROWS,
    CrossValidation,
    Fold,
    FoldOptions,
    create_folds,
)
from mpesr._model_selection.frontier import Frontier
from mpesr._model_selection.size_selection import RULES, Rule, SizeCurve, select_size
from mpesr._serialization import Record, array_of, list_of, stored

#: With fewer classes the search is fast, and small data sets have few rows per class anyway.
MIN_REGRESSION_VALUES = 100
#: Tables of prices have 2 to 6 rows per distinct value; many-class benchmarks have 10 or more.
MIN_ROWS_PER_CLASS = 10


def _warn_if_regression_target(classes: Array, class_totals: FloatArray, row_count: float) -> None:
    """Warn if `classes` are numbers, and there are many of them with few rows each."""
    class_count = np.count_nonzero(class_totals)
    if (
        classes.dtype.kind in "iuf"
        and class_count >= MIN_REGRESSION_VALUES
        and row_count < MIN_ROWS_PER_CLASS * class_count
    ):
        warnings.warn(
            f"y has {class_count:,} distinct numbers in {row_count:,.0f} rows, and each is treated "
            "as a class, so the fit may be slow. If y is a quantity, use PrunedTreeRegressor, or "
            "bin y into a few classes. If y holds class labels, convert them to strings.",
            UserWarning,
            skip_file_prefixes=(str(Path(__file__).parents[1]),),
        )


class SearchResult[Candidates](NamedTuple):
    """What a family's search returns."""

    #: What `_extract_model` needs to give the model of any size: a Record, or a list of Records.
    candidates: Candidates
    #: The first becomes `frontier_`. Further curves are for further axes, such as columns.
    curves: Sequence[SizeCurve]
    #: On Dask, the ratio of the total weight in the losses to that of the sample weights.
    weight_scale: float = 1.0


class FitResult[Candidates, Model](Record, tag="fit_result"):
    """The whole fitted state of an estimator."""

    schema: FeatureSchema = stored("schema", FeatureSchema)
    #: None for regression.
    classes: Array | None = stored("classes", array_of(None), None)
    #: The model of the selected size.
    model: Model = stored("model", Record)
    #: After `compact`, `candidates` is None and `frontiers` is empty.
    candidates: Candidates | None = stored("candidates", Record, list_of(Record), None)
    frontiers: list[Frontier] = stored("frontiers", list_of(Frontier))
    #: None unless the fit was on Dask.
    n_sampled_rows: int | None = stored("n_sampled_rows", int, None, default=None)


class FitDriver[Candidates, Model]:
    """A family sets `_size_parameter` and implements `_search_sizes` and `_extract_model`.

    The other hooks have defaults. No hook modifies the estimator.
    """

    #: The name of the parameter that holds a size or "cv".
    _size_parameter: ClassVar[str]
    _has_classes: ClassVar[bool] = True
    #: The number of folds for cv="auto".
    _default_fold_count: ClassVar[int] = 5

    cv: CrossValidation
    rule: Rule
    random_state: Any

    def _search_sizes(
        self, data: TrainingSet, folds: list[Fold], context: ExecutionContext
    ) -> SearchResult[Candidates]:
        """Find the model of each size on all rows and, in the same call, each fold's losses."""
        raise NotImplementedError

    def _extract_model(self, candidates: Candidates, size: Any) -> Model:
        """Return the model of `size`, or raise ValueError if there is none."""
        raise NotImplementedError

    def _needs_dask_sample(self) -> bool:
        """Return whether `_search_distributed` reads a sample. Override it to support Dask."""
        raise TypeError(
            f"{type(self).__name__} fits in memory; compute X, or a sample of it, first"
        )

    def _search_distributed(
        self, data: DistributedDataset, sample: TrainingSet, context: ExecutionContext
    ) -> SearchResult[Candidates]:
        """Do what `_search_sizes` does, for the folds in `data.folds`."""
        raise NotImplementedError

    def _read_features(self, X: ArrayInput) -> tuple[FeatureSchema, Any]:
        """Return the schema and the encoded X. By default every value must be a finite number."""
        schema, matrix = FeatureSchema.fit_numeric(InputTable(X))
        return schema, schema.check_finite(matrix)

    def _compute_class_weights(self, classes: Array, totals: FloatArray) -> FloatArray | None:
        """Return a factor for each class's sample weights, whose sums are `totals`."""
        return None

    def _encode_rows(self, data: TrainingSet) -> TrainingSet:
        """Return `data` with a matrix of floats, to search for dates and repeated rows."""
        return data

    def _get_sufficient_test_rows(self, feature_count: int) -> int | None:
        """Return `FoldOptions.sufficient_test_rows`; None if the family needs every fold."""
        return SUFFICIENT_TEST_ROWS

    def _get_fold_options(self, feature_count: int | None = None) -> FoldOptions:
        """Without `feature_count`, no fold is skipped."""
        test_rows = None
        # "1se" estimates its standard error from the differences between the folds.
        if feature_count is not None and self.rule != "1se":
            test_rows = self._get_sufficient_test_rows(feature_count)
        return FoldOptions(self.cv, self._default_fold_count, self.random_state, test_rows)

    def _check_size(self, name: str, size: Any, alternatives: str = "") -> Any:
        return parameters.check_integer(name, size, 1, alternatives)

    def _get_requested_size(self) -> Any:
        """Return the checked size parameter, or None for "cv"."""
        size = getattr(self, self._size_parameter)
        if isinstance(size, str) and size == "cv":
            return None
        return self._check_size(self._size_parameter, size, '"cv"')

    def _uses_validation(self) -> bool:
        return self._get_requested_size() is None

    def _choose_size(self, frontiers: list[Frontier]) -> Any:
        """Return the argument of `_extract_model`: the requested or else the validated size."""
        size = self._get_requested_size() or frontiers[0].best_size or 1
        return min(size, int(frontiers[0].sizes[-1]))

    def _run_fit(
        self,
        X: ArrayInput,
        y: ArrayInput,
        sample_weight: ArrayInput,
        groups: ArrayInput,
        context: ExecutionContext,
    ) -> FitResult[Candidates, Model]:
        if parameters.is_lazy(X):
            return self._run_distributed_fit((X, y, sample_weight, groups), context)
        data = self._read_training_set(X, y, sample_weight)
        fold_options = self._get_fold_options(data.schema.n_features)
        return self._fit_training_set(data, fold_options, (X, y, groups), context)

    def _fit_training_set(
        self,
        data: TrainingSet,
        fold_options: FoldOptions,
        inputs: tuple[ArrayInput, ArrayInput, ArrayInput],
        context: ExecutionContext,
    ) -> FitResult[Candidates, Model]:
        """`inputs` is the user's X, y and groups."""
        if data.classes is not None and len(data.classes) >= MIN_REGRESSION_VALUES:
            class_totals = np.bincount(data.target, data.weights).astype(float)
            _warn_if_regression_target(data.classes, class_totals, data.effective_row_count)
        folds: list[Fold] = []
        if self._uses_validation():
            data, folds = create_folds(fold_options, data, inputs, self._encode_rows)
        result = self._search_sizes(data, folds, context)
        test_rows = [fold.test for fold in folds]
        totals = (
            ValidationTotals.from_rows(test_rows, data.weights, data.combined_weights)
            if folds
            else None
        )
        return self._select_model(data, result, totals)

    def _read_training_set(
        self, X: ArrayInput, y: ArrayInput, sample_weight: ArrayInput
    ) -> TrainingSet:
        schema, matrix = self._read_features(X)
        row_count = count_rows(matrix)
        classes = class_weights = None
        target: Array
        if self._has_classes:
            classes, labels = encode_labels(y, row_count)
            target = labels
        else:
            target = check_regression_targets(y, row_count)
        weights = parameters.check_weights(sample_weight, row_count)
        weight_scale, has_frequency_weights = (
            compute_weight_scale(weights),
            are_frequencies(weights),
        )
        if weights is not None:
            weights = weights / weight_scale
        if classes is not None:
            totals = np.bincount(labels, weights, len(classes)).astype(float)
            class_weights = self._compute_class_weights(classes, totals)
        return TrainingSet(
            schema,
            matrix,
            target,
            weights,
            classes,
            class_weights,
            weight_scale,
            has_frequency_weights,
        )

    def _run_distributed_fit(
        self,
        inputs: tuple[ArrayInput, ArrayInput, ArrayInput, ArrayInput],
        context: ExecutionContext,
    ) -> FitResult[Candidates, Model]:
        needs_sample = self._needs_dask_sample()
        cv = self._get_fold_options().resolve_cv() if self._uses_validation() else None
        options = DistributedOptions(cv, self._has_classes, needs_sample)
        data = DistributedDataset(inputs, options, self.random_state, context)
        fold_options = self._get_fold_options(data.n_features)
        data.folds = data.folds[: fold_options.compute_fold_limit(data.independent_row_count)]
        if self._has_classes:
            row_count = compute_effective_row_count(data.n_rows, data.total_weight)
            _warn_if_regression_target(data.classes, data.class_totals, row_count)
        sample = self._read_sample(data, needs_sample)
        result = self._search_distributed(data, sample, context.without_progress())
        totals = data.compute_validation_totals(result.weight_scale) if data.folds else None
        fit = self._select_model(sample, result, totals)
        return replace(fit, n_sampled_rows=len(data.sample.X) if needs_sample else 0)

    def _read_sample(self, data: DistributedDataset, needs_sample: bool) -> TrainingSet:
        block = data.sample
        schema, matrix = self._read_features(
            block.X if needs_sample else np.zeros((1, data.n_features))
        )
        sample = TrainingSet(
            schema,
            matrix,
            block.target,
            block.weights,
            weight_scale=data.weight_scale,
            has_frequency_weights=data.has_frequency_weights,
        )
        if self._has_classes:
            class_weights = self._compute_class_weights(data.classes, data.class_totals)
            sample = replace(sample, classes=data.classes, class_weights=class_weights)
        return sample

    def _select_model(
        self, data: TrainingSet, result: SearchResult[Candidates], totals: ValidationTotals | None
    ) -> FitResult[Candidates, Model]:
        """`totals` is None if there were no folds."""
        rule = parameters.check_option("rule", self.rule, RULES)
        frontiers = [
            curve.frontier if totals is None else select_size(curve, totals, rule)
            for curve in result.curves
        ]
        model = self._extract_model(result.candidates, self._choose_size(frontiers))
        return FitResult(data.schema, data.classes, model, result.candidates, frontiers)
