"""The Gaussian plug-in classifier on all columns. A fit costs O(rows · d² + classes · d³).

Here d is the number of columns, or the number of rows if that is smaller.
"""

from typing import Self

from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mpesr._base.execution import get_context
from mpesr._base.typing import Array, ArrayInput, FloatArray
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.targets import ClassificationDataset
from mpesr._serialization import Record, SerializableEstimator, array_of, stored
from mpesr.gaussian._model import ReducedModel
from mpesr.gaussian._search import fit_plug_in_model


class PlugInFit(Record, tag="plug_in_fit"):
    """The fitted state of a PlugInClassifier."""

    schema: FeatureSchema = stored("schema", FeatureSchema)
    classes: Array = stored("classes", array_of(None))
    model: ReducedModel = stored("model", ReducedModel)

    def _validate_fields(self) -> None:
        self.model.check_dimensions(self.schema.n_features, len(self.classes))


class PlugInClassifier(ClassifierMixin, SerializableEstimator, tag="plug_in_classifier"):
    """One Gaussian per class, with the automatic shrinkage of `MIProjection`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int

    See Also
    --------
    mpesr.select : Uses this classifier by default.

    Examples
    --------
    >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
    >>> mpesr.gaussian.PlugInClassifier().fit(X, y).predict(X[:2])
    array([0, 0])
    """

    def fit(self, X: ArrayInput, y: ArrayInput, sample_weight: ArrayInput = None) -> Self:
        """Estimate each class's prior, mean and covariance."""
        schema, matrix = FeatureSchema.fit_numeric(InputTable(X))
        classes, data = ClassificationDataset.from_inputs(
            schema.check_finite(matrix), y, sample_weight
        )
        with schema.label_errors():
            model = fit_plug_in_model(get_context(), data, data.get_rows())
        self._fit_result = PlugInFit(schema, classes, model)
        return self

    def _get_fit(self) -> PlugInFit:
        fit: PlugInFit = self._fit_result
        if fit is None:
            check_is_fitted(self)
        return fit

    def _validate_fields(self) -> None:
        if not isinstance(self._fit_result, PlugInFit | None):
            raise ValueError("the stored fitted state is not that of a PlugInClassifier")

    @property
    def classes_(self) -> Array:
        return self._get_fit().classes

    @property
    def n_features_in_(self) -> int:
        return self._get_fit().schema.n_features

    def predict_proba(self, X: ArrayInput) -> FloatArray:
        """Return the posterior probabilities, of shape (n_rows, n_classes)."""
        fit = self._get_fit()
        with fit.schema.label_errors():
            return fit.model.predict_proba(get_context(), fit.schema.encode_matrix(X))

    def predict(self, X: ArrayInput) -> Array:
        """Return each row's class of maximum posterior probability."""
        fit = self._get_fit()
        with fit.schema.label_errors():
            return fit.classes.take(fit.model.predict(get_context(), fit.schema.encode_matrix(X)))
