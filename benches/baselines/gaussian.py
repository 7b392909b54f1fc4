"""The moment objectives and their gradients, on nested lists."""

import math
from itertools import combinations


def multiply_matrices(a, b):
    return [
        [sum(x * y for x, y in zip(row, column, strict=True)) for column in zip(*b, strict=True)]
        for row in a
    ]


def sum_scaled(*terms):
    """Return the sum of factor × matrix over (factor, matrix) pairs."""
    rows, columns = range(len(terms[0][1])), range(len(terms[0][1][0]))
    return [[sum(factor * matrix[i][j] for factor, matrix in terms) for j in columns] for i in rows]


def transpose_matrix(matrix):
    return [list(column) for column in zip(*matrix, strict=True)]


def solve_with_log_det(matrix, right_hand_side):
    """Return matrix⁻¹·right_hand_side and log det matrix, by Gauss-Jordan elimination."""
    rows, log_det = [a + b for a, b in zip(matrix, right_hand_side, strict=True)], 0.0
    for i in range(len(rows)):
        pivot = rows[i][i]
        log_det += math.log(pivot)
        pivot_row = [value / pivot for value in rows[i]]
        rows = [
            pivot_row if j == i else [a - row[i] * b for a, b in zip(row, pivot_row, strict=True)]
            for j, row in enumerate(rows)
        ]
    return [row[len(rows) :] for row in rows], log_det


def evaluate_objective(objective, priors, means, covariances, A):
    """Return the value and the gradient of `objective` at the projection matrix `A`."""
    classes = range(len(priors))
    if objective == "fisher":
        covariances = [sum_scaled(*zip(priors, covariances, strict=True))] * len(priors)
    cross_covariances = [multiply_matrices(A, covariance) for covariance in covariances]
    class_solutions = [
        solve_with_log_det(
            multiply_matrices(cross_covariance, transpose_matrix(A)), cross_covariance
        )
        for cross_covariance in cross_covariances
    ]
    if objective != "pairwise":
        overall_mean = multiply_matrices([priors], means)
        mean_differences = [sum_scaled((1, [mean]), (-1, overall_mean)) for mean in means]
        between = [
            (
                priors[c],
                multiply_matrices(
                    multiply_matrices(A, transpose_matrix(mean_differences[c])), mean_differences[c]
                ),
            )
            for c in classes
        ]
        cross_covariance = sum_scaled(*zip(priors, cross_covariances, strict=True), *between)
        gradient, log_det = solve_with_log_det(
            multiply_matrices(cross_covariance, transpose_matrix(A)), cross_covariance
        )
        value = 0.5 * (log_det - sum(priors[c] * class_solutions[c][1] for c in classes))
        return value, sum_scaled(
            (1, gradient), *((-priors[c], class_solutions[c][0]) for c in classes)
        )

    pairs = {}
    for j, i in combinations(classes, 2):
        cross_covariance, mean_difference = (
            sum_scaled((0.5, cross_covariances[i]), (0.5, cross_covariances[j])),
            sum_scaled((1, [means[i]]), (-1, [means[j]])),
        )
        projected_difference = multiply_matrices(A, transpose_matrix(mean_difference))
        solved, log_det = solve_with_log_det(
            multiply_matrices(cross_covariance, transpose_matrix(A)),
            [a + b for a, b in zip(projected_difference, cross_covariance, strict=True)],
        )
        solved_difference, gradient = [row[:1] for row in solved], [row[1:] for row in solved]
        distance = (
            multiply_matrices(transpose_matrix(projected_difference), solved_difference)[0][0] / 8
            + log_det / 2
            - (class_solutions[i][1] + class_solutions[j][1]) / 4
        )
        residual = sum_scaled(
            (1, mean_difference),
            (-1, multiply_matrices(transpose_matrix(solved_difference), cross_covariance)),
        )
        pairs[i, j] = pairs[j, i] = (
            math.exp(-distance),
            sum_scaled(
                (0.25, multiply_matrices(solved_difference, residual)),
                (1, gradient),
                (-0.5, class_solutions[i][0]),
                (-0.5, class_solutions[j][0]),
            ),
        )
    overlaps = [
        priors[i] + sum(priors[j] * pairs[i, j][0] for j in classes if j != i) for i in classes
    ]
    gradient_terms = [
        (priors[i] * priors[j] * coefficient / overlaps[i], gradient)
        for (i, j), (coefficient, gradient) in pairs.items()
    ]
    return -sum(priors[i] * math.log(overlaps[i]) for i in classes), sum_scaled(*gradient_terms)
