"""`MIDiscretizer`: its parameters, its fitted attributes and its encodings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import get_context
from mpesr._base.typing import Array, ArrayInput, Axes, BoolArray, FloatArray, IntArray
from mpesr._display.records import Records
from mpesr._distributed.dataset import DistributedDataset, DistributedOptions
from mpesr._export.sql import TableName
from mpesr._model_selection import (
    CrossValidation,
    Frontier,
    Rule,
    Scoring,
    lazy_on_dask,
)
from mpesr.bins._dask_encoding import encode_out_of_fold_on_dask
from mpesr.bins._encoding import encode_out_of_fold, expand_one_hot
from mpesr.bins._estimator import BaseDiscretizer
from mpesr.bins._model import Encoding
from mpesr.bins._parameters import (
    check_encoding,
)
from mpesr.bins._plot import plot_bins
from mpesr.bins._sql import convert_to_sql
from mpesr.bins._table import create_bin_records, group_categories


class MIDiscretizer(
    OneToOneFeatureMixin,
    TransformerMixin,
    BaseDiscretizer,
    tag="mi_discretizer",
):
    """Bin each column so as to maximise its mutual information with the class.

    An ordered column is cut into intervals, and a categorical column's categories are grouped.
    Missing values have a separate bin, which `n_bins` does not count. In a column of one bin,
    every other value goes to that bin, unseen categories included.

    Parameters
    ----------
    n_bins : "cv", int or array-like of shape (n_features,), default="cv"
        "cv" selects each column's size by cross-validation. A column gets fewer bins than
        requested if it has too few values, or if a constraint makes more bins less informative.
    encode : {"ordinal", "onehot", "woe"}, default="ordinal"
        The output: the bin's index, one indicator column per bin, or for two classes the weight
        of evidence. That is the bin's smoothed log odds of the first class, minus those of all
        rows. In a column of several bins, an unseen category
        gives the missing-value bin's index, a row of zeros, or 0, respectively.
    max_bins : int, optional
        The largest size on the frontiers. The default is an integer `n_bins`, or else 20.
    min_bin_size : "auto", int or float, default="auto"
        The minimum number of rows in a bin or, if below 1, the minimum fraction of the rows.
        "auto" is the smaller of 5% of the rows and twice the square root of their number,
        raised to at most 10% under a rare class. 1 is no constraint.
    monotonic : bool, default=False
        Whether the class rate must be monotonic over an ordered column's bins. Requires two
        classes.
    max_candidates : int, default=1024
        The search is exact up to this many candidate cuts; see `exact_`.
    categorical_features : array-like of str, int or bool, optional
        As for `PrunedTreeClassifier`.
    cv : "auto", int, splitter or list of index pairs, default="auto"
    rule : {"auto", "min", "1se"}, default="auto"
    scoring : {"auto", "error", "log_loss", "brier"}, default="auto"
        The validation loss; "auto" is log loss. With log loss, a column keeps one bin unless more
        bins lower the total validation loss by 5 nats or, with `rule="auto"`, a rank test finds a
        trend.
    random_state, n_jobs, verbose
        As for `PrunedTreeClassifier`.

    Attributes
    ----------
    n_bins_, information_, exact_ : ndarray of shape (n_features,)
        Each column's number of bins, its mutual information with the class in nats, and whether
        its bins are known to be optimal.
    cuts_ : list
        Each column's cuts in increasing order; a value equal to a cut is in the lower bin. For a
        categorical column, the categories of each bin. `compact` removes the categories of a
        column that has one bin.
    frontiers_ : list of Frontier
        One per column.
    frontier_ : Frontier
        The mean over the columns, when all have the same size.
    classes_ : ndarray of shape (n_classes,)

    See Also
    --------
    MIFeatureSelector : Select columns by mutual information.
    sklearn.preprocessing.KBinsDiscretizer : Bin columns without a target.

    Examples
    --------
    >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
    >>> mpesr.MIDiscretizer(3).fit(X, y).cuts_[2]
    array([2.5 , 4.75])
    """

    def __init__(
        self,
        n_bins: Literal["cv"] | int | Sequence[int] | IntArray = "cv",
        *,
        encode: Encoding = "ordinal",
        max_bins: int | None = None,
        min_bin_size: Literal["auto"] | float = "auto",
        monotonic: bool = False,
        max_candidates: int = 1024,
        categorical_features: Any = None,
        cv: CrossValidation = "auto",
        rule: Rule = "auto",
        scoring: Scoring = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_bins = n_bins
        self.encode = encode
        self.max_bins = max_bins
        self.min_bin_size = min_bin_size
        self.monotonic = monotonic
        self.max_candidates = max_candidates
        self.categorical_features = categorical_features
        self.cv = cv
        self.rule = rule
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def n_bins_(self) -> IntArray:
        """Each column's number of bins, excluding the bin for missing values."""
        return np.array([bins.size for bins in self._get_fit().model.columns], np.int64)

    @property
    def information_(self) -> FloatArray:
        """The mutual information between each column's bin and the class, in nats."""
        return self._get_fit().model.information

    @property
    def exact_(self) -> BoolArray:
        """Whether each column's bins are known to be optimal."""
        return self._get_fit().model.is_exact

    @property
    def frontiers_(self) -> list[Frontier]:
        """The frontier of each column."""
        self._get_candidates("frontiers_", AttributeError)
        return self._get_fit().frontiers[1:]

    @property
    def cuts_(self) -> list[Any]:
        """Each column's cuts or, for a categorical column, the categories of each bin."""
        fit = self._get_fit()
        return [
            group_categories(bins, fit.schema[index]) if bins.cuts is None else bins.cuts
            for index, bins in enumerate(fit.model.columns)
        ]

    def fit_transform(
        self,
        X: ArrayInput,
        y: ArrayInput = None,
        sample_weight: ArrayInput = None,
        groups: ArrayInput = None,
    ) -> FloatArray:
        """Fit, and encode the training rows; weights of evidence are encoded out of fold.

        With `encode="woe"`, each fold of `cv` is encoded by bins fitted on the other folds, so
        that a model trained on the result does not overfit. With another encoding, the result
        is that of `fit(X, y).transform(X)`.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `fit`.

        Returns
        -------
        X_binned : ndarray or Dask array of shape (n_rows, n_output_features)

        Raises
        ------
        ValueError
            If a parameter or the data is invalid.

        See Also
        --------
        transform : Encode rows with the bins fitted on all training rows.
        """
        if not isinstance(self.encode, str) or self.encode != "woe":
            return self.fit(X, y, sample_weight, groups).transform(X)
        if parameters.is_lazy(X):
            return self._fit_transform_distributed((X, y, sample_weight, groups))
        inputs, fold_options = (X, y, groups), self._get_fold_options()
        if isinstance(self.cv, Iterator):
            # The folds are read twice.
            fold_options = fold_options._replace(cv=list(self.cv))
        with self._start_fit() as context:
            data = self._read_training_set(X, y, sample_weight)
            fit = self._fit_training_set(data, fold_options, inputs, context)
            search = self._check_parameters(data)
            output = encode_out_of_fold(context, data, fit.model, search, fold_options, inputs)
        self._fit_result = fit
        return output

    def _fit_transform_distributed(
        self, inputs: tuple[ArrayInput, ArrayInput, ArrayInput, ArrayInput]
    ) -> FloatArray:
        X, _, _, groups = inputs
        with self._start_fit() as context:
            options = DistributedOptions(self._get_fold_options().resolve_cv(), True, True)
            data = DistributedDataset(
                inputs, options, self.random_state, context.without_progress()
            )
            fit, sample = self._run_fit(*inputs, context), self._read_sample(data, True)
            search = self._check_parameters(sample)
            output: FloatArray = encode_out_of_fold_on_dask(
                context.without_progress(), data, sample, fit.model, search, (X, groups)
            )
        self._fit_result = fit
        # This is lazy. It raises ValueError if `set_output` would gather the rows in a data frame.
        self.transform(X)
        return output

    @lazy_on_dask
    def transform(self, X: ArrayInput) -> FloatArray:
        """Replace each value by its bin, in the form that `encode` selects.

        Parameters
        ----------
        X : array-like, data frame or Dask array of shape (n_rows, n_features)

        Returns
        -------
        X_binned : ndarray or Dask array of shape (n_rows, n_output_features)

        Raises
        ------
        ValueError
            If the columns differ from those in `fit`.
        """
        fit, encoding = self._get_fit(), check_encoding(self.encode, len(self.classes_))
        # An unseen ordered category is encoded as missing, unless the categories are dropped.
        matrix = fit.model.drop_unused_categories(fit.schema).encode_matrix(self._check_table(X))
        encodings = [bins.create_encoding(encoding) for bins in fit.model.columns]
        with fit.schema.label_errors():
            codes = _core.bins.encode_bins(get_context(self.n_jobs), matrix, encodings)
        if encoding != "onehot":
            return codes.T
        return expand_one_hot(codes, [bins.output_bin_count for bins in fit.model.columns])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, optional

        Returns
        -------
        names : ndarray of str
            With one-hot output, each name has the suffix "_<bin index>" or "_missing".
        """
        names: Array = super().get_feature_names_out(input_features)
        if check_encoding(self.encode, len(self.classes_)) != "onehot":
            return names
        one_hot_names = [
            f"{name}_{index if index < bins.size else 'missing'}"
            for name, bins in zip(names, self._get_fit().model.columns, strict=True)
            for index in range(bins.output_bin_count)
        ]
        return np.array(one_hot_names, object)

    def table(self, column: str | int | None = None) -> list[dict[str, Any]]:
        """Return one record per bin.

        Parameters
        ----------
        column : str or int, optional
            A column's name or index. The default is all columns.

        Returns
        -------
        records : list of dict
            The keys are "column", "bin", "values", "rows", "share of <class>" for each class, and
            "woe" if there are two classes.

        Raises
        ------
        ValueError
            If `column` is not a column of X.

        See Also
        --------
        plot : Draw the same values.
        """
        schema, columns = self._get_fit().schema, self._get_fit().model.columns
        indices = (
            range(len(columns)) if column is None else [schema.get_column_index(column, "column")]
        )
        return Records(
            record
            for index in indices
            for record in create_bin_records(
                columns[index], schema[index], schema.get_name(index), self.classes_
            )
        )

    def to_sql(self, table: TableName, *, dialect: str, keep: Iterable[str] = ()) -> str:
        """Return a SELECT statement of the columns `keep`, and of those of `transform`.

        Parameters
        ----------
        table, dialect, keep
            As for `PrunedTreeClassifier.to_sql`.

        Returns
        -------
        query : str

        Raises
        ------
        ValueError
            If `dialect` is unknown, or `keep` has the name of an output.
        """
        fit, encoding = self._get_fit(), check_encoding(self.encode, len(self.classes_))
        outputs = encoding, self.get_feature_names_out().tolist()
        return convert_to_sql(fit.schema, fit.model, outputs, (table, dialect, keep))

    def plot(self, column: str | int = 0, ax: Axes | None = None) -> Axes:
        """Draw the share of each class in each bin of one column.

        Parameters
        ----------
        column : str or int, default=0
            The column's name or index.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        ax : matplotlib.axes.Axes

        Raises
        ------
        ValueError
            If `column` is not a column of X.

        See Also
        --------
        table : Return the same values as records.
        """
        schema, columns = self._get_fit().schema, self._get_fit().model.columns
        index = schema.get_column_index(column, "column")
        return plot_bins(columns[index], schema[index], schema.get_name(index), self.classes_, ax)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
