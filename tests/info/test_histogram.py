import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mpesr import info


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("seed", range(20))
def test_values_within_one_ulp_of_edges_match_numpy(seed, dtype):
    rng = np.random.default_rng(seed)
    bins, value_range = (
        int(rng.integers(1, 300)),
        tuple(np.sort(rng.normal(size=2) * 10.0 ** rng.integers(-3, 4)).tolist()),
    )
    edges = np.histogram_bin_edges(np.array([], dtype), bins, value_range)
    x = np.concatenate(
        [
            edges,
            np.nextafter(edges, -np.inf),
            np.nextafter(edges, np.inf),
            rng.normal(size=999).astype(dtype) * edges[-1],
        ]
    )
    for arguments in [(bins, value_range), (bins,), (edges**3,)]:
        for actual, expected in zip(
            info.histogram(x, *arguments), np.histogram(x, *arguments), strict=True
        ):
            assert np.array_equal(actual, expected)


def test_known_counts():
    assert info.histogram(np.arange(100), 100, (0, 100))[0].tolist() == [1] * 100
    assert info.histogram([3, 3], 2)[1].tolist() == [2.5, 3, 3.5]
    assert info.histogram([], 2)[0].tolist() == [0, 0]
    assert info.histogram([-np.inf, 0, np.inf], [-np.inf, 0, np.inf])[0].tolist() == [1, 2]
    assert info.histogram([-np.inf, 0, np.inf], 2, (0, 1))[0].tolist() == [1, 0]


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_weighted_histogram_matches_histogramdd(convert):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(200_000, 3)).round(1), rng.random(200_000)
    bins, ranges = [4, [-1, 0, 0.5, 3], 7], [(-2, 2), None, None]
    counts, edges = info.histogram(convert(x), bins, ranges, weights=weights)
    expected = np.histogramdd(x, bins, ranges, weights=weights)
    assert counts == pytest.approx(expected[0])
    assert all(map(np.array_equal, edges, expected[1], strict=True))


def test_histogram_kl_matches_scipy():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=500), rng.normal(1, 2, 9000)
    edges = np.histogram_bin_edges(np.r_[a, b], 12)
    p, q = np.histogram(a, edges)[0], np.histogram(b, edges)[0]
    assert info.histogram_kl(a, b, 12) == pytest.approx(stats.entropy(p, q))
    assert info.histogram_kl(b, a, 12) == np.inf
    assert info.histogram_kl(b, a, 12, smoothing=0.5) == pytest.approx(
        stats.entropy(q + 0.5, p + 0.5)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.histogram([1, np.nan]), "x contains NaN"),
        (lambda: info.histogram([np.nan], 2, (0, 1)), "x contains NaN"),
        (lambda: info.histogram([1, np.inf]), "x contains infinity"),
        (lambda: info.histogram([1], [2, 1]), "increasing order"),
        (lambda: info.histogram([1], 0), "bins must be"),
        (lambda: info.histogram([1], 2, (1, 0)), "range must be"),
        (lambda: info.histogram([1e16, 1e16 + 2], 10), "cannot be divided"),
        (lambda: info.histogram(np.ones((2, 30))), "too many bins"),
        (lambda: info.histogram_kl([1], [5], 2, (0, 2)), "no value of b"),
        (lambda: info.histogram_kl([1], [[1, 2]]), "a has 1 dimensions but b has 2"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("ignored", [9999, np.inf, np.nan])
def test_row_of_zero_weight_is_absent(ignored):
    a, weights = [0, 0, 0, 1, ignored], [1, 1, 1, 1, 0]
    divergence = info.histogram_kl(a, [0, 1, 1, 1], bins=2, a_weights=weights)
    assert divergence == pytest.approx(np.log(3) / 2)
    counts, edges = info.histogram(a, 2, weights=weights)
    assert (counts.tolist(), edges.tolist()) == ([3, 1], [0, 0.5, 1])
