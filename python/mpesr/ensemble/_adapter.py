"""The interface between the shrinking kernel and one library's model."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NoReturn

import numpy as np

from mpesr._base.typing import Array, ArrayInput, BoolArray, FloatArray, IntArray, Matrix
from mpesr._data.table import InputTable
from mpesr._data.values import factorize_column, read_numeric_column
from mpesr.ensemble._trees import EnsembleTree

type Link = Literal["mean", "mean_probability", "sum", "sigmoid", "softmax"]


class EnsembleAdapter:
    """A subclass's constructor sets the attributes, and refuses what it cannot preserve."""

    model: Any
    link: Link
    #: For each output of a boosted model, the constant that its trees add to; [0] for a forest.
    offsets: FloatArray
    #: By column of `encode_rows`.
    is_categorical: BoolArray
    #: None for regression.
    classes: Array | None
    #: Of each tree that the model's default prediction uses.
    leaf_counts: list[int]

    def __init__(self, model: Any) -> None:
        raise NotImplementedError

    def import_trees(self) -> Iterator[EnsembleTree]:
        raise NotImplementedError

    def export_trees(self, trees: Sequence[EnsembleTree]) -> Any:
        """Return a model like `model` with these trees, which come in rounds of one per output."""
        raise NotImplementedError

    def encode_rows(self, X: ArrayInput) -> Any:
        """Return the values that the trees compare, as a dense or sparse matrix."""
        raise NotImplementedError

    def convert_to_dense(self, rows: Any, columns: IntArray) -> Matrix:
        """Convert these `columns` of a sparse result of `encode_rows`."""
        return np.asarray(rows.toarray())

    def copy_model(self) -> Any:
        """Return a copy that has only the trees of `leaf_counts`."""
        return copy.deepcopy(self.model)

    def predict_outputs(self, model: Any, X: ArrayInput) -> FloatArray:
        """Return the class probabilities or the predicted values of a model like `self.model`."""
        return np.asarray(
            model.predict(X) if self.classes is None else model.predict_proba(X), float
        )

    def _reject_model(self, cause: str) -> NoReturn:
        raise ValueError(f"cannot prune this {type(self.model).__name__}: {cause}")


def expand_probabilities(probabilities: Array) -> FloatArray:
    """Add the first class's column to the probabilities of the second of two classes."""
    values = np.asarray(probabilities, float)
    return np.column_stack([1 - values, values]) if values.ndim == 1 else values


def encode_table(
    table: InputTable,
    names: Sequence[str] | None,
    column_count: int,
    categories: Mapping[int, Sequence[Any]],
) -> Matrix:
    """Return a dense table as floats. A frame's `categories` become their positions, or NaN."""
    if table.shape[1] != column_count:
        raise ValueError(f"X has {table.shape[1]} columns, but the model expects {column_count}")
    if names and table.names:
        # LightGBM replaces spaces in names.
        expected, actual = (
            [str(name).replace(" ", "_") for name in each] for each in (names, table.names)
        )
        if expected != actual:
            raise ValueError(f"X has the columns {table.names}, but the model expects {names}")
    if not (categories and table.names) and (matrix := table.to_numeric_matrix()) is not None:
        return matrix
    encoded = np.empty(table.shape, order="F")
    for index in range(column_count):
        column = table.get_column(index)
        if table.names and index in categories:
            code_by_value = {value: code for code, value in enumerate(categories[index])}
            distinct, codes = factorize_column(column)
            numbers = [code_by_value.get(value, np.nan) for value in distinct]
        elif (numeric := read_numeric_column(column)) and numeric.kind == "number":
            encoded[:, index] = numeric.values
            continue
        else:
            numbers, codes = factorize_column(column)
            if any(not isinstance(value, int | float | np.number | np.bool_) for value in numbers):
                label = table.names[index] if table.names else index
                raise ValueError(f"column {label!r} of X is not numeric, as the model expects")
        encoded[:, index] = np.array([*numbers, np.nan], float)[codes]
    return encoded
