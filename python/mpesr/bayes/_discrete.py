"""A joint distribution on a finite alphabet of cells (section 3.2).

Its errors, entropy and divergences are exact sums, in O(n_cells · n_classes).
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mpesr import _core, info
from mpesr._base import parameters
from mpesr._base.typing import Array, ArrayInput, FloatArray, IntArray
from mpesr._data.labelled import check_column_names, check_priors
from mpesr._data.table import InputTable
from mpesr._data.targets import check_vector, encode_labels, factorize_labels
from mpesr._serialization import array_of, replace_fields, stored
from mpesr.bayes._model import Estimate, Model, Priors, Seed

#: Integer labels up to this value, or up to the row count, are cell indices. Larger labels are
#: treated as identifiers, because the table would need one row for every smaller integer.
MAX_CELL_INDEX = 1_000_000

#: A label, or a tuple with one label per column.
type Cell = Any
type CellMapping = ArrayLike | Mapping[Cell, Cell] | Callable[[Cell], Cell]


class EncodedCells(NamedTuple):
    cells: list[Cell]
    #: For each row, its index in `cells`.
    codes: IntArray


def _read_table(X: ArrayInput) -> InputTable | None:
    """Return None if X is a column of labels."""
    return InputTable(X) if len(X.shape if hasattr(X, "shape") else np.shape(X)) >= 2 else None


def _factorize_cells(X: ArrayInput, table: InputTable | None, name: str = "X") -> EncodedCells:
    """Encode the labels of a column, or the rows of `table`, which wraps X, as tuples."""
    if table is None:
        return EncodedCells(*factorize_labels(name, check_vector(name, X)))
    columns = [factorize_labels(name, table.get_column(index)) for index in range(table.shape[1])]
    if len(columns) == 1:
        return EncodedCells(*columns[0])
    codes = np.zeros(table.shape[0], np.int64)
    for labels, label_codes in columns:
        _, first_rows, codes = np.unique(
            codes * len(labels) + label_codes, return_index=True, return_inverse=True
        )
    cell_columns = [
        [labels[code] for code in label_codes[first_rows].tolist()]
        for labels, label_codes in columns
    ]
    return EncodedCells(list(zip(*cell_columns, strict=True)), codes)


def _build_alphabet(observed: EncodedCells) -> EncodedCells:
    """Sort the cells. Indices are completed to 0..max, so they do not depend on the sample."""
    cells, codes = observed
    max_index = max(MAX_CELL_INDEX, len(codes))
    if all(type(cell) in (int, float) and 0 <= cell <= max_index for cell in cells):
        return EncodedCells(list(range(int(max(cells)) + 1)), np.array(cells, np.int64)[codes])
    try:
        order = sorted(range(len(cells)), key=cells.__getitem__)
    except TypeError as error:
        raise ValueError(f"the cell labels mix types that cannot be sorted: {error}") from None
    return EncodedCells([cells[index] for index in order], np.argsort(order)[codes])


class DiscreteModel(Model, tag="discrete_model"):
    """The joint probability of each cell and class.

    Parameters
    ----------
    joint : array-like of shape (n_cells, n_classes)
        Non-negative probabilities that sum to 1.

    Attributes
    ----------
    joint : ndarray of shape (n_cells, n_classes)
    priors : ndarray of shape (n_classes,)
    classes : ndarray of shape (n_classes,)
        0, 1, … unless the model was fitted to other labels.
    feature_names : list or None
        The column labels if it was fitted to a data frame. Predictions check their order.
    cells : list
        0, 1, … unless the model was fitted to other labels, or to the rows of a table.

    Raises
    ------
    ValueError
        If `joint` is not a two-dimensional probability distribution.

    See Also
    --------
    GaussianModel : A model of continuous features.

    Examples
    --------
    >>> model = mpesr.bayes.DiscreteModel([[0.25, 0], [0.25, 0.125], [0, 0.375]])
    >>> model.predict([0, 1, 2]), model.transform([0, 1, 1]).joint.tolist()
    (array([0, 0, 1]), [[0.25, 0.0], [0.25, 0.5]])
    """

    joint: FloatArray = stored("joint", array_of(np.float64, 2))
    cells: list[Cell] = stored("cells", list)

    def __init__(self, joint: ArrayLike) -> None:
        joint = parameters.check_distribution("joint", parameters.check_floats("joint", joint, 2))
        self._set_attributes(
            joint=joint,
            priors=joint.sum(axis=0),
            classes=np.arange(joint.shape[1]),
            cells=list(range(len(joint))),
            feature_names=None,
        )

    def _validate_fields(self) -> None:
        parameters.check_distribution("joint", self.joint, (len(self.cells), len(self.classes)))
        parameters.check_distribution("priors", self.priors, self.classes.shape)

    @classmethod
    def from_data(
        cls,
        X: ArrayInput,
        y: ArrayInput,
        priors: Priors | None = None,
        *,
        sample_weight: ArrayInput = None,
        smoothing: float = 0,
    ) -> Self:
        """Fit by maximum likelihood: the relative frequency of each cell within each class.

        Parameters
        ----------
        X : array-like of shape (n_rows,) or (n_rows, n_features)
            A column of labels, or a table whose distinct rows are the cells.
        y : array-like of shape (n_rows,)
            Class labels.
        priors : array-like of shape (n_classes,), dict or Series, optional
            The default is the weighted class frequencies. A dict or a Series is read by label,
            and a class that it omits has probability 0.
        sample_weight : array-like of shape (n_rows,), optional
            Non-negative row weights.
        smoothing : float, default=0
            A pseudocount added to each pair of cell and class.

        Returns
        -------
        DiscreteModel

        Raises
        ------
        ValueError
            If `X` or `y` does not hold labels, or a class has a positive prior but zero weight.
        """
        table = _read_table(X)
        observed = _factorize_cells(X, table)
        classes, labels = encode_labels(y, len(observed.codes))
        cells, codes = _build_alphabet(observed)
        n_cells, n_classes = len(cells), len(classes)
        _core.ensure_memory(32.0 * n_cells * n_classes, f"{n_cells:,} cells of {n_classes} classes")
        weights = parameters.check_weights(sample_weight, len(codes))
        flat_counts = np.bincount(codes * n_classes + labels, weights, n_cells * n_classes)
        counts = flat_counts.reshape(n_cells, n_classes)
        class_weights = counts.sum(axis=0)
        if priors is None:
            priors = class_weights / class_weights.sum()
        priors = check_priors(priors, classes)
        if empty_classes := classes[(class_weights == 0) & (priors > 0)].tolist():
            raise ValueError(
                f"priors is positive for class {empty_classes[0]!r}, whose total sample_weight is 0"
            )
        smoothed = counts + parameters.check_number("smoothing", smoothing, 0, 1e100)
        model = cls(smoothed / np.maximum(smoothed.sum(axis=0), 1e-300) * priors)
        names = None if table is None else table.names
        return replace_fields(model, classes=classes, cells=cells, feature_names=names)

    def sample(self, n: int, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw independent rows from the model.

        Parameters
        ----------
        n : int
            The row count.
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        X : ndarray of shape (n,) or (n, n_features)
            The cell of each row.
        y : ndarray of shape (n,)
            The class of each row.
        """
        rng = parameters.create_generator(random_state)
        labels = self._sample_labels(rng, n, 1)
        cell_indices = np.empty_like(labels)
        for label in np.unique(labels).tolist():
            rows = np.flatnonzero(labels == label)
            cell_indices[rows] = rng.choice(
                len(self.cells), len(rows), p=self.joint[:, label] / self.priors[label]
            )
        cells = np.array(self.cells)
        if cells.dtype.kind == "U":
            # A string dtype would also convert the numbers within tuples.
            cells = np.array(self.cells, object)
        return cells[cell_indices], self.classes[labels]

    @cached_property
    def _index_by_cell(self) -> dict[Cell, int]:
        return {cell: index for index, cell in enumerate(self.cells)}

    @cached_property
    def _posteriors(self) -> FloatArray:
        """Shape (n_cells + 1, n_classes). The last row holds the priors, for unknown cells."""
        table = np.vstack([self.joint, self.priors])
        table[~table.any(axis=1)] = self.priors
        return np.asarray(table / table.sum(axis=1, keepdims=True))

    def _get_cell_indices(self, cells: list[Cell]) -> IntArray:
        """Return the index of each cell in `self.cells`, or -1 if it is unknown."""
        return np.array([self._index_by_cell.get(cell, -1) for cell in cells], np.int64)

    def _encode_rows(self, X: ArrayInput) -> IntArray:
        if (table := _read_table(X)) is not None:
            check_column_names(table, self.feature_names)
        cells, codes = _factorize_cells(X, table)
        if cells and np.shape(cells[0]) != np.shape(self.cells[0]):
            raise ValueError(
                f"X has the cell {cells[0]!r}; expected the same number of columns as in the "
                f"model's cell {self.cells[0]!r}"
            )
        return self._get_cell_indices(cells).take(codes)

    def predict_proba(self, X: ArrayInput) -> FloatArray:
        """Compute the posterior class probabilities.

        Parameters
        ----------
        X : array-like of shape (n_rows,) or (n_rows, n_features)
            The cell of each row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The priors, for a cell that is unknown or has probability 0.

        Raises
        ------
        ValueError
            If `X` does not hold labels, or its columns differ from those in `from_data`.
        """
        return self._posteriors.take(self._encode_rows(X), axis=0)

    def _predict_indices(self, X: ArrayInput) -> IntArray:
        return np.asarray(self._posteriors.argmax(axis=1).take(self._encode_rows(X)))

    def transform(self, mapping: CellMapping, /) -> Self:
        """Merge cells (definition 2, proposition 1).

        Parameters
        ----------
        mapping : sequence, dict or callable
            The new label of each cell. A sequence is in the order of `cells`.

        Returns
        -------
        DiscreteModel
            The joint distribution of the new label and the class.

        Raises
        ------
        ValueError
            If `mapping` has no entry for a cell.
        """
        cells, codes = self._map_cells(mapping)
        joint = np.zeros((len(cells), len(self.classes)))
        np.add.at(joint, codes[: len(self.cells)], self.joint)
        return replace_fields(self, joint=joint, cells=cells, feature_names=None)

    def _map_cells(self, mapping: CellMapping) -> EncodedCells:
        """Return the new alphabet, and the index in it of each current cell."""
        if isinstance(mapping, Mapping):
            if unmapped := [cell for cell in self.cells if cell not in mapping]:
                raise ValueError(f"mapping has no entry for the cell {unmapped[0]!r}")
            mapping = mapping.__getitem__
        new_labels = list(map(mapping, self.cells)) if callable(mapping) else mapping
        mapped = _factorize_cells(new_labels, _read_table(new_labels), "mapping")
        n_entries, n_cells = len(mapped.codes), len(self.cells)
        # Extra entries are valid for indexed cells: a sample may lack the highest indices.
        if n_entries != n_cells and self.cells != list(range(min(n_entries, n_cells))):
            raise ValueError(f"mapping has {n_entries} entries; expected {n_cells}, one per cell")
        return _build_alphabet(mapped)

    def _align_estimate(self, estimate: Self) -> Self:
        indices = self._get_cell_indices(estimate.cells)
        is_known = indices >= 0
        if len(unknown := np.flatnonzero(~is_known & estimate.joint.any(axis=1))):
            raise ValueError(
                f"estimate has the cell {estimate.cells[unknown[0]]!r}, which is not in true.cells"
            )
        joint = np.zeros_like(self.joint)
        joint[indices[is_known]] = estimate.joint[is_known]
        return replace_fields(estimate, joint=joint, cells=self.cells)

    def _compute_error(self, classifier: Self, n_points: int, random_state: Seed) -> Estimate:
        predicted = classifier._posteriors[:-1].argmax(axis=1)
        return Estimate(self.joint.sum(where=np.arange(len(self.classes)) != predicted[:, None]))

    def _compute_conditional_entropy(self, n_points: int, random_state: Seed) -> Estimate:
        return Estimate(self.joint.sum(axis=1) @ info.entropy(self._posteriors[:-1]))

    def _compute_class_divergences(self, other: Self) -> FloatArray:
        has_mass = (self.priors > 0) & (other.priors > 0)
        divergences = np.zeros(len(self.priors))
        divergences[has_mass] = info.kl_divergence(
            self.joint[:, has_mass], other.joint[:, has_mass], axis=0
        )
        return divergences

    def __repr__(self) -> str:
        return f"<DiscreteModel: {len(self.priors)} classes, {len(self.cells)} cells>"
