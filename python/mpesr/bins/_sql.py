"""The bins of every column as SQL. O(output columns · cells)."""

from collections.abc import Iterable, Sequence

import numpy as np

from mpesr._data.schema import FeatureSchema
from mpesr._export.predicates import Predicate, select_categories
from mpesr._export.sql import SqlBuilder, TableName, check_keep
from mpesr.bins._model import (
    MISSING_INDEX,
    SPECIAL_COUNT,
    UNSEEN_INDEX,
    BinningModel,
    ColumnBins,
    Encoding,
)


def _list_cases(
    schema: FeatureSchema, index: int, bins: ColumnBins
) -> tuple[list[Predicate], list[int]]:
    """Return predicates, and a cell for the first that holds; the last cell is for none."""
    feature = schema[index]
    is_missing = Predicate(index, accepts_missing=True, is_negated=True)
    if bins.is_catch_all:
        return [is_missing], [MISSING_INDEX, UNSEEN_INDEX]
    if bins.cuts is not None and not feature.has_categories:
        predicates = [Predicate(index, False, cut) for cut in bins.cuts.tolist()]
        return [is_missing, *predicates], [MISSING_INDEX, *range(len(predicates) + 1)]
    cells = np.arange(len(feature.categories))
    if bins.cuts is not None:
        cells = np.searchsorted(bins.cuts, cells)
    category_bins = bins.cell_bins[:-SPECIAL_COUNT][cells]
    groups = [np.flatnonzero(category_bins == each) for each in np.unique(category_bins)]
    predicates = [
        select_categories(index, feature, each.tolist(), accepts_missing=False) for each in groups
    ]
    unseen_cell = UNSEEN_INDEX if bins.cuts is None else MISSING_INDEX
    return [is_missing, *predicates], [
        MISSING_INDEX,
        *(int(cells[each[0]]) for each in groups),
        unseen_cell,
    ]


def convert_to_sql(
    schema: FeatureSchema,
    model: BinningModel,
    outputs: tuple[Encoding, Sequence[str]],
    source: tuple[TableName, str, Iterable[str]],
) -> str:
    """`outputs` is the encoding and the output names; `source` is the table, dialect and `keep`."""
    (encoding, names), (table, dialect, keep) = outputs, source
    builder, expressions = SqlBuilder(schema, dialect), []
    for index, bins in enumerate(model.columns):
        predicates, cells = _list_cases(schema, index, bins)
        codes = bins.create_encoding(encoding).codes[cells]
        columns = [codes if encoding == "woe" else codes.astype(int)]
        if encoding == "onehot":
            columns = [(codes == each).astype(int) for each in range(bins.output_bin_count)]
        expressions += [
            builder.select_values(list(map(builder.create_condition, predicates)), values.tolist())
            for values in columns
        ]
    select = builder.create_select(table, check_keep(keep), zip(names, expressions, strict=True))
    return builder.format_query(select)
