"""The hooks through which the fit driver searches the bins of every column."""

from copy import replace
from typing import Any, Literal

import numpy as np

from mpesr._base import parameters
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import ArrayInput, Matrix
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.training_set import TrainingSet
from mpesr._data.weights import ValidationTotals
from mpesr._distributed.dataset import DistributedDataset
from mpesr._model_selection import (
    FitResult,
    Fold,
    Frontier,
    Scoring,
    SearchResult,
    SizedEstimator,
    check_on_frontier,
)
from mpesr.bins._dask_search import search_on_dask
from mpesr.bins._model import BinningCandidates, BinningModel, Encoding
from mpesr.bins._parameters import (
    broadcast_sizes,
    check_encoding,
    create_column_specs,
    create_settings,
)
from mpesr.bins._search import (
    BinSettings,
    ColumnSpec,
    search_in_memory,
    select_trend_size,
)

type _Fit = FitResult[BinningCandidates, BinningModel]


class BaseDiscretizer(SizedEstimator[BinningCandidates, BinningModel]):
    """The fit of `MIDiscretizer`, which adds the constructor, the attributes and the encodings."""

    _size_parameter = "n_bins"

    encode: Encoding
    max_bins: int | None
    min_bin_size: Literal["auto"] | float
    monotonic: bool
    max_candidates: int
    categorical_features: Any
    scoring: Scoring

    def _get_sufficient_test_rows(self, feature_count: int) -> None:
        """A weak column needs every test row to reach MIN_LOG_LOSS_GAIN, which is a total."""

    def _check_size(self, name: str, size: Any, alternatives: str = "") -> int | list[int]:
        if isinstance(size, str) or not np.iterable(size):
            return parameters.check_integer(name, size, 1, alternatives)
        return [parameters.check_integer(name, column_size) for column_size in size]

    def _check_parameters(self, data: TrainingSet) -> tuple[list[ColumnSpec], BinSettings]:
        assert data.classes is not None
        check_encoding(self.encode, len(data.classes))
        columns, size = create_column_specs(data, self.monotonic), self._get_requested_size()
        sizes = [0] if size is None else broadcast_sizes("n_bins", size, len(columns))
        return columns, create_settings(
            requested_size=max(sizes),
            max_bins=self.max_bins,
            max_candidates=self.max_candidates,
            min_bin_size=self.min_bin_size,
            scoring=self.scoring,
        )

    def _read_features(self, X: ArrayInput) -> tuple[FeatureSchema, Matrix]:
        return FeatureSchema.fit(InputTable(X), self.categorical_features)

    def _search_sizes(
        self, data: TrainingSet, folds: list[Fold], context: ExecutionContext
    ) -> SearchResult[BinningCandidates]:
        return search_in_memory(context, data, folds, *self._check_parameters(data))

    def _needs_dask_sample(self) -> bool:
        return True

    def _search_distributed(
        self, data: DistributedDataset, sample: TrainingSet, context: ExecutionContext
    ) -> SearchResult[BinningCandidates]:
        return search_on_dask(context, data, sample, *self._check_parameters(sample))

    def _select_model(
        self,
        data: TrainingSet,
        result: SearchResult[BinningCandidates],
        totals: ValidationTotals | None,
    ) -> _Fit:
        fit = super()._select_model(data, result, totals)
        if totals is None or self.rule != "auto" or result.curves[0].loss != "log_loss":
            return fit
        frontiers = fit.frontiers[:1] + [
            select_trend_size(frontier, path, totals.row_count)
            for frontier, path in zip(fit.frontiers[1:], result.candidates.paths, strict=True)
        ]
        model = self._extract_model(result.candidates, self._choose_size(frontiers))
        return replace(fit, model=model, frontiers=frontiers)

    def _choose_size(self, frontiers: list[Frontier]) -> Any:
        return self._get_requested_size() or [each.best_size or 1 for each in frontiers[1:]]

    def _extract_model(self, candidates: BinningCandidates, size: int | list[int]) -> BinningModel:
        sizes = broadcast_sizes("size", size, len(candidates.paths))
        # If no column reached max_bins, then a larger limit would give the same bins.
        if any(path.max_size == candidates.max_bins for path in candidates.paths):
            check_on_frontier(max(sizes), candidates.max_bins, "max_bins")
        return candidates.extract_model(sizes)

    def _compact_fit(self, fit: _Fit) -> _Fit:
        return replace(fit, schema=fit.model.drop_unused_categories(fit.schema))

    def _validate_fit(self, fit: _Fit) -> None:
        if not isinstance(fit.model, BinningModel) or not isinstance(
            fit.candidates, BinningCandidates | None
        ):
            raise ValueError("the stored model is not that of an MIDiscretizer")
        tables = {"bin_counts": [bins.bin_counts for bins in fit.model.columns]}
        if fit.candidates is not None:
            tables["cell_counts"] = [path.cell_counts for path in fit.candidates.paths]
        column_count, class_count = fit.schema.n_features, len(self.classes_)
        for name, counts in tables.items():
            if [table.shape[1] for table in counts] != [class_count] * column_count:
                raise ValueError(
                    f"{name} does not match the {column_count} columns and {class_count} classes"
                )
