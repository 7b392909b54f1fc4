"""Validation of `MIDiscretizer`'s parameters, and their conversion to search settings."""

from typing import Literal

import numpy as np

from mpesr._base import parameters
from mpesr._base.errors import MAX_BINS, check_limit
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import Scoring, resolve_scoring
from mpesr.bins._model import Encoding
from mpesr.bins._search import BinSettings, ColumnSpec

ENCODINGS: tuple[Encoding, ...] = ("ordinal", "onehot", "woe")
DEFAULT_MAX_BINS = 20
#: The search is quadratic in the number of candidate cuts: this many take 10¹⁰ steps per size.
MAX_CANDIDATES = 100_000


def broadcast_sizes(name: str, size: int | list[int], column_count: int) -> list[int]:
    if isinstance(size, int):
        return [size] * column_count
    if len(size) != column_count:
        raise ValueError(
            f"{name} has length {len(size)}; expected an integer, or one for each of "
            f"{column_count} columns"
        )
    return size


def check_encoding(encode: Encoding, class_count: int) -> Encoding:
    encoding = parameters.check_option("encode", encode, ENCODINGS)
    if encoding == "woe" and class_count > 2:
        raise ValueError(f'encode="woe" requires two classes, but y has {class_count}')
    return encoding


def create_column_specs(data: TrainingSet, monotonic: object) -> list[ColumnSpec]:
    assert data.classes is not None
    if not isinstance(monotonic, bool | np.bool_):
        raise ValueError(f"monotonic must be True or False, not {monotonic!r}")
    if monotonic and len(data.classes) > 2:
        raise ValueError(f"monotonic=True requires two classes, but y has {len(data.classes)}")
    kinds = [data.schema[index].kind for index in range(data.schema.n_features)]
    return [
        ColumnSpec(count, bool(monotonic), kind in ("date", "duration", "time"), kind == "ordered")
        for count, kind in zip(data.schema.count_categories(), kinds, strict=True)
    ]


def _check_min_bin_size(min_bin_size: Literal["auto"] | float) -> float | None:
    if not isinstance(min_bin_size, str):
        return parameters.check_number("min_bin_size", min_bin_size)
    if min_bin_size != "auto":
        raise ValueError(f'min_bin_size must be "auto" or a number, not {min_bin_size!r}')
    return None


def create_settings(
    *,
    requested_size: int,
    max_bins: int | None,
    max_candidates: int,
    min_bin_size: Literal["auto"] | float,
    scoring: Scoring,
) -> BinSettings:
    """`requested_size` is the largest of `n_bins`, or 0 for "cv"."""
    default = requested_size or DEFAULT_MAX_BINS
    max_bins = max(parameters.check_optional_integer("max_bins", max_bins, default), requested_size)
    max_candidates = parameters.check_integer("max_candidates", max_candidates)
    check_limit("bins", max_bins, MAX_BINS)
    check_limit("candidate cuts", max_candidates, MAX_CANDIDATES)
    loss = resolve_scoring(scoring, "log_loss")
    return BinSettings(max_bins, max_candidates, _check_min_bin_size(min_bin_size), loss)
