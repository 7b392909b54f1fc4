"""The functions of `mpesr.info`, `mpesr.bayes` and `mpesr.wavelet`."""

from functools import partial

import numpy as np
from scipy import stats
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import CategoricalNB

import mpesr
from benches.calls.tables import make_table
from benches.suites.info import compute_kl_from_counts, compute_pairwise_kl_numpy
from benches.suites.wavelets import compute_energies_pywt
from mpesr import bayes, info

N_POINTS = 20_000


def make_call_pair(make_arguments, mpesr_function, peer_function):
    """`make_arguments(X, y, weights)` returns the arguments of both functions, and is not timed."""

    def prepare_call(function, table_name):
        X, y, weights = make_table(table_name)
        return partial(function, *make_arguments(np.asarray(X), np.asarray(y), weights))

    return partial(prepare_call, mpesr_function), partial(prepare_call, peer_function)


def make_distributions(X):
    counts = X * X + 1.0
    return counts / counts.sum(axis=1, keepdims=True)


def estimate_two_gaussians(X, *_):
    halves = X[::2, :50], X[1::2, :50]
    return [moment for half in halves for moment in (half.mean(axis=0), np.cov(half.T))]


def compute_gaussian_kl_numpy(mean0, cov0, mean1, cov1):
    inverse, difference = np.linalg.inv(cov1), mean1 - mean0
    log_ratio = np.linalg.slogdet(cov1)[1] - np.linalg.slogdet(cov0)[1]
    return (
        (inverse * cov0).sum() + difference @ inverse @ difference - len(difference) + log_ratio
    ) / 2


def compute_bhattacharyya_numpy(mean0, cov0, mean1, cov1):
    mean_covariance, difference = (cov0 + cov1) / 2, mean1 - mean0
    log_dets = [np.linalg.slogdet(matrix)[1] for matrix in (mean_covariance, cov0, cov1)]
    return (
        difference @ np.linalg.solve(mean_covariance, difference) / 8
        + log_dets[0] / 2
        - (log_dets[1] + log_dets[2]) / 4
    )


def compute_histogram_kl_numpy(a, b):
    value_range = min(a.min(), b.min()), max(a.max(), b.max())
    return compute_kl_from_counts(
        np.histogram(a, 10, value_range)[0], np.histogram(b, 10, value_range)[0]
    )


def fit_gaussian_model(X, y, _):
    return bayes.GaussianModel.from_data(X[:, :20], y), len(X)


def sample_gaussians_numpy(model, n_rows):
    rng = np.random.default_rng(0)
    labels = rng.choice(len(model.priors), n_rows, p=model.priors)
    X = np.empty((n_rows, model.n_features))
    for label, moments in enumerate(zip(model.means, model.covariances, strict=True)):
        rows = np.flatnonzero(labels == label)
        X[rows] = rng.multivariate_normal(*moments, len(rows), method="cholesky")
    return X, labels


def estimate_error_monte_carlo(model, _):
    X, labels = sample_gaussians_numpy(model, N_POINTS)
    scores = [
        np.log(prior) + stats.multivariate_normal(mean, covariance).logpdf(X)
        for prior, mean, covariance in zip(
            model.priors, model.means, model.covariances, strict=True
        )
    ]
    return np.mean(np.argmax(scores, axis=0) != labels)


CALLS = {
    "entropy": make_call_pair(
        lambda X, *_: [make_distributions(X)], info.entropy, partial(stats.entropy, axis=1)
    ),
    "kl_divergence": make_call_pair(
        lambda X, *_: [make_distributions(X), make_distributions(X)[0]],
        info.kl_divergence,
        partial(stats.entropy, axis=1),
    ),
    "pairwise_kl": make_call_pair(
        lambda X, *_: [make_distributions(X[:2000]), make_distributions(X[-2000:])],
        info.pairwise_kl,
        compute_pairwise_kl_numpy,
    ),
    "histogram": make_call_pair(
        lambda X, _, weights: [X[:, 0], weights],
        lambda x, weights: info.histogram(x, 50, weights=weights),
        lambda x, weights: np.histogram(x, 50, weights=weights),
    ),
    "histogram, 3 dimensions": make_call_pair(
        lambda X, _, weights: [X[:, :3], weights],
        lambda x, weights: info.histogram(x, weights=weights),
        lambda x, weights: np.histogramdd(x, weights=weights),
    ),
    "histogram_kl": make_call_pair(
        lambda X, *_: [X[:, 0], X[:, 1]], info.histogram_kl, compute_histogram_kl_numpy
    ),
    "mutual_information": make_call_pair(
        lambda X, y, _: [X[:, 0] > 0, y], info.mutual_information, mutual_info_score
    ),
    "gaussian_kl": make_call_pair(
        estimate_two_gaussians, info.gaussian_kl, compute_gaussian_kl_numpy
    ),
    "gaussian_bhattacharyya": make_call_pair(
        estimate_two_gaussians, info.gaussian_bhattacharyya, compute_bhattacharyya_numpy
    ),
    "GaussianModel, against QDA": make_call_pair(
        lambda X, y, _: [X[:, :20], y],
        lambda X, y: bayes.GaussianModel.from_data(X, y).predict(X),
        lambda X, y: QuadraticDiscriminantAnalysis().fit(X, y).predict(X),
    ),
    "GaussianModel.sample": make_call_pair(
        fit_gaussian_model, bayes.GaussianModel.sample, sample_gaussians_numpy
    ),
    "DiscreteModel, against CategoricalNB": make_call_pair(
        lambda X, y, _: [np.abs(3 * X[:, :1]).astype(int), y],
        lambda X, y: bayes.DiscreteModel.from_data(X, y).predict(X),
        lambda X, y: CategoricalNB().fit(X, y).predict(X),
    ),
    "bayes_error, against Monte Carlo": make_call_pair(
        fit_gaussian_model,
        lambda model, _: bayes.bayes_error(model, n_points=N_POINTS),
        estimate_error_monte_carlo,
    ),
    "packet_energies": make_call_pair(
        lambda X, *_: [X],
        partial(mpesr.wavelet.packet_energies, level=2),
        partial(compute_energies_pywt, level=2),
    ),
}
