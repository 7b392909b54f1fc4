import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import mutual_info_score

from benches.baselines import info as baseline
from mpesr import info


@pytest.mark.parametrize(
    ("x_cardinality", "y_cardinality", "step"),
    [(2, 3, 1), (50, 7, -3), (900, 900, 1), (20, 5, 10**15)],
)
def test_mutual_information_matches_oracles(x_cardinality, y_cardinality, step):
    rng = np.random.default_rng(0)
    x = rng.integers(0, x_cardinality, 1000)
    y, counts = (
        (x + rng.integers(0, y_cardinality, 1000) // 2) % y_cardinality,
        rng.integers(0, 3, 1000),
    )
    assert info.mutual_information(x * step, y) == pytest.approx(
        baseline.compute_mutual_information(x, y), rel=1e-12
    )
    weighted = info.mutual_information(x * step, y, sample_weight=counts, base=2)
    assert weighted == pytest.approx(
        mutual_info_score(x.repeat(counts), y.repeat(counts)) / np.log(2)
    )


@pytest.mark.parametrize(
    "convert",
    [
        np.int8,
        np.uint16,
        np.uint64,
        np.float32,
        pd.Series,
        pl.Series,
        pd.Categorical,
        lambda x: x.astype(">i4"),
        lambda x: [f"<{v}>" for v in x],
    ],
)
def test_mutual_information_is_independent_of_label_type(convert):
    x, y = np.random.default_rng(0).integers(0, 5, (2, 200))
    assert info.mutual_information(convert(x), y) == pytest.approx(mutual_info_score(x, y))


def test_independent_columns_give_exactly_zero():
    x = np.arange(30_000)
    assert info.mutual_information(x, x * 0) == info.mutual_information(x % 2, x // 2 % 3) == 0


def test_miller_madow_correction_reduces_bias():
    draws = np.random.default_rng(0).integers(0, 6, (100, 2, 400))
    uncorrected, corrected = (
        np.mean([info.mutual_information(*pair, correction=name) for pair in draws])
        for name in (None, "miller_madow")
    )
    assert uncorrected == pytest.approx(25 / 800, rel=0.15)
    assert corrected < uncorrected / 5


def test_miller_madow_correction_treats_weights_as_repeated_rows():
    rng = np.random.default_rng(0)
    x, counts = rng.integers(0, 4, 200), rng.integers(0, 5, 200)
    y = x + rng.integers(0, 2, 200)
    weighted = info.mutual_information(x, y, sample_weight=counts, correction="miller_madow")
    expected = info.mutual_information(
        x.repeat(counts), y.repeat(counts), correction="miller_madow"
    )
    assert weighted == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.mutual_information([0.5, 1], [0, 1]), "x must contain labels"),
        (lambda: info.mutual_information([0, 1], [0, None]), "y contains NaN"),
        (lambda: info.mutual_information([0, 1], [0]), "same number of rows"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
