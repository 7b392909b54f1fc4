"""Reproduces the paper's figures 1 to 3 (appendix C), with the spread over many training sets.

Two Gaussian classes lie at ±(1, …, 1) in ten dimensions. More dimensions lower the Bayes error,
and raise the bound on the estimation error. Usage: tradeoff_figures.py [n_draws]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import wishart

from mpesr.bayes import GaussianModel, tradeoff

TRUE_MODEL = GaussianModel([0.5, 0.5], [[-1] * 10, [1] * 10], np.eye(10))


def sample_estimate(n_rows, rng):
    """Sample the maximum-likelihood estimate from `n_rows` rows per class."""
    means = TRUE_MODEL.means + rng.standard_normal((2, 10)) / np.sqrt(n_rows)
    return GaussianModel(
        TRUE_MODEL.priors, means, wishart(n_rows - 1, np.eye(10)).rvs(2, rng) / n_rows
    )


def plot_errors(ax, results):
    sizes = results[0].sizes
    for name in ("bayes_error", "estimation_bound", "total", "plugin_error"):
        low, median, high = np.percentile(
            [getattr(result, name) for result in results], [5, 50, 95], axis=0
        )
        ax.plot(
            sizes, median, ".--" if name == "plugin_error" else ".-", label=name.replace("_", " ")
        )
        ax.fill_between(sizes, low, high, alpha=0.2)
    ax.set(xlabel="dimensions", yscale="log")


if __name__ == "__main__":
    n_draws, rng = int(sys.argv[1]) if sys.argv[1:] else 40, np.random.default_rng(0)
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
    for ax, n_rows in zip(axes, (100, 10_000, 1_000_000), strict=True):
        results = [tradeoff(TRUE_MODEL, sample_estimate(n_rows, rng)) for _ in range(n_draws)]
        plot_errors(ax, results)
        ax.set_title(f"{n_rows:,} rows per class")
        best_sizes, counts = np.unique([result.best_size for result in results], return_counts=True)
        frequencies = ", ".join(
            f"{size}: {count / n_draws:.0%}" for size, count in zip(best_sizes, counts, strict=True)
        )
        print(f"{n_rows:>9,} rows per class, best dimension {frequencies}")
    axes[0].set_ylabel("median, and 5% to 95% of draws")
    axes[-1].legend()
    figure.savefig("tradeoff.png", dpi=90)
