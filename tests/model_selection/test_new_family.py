"""A family supplies a search; the driver adds validation, resizing, progress and saving."""

import numpy as np
import pytest

import mpesr
from mpesr._model_selection import Frontier, SearchResult, SizeCurve, SizedEstimator
from mpesr._serialization import Record, array_of, stored


class Polynomial(Record, tag="test.polynomial"):
    coefficients: np.ndarray = stored("coefficients", array_of(np.float64))


class PolynomialRegressor(SizedEstimator, tag="test.polynomial_regressor"):
    _size_parameter, _has_classes = "n_terms", False

    def __init__(self, n_terms="cv", cv=5, rule="1se", random_state=0, n_jobs=None, verbose=0):
        self.n_terms, self.cv, self.rule = n_terms, cv, rule
        self.random_state, self.n_jobs, self.verbose = random_state, n_jobs, verbose

    def _search_sizes(self, data, folds, context):
        x, y = data.matrix[:, 0], data.target

        def fit_polynomials(rows):
            return [Polynomial(np.polyfit(x[rows], y[rows], degree)) for degree in range(6)]

        def sum_losses(models, rows):
            losses = (
                np.array([np.polyval(each.coefficients, x[rows]) - y[rows] for each in models]) ** 2
            )
            return np.stack([losses, losses**2, 0 * losses, losses], axis=2).sum(axis=1)

        models = fit_polynomials(data.rows)
        frontier = Frontier(np.arange(1, 7), sum_losses(models, data.rows)[:, 0] / len(x))
        fold_losses = [sum_losses(fit_polynomials(train), test) for train, test in folds]
        return SearchResult(models, [SizeCurve(frontier, fold_losses, loss="squared_error")])

    def _extract_model(self, candidates, size):
        return candidates[size - 1]

    def predict(self, X):
        return np.polyval(self._get_fit().model.coefficients, self._encode_features(X)[:, 0])


def test_new_family_gets_validation_resize_progress_and_saving(tmp_path, capsys):
    X = np.linspace(-2, 2, 300)[:, None]
    y = X[:, 0] ** 2 + np.random.default_rng(0).normal(0, 0.1, 300)
    mpesr.save(PolynomialRegressor(verbose=1).fit(X, y), tmp_path / "model")
    model = mpesr.load(tmp_path / "model")
    assert "PolynomialRegressor: 100%" in capsys.readouterr().err
    assert model.frontier_.best_size == 3
    assert model.compact().predict([[1.5]]) == pytest.approx(2.25, abs=0.05)
    assert model.resize(1).predict([[0]]) == pytest.approx(y.mean())
