"""The linear projection of maximum mutual information with the class."""

from typing import Any, Literal

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from mpesr._base.execution import get_context
from mpesr._base.typing import ArrayInput, Axes, FloatArray, Matrix
from mpesr._data.targets import ClassificationDataset, encode_known_labels
from mpesr._model_selection import CrossValidation, Rule, Scoring, lazy_on_dask
from mpesr.gaussian._estimator import GaussianEstimator
from mpesr.gaussian._model import Objective
from mpesr.gaussian._plot import plot_projection
from mpesr.gaussian._search import is_tall


class MIProjection(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, GaussianEstimator, tag="mi_projection"
):
    """Project onto the directions of maximum mutual information with the class, and classify.

    Unlike LDA, it detects differences in covariance and can have more components than classes. The
    components have unit pooled variance and zero pooled correlation. They are in descending order
    of relevance, and the largest standardised loading of each is positive.

    Parameters
    ----------
    n_components : "cv" or int, default="cv"
        The number of components. "cv" selects it by cross-validation.
    objective : {"sample", "pairwise", "gaussian_bound", "fisher"}, default="sample"
        The bound on the mutual information to maximise; see `information_kind_`. "fisher" is LDA.
    shrinkage : "auto" or float, default="auto"
        The weight of the pooled covariance in each class's covariance. "auto" estimates it per
        class. With fewer than ten rows per dimension, "auto" may also shrink the pooled covariance.
        With the objective "sample", "auto" also calibrates the probabilities.
    priors : array-like of shape (n_classes,), dict or Series, optional
        By default, each class's fraction of the total sample weight. A dict or a Series is read
        by label, and a class that it omits has probability 0.
    max_components : int, optional
        The frontier's largest size: by default an integer `n_components`, or else 40.
    cv : "auto", int, splitter or list of index pairs, default="auto"
        The folds that select the size and, also for an integer size, calibrate the probabilities.
    rule : {"auto", "min", "1se"}, default="auto"
    scoring : {"auto", "error", "log_loss", "brier"}, default="auto"
        The validation loss. "auto" is the error plus the Brier score.
    random_state, n_jobs, verbose
        As for `PrunedTreeClassifier`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features)
    mean_ : ndarray of shape (n_features,)
        ``transform(X)`` is ``(X - mean_) @ components_.T``.
    n_components_ : int
    information_ : float
        The value of the objective, in nats.
    information_kind_ : str
        Which bound on the mutual information `information_` is.
    frontier_ : Frontier
    classes_, priors_ : ndarray of shape (n_classes,)

    See Also
    --------
    MIFeatureSelector : Select columns instead of combining them.

    Examples
    --------
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True)
    >>> mpesr.MIProjection(2).fit_transform(X, y).shape
    (178, 2)
    """

    _method = "projection"
    _size_parameter = "n_components"
    _max_size_parameter = "max_components"
    _default_max_size = 40

    def __init__(
        self,
        n_components: int | Literal["cv"] = "cv",
        *,
        objective: Objective = "sample",
        shrinkage: float | Literal["auto"] = "auto",
        priors: Any = None,
        max_components: int | None = None,
        cv: CrossValidation = "auto",
        rule: Rule = "auto",
        scoring: Scoring = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.objective = objective
        self.shrinkage = shrinkage
        self.priors = priors
        self.max_components = max_components
        self.cv = cv
        self.rule = rule
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _uses_moments(self, data: ClassificationDataset, row_count: int) -> bool:
        return is_tall(data, row_count)

    @property
    def components_(self) -> FloatArray:
        return self._get_attribute("components_", self._get_fit().model.components)

    @property
    def mean_(self) -> FloatArray:
        return self._get_fit().model.center

    @property
    def n_components_(self) -> int:
        return self._get_fit().model.size

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @lazy_on_dask
    def transform(self, X: ArrayInput) -> FloatArray:
        """Project the rows of X onto the components.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        projected : ndarray of shape (n_rows, n_components_)
        """
        return self._project_rows(self._encode_features(X))

    def _project_rows(self, matrix: Matrix) -> FloatArray:
        """Unlike `transform`, this returns an array regardless of `set_output`."""
        fit = self._get_fit()
        with fit.schema.label_errors():
            return fit.model.transform(get_context(self.n_jobs), matrix)

    def plot(self, X: ArrayInput, y: ArrayInput, ax: Axes | None = None) -> Axes:
        """Draw the rows on the first two components, with each class's 95% ellipse.

        With one component, draw each class's histogram and density instead.

        With at most ten rows per column, a projection separates its training rows better than new
        rows. After such a fit with the default `objective` and `shrinkage`, training rows and
        ellipses are drawn as projected out of fold. `compact` removes those coordinates.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        ax : matplotlib.axes.Axes

        Raises
        ------
        ValueError
            If `y` has a label that is not in `classes_`.
        """
        fit, matrix = self._get_fit(), self._encode_features(X)
        points = self._project_rows(matrix)
        held_out = None if fit.candidates is None else fit.candidates.held_out
        if held_out is not None:
            points = held_out.replace_training_rows(matrix, points)
        labels = encode_known_labels(y, len(points), self.classes_)
        return plot_projection(points, labels, self.classes_, fit.model, held_out, ax)
