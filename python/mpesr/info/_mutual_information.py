"""Mutual information of two columns of labels: O(n_rows), or O(n_rows log n_rows) if sparse."""

from typing import Literal

import narwhals.stable.v2 as nw
import numpy as np

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.errors import MAX_ROWS, check_limit
from mpesr._base.execution import get_context
from mpesr._base.typing import Array, ArrayInput
from mpesr._data.targets import check_vector, factorize_labels
from mpesr._data.weights import compute_effective_row_count, get_weighted_rows
from mpesr.info._units import convert_to_base

#: The dtypes that Rust reads, by item size. A cast may wrap around, but keeps labels distinct.
CODE_DTYPES = {1: np.uint8, 2: np.int32, 4: np.int32, 8: np.int64}


def _encode_column(name: str, column: ArrayInput) -> Array:
    """Return integer codes. Integer and boolean labels are cast; other labels are factorised."""
    if isinstance(column, nw.Series) and column.dtype.is_integer() and not column.null_count():
        column = column.to_numpy()
    if isinstance(column, nw.Series) or column.dtype.kind not in "biu":
        return factorize_labels(name, column)[1]
    codes: Array = np.ascontiguousarray(column, CODE_DTYPES[column.itemsize])
    return codes if codes.flags.aligned else codes.copy()


def mutual_information(
    x: ArrayInput,
    y: ArrayInput,
    *,
    sample_weight: ArrayInput = None,
    correction: Literal["miller_madow"] | None = None,
    base: float | None = None,
) -> float:
    """Estimate the mutual information I(X; Y) of two columns of labels.

    Parameters
    ----------
    x, y : array-like of shape (n_rows,)
        Integers, strings, booleans or categories.
    sample_weight : array-like of shape (n_rows,), optional
        Non-negative row weights.
    correction : {"miller_madow"}, optional
        The plug-in estimate is biased upwards on small samples. "miller_madow" subtracts the
        first-order term of the bias.
    base : float, optional
        The base of the logarithm, such as 2 for bits. The default is e.

    Returns
    -------
    float
        The estimate, clipped at 0.

    Raises
    ------
    ValueError
        If `x` and `y` are empty, differ in length, or contain missing or fractional values.

    See Also
    --------
    entropy : The entropy of a histogram.

    Examples
    --------
    >>> mpesr.info.mutual_information([0, 0, 7, 7], ["a", "a", "b", "b"], base=2)
    1.0
    """
    x, y = check_vector("x", x), check_vector("y", y)
    row_count = len(x)
    if row_count != len(y) or not row_count:
        raise ValueError(
            f"x has {row_count} rows and y has {len(y)}; expected the same number of rows, at "
            f"least 1"
        )
    check_limit("rows", row_count, MAX_ROWS)
    weights = parameters.check_weights(sample_weight, row_count)
    x, y = _encode_column("x", x), _encode_column("y", y)
    # None means that the codes span too wide a range. Factorised codes never do.
    while (result := _core.info.compute_mutual_information(get_context(), x, y, weights)) is None:
        x, y = factorize_labels("x", x)[1], factorize_labels("y", y)[1]
    nats = result.nats
    if correction is not None:
        parameters.check_option("correction", correction, ("miller_madow",))
        rows = get_weighted_rows(row_count, weights)
        total_weight = row_count if weights is None else weights[rows].sum()
        sample_size = compute_effective_row_count(len(rows), total_weight)
        nats -= result.degrees_of_freedom / (2 * sample_size)
    return convert_to_base(max(nats, 0.0), base)
