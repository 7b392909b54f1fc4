"""An interval for the Bayes error, from data alone (section 7).

It cross-validates several classifiers. The neighbour search dominates, in O(n_rows²) at worst.
"""

from typing import Any, NamedTuple

import numpy as np
import sklearn
from scipy.special import betaincinv

from mpesr._base import parameters
from mpesr._base.typing import ArrayInput, FloatArray, IntArray, LabelArray
from mpesr._data.duplicates import DistinctRows, find_distinct_rows, is_frequency_table
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.targets import encode_labels
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection.folds import assign_folds
from mpesr.bayes._model import Seed
from mpesr.gaussian import MIProjection, PlugInClassifier
from mpesr.tree import PrunedTreeClassifier

FOLD_COUNT = 5
#: The neighbour search is quadratic, so larger tables are subsampled.
MAX_SAMPLED_ROWS = 50_000
#: Leaves four test rows per fold, and four training rows in the quarter-size subsample.
MIN_ROWS = 20
#: A k-d tree prunes well only in few dimensions; above this, the search is brute force.
MAX_KD_TREE_FEATURES = 4


class ErrorBounds(NamedTuple):
    """The lower and upper limits of an interval for the Bayes error."""

    lower: float
    upper: float


# Pickles refer to the class by its public path.
ErrorBounds.__module__ = "mpesr.bayes"


class NeighbourErrors(NamedTuple):
    """Counts of misclassified test rows."""

    nearest: float
    majority_vote: float


class ValidationErrors(NamedTuple):
    """Counts of misclassified test rows."""

    #: One entry per candidate classifier, including the neighbour classifiers.
    classifiers: FloatArray
    #: Of the nearest neighbour, with one entry per feature space.
    nearest: FloatArray
    #: As `nearest`, but trained on a quarter of the rows.
    nearest_subsampled: FloatArray


def _count_neighbour_errors(
    X: FloatArray, y: LabelArray, train_rows: IntArray, test_rows: IntArray
) -> NeighbourErrors:
    """Duplicate training rows form one neighbour, which holds their class counts."""
    from scipy.sparse import csr_array
    from sklearn.neighbors import NearestNeighbors

    train_count, y_test = len(train_rows), y[test_rows]
    points, point_indices = np.unique(X[train_rows], axis=0, return_inverse=True)
    class_counts = csr_array(
        (np.ones(train_count), (point_indices.ravel(), y[train_rows])),
        (len(points), int(y.max()) + 1),
    )
    # The vote covers about train_count**0.4 rows, duplicates included.
    n_neighbors = max(1, round(train_count**0.4 * len(points) / train_count))
    search = NearestNeighbors(
        n_neighbors=min(n_neighbors, len(points)),
        algorithm="kd_tree" if X.shape[1] <= MAX_KD_TREE_FEATURES else "brute",
    )
    neighbours = search.fit(points).kneighbors(X[test_rows], return_distance=False)
    nearest = neighbours[:, 0]
    accuracies = class_counts[nearest, y_test] / class_counts.sum(axis=1)[nearest]
    votes: Any = sum(class_counts[column] for column in neighbours.T)
    return NeighbourErrors(
        nearest=float((1 - accuracies).sum()),
        majority_vote=float(np.count_nonzero(votes.argmax(axis=1) != y_test)),
    )


def _count_fold_errors(
    X: FloatArray, y: LabelArray, train_rows: IntArray, test_rows: IntArray
) -> ValidationErrors:
    X_train, y_train = X[train_rows], y[train_rows]
    projection = MIProjection(max_components=12, cv=3, rule="1se", scoring="brier", random_state=0)
    models = (projection, PrunedTreeClassifier(cv=3, random_state=0), PlugInClassifier())
    classifier_errors = [
        float(np.count_nonzero(model.fit(X_train, y_train).predict(X[test_rows]) != y[test_rows]))
        for model in models
    ]
    deviations = X_train.std(axis=0)
    standardized = X / np.where(deviations > 0, deviations, 1)
    with sklearn.config_context(transform_output="default"):
        projected = projection.transform(X)
    nearest, nearest_subsampled = [], []
    for features in (standardized, projected):
        errors = _count_neighbour_errors(features, y, train_rows, test_rows)
        subsampled_errors = _count_neighbour_errors(features, y, train_rows[::4], test_rows)
        classifier_errors += [errors.nearest, errors.majority_vote]
        nearest.append(errors.nearest)
        nearest_subsampled.append(subsampled_errors.nearest)
    return ValidationErrors(
        np.array(classifier_errors), np.array(nearest), np.array(nearest_subsampled)
    )


def _count_validation_errors(
    X: FloatArray, y: LabelArray, distinct: DistinctRows
) -> ValidationErrors:
    """Return the error counts summed over all folds, scaled to the number of distinct rows."""
    row_count = len(distinct.first_indices)
    folds = assign_folds(FOLD_COUNT, row_count, 0, y[distinct.first_indices])[distinct.codes]
    fold_errors = [
        _count_fold_errors(X, y, np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in range(FOLD_COUNT)
    ]
    return ValidationErrors(
        *(np.sum(counts, axis=0) * row_count / len(X) for counts in zip(*fold_errors, strict=True))
    )


def _compute_lower_limit(error_count: float, row_count: int, tail_probability: float) -> float:
    """Return the Clopper-Pearson lower confidence limit of an error rate."""
    if error_count <= 0:
        return 0.0
    return float(betaincinv(error_count, row_count - error_count + 1, tail_probability))


def _compute_upper_limit(error_count: float, row_count: int, tail_probability: float) -> float:
    """Return the Clopper-Pearson upper confidence limit of an error rate."""
    if error_count >= row_count:
        return 1.0
    return float(betaincinv(error_count + 1, row_count - error_count, 1 - tail_probability))


def bayes_error_bounds(
    X: ArrayInput, y: ArrayInput, *, confidence: float = 0.95, random_state: Seed = 0
) -> ErrorBounds:
    """Estimate an interval for the Bayes error of the distribution of `X` and `y`.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        Finite numbers. Above 50,000 rows, a random sample of that size is used.
    y : array-like of shape (n_rows,)
        Class labels.
    confidence : float, default=0.95
        The confidence level of the binomial margins.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the sampling and the order of the rows.

    Returns
    -------
    ErrorBounds
        The named tuple (lower, upper).

    Raises
    ------
    ValueError
        If `X` has fewer than 20 rows or a value that is not finite, or `confidence` is not in
        [0, 1].

    See Also
    --------
    bayes_error : The Bayes error of a known model.

    Notes
    -----
    The upper limit is the minimum cross-validated error of Gaussian classifiers, a tree and
    nearest neighbours, plus a binomial margin. It assumes only that the rows are independent and
    identically distributed. Copies of a row count once, unless `X` is a frequency table.

    The lower limit is the smaller of two values, each minus a margin: the Cover-Hart bound from
    the nearest-neighbour error, and the training error of the Gaussian classifier. It assumes
    either that the classes are Gaussian, or that unlimited data would reduce the nearest-neighbour
    error by no more than the last fourfold increase did. Every lower bound requires such an
    assumption. A dependence that none of these classifiers detects, such as the parity of many
    columns, violates it.

    Examples
    --------
    >>> model = mpesr.bayes.GaussianModel([0.5, 0.5], [[-1], [1]], [[1]])
    >>> lower, upper = mpesr.bayes.bayes_error_bounds(*model.sample(2000, 0))
    >>> lower < mpesr.bayes.bayes_error(model) < upper
    True
    """
    tail_probability = (1 - parameters.check_number("confidence", confidence, 0, 1)) / 2
    schema, matrix = FeatureSchema.fit_numeric(InputTable(X))
    classes, labels = encode_labels(y, len(matrix))
    if len(matrix) < MIN_ROWS:
        raise ValueError(f"X has {len(matrix)} rows; expected at least {MIN_ROWS}")
    if len(classes) == 1:
        return ErrorBounds(0.0, float(1 - tail_probability ** (1 / len(matrix))))
    rows = parameters.create_generator(random_state).permutation(len(matrix))[:MAX_SAMPLED_ROWS]
    sample, labels = schema.check_finite(matrix)[rows].astype(float), labels[rows]
    data = TrainingSet(schema, sample, labels, None, classes)
    distinct = find_distinct_rows(data)
    if is_frequency_table(data, distinct) or len(distinct.first_indices) < FOLD_COUNT:
        distinct = DistinctRows(np.arange(len(rows)), np.arange(len(rows)))
    errors = _count_validation_errors(sample, labels, distinct)
    row_count, max_error = len(distinct.first_indices), 1 - 1 / len(classes)

    # Each limit takes a minimum over candidates, so its tail gets a Bonferroni correction.
    classifier_tail = tail_probability / len(errors.classifiers)
    neighbour_tail = tail_probability / len(errors.nearest)
    min_errors = errors.classifiers.min()
    upper = min(max_error, _compute_upper_limit(min_errors, row_count, classifier_tail))

    improvement = np.maximum(errors.nearest_subsampled - errors.nearest, 0)
    asymptotic_errors = (errors.nearest - improvement).min()
    neighbour_rate = _compute_lower_limit(asymptotic_errors, row_count, neighbour_tail)
    cover_hart_bound = max_error * (1 - np.sqrt(max(0.0, 1 - neighbour_rate / max_error)))

    # In high dimensions the neighbour error converges too slowly for that bound, whereas the
    # training error is biased downwards.
    predicted = PlugInClassifier().fit(sample, labels).predict(sample)
    optimistic_errors = min(min_errors, np.mean(predicted != labels) * row_count)
    training_bound = _compute_lower_limit(optimistic_errors, row_count, classifier_tail)
    return ErrorBounds(float(min(cover_hart_bound, training_bound, upper)), upper)
