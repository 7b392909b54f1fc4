"""The fitted state of a discretizer: each column's bins at every size, and at the selected size.

A column's *cells* are its categories, or the intervals between its cuts. Two special cells follow
them, for missing values and for unseen categories, and two special bins likewise follow the
regular bins. Extracting the bins of one size is O(cells · classes).
"""

from copy import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpesr._base.typing import BoolArray, FloatArray
from mpesr._data.schema import FeatureSchema
from mpesr._serialization import Record, array_of, list_of, stored
from mpesr.bins._woe import compute_format_1_woe, compute_woe

type Encoding = Literal["ordinal", "onehot", "woe"]

SPECIAL_COUNT = 2
#: The indices of the special cells, and of the special bins.
MISSING_INDEX, UNSEEN_INDEX = -2, -1


class ColumnEncoding(NamedTuple):
    """What `encode_bins` needs for one column."""

    cuts: FloatArray | None
    #: The output value of each cell, special cells included.
    codes: FloatArray


def check_shape(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise ValueError(f"{name} has shape {shape}; expected {expected}")


def _sum_by_bin(cell_counts: FloatArray, cell_bins: NDArray[np.uint16], size: int) -> FloatArray:
    bin_counts = np.zeros((size + SPECIAL_COUNT, cell_counts.shape[1]))
    np.add.at(bin_counts, cell_bins, cell_counts)
    return bin_counts


class ColumnBins(Record, tag="column_bins"):
    """The bins of one column at one size."""

    #: None for a categorical column.
    cuts: FloatArray | None = stored("cuts", array_of(np.float64), None)
    #: The bin of each cell, special cells included.
    cell_bins: NDArray[np.uint16] = stored("cell_bins", array_of(np.uint16))
    #: Effective row counts, of shape (size + 2, n_classes).
    bin_counts: FloatArray = stored("bin_counts", array_of(np.float64, 2))
    #: Each bin's weight of evidence. None for more than two classes, and in format 1.
    smoothed_woe: FloatArray | None = stored("woe", array_of(np.float64), None, default=None)

    @property
    def size(self) -> int:
        return len(self.bin_counts) - SPECIAL_COUNT

    @property
    def output_bin_count(self) -> int:
        """`size`, plus 1 if the training data had missing values."""
        return self.size + int(self.bin_counts[MISSING_INDEX].any())

    @property
    def is_catch_all(self) -> bool:
        """Whether one bin takes every value that is not missing, unseen categories included."""
        return self.size == 1 and int(self.cell_bins[UNSEEN_INDEX]) == 0

    def compute_woe(self) -> FloatArray:
        """Return each bin's weight of evidence for the first class, or 0 if the bin is empty."""
        if self.smoothed_woe is None:
            return compute_format_1_woe(self.bin_counts)
        return self.smoothed_woe

    def create_encoding(self, encoding: Encoding) -> ColumnEncoding:
        """For "onehot" the codes are bin indices, which the caller expands."""
        if encoding == "woe":
            return ColumnEncoding(self.cuts, self.compute_woe()[self.cell_bins])
        # "ordinal" gives unseen categories the index of the missing-value bin.
        max_code = self.size + (encoding == "onehot")
        return ColumnEncoding(self.cuts, np.minimum(self.cell_bins, max_code).astype(float))

    def _validate_fields(self) -> None:
        cell_count, bin_count = len(self.cell_bins), len(self.bin_counts)
        if cell_count < SPECIAL_COUNT:
            raise ValueError(f"cell_bins has length {cell_count}; expected at least 2")
        if self.cuts is not None:
            check_shape("cuts", self.cuts.shape, (cell_count - SPECIAL_COUNT - 1,))
        if self.cell_bins.max() >= bin_count:
            raise ValueError(f"cell_bins has {self.cell_bins.max()}; expected below {bin_count}")
        if self.smoothed_woe is not None:
            check_shape("woe", self.smoothed_woe.shape, (bin_count,))


class Smoothing(Record, tag="bin_smoothing"):
    """A bin's estimate is proportional to `pseudo_counts` plus the sum of its `cell_counts`."""

    #: Of shape (n_cells + 2, n_classes). In a column of many categories, each category's counts
    #: are shrunk towards the class frequencies of all.
    cell_counts: FloatArray = stored("cell_counts", array_of(np.float64, 2))
    pseudo_counts: FloatArray = stored("pseudo_counts", array_of(np.float64))
    is_monotonic: bool = stored("is_monotonic", bool)

    def compute_woe(self, cell_bins: NDArray[np.uint16], size: int) -> FloatArray:
        bin_counts = _sum_by_bin(self.cell_counts, cell_bins, size)
        return compute_woe(bin_counts, self.pseudo_counts, size if self.is_monotonic else 0)

    def _validate_fields(self) -> None:
        check_shape("pseudo_counts", self.pseudo_counts.shape, self.cell_counts.shape[1:])


class BinningPath(Record, tag="binning_path"):
    """The bins of one column at every size, as groupings of the same cells."""

    #: The cuts of all sizes. None for a categorical column.
    cuts: FloatArray | None = stored("cuts", array_of(np.float64), None)
    #: Effective row counts, of shape (n_cells + 2, n_classes).
    cell_counts: FloatArray = stored("cell_counts", array_of(np.float64, 2))
    #: Of shape (n_sizes, n_cells): the bin of each regular cell.
    groupings: NDArray[np.uint16] = stored("groupings", array_of(np.uint16, 2))
    #: The mutual information at each size, in nats.
    information: FloatArray = stored("information", array_of(np.float64))
    #: Whether size 1 is a catch-all bin. False for the models of format 1.
    has_catch_all: bool = stored("has_catch_all", bool, default=True)
    #: None for more than two classes, and for the models of format 1.
    smoothing: Smoothing | None = stored("smoothing", Smoothing, None, default=None)
    #: Whether a rank test finds that the class depends on this ordered column.
    has_trend: bool = stored("has_trend", bool, default=False)

    @property
    def max_size(self) -> int:
        return len(self.information)

    def extract_bins(self, size: int) -> ColumnBins:
        grouping = self.groupings[size - 1]
        is_catch_all = size == 1 and self.has_catch_all
        special_bins = np.array([size, 0 if is_catch_all else size + 1], np.uint16)
        # The search assigns categories of zero weight to the bin of unseen categories.
        cell_bins = np.r_[np.zeros_like(grouping) if is_catch_all else grouping, special_bins]
        bin_counts = _sum_by_bin(self.cell_counts, cell_bins, size)
        woe = None if self.smoothing is None else self.smoothing.compute_woe(cell_bins, size)
        if self.cuts is None:
            # A catch-all bin needs no regular cell, because every category is encoded as unseen.
            return ColumnBins(None, special_bins if is_catch_all else cell_bins, bin_counts, woe)
        cuts = self.cuts[grouping[1:] != grouping[:-1]]
        cell_bins = np.r_[np.arange(size, dtype=np.uint16), special_bins]
        return ColumnBins(cuts, cell_bins, bin_counts, woe)

    def _validate_fields(self) -> None:
        if not self.max_size:
            raise ValueError("information is empty; expected one entry per size")
        cell_count = len(self.cell_counts) - SPECIAL_COUNT
        check_shape("groupings", self.groupings.shape, (self.max_size, cell_count))
        if self.cuts is not None:
            check_shape("cuts", self.cuts.shape, (cell_count - 1,))
        if self.smoothing is not None:
            shape = self.smoothing.cell_counts.shape
            check_shape("the smoothed cell_counts", shape, self.cell_counts.shape)
        for size, grouping in enumerate(self.groupings, 1):
            if grouping.max(initial=0) >= size + SPECIAL_COUNT:
                raise ValueError(f"the grouping of size {size} has the bin {grouping.max()}")
            self.extract_bins(size)._validate_fields()


class BinningModel(Record, tag="binning_model"):
    """The selected bins of every column."""

    columns: list[ColumnBins] = stored("columns", list_of(ColumnBins))
    information: FloatArray = stored("information", array_of(np.float64))
    is_exact: BoolArray = stored("is_exact", array_of(np.bool_))

    def drop_unused_categories(self, schema: FeatureSchema) -> FeatureSchema:
        """Return `schema` without the categories of the columns that have a catch-all bin."""
        replacements = {
            index: feature.without_categories()
            for index, feature in schema.typed_features.items()
            if feature.categories and self.columns[index].is_catch_all
        }
        if not replacements:
            return schema
        return replace(schema, typed_features=schema.typed_features | replacements)

    def _validate_fields(self) -> None:
        check_shape("information", self.information.shape, (len(self.columns),))
        check_shape("is_exact", self.is_exact.shape, (len(self.columns),))


class BinningCandidates(Record, tag="binning_candidates"):
    """The bins of every column at every size."""

    paths: list[BinningPath] = stored("paths", list_of(BinningPath))
    #: For each column, whether its bins are known to be optimal.
    is_exact: BoolArray = stored("is_exact", array_of(np.bool_))
    #: The size limit of the search.
    max_bins: int = stored("max_bins", int)

    def extract_model(self, sizes: list[int]) -> BinningModel:
        """Each of `sizes` is clipped to its column's `max_size`."""
        columns = [
            path.extract_bins(min(size, path.max_size))
            for path, size in zip(self.paths, sizes, strict=True)
        ]
        information = [
            path.information[bins.size - 1] for path, bins in zip(self.paths, columns, strict=True)
        ]
        return BinningModel(columns, np.array(information), self.is_exact)

    def _validate_fields(self) -> None:
        check_shape("is_exact", self.is_exact.shape, (len(self.paths),))
