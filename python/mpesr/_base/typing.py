"""Type aliases for user input and for the arrays that are passed to Rust."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.typing import ColorType as ColorType
else:
    # matplotlib is an extra, and inspect.signature evaluates annotations.
    Axes = ColorType = Any

type Array = NDArray[Any]
type BoolArray = NDArray[np.bool_]
type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type LabelArray = NDArray[np.uint16]
type RowIndices = NDArray[np.uint32]
#: float32 or float64, in C or Fortran order.
type Matrix = NDArray[np.floating[Any]]
#: An array, nested lists, a sparse matrix or a data frame.
type ArrayInput = Any
#: `dask.array.Array`. Dask is an extra, and most of its array methods have no annotations.
type DaskArray = Any
type RandomStateInput = int | np.random.RandomState | np.random.Generator | None
