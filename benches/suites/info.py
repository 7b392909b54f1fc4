"""Divergences and mutual information, at 100 values and at ten million."""

from functools import partial

import numpy as np
from scipy import special, stats
from sklearn.metrics import mutual_info_score

from benches.baselines import info as baseline
from benches.case import Case, Trial
from mpesr import info


def make_contender(function, on_lists=False):
    def create_trial(*arrays):
        inputs = [array.tolist() for array in arrays] if on_lists else arrays
        return Trial(partial(function, *inputs), lambda nats: f"{np.mean(nats):.8g} nats")

    return create_trial


def make_distributions(*shape):
    values = np.random.default_rng(0).random((2, *shape))
    return tuple(values / values.sum(axis=-1, keepdims=True))


def make_samples(n_values):
    return tuple(np.random.default_rng(0).normal([[0], [0.1]], size=(2, n_values)))


def make_codes(n_values):
    return tuple(np.random.default_rng(0).integers(0, 10, (2, n_values)))


def create_fast_histogram_trial(bins, a, b):
    from fast_histogram import histogram1d

    return make_contender(
        lambda: compute_kl_from_counts(*(histogram1d(x, bins, (-2, 2)) for x in (a, b)))
    )()


def compute_kl_from_counts(p, q):
    return special.rel_entr(p / p.sum(), q / q.sum()).sum()


def compute_information_bincount(x, y):
    n_features = y.max() + 1
    joint = np.bincount(x * n_features + y, minlength=(x.max() + 1) * n_features).reshape(
        -1, n_features
    )
    return compute_kl_from_counts(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0)))


def compute_pairwise_kl_numpy(p, q):
    return (p * np.log(p)).sum(axis=1)[:, None] - p @ np.log(q).T


def generate_cases():
    for n_values, bins in [(100, 4), (10_000_000, 256)]:
        yield Case(
            f"kl_divergence, {n_values:,} values",
            partial(make_distributions, n_values),
            {
                "mpesr": make_contender(info.kl_divergence),
                "NumPy": make_contender(lambda p, q: p @ np.log(p / q)),
                "SciPy rel_entr": make_contender(lambda p, q: special.rel_entr(p, q).sum()),
                "SciPy entropy": make_contender(stats.entropy),
                "pure Python": make_contender(baseline.compute_kl_divergence, on_lists=True),
            },
        )
        yield Case(
            f"histogram_kl, {n_values:,} values",
            partial(make_samples, n_values),
            {
                "mpesr": make_contender(partial(info.histogram_kl, bins=bins, range=(-2, 2))),
                "fast-histogram, SciPy": partial(create_fast_histogram_trial, bins),
                "pure Python": make_contender(
                    partial(baseline.compute_histogram_kl, bins=bins, low=-2, high=2), on_lists=True
                ),
            },
        )
        yield Case(
            f"mutual_information, {n_values:,} values",
            partial(make_codes, n_values),
            {
                "mpesr": make_contender(info.mutual_information),
                "bincount, SciPy": make_contender(compute_information_bincount),
                "scikit-learn": make_contender(mutual_info_score),
                "pure Python": make_contender(baseline.compute_mutual_information, on_lists=True),
            },
        )
    yield Case(
        "pairwise_kl, 2,000 × 2,000 × 256",
        partial(make_distributions, 2000, 256),
        {
            "mpesr": make_contender(info.pairwise_kl),
            "NumPy": make_contender(compute_pairwise_kl_numpy),
        },
    )
