"""Infers the names and kinds of the columns of X, and encodes X as floats. O(rows * columns)."""

import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mpesr import _core
from mpesr._base.errors import MAX_COLUMNS, NotFiniteError
from mpesr._base.typing import Array, ArrayInput, BoolArray, Matrix
from mpesr._data.encoding import encode_booleans, encode_column, infer_booleans
from mpesr._data.feature import NUMBER, Feature
from mpesr._data.table import InputTable, SparseRows
from mpesr._data.values import factorize_column
from mpesr._serialization import Record, dict_of, list_of, stored

type TreeMatrix = Matrix | SparseRows
#: Column names, column indices, a boolean mask, or a single name or index.
type ColumnSelection = Iterable[str | int] | Array | str | int | None

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class UnseenCategoryWarning(UserWarning):
    """Most values of a categorical column did not occur in training."""


def _find_empty_columns(matrix: Matrix) -> list[int]:
    """Return the indices of the columns that have only NaN."""
    # The first rows exclude almost every other column, which avoids a pass over the matrix.
    indices = np.flatnonzero(np.isnan(matrix[:16]).all(axis=0)).tolist()
    return [index for index in indices if np.isnan(matrix[:, index]).all()]


def _resolve_categorical_features(categorical_features: Any, table: InputTable) -> set[int]:
    """Return the indices of the columns that a `ColumnSelection` specifies."""
    if categorical_features is None:
        return set()
    column_count = table.shape[1]
    items = (
        list(categorical_features)
        if np.iterable(categorical_features) and not isinstance(categorical_features, str)
        else [categorical_features]
    )
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != column_count:
            raise ValueError(
                f"the mask categorical_features has {len(items)} entries, not {column_count}"
            )
        return set(np.flatnonzero(items).tolist())
    schema = FeatureSchema(column_count, table.names)
    return {schema.get_column_index(item, "categorical_features") for item in items}


class FeatureSchema(Record, tag="feature_schema"):
    """The columns that a model was fitted on."""

    #: 0 if X was not a table, such as a list of documents.
    n_features: int = stored("n_features", int)
    #: The column labels if X was a data frame. One that is not a string or a number is `(text,)`.
    names: list[Any] | None = stored("names", list, None, default=None)
    #: By column index, the features whose kind is not "number".
    typed_features: dict[int, Feature] = stored(
        "typed_features", dict_of(int, Feature), default_factory=dict
    )

    @cached_property
    def feature_names(self) -> Array | None:
        """The names as scikit-learn's `feature_names_in_`: None unless all are strings."""
        has_string_names = self.names and all(isinstance(name, str) for name in self.names)
        return np.array(self.names, object) if has_string_names else None

    @classmethod
    def fit(
        cls, table: InputTable, categorical_features: ColumnSelection = None
    ) -> tuple[FeatureSchema, Matrix]:
        """Infer the kind of each column. Return the schema and the encoded table."""
        table.check_name_types()
        schema = cls(table.shape[1], table.names)
        matrix = schema._encode_table(
            table, _resolve_categorical_features(categorical_features, table)
        )
        if collision := table.find_integer_collision(matrix):
            index, first, second = collision
            raise ValueError(
                f"column {schema.get_label(index)!r} of X has the integers {first} and {second}, "
                f"which are equal as float64; subtract an offset, cast the column to float, or "
                f"name it in categorical_features"
            )
        if empty_columns := _find_empty_columns(matrix):
            schema = PartialSchema(
                table.shape[1], table.names, schema.typed_features, empty_columns
            )
        return schema, matrix

    @classmethod
    def fit_numeric(cls, table: InputTable) -> tuple[FeatureSchema, Matrix]:
        """Like `fit`, but require every column to be numeric. Booleans become 0 and 1."""
        table.check_name_types()
        schema = cls(table.shape[1], table.names)
        return schema, schema.encode_matrix(table)

    @classmethod
    def fit_for_trees(
        cls, table: InputTable, categorical_features: ColumnSelection
    ) -> tuple[FeatureSchema, TreeMatrix]:
        """Like `fit`, but keep a sparse table sparse unless it has categorical columns."""
        if table.is_sparse and not _resolve_categorical_features(categorical_features, table):
            return cls(table.shape[1]), table.to_sparse_rows()
        return cls.fit(table, categorical_features)

    def require_only(self, indices: list[int]) -> PartialSchema:
        """Return a schema that reads only these columns, and finds them in a frame by name."""
        return PartialSchema(
            self.n_features, self.names, self.typed_features, self._get_empty_columns(), indices
        )

    def _get_empty_columns(self) -> list[int]:
        return []

    def _get_required_columns(self) -> list[int] | None:
        return None

    def encode_matrix(self, X: ArrayInput, used_columns: list[int] | None = None) -> Matrix:
        """Check X against the schema, and return it as a dense matrix.

        The values outside `used_columns` (default: the required columns) are unspecified.
        """
        table = X if isinstance(X, InputTable) else InputTable(X)
        if used_columns is None:
            used_columns = self._get_required_columns()
        return self._encode_table(table, None, used_columns, self.locate_columns(table))

    # For `labelled.check_column_names`.
    def _check_table(self, table: InputTable) -> None:
        self.locate_columns(table)

    def encode_for_trees(self, X: ArrayInput, used_columns: list[int] | None = None) -> TreeMatrix:
        """Like `encode_matrix`, but keep a sparse X sparse if every feature is numeric."""
        table = X if isinstance(X, InputTable) else InputTable(X, is_prediction_input=True)
        if table.is_sparse and not self.typed_features:
            self.locate_columns(table)
            return table.to_sparse_rows()
        return self.encode_matrix(table, used_columns)

    def selects_by_name(self, table: InputTable) -> bool:
        """Return whether `table` may omit, add or reorder columns."""
        return self._get_required_columns() is not None and table.has_comparable_names(self.names)

    def locate_columns(self, table: InputTable) -> dict[int, int] | None:
        """Map each required column to its index in `table`; None if all indices are unchanged."""
        has_other_names = table.names != self.names
        if has_other_names and self.selects_by_name(table):
            index_by_label = {label: index for index, label in enumerate(table.names or ())}
            labels = {index: self.get_label(index) for index in self._get_required_columns() or ()}
            if missing := [label for label in labels.values() if label not in index_by_label]:
                raise ValueError(f"X is missing the columns {missing}, which the model uses")
            return {index: index_by_label[label] for index, label in labels.items()}
        if table.shape[1] != self.n_features:
            raise ValueError(
                f"X has {table.shape[1]} features, but the model expects {self.n_features}"
            )
        if has_other_names and table.has_comparable_names(self.names):
            raise ValueError(
                f"the columns of X must have the names and the order that they had in training: "
                f"{self.names}"
            )
        return None

    def _encode_table(
        self,
        table: InputTable,
        categorical_indices: set[int] | None,
        used_columns: list[int] | None = None,
        source_indices: dict[int, int] | None = None,
    ) -> Matrix:
        """Encode `table`. Unless `categorical_indices` is None, also infer `typed_features`.

        `source_indices` is the result of `locate_columns`.
        """
        if (
            not self.typed_features
            and not categorical_indices
            and source_indices is None
            and (matrix := table.to_numeric_matrix()) is not None
        ):
            return matrix
        _core.ensure_memory(8.0 * table.shape[0] * self.n_features, "X as floats")
        allocate = np.empty if used_columns is None else np.zeros
        encoded = allocate((table.shape[0], self.n_features), order="F")
        indices: Sequence[int] = range(self.n_features) if used_columns is None else used_columns
        sources = range(self.n_features) if source_indices is None else source_indices
        if source_indices is not None:
            indices = sorted(indices, key=source_indices.__getitem__)
        # Reading the columns of a frame in bulk is much faster than reading them one by one.
        number_indices, boolean_indices, other_indices = [], [], []
        kinds, forced_indices = table.dtype_kinds, categorical_indices or ()
        for index in indices:
            kind = "other" if index in forced_indices else kinds[sources[index]]
            if kind in ("float", "integer") and index not in self.typed_features:
                number_indices.append(index)
            elif kind == "boolean" and self[index].boolean_codes:
                boolean_indices.append(index)
            else:
                other_indices.append(index)
        if number_indices:
            encoded[:, number_indices] = table.read_numeric_columns(
                [sources[index] for index in number_indices]
            )
        if boolean_indices:
            values = table.read_numeric_columns([sources[index] for index in boolean_indices])
            if categorical_indices is not None:
                self._store_features(zip(boolean_indices, infer_booleans(values), strict=True))
            encoded[:, boolean_indices] = encode_booleans(
                values, [self[index] for index in boolean_indices]
            )
        for index in other_indices:
            encoded[:, index] = self._encode_column(
                table, sources[index], index, categorical_indices
            )
        return encoded

    def _encode_column(
        self, table: InputTable, source_index: int, index: int, categorical_indices: set[int] | None
    ) -> Array:
        """Encode the column at `source_index` of `table` as the feature at `index`."""
        column = table.get_column(source_index)
        fitted_feature = self[index] if categorical_indices is None else None
        try:
            result = encode_column(column, fitted_feature, index in (categorical_indices or ()))
        except (TypeError, ValueError, OverflowError) as error:
            if isinstance(error, ValueError) and index in self._get_empty_columns():
                return np.where(factorize_column(column)[1] < 0, np.nan, 0.0)
            error_type = TypeError if isinstance(error, TypeError) else ValueError
            raise error_type(
                f"cannot read column {self.get_label(index)!r} of X: {error}"
            ) from None
        if fitted_feature is None:
            self._store_features([(index, result.feature)])
        elif (
            table.is_prediction_input
            and result.unseen_fraction > 0.5
            and index not in self._get_empty_columns()
        ):
            warnings.warn(
                f"{result.unseen_fraction:.0%} of the values in column {self.get_label(index)!r} "
                f"of X are unseen categories, which did not occur in training",
                UnseenCategoryWarning,
                skip_file_prefixes=(_PACKAGE_DIRECTORY,),
            )
        return result.values

    def _store_features(self, features: Iterable[tuple[int, Feature]]) -> None:
        self.typed_features.update(
            (index, feature) for index, feature in features if feature.kind != "number"
        )

    # `__getitem__` accepts every index, so Python's fallback iteration would never end.
    __iter__ = None

    def __getitem__(self, index: int) -> Feature:
        return self.typed_features.get(index, NUMBER)

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {self.get_name(index): index for index in range(self.n_features)}

    def get_column_index(self, column: object, parameter_name: str) -> int:
        """Resolve a column name or index. `parameter_name` is used in the error message."""
        if isinstance(column, str) and column in self._index_by_name:
            return self._index_by_name[column]
        if isinstance(column, int | np.integer) and -self.n_features <= column < self.n_features:
            return int(column) % self.n_features
        raise ValueError(f"{parameter_name} has {column!r}, which is not a column of X")

    def get_label(self, index: int) -> Any:
        """Return the label of a column in the training frame, or `index` if there was no frame."""
        return self.names[index] if self.names else index

    def get_name(self, index: int) -> str:
        """Return the label of a column as a string, such as "x0" for the label 0."""
        label = self.get_label(index)
        if isinstance(label, tuple):
            return str(label[0])
        return f"x{label}" if isinstance(label, int) else str(label)

    def get_categorical_mask(self) -> BoolArray:
        mask = np.zeros(self.n_features, bool)
        mask[
            [index for index, feature in self.typed_features.items() if feature.kind == "category"]
        ] = True
        return mask

    def count_categories(self) -> list[int | None]:
        """Return the category count of each column, or None if it is not categorical."""
        return [
            len(self[index].categories) if is_categorical else None
            for index, is_categorical in enumerate(self.get_categorical_mask())
        ]

    def _validate_fields(self) -> None:
        if (
            not 0 <= self.n_features <= MAX_COLUMNS
            or not all(
                type(index) is int and 0 <= index < self.n_features for index in self.typed_features
            )
            or (self.names is not None and len(self.names) != self.n_features)
        ):
            raise ValueError(f"names or typed_features do not match n_features={self.n_features}")

    def check_finite(self, matrix: Matrix) -> Matrix:
        """Return `matrix`, or raise NotFiniteError with the label of a non-finite column."""
        with self.label_errors():
            _core.check_finite(matrix)
        return matrix

    def label_errors(self) -> _ErrorLabeler:
        """Return a context manager that replaces a NotFiniteError's column index by its label."""
        return _ErrorLabeler(self)


class PartialSchema(FeatureSchema, tag="partial_feature_schema"):
    """The schema of a model that does not depend on every column."""

    #: The columns that had only missing values in training, and so accept any value type.
    empty_columns: list[int] = stored("empty_columns", list_of(int), default_factory=list)
    #: After compaction, the only columns that a named frame must have.
    required_columns: list[int] | None = stored(
        "required_columns", list_of(int), None, default=None
    )

    def _get_empty_columns(self) -> list[int]:
        return self.empty_columns

    def _get_required_columns(self) -> list[int] | None:
        return self.required_columns

    def _validate_fields(self) -> None:
        super()._validate_fields()
        indices = self.empty_columns + (self.required_columns or [])
        if not all(0 <= index < self.n_features for index in indices):
            raise ValueError(
                f"empty_columns or required_columns do not match n_features={self.n_features}"
            )


class _ErrorLabeler:
    """A class, because `contextlib.contextmanager` would dominate a small prediction's time."""

    def __init__(self, schema: FeatureSchema) -> None:
        self._schema = schema

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, NotFiniteError) and isinstance(error.args[0], int):
            raise NotFiniteError(self._schema.get_label(error.args[0]), error.args[1]) from None
