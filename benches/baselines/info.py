"""Divergences, histograms and mutual information, on lists."""

import math
from collections import Counter


def compute_kl_divergence(p, q):
    p_total, q_total, result = sum(p), sum(q), 0.0
    for a, b in zip(p, q, strict=True):
        if a > 0:
            result += a / p_total * math.log(a / p_total / (b / q_total)) if b > 0 else math.inf
    return result


def compute_histogram_kl(a, b, bins, low, high):
    def count_bins(values):
        counts, scale = [0] * bins, bins / (high - low)
        for value in values:
            if low <= value <= high:
                counts[min(int((value - low) * scale), bins - 1)] += 1
        return counts

    return compute_kl_divergence(count_bins(a), count_bins(b))


def compute_mutual_information(x, y):
    n_rows, x_counts, y_counts = len(x), Counter(x), Counter(y)
    return sum(
        count / n_rows * math.log(count * n_rows / (x_counts[a] * y_counts[b]))
        for (a, b), count in Counter(zip(x, y, strict=True)).items()
    )
