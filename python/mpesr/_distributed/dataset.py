"""Training data in Dask blocks, with a deterministic map-reduce that takes one pass over them."""

import pickle
from collections.abc import Callable
from functools import partial, reduce
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from mpesr._base import parameters
from mpesr._base.errors import check_limit, import_extra
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, ArrayInput, DaskArray, RandomStateInput
from mpesr._data.targets import encode_known_labels
from mpesr._data.weights import ValidationTotals, compute_effective_row_count
from mpesr._distributed.arrays import align_chunks, check_dask_array
from mpesr._distributed.plan import Block, BlockPlan
from mpesr._distributed.summary import DatasetSummary

#: The default sample is held by the client, so it is limited to 512 MiB of float64 values.
MAX_SAMPLE_ROWS, MAX_SAMPLE_VALUES = 200_000, 2**26
#: Fold indices are uint8, and summaries grow with the number of folds.
MAX_FOLDS = 100
#: The number of summaries that one merge task holds in memory.
MERGE_FAN_IN = 4
#: The number of passes that fills the progress bar.
EXPECTED_PASSES = 3
#: Tasks are single-threaded, because Dask already runs one task per core.
WORKER_CONTEXT = ExecutionContext(1)


class DistributedOptions(NamedTuple):
    """What an estimator requires from the first pass."""

    #: The unchecked number of folds, or None if there is no cross-validation.
    cv: object
    #: Whether y holds class labels.
    has_classes: bool
    #: Whether to collect a sample of the rows of X.
    samples: bool


def _check_inputs(
    X: ArrayInput, y: ArrayInput, sample_weight: ArrayInput, groups: ArrayInput
) -> tuple[DaskArray, ...]:
    """Return the arguments as Dask arrays with the same row chunks. None is passed through."""
    X = check_dask_array(X)
    if X.ndim != 2:
        raise ValueError(f"X must be 2-dimensional, but its shape is {X.shape}")
    if y is None:
        raise ValueError("this requires y to be passed, but the target y is None")
    groups = align_chunks(X, "groups", groups)
    if groups is not None and groups.dtype.kind not in "iu":
        raise ValueError(f"groups for a Dask array must be integers, not {groups.dtype}")
    return X, align_chunks(X, "y", y), align_chunks(X, "sample_weight", sample_weight), groups


def _split_into_blocks(X: DaskArray, *vectors: DaskArray) -> list[tuple[Any, ...]]:
    """Return, for each non-empty chunk, the index of its first row and its delayed arrays."""
    # Optimizing each graph separately would compute a source shared by X and y twice.
    chunks = [
        repeat(None) if array is None else array.to_delayed(optimize_graph=False).ravel()
        for array in (X, *vectors)
    ]
    lengths = X.chunks[0]
    blocks = zip(np.cumsum([0, *lengths]).tolist(), *chunks, strict=False)
    return [block for block, length in zip(blocks, lengths, strict=True) if length]


def _create_plan(
    shape: tuple[int, int], options: DistributedOptions, random_state: RandomStateInput
) -> BlockPlan:
    n_folds = (
        1
        if options.cv is None
        else parameters.check_integer("cv, for a Dask array,", options.cv, 2)
    )
    check_limit("folds for a Dask array", n_folds, MAX_FOLDS)
    default_sample_rows = min(MAX_SAMPLE_ROWS, max(2, MAX_SAMPLE_VALUES // shape[1]))
    configured = import_extra("dask", "dask").config.get("mpesr.sample_rows", default_sample_rows)
    sample_rows = (
        parameters.check_integer("mpesr.sample_rows", configured, 2) if options.samples else 1
    )
    seed = int(parameters.create_random_state(random_state).randint(2**31))
    return BlockPlan(n_folds, seed, -(-shape[0] // sample_rows), options.has_classes)


def _summarize_block(plan: BlockPlan, summarize: Callable[[Block], Any], *arrays: Any) -> Any:
    block = plan.read_block(*arrays)[0]
    return summarize(block) if len(block.X) else None


def _assign_folds(plan: BlockPlan, row_indices: Array, groups: Array | None) -> Array:
    first_row = int(row_indices[0]) if len(row_indices) else 0
    return plan.read_block(first_row, row_indices, row_indices, None, groups)[0].fold_indices


# Functions and summaries are sent as pickled bytes, so that Dask neither traverses them for task
# keys nor deserializes their arrays at unaligned addresses.
def _run_pickled(pickled_function: bytes, *arrays: Any) -> bytes:
    return pickle.dumps(pickle.loads(pickled_function)(*arrays))


def _merge_pickled(pickled_merge: bytes, *pickled_summaries: bytes) -> bytes:
    summaries = [summary for summary in map(pickle.loads, pickled_summaries) if summary is not None]
    return pickle.dumps(reduce(pickle.loads(pickled_merge), summaries) if summaries else None)


def add_elementwise(first: list[Any], second: list[Any]) -> list[Any]:
    return [a + b for a, b in zip(first, second, strict=True)]


class DistributedDataset:
    """Dask training data. `inputs` is (X, y, sample_weight, groups). `__init__` takes one pass."""

    def __init__(
        self,
        inputs: tuple[ArrayInput, ArrayInput, ArrayInput, ArrayInput],
        options: DistributedOptions,
        random_state: RandomStateInput,
        context: ExecutionContext,
    ) -> None:
        X, y, weights, groups = _check_inputs(*inputs)
        self._blocks = _split_into_blocks(X, y, weights, groups)
        self._plan = _create_plan(X.shape, options, random_state)
        self._context, self._completed_passes = context, 0
        self.n_features, self.n_folds = X.shape[1], self._plan.n_folds

        # Without a sample, the first pass does not compute X.
        blocks = [
            (first_row, X_block if options.samples else None, *vectors)
            for first_row, X_block, *vectors in self._blocks
        ]
        summary = self._reduce_blocks(
            blocks, partial(DatasetSummary.from_block, self._plan), DatasetSummary.merge_with
        )
        self._fold_row_counts, self._fold_weights = summary.fold_row_counts, summary.fold_weights
        self.n_rows, self.total_weight = (
            int(summary.fold_row_counts.sum()),
            float(summary.fold_weights.sum()),
        )
        self.sample = summary.concatenate_samples()
        if not self.n_rows:
            raise ValueError("sample_weight is all zero; at least one weight must be positive")
        if options.samples and not len(self.sample.X):
            raise ValueError(
                "the sample has no row of positive weight; drop the rows of zero weight"
            )
        if options.has_classes:
            self.classes, self.class_totals = summary.compute_class_totals(y.dtype)
            self._encode_labels()
        self.has_frequency_weights, self.weight_scale = summary.has_frequency_weights, 1.0
        if not self.has_frequency_weights:
            self._normalize_weights()

        #: 0 with groups, whose number is unknown.
        self.independent_row_count = summary.count_independent_rows() if groups is None else 0.0
        #: The indices of the folds to evaluate. Each has both training rows and test rows.
        self.folds = [
            fold
            for fold, row_count in enumerate(summary.fold_row_counts)
            if 0 < row_count < self.n_rows
            and (not options.samples or np.any(self.sample.fold_indices != fold))
        ]
        if groups is not None and options.cv is not None and not self.folds:
            raise ValueError("cross-validation needs groups in at least 2 folds, but all fell in 1")

    def _normalize_weights(self) -> None:
        """Give relative weights a mean of 1, as in memory."""
        self.weight_scale, self.total_weight = self.total_weight / self.n_rows, float(self.n_rows)
        self._plan = self._plan._replace(weight_scale=self.weight_scale)
        self._fold_weights = self._fold_weights / self.weight_scale
        assert self.sample.weights is not None
        self.sample = self.sample._replace(weights=self.sample.weights / self.weight_scale)

    def _encode_labels(self) -> None:
        self._plan, y = self._plan._replace(classes=self.classes), self.sample.target
        labels = encode_known_labels(y, len(y), self.classes) if len(y) else np.empty(0, np.uint16)
        self.sample = self.sample._replace(target=labels)

    def compute_validation_totals(self, scale: float = 1.0) -> ValidationTotals:
        """Return the totals over `folds`, with every weight multiplied by `scale`."""
        fold_weights = self._fold_weights[self.folds]
        row_count = compute_effective_row_count(
            self._fold_row_counts[self.folds].sum(), fold_weights.sum()
        )
        return ValidationTotals(scale * fold_weights, row_count)

    def compute_fold_indices(self, X: DaskArray, groups: ArrayInput) -> DaskArray:
        """Return a lazy vector with the row chunks of X, rows of zero weight included."""
        row_indices = import_extra("dask.array", "dask").arange(len(X), chunks=X.chunks[:1])
        # With `has_classes` and without `classes`, the plan does not read the targets.
        function = partial(_assign_folds, self._plan._replace(has_classes=True, classes=None))
        groups = align_chunks(X, "groups", groups)
        return row_indices.map_blocks(function, groups, meta=np.empty(0, np.uint8))

    def _reduce_blocks(
        self, blocks: list[Any], summarize: Callable[..., Any], merge: Callable[[Any, Any], Any]
    ) -> Any:
        """Merge in a fixed tree order, so that neither scheduling nor retries change the result."""
        delayed = import_extra("dask", "dask").delayed
        pickled_function, pickled_merge = (
            delayed(pickle.dumps(function)) for function in (summarize, merge)
        )
        tasks = [delayed(_run_pickled)(pickled_function, *block) for block in blocks]
        while len(tasks) > 1:
            tasks = [
                delayed(_merge_pickled)(pickled_merge, *tasks[start : start + MERGE_FAN_IN])
                for start in range(0, len(tasks), MERGE_FAN_IN)
            ]
        result = pickle.loads(tasks[0].compute())
        self._completed_passes += 1
        self._context.report_progress(self._completed_passes / EXPECTED_PASSES)
        return result

    def map_reduce(
        self, summarize: Callable[[Block], Any], merge: Callable[[Any, Any], Any] = add_elementwise
    ) -> Any:
        """Apply `summarize` to each block on its worker, and combine the results with `merge`."""
        return self._reduce_blocks(
            self._blocks, partial(_summarize_block, self._plan, summarize), merge
        )
