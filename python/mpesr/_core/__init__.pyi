from typing import final

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, FloatArray, IntArray, LabelArray, Matrix
from mpesr._core import bins, ensemble, gauss, info, tree, wavelet

__all__ = [
    "DEBUG_BUILD",
    "Envelope",
    "bins",
    "check_finite",
    "choose_thresholds",
    "compute_envelope",
    "compute_row_losses",
    "ensemble",
    "ensure_memory",
    "gauss",
    "hash_rows",
    "info",
    "tree",
    "wavelet",
]

DEBUG_BUILD: bool

def ensure_memory(n_bytes: float, purpose: str) -> None: ...
def hash_rows(context: ExecutionContext, x: Matrix) -> Array: ...
def choose_thresholds(
    below: FloatArray, above: FloatArray, is_temporal: bool, is_ordinal: bool = False
) -> FloatArray: ...
def check_finite(x: Matrix) -> None: ...
def compute_row_losses(probabilities: FloatArray, labels: LabelArray, loss: str) -> FloatArray: ...

@final
class Envelope:
    indices: IntArray
    alphas: FloatArray
    min_alphas: FloatArray

def compute_envelope(penalty: FloatArray, risk: FloatArray) -> Envelope: ...
