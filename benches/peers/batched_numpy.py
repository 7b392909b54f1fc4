"""The "pairwise" objective and its gradient, vectorised over class pairs with NumPy."""

import numpy as np


def evaluate_pairwise(priors, means, covariances, A):
    n_classes, (i, j) = len(priors), np.tril_indices(len(priors), -1)
    cross_covariances = A @ covariances
    projected_covariances, projected_means = cross_covariances @ A.T, means @ A.T
    pair_covariances, mean_differences = (
        (projected_covariances[i] + projected_covariances[j]) / 2,
        projected_means[i] - projected_means[j],
    )
    inverses, log_dets = (
        np.linalg.inv(pair_covariances),
        np.linalg.slogdet(projected_covariances)[1],
    )
    solved_differences = np.einsum("pab,pb->pa", inverses, mean_differences)
    distances = (
        (mean_differences * solved_differences).sum(axis=1) / 8
        + np.linalg.slogdet(pair_covariances)[1] / 2
        - (log_dets[i] + log_dets[j]) / 4
    )
    coefficients = np.eye(n_classes)
    coefficients[i, j] = coefficients[j, i] = np.exp(-distances)
    overlaps = coefficients @ priors
    pair_weights = priors[i] * priors[j] * coefficients[i, j] * (1 / overlaps[i] + 1 / overlaps[j])
    first_weights, second_weights = (
        np.eye(n_classes)[:, i] * pair_weights,
        np.eye(n_classes)[:, j] * pair_weights,
    )
    pair_gradients = (
        inverses - solved_differences[:, :, None] * solved_differences[:, None] / 4
    ).reshape(len(i), -1)
    covariance_gradients = ((first_weights + second_weights) @ pair_gradients).reshape(
        projected_covariances.shape
    ) - (first_weights + second_weights).sum(axis=1)[:, None, None] * np.linalg.inv(
        projected_covariances
    )
    return -priors @ np.log(overlaps), (covariance_gradients @ cross_covariances).sum(
        axis=0
    ) / 2 + ((first_weights - second_weights) @ solved_differences).T @ means / 4
