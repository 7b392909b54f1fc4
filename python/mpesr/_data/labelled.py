"""Pairs labelled arguments by label instead of by position, in O(size).

A labelled argument is a mapping, a pandas series, or a data frame. Functions return any other
argument unchanged, so the caller validates it as an array.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from mpesr._base import parameters
from mpesr._base.typing import Array, FloatArray
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.targets import check_label_types, get_class_indices
from mpesr._data.values import factorize_column

#: The labels of one axis. A `range` is a default index, which may only denote positions.
type AxisLabels = Sequence[Any]

#: `value_counts()` of polars returns a frame of the labels and a column with one of these names.
COUNT_COLUMN_NAMES = ("count", "proportion")
#: Callers on a hot path test for these types first, to skip the functions of this module.
UNLABELLED_TYPES = (np.ndarray, list, tuple, float, int)


class LabelledArray(NamedTuple):
    #: The parameter name, for error messages.
    name: str
    values: FloatArray
    axes: list[AxisLabels]

    def get_index_by_label(self, axis: int) -> dict[Any, int]:
        index_by_label: dict[Any, int] = {}
        for index, label in enumerate(self.axes[axis]):
            if index_by_label.setdefault(label, index) != index:
                raise ValueError(f"{self.name} has the label {label!r} more than once")
        return index_by_label

    def reindex_axis(
        self, axis: int, labels: AxisLabels, fill_zeros: bool = False
    ) -> LabelledArray:
        """Select `labels` along `axis`. An absent label is an error unless `fill_zeros`."""
        index_by_label = self.get_index_by_label(axis)
        indices = np.array([index_by_label.get(label, -1) for label in labels], np.int64)
        values = self.values
        if indices.min(initial=0) < 0:
            if not fill_zeros:
                raise ValueError(
                    f"{self.name} has no entry for the label {labels[int(indices.argmin())]!r} "
                    f"on axis {axis}"
                )
            values = np.insert(values, values.shape[axis], 0, axis)
        axes = [*self.axes[:axis], labels, *self.axes[axis + 1 :]]
        return LabelledArray(self.name, values.take(indices, axis), axes)


def _normalize_labels(labels: list[Any]) -> list[Any]:
    """Replace each missing label by None, because NaN does not equal itself."""
    _, codes = factorize_column(np.fromiter(labels, object, len(labels)))
    return [None if code < 0 else label for label, code in zip(labels, codes, strict=True)]


def _read_index(index: Any) -> AxisLabels:
    if type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1):
        return range(len(index))
    return _normalize_labels(index.tolist())


def read_labelled(name: str, value: Any) -> LabelledArray | None:
    """Return the values and the labels of each axis, or None if `value` has no labels."""
    if isinstance(value, UNLABELLED_TYPES):
        return None
    axes: list[AxisLabels]
    if isinstance(value, Mapping):
        values = parameters.check_floats(name, list(value.values()), 1, finite=False)
        return LabelledArray(name, values, [_normalize_labels(list(value))])
    if nw.dependencies.is_pandas_like_series(value) or nw.dependencies.is_pandas_like_dataframe(
        value
    ):
        axes = [_read_index(index) for index in value.axes]
    elif isinstance(frame := nw.from_native(value, pass_through=True), nw.DataFrame):
        names = frame.columns
        if len(names) == 2 and names[1] in COUNT_COLUMN_NAMES:
            axes = [_normalize_labels(frame.get_column(names[0]).to_list())]
            value = frame.get_column(names[1]).to_numpy()
        else:
            is_default = names == [f"column_{index}" for index in range(len(names))]
            axes = [range(len(frame)), range(len(names)) if is_default else names]
    else:
        return None
    return LabelledArray(name, parameters.check_floats(name, value, finite=False), axes)


def strip_labels(name: str, value: Any) -> Any:
    """Return the values of a labelled argument, in its own order."""
    labelled = read_labelled(name, value)
    return value if labelled is None else labelled.values


def _is_positional(labels: AxisLabels, classes: AxisLabels) -> bool:
    """Return whether `labels` is a default index that does not include all of `classes`."""
    return isinstance(labels, range) and not set(classes) <= set(labels)


def pair_axes(
    first: LabelledArray, second: LabelledArray, axes: tuple[int, int], fill_zeros: bool = False
) -> tuple[LabelledArray, LabelledArray]:
    """Reindex one axis of each array to the union of their labels, in the order of `first`."""
    labels, other_labels = first.axes[axes[0]], second.axes[axes[1]]
    default_count = isinstance(labels, range) + isinstance(other_labels, range)
    if default_count == 2 or list(labels) == list(other_labels):
        return first, second
    label_set, other_set = set(labels), set(other_labels)
    if default_count and not (label_set <= other_set or other_set <= label_set):
        return first, second
    extra_labels = [label for label in other_labels if label not in label_set]
    if label_set.isdisjoint(other_set):
        check_label_types(second.name, extra_labels, labels, f"the labels of {first.name}")
    union = [*labels, *extra_labels]
    return first.reindex_axis(axes[0], union, fill_zeros), second.reindex_axis(
        axes[1], union, fill_zeros
    )


def _share_square_labels(matrix: LabelledArray) -> LabelledArray:
    """Label the default axis of a square matrix as its other axis, as polars frames require."""
    labelled_axes = [labels for labels in matrix.axes if not isinstance(labels, range)]
    is_square = matrix.values.ndim == 2 and len(matrix.axes[0]) == len(matrix.axes[1])
    if is_square and len(labelled_axes) == 1:
        return matrix._replace(axes=labelled_axes * 2)
    return matrix


def align_features(arguments: dict[str, Any], covariance_names: Sequence[str] = ()) -> list[Any]:
    """Return the values of `arguments`, with the features on their last axes in one order.

    The arguments in `covariance_names` have features on both axes.
    """
    aligned, reference = [], None
    for name, value in arguments.items():
        if (labelled := read_labelled(name, value)) is None:
            aligned.append(value)
            continue
        last_axis = labelled.values.ndim - 1
        if name in covariance_names:
            labelled = _share_square_labels(labelled)
        if reference is None or isinstance(reference.axes[-1], range):
            reference = labelled
        for axis in range(0 if name in covariance_names else last_axis, last_axis + 1):
            _, labelled = pair_axes(reference, labelled, (reference.values.ndim - 1, axis))
        aligned.append(labelled.values)
    return aligned


def get_row_labels(name: str, value: Any) -> Array | None:
    """Return the labels of the first axis, or None if it has none or only a default index."""
    labelled = read_labelled(name, value)
    if labelled is None or isinstance(labels := labelled.axes[0], range):
        return None
    return np.fromiter(labels, object, len(labels))


def check_priors(priors: Any, classes: Array) -> FloatArray:
    """Return the probability of each class. Labelled `priors` that sum to 1 may omit classes."""
    labelled, class_labels = read_labelled("priors", priors), classes.tolist()
    if labelled is not None and labelled.values.ndim == 1:
        labels, priors = labelled.axes[0], labelled.values
        if not _is_positional(labels, class_labels):
            nonzero_labels = [labels[index] for index in np.flatnonzero(priors).tolist()]
            get_class_indices("priors", nonzero_labels, classes)
            is_complete = bool(np.isclose(priors.sum(), 1, rtol=0, atol=1e-6))
            priors = labelled.reindex_axis(0, class_labels, is_complete).values
    return parameters.check_distribution("priors", priors, classes.shape)


def convert_to_mapping(name: str, value: Any, classes: Array) -> Any:
    """Convert a labelled vector to a dict. A positional one gets `classes` as its keys."""
    labelled = None if isinstance(value, Mapping | str) else read_labelled(name, value)
    if labelled is None or labelled.values.ndim != 1:
        return value
    values, class_labels = labelled.values.tolist(), classes.tolist()
    if not _is_positional(labelled.axes[0], class_labels):
        return {label: values[index] for label, index in labelled.get_index_by_label(0).items()}
    if len(values) != len(classes):
        raise ValueError(
            f"{name} has {len(values)} entries; expected {len(classes)}, one per class"
        )
    return dict(zip(class_labels, values, strict=True))


def align_class_matrix(name: str, value: Any, classes: Array) -> Any:
    """Return the rows and the columns of a frame for `classes`. It may have further labels."""
    if (labelled := read_labelled(name, value)) is None:
        return value
    labelled, class_labels = _share_square_labels(labelled), classes.tolist()
    for axis, labels in enumerate(labelled.axes):
        if not _is_positional(labels, class_labels):
            labelled = labelled.reindex_axis(axis, class_labels)
    return labelled.values


def check_column_names(table: InputTable, names: list[Any] | None) -> None:
    """Raise ValueError if `table` contradicts the column `names` from fit, as estimators do."""
    if names is not None:
        FeatureSchema(len(names), names)._check_table(table)
