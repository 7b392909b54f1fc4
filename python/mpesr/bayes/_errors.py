"""The Bayes and plug-in errors of section 2, and bounds on them. The models do the integration."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr

from mpesr._base import parameters
from mpesr.bayes._model import Estimate, Model, Seed

#: Gives a standard error below 1e-3 in up to six dimensions.
DEFAULT_POINT_COUNT = 100_000


def _check_model(name: str, model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            f"{name} must be a GaussianModel or a DiscreteModel, not {type(model).__name__}"
        )


def align_estimate[M: Model](true: M, estimate: M) -> M:
    """Check that the models are comparable, and return `estimate` on the space of `true`."""
    _check_model("true", true)
    if type(estimate) is not type(true):
        raise TypeError(
            f"estimate must be a {type(true).__name__} to match true, not {type(estimate).__name__}"
        )
    if true.classes.tolist() != estimate.classes.tolist():
        raise ValueError(
            f"true has the classes {true.classes}, but estimate has {estimate.classes}"
        )
    names, estimate_names = true.feature_names, estimate.feature_names
    if names and estimate_names and names != estimate_names:
        raise ValueError(f"true has the columns {names}, but estimate has {estimate_names}")
    return true._align_estimate(estimate)


def bayes_error(
    model: Model, *, n_points: int = DEFAULT_POINT_COUNT, random_state: Seed = 0
) -> Estimate:
    """Compute the minimum error rate of any classifier (eq. 2).

    Parameters
    ----------
    model : GaussianModel or DiscreteModel
    n_points : int, default=100_000
        The minimum number of quasi-Monte Carlo points, for three or more Gaussian classes.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the scrambling of the points.

    Returns
    -------
    Estimate
        Exact for a discrete model and for two Gaussian classes; otherwise it has a
        `standard_error`.

    Raises
    ------
    TypeError
        If `model` has another type.

    See Also
    --------
    plugin_error : The error rate of an estimated model.
    bayes_error_bounds : An interval computed from data alone.

    Examples
    --------
    >>> model = mpesr.bayes.GaussianModel([0.5, 0.5], [[-1], [1]], [[1]])
    >>> round(mpesr.bayes.bayes_error(model), 6)
    0.158655
    """
    _check_model("model", model)
    n_points = parameters.check_integer("n_points", n_points)
    return model._compute_error(model, n_points, random_state)


def plugin_error[M: Model](
    true: M, estimate: M, *, n_points: int = DEFAULT_POINT_COUNT, random_state: Seed = 0
) -> Estimate:
    """Compute the error rate of the Bayes rule of `estimate` on rows from `true` (eq. 4).

    Parameters
    ----------
    true, estimate : GaussianModel or DiscreteModel
        Models of the same type, with the same classes.
    n_points, random_state
        As for `bayes_error`.

    Returns
    -------
    Estimate
        Exact in the same cases as `bayes_error`.

    Raises
    ------
    TypeError
        If the models differ in type.
    ValueError
        If they differ in classes or feature count, or `estimate` has a cell that `true` lacks.

    See Also
    --------
    estimation_bound : A bound on the excess over the Bayes error.

    Examples
    --------
    >>> true = mpesr.bayes.GaussianModel([0.5, 0.5], [[-1], [1]], [[1]])
    >>> estimate = mpesr.bayes.GaussianModel([0.5, 0.5], [[-0.5], [1.5]], [[1]])
    >>> round(mpesr.bayes.plugin_error(true, estimate), 4)
    0.1877
    """
    classifier = align_estimate(true, estimate)
    n_points = parameters.check_integer("n_points", n_points)
    return true._compute_error(classifier, n_points, random_state)


def estimation_bound[M: Model](true: M, estimate: M) -> float:
    """Compute an upper bound on `plugin_error` − `bayes_error` (theorem 1, corollary 1).

    Parameters
    ----------
    true, estimate : GaussianModel or DiscreteModel
        Models of the same type, with the same classes and priors.

    Returns
    -------
    float
        Σ P(y)·√(2·D), where D is the smaller of the two Kullback-Leibler divergences between the
        true and estimated distributions of class y, in nats.

    Raises
    ------
    TypeError, ValueError
        As for `plugin_error`; also ValueError if the priors differ.

    See Also
    --------
    expected_estimation_bound : A bound on its mean over training sets.

    Examples
    --------
    >>> true = mpesr.bayes.GaussianModel([0.5, 0.5], [[-1], [1]], [[1]])
    >>> estimate = mpesr.bayes.GaussianModel([0.5, 0.5], [[-0.5], [1.5]], [[1]])
    >>> mpesr.bayes.estimation_bound(true, estimate)
    0.5
    """
    estimate = align_estimate(true, estimate)
    if np.abs(true.priors - estimate.priors).max() > 1e-9:
        raise ValueError(
            f"theorem 1 requires the same priors in both models, but true has {true.priors} and "
            f"estimate has {estimate.priors}; fit with from_data(X, y, priors=true.priors)"
        )
    divergences = np.minimum(
        true._compute_class_divergences(estimate), estimate._compute_class_divergences(true)
    )
    return float(true.priors @ np.sqrt(2 * divergences))


def _solve_fano_equation(entropy: float, n_classes: int) -> float:
    """Return the smallest error e with H(e) + e·ln(n_classes − 1) >= `entropy`."""

    def compute_residual(error: float) -> float:
        binary_entropy = entr(error) - (1 - error) * np.log1p(-error)
        return float(binary_entropy + error * np.log(max(n_classes - 1, 1)) - entropy)

    max_error = 1 - 1 / n_classes
    if compute_residual(max_error) <= 0:
        return max_error
    return float(brentq(compute_residual, 0, max_error, xtol=1e-300, maxiter=2000))


def fano_bound(
    model: Model | float,
    n_classes: int | None = None,
    *,
    n_points: int = DEFAULT_POINT_COUNT,
    random_state: Seed = 0,
) -> Estimate:
    """Compute Fano's lower bound on the Bayes error.

    Parameters
    ----------
    model : GaussianModel, DiscreteModel or float
        A float is the conditional entropy H(Y | X) in nats.
    n_classes : int, optional
        Required if `model` is a float, and otherwise ignored.
    n_points, random_state
        As for `bayes_error`, but used for every Gaussian model.

    Returns
    -------
    Estimate
        It has a `standard_error` for a Gaussian model.

    Raises
    ------
    ValueError
        If `n_classes` is missing, or the conditional entropy is not in [0, ln(n_classes)].

    See Also
    --------
    bayes_error : The quantity that is bounded.

    Examples
    --------
    >>> round(mpesr.bayes.fano_bound(mpesr.info.entropy([0.1, 0.9]), 2), 9)
    0.1
    """
    if isinstance(model, Model):
        n_points = parameters.check_integer("n_points", n_points)
        entropy = model._compute_conditional_entropy(n_points, random_state)
        n_classes = len(model.priors)
    else:
        n_classes = parameters.check_integer("n_classes", n_classes)
        max_entropy = np.log(n_classes) + 1e-9
        entropy = Estimate(
            parameters.check_number("the conditional entropy", model, 0, max_entropy)
        )
    bound = _solve_fano_equation(entropy, n_classes)
    shifted_bound = _solve_fano_equation(entropy + entropy.standard_error, n_classes)
    return Estimate(bound, shifted_bound - bound)
