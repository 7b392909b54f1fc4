"""Seeded unusual arrays at every public function. A Rust panic is not caught, and fails a test."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

import mpesr
from mpesr import bayes, info

pytestmark = pytest.mark.filterwarnings("ignore")
DTYPES = [
    "f8",
    "f8",
    "f8",
    ">f8",
    "f4",
    ">f4",
    "f2",
    "g",
    "i8",
    "u8",
    ">i2",
    "u1",
    "?",
    "O",
    "U3",
    "c16",
    "M8[D]",
]
SEED_COUNT = 120
EXTREMES = [0, -1, 5e-324, 1e-160, 1e154, 1e308, -1e308, np.nan, np.inf, 2.0**63]
ESTIMATORS = [
    mpesr.PrunedTreeClassifier(),
    mpesr.PrunedTreeClassifier(risk="entropy", class_weight="balanced", categorical_features=[0]),
    mpesr.PrunedTreeRegressor(),
    mpesr.MIProjection(),
    mpesr.MIProjection(2, objective="gaussian_bound", shrinkage=0),
    mpesr.MIFeatureSelector(),
    mpesr.MIDiscretizer(encode="onehot", categorical_features=[0]),
    mpesr.MIDiscretizer(max_candidates=2, min_bin_size=0.2),
    mpesr.MIDiscretizer(max_candidates=3, monotonic=True, encode="woe"),
    mpesr.WaveletPacketFeatures(),
    mpesr.WaveletPacketFeatures(search="additive", max_level=0),
]
SKLEARN_TREE = DecisionTreeClassifier().fit(np.eye(3), [0, 1, 2])


def randomize_layout(rng, array):
    """Return the same values in a random memory layout: strided, unaligned or read-only."""
    layout = rng.integers(4)
    if layout == 0 or not array.ndim or not array.size or array.dtype == object:
        return array.copy(order=rng.choice(["C", "F"]))
    if layout == 1:
        return (
            np.repeat(array[::-1], 2, axis=-1)[::-1][..., ::2]
            if array.ndim > 1
            else array[::-1].copy()[::-1]
        )
    return np.frombuffer(
        b" " * (layout - 2) + array.tobytes(), array.dtype, offset=layout - 2
    ).reshape(array.shape)


class InputGenerator:
    """Two generators with one seed give equal values. A canonical one gives them as float64."""

    def __init__(self, seed, is_canonical):
        self.rng, self.is_canonical = np.random.default_rng(seed), is_canonical
        self.choice, self.random = self.rng.choice, self.rng.random
        # Odd seeds add wrong shapes, extreme values and non-numeric dtypes.
        self.is_valid = seed % 2 == 0


def is_exact_in_float64(array):
    return np.array_equal(array.astype(float).astype(array.dtype), array, equal_nan=True)


def draw_array(generator, *shape):
    rng = generator.rng
    if not generator.is_valid and rng.random() < 0.07:
        shape = rng.integers(0, 4, rng.integers(4))
    value_count = rng.choice([2, 3, 40] if generator.is_valid else [1, 2, 3, 40])
    values = np.array(rng.integers(0, value_count, shape), float)
    for _ in range(0 if generator.is_valid else rng.choice([0, 0, 0, 1, 2])):
        values = np.where(rng.random(shape) < rng.random(), values * rng.choice(EXTREMES), values)
    array = randomize_layout(
        rng, values.astype(rng.choice(DTYPES[:12] if generator.is_valid else DTYPES))
    )
    if generator.is_canonical and array.dtype.kind in "iuf" and is_exact_in_float64(array):
        return array.astype(float, order="C")
    return array


def draw_optional(rng, *shape):
    return draw_array(rng, *shape) if rng.random() < 0.3 else None


def draw_gaussians(rng, classes, n_columns):
    scale = rng.choice([1, 1, 1e-300, 1e300])
    return bayes.GaussianModel(
        np.ones(classes) / classes,
        draw_array(rng, classes, n_columns),
        scale * rng.random((classes, 1, 1)) * np.eye(n_columns),
    )


CALLS = {
    "entropy": lambda r, n, d: info.entropy(draw_array(r, n, d), axis=r.choice([0, -1, None])),
    "kl_divergence": lambda r, n, d: info.kl_divergence(draw_array(r, n, d), draw_array(r, d)),
    "pairwise_kl": lambda r, n, d: info.pairwise_kl(draw_array(r, n, d), draw_optional(r, 2, d)),
    "histogram": lambda r, n, d: info.histogram(
        draw_array(r, n),
        draw_array(r, 3) if d == 2 else d,
        draw_optional(r, 2),
        weights=draw_optional(r, n),
    )[0],
    "histogram_kl": lambda r, n, d: info.histogram_kl(
        draw_array(r, n, d), draw_array(r, 9, d), 2, a_weights=draw_optional(r, n)
    ),
    "mutual_information": lambda r, n, d: info.mutual_information(
        draw_array(r, n), draw_array(r, n), sample_weight=draw_optional(r, n)
    ),
    "gaussian_kl": lambda r, n, d: r.choice([info.gaussian_kl, info.gaussian_bhattacharyya])(
        draw_array(r, d),
        np.eye(d) * r.choice([1, 1e-300]),
        draw_array(r, d),
        np.eye(d) * r.choice(EXTREMES),
    ),
    "tradeoff": lambda r, n, d: (
        bayes.tradeoff(
            draw_gaussians(r, 2 + n % 2, d), draw_gaussians(r, 2 + n % 2, d), n_points=9
        ).total
    ),
    "gaussian_data": lambda r, n, d: bayes.fano_bound(
        bayes.GaussianModel.from_data(draw_array(r, n, d), np.arange(n) % 2), n_points=9
    ),
    "information": lambda r, n, d: draw_gaussians(r, 3, d).information(
        draw_array(r, 1, d), objective="pairwise", gradient=True
    )[0],
    "discrete_data": lambda r, n, d: bayes.bayes_error(
        bayes.DiscreteModel.from_data(
            draw_array(r, n, d), draw_array(r, n), sample_weight=draw_optional(r, n)
        )
    ),
    "expected_bound": lambda r, n, d: bayes.expected_estimation_bound(draw_array(r, d), n),
    "interval": lambda r, n, d: bayes.bayes_error_bounds(draw_array(r, 22, d), draw_array(r, 22)),
    "packet_energies": lambda r, n, d: mpesr.wavelet.packet_energies(
        draw_array(r, 2, d, n), level=d
    ),
    "tree": lambda r, n, d: (
        mpesr.Tree([1, -1, -1] if d > 1 else draw_array(r, 3), [2, -1, -1], draw_array(r, 3))
        .prune(0, n)
        .frontier()
        .risk
    ),
    "frontier": lambda r, n, d: mpesr.Frontier(np.arange(1, n + 1), draw_array(r, n)).breakpoints(
        "log"
    ),
    "prune": lambda r, n, d: mpesr.prune(
        SKLEARN_TREE, draw_array(r, n, 3), draw_array(r, n)
    ).get_n_leaves(),
    "select": lambda r, n, d: (
        mpesr.select(
            ["passthrough"], draw_array(r, n, d), draw_array(r, n), size=[d]
        ).frontier_.risk
    ),
}


def call_with_seed(call, seed, is_canonical):
    """Return the result, or None if the input was refused."""
    generator = InputGenerator(seed, is_canonical)
    n_rows, n_columns = int(generator.choice([1, 2, 5, 30, 30])), int(generator.choice([1, 2, 3]))
    try:
        return np.asarray(call(generator, n_rows, n_columns))
    except ValueError, TypeError:
        return None


def check_call(call):
    """Each outcome must equal that for the same values as contiguous float64, and hold no NaN."""
    result_count = 0
    for seed in range(SEED_COUNT):
        actual, expected = (call_with_seed(call, seed, flag) for flag in (False, True))
        assert (actual is None) == (expected is None), seed
        if actual is not None:
            assert not np.isnan(actual.astype(float)).any(), seed
            assert_allclose(
                actual.astype(float), expected.astype(float), 1e-6, 1e-9, err_msg=str(seed)
            )
            result_count += 1
    assert result_count >= SEED_COUNT // 8


@pytest.mark.parametrize("name", CALLS)
def test_function_results_equal_those_of_float64_input(name):
    check_call(CALLS[name])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_estimator_results_equal_those_of_float64_input(estimator):
    def run_estimator(rng, n_rows, n_columns):
        model = clone(estimator).fit(
            draw_array(rng, n_rows, n_columns),
            draw_array(rng, n_rows),
            draw_optional(rng, n_rows),
            draw_optional(rng, n_rows),
        )
        method = next(
            name for name in ("predict_proba", "transform", "predict") if hasattr(model, name)
        )
        return getattr(model, method)(draw_array(rng, 3, n_columns))

    check_call(run_estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_frontier_is_independent_of_dtype_and_layout(estimator):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 9, (80, 4)), rng.integers(0, 2, 80)
    expected = clone(estimator).fit(X.astype(float), y).frontier_.risk
    for dtype in [*DTYPES[:12], "O"]:
        actual = (
            clone(estimator)
            .fit(randomize_layout(rng, X.astype(dtype)), randomize_layout(rng, y.astype(dtype)))
            .frontier_.risk
        )
        assert actual == pytest.approx(expected)
