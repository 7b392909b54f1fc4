"""The risk of the best model of each size, and size selection by a penalty. O(n log n) in sizes."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.typing import Array, Axes, FloatArray, IntArray
from mpesr._display.plotting import get_axes
from mpesr._display.text import format_table
from mpesr._model_selection.frontier_plot import (
    format_axes,
    format_legend_entry,
    mark_size,
    plot_curve,
)
from mpesr._serialization import Record, array_of, stored

type PenaltyName = Literal["linear", "sqrt", "log"]
#: Takes either a float array or one scalar at a time.
type MonotonicFunction = Callable[[Any], ArrayLike]
type Penalty = PenaltyName | MonotonicFunction
type Fidelity = MonotonicFunction | None

PENALTIES: dict[PenaltyName, MonotonicFunction] = {
    "linear": np.positive,
    "sqrt": np.sqrt,
    "log": np.log,
}
#: A longer frontier prints geometrically spaced rows, and the row of `best_size`.
MAX_PRINTED_ROWS = 12
CURVE_NAMES = ("risk", "cv_loss", "cv_se", "cv_error", "cv_proper_loss")


def _evaluate_monotonic(name: str, function: MonotonicFunction, points: Array) -> FloatArray:
    """Evaluate `function` at `points`, vectorized if possible, and check that it is monotonic."""
    if not callable(function):
        raise TypeError(f"{name} must be callable, not {function!r}")
    values: Any
    try:
        values = function(points.astype(float))
    except TypeError, ValueError, IndexError:
        values = None
    if np.shape(values) != points.shape:
        values = [function(point) for point in points.tolist()]
    result = parameters.check_floats(f"the result of {name}", values, 1)
    if np.any(np.diff(result[np.argsort(points, kind="stable")]) < 0):
        raise ValueError(f"{name} must not decrease")
    return result


class Frontier(Record, tag="frontier"):
    """The training risk, and optionally the validation loss, of the best model of each size.

    A fitted estimator has one as ``frontier_``. It is immutable, and each parameter is also an
    attribute.

    Parameters
    ----------
    sizes : array-like of int, shape (n_sizes,)
        Model sizes, strictly increasing.
    risk : array-like of shape (n_sizes,)
        The risk on the training data; lower is better.
    cv_loss, cv_se : array-like of shape (n_sizes,), optional
        The mean over held-out rows of the loss that selects the size, and its standard error.
    best_size : int, optional
        The size that cross-validation selected.
    size_name, risk_name, loss_name : str, default="size", "risk", "loss"
        The names of those quantities in tables and plots.
    cv_error, cv_proper_loss : array-like of shape (n_sizes,), optional
        The held-out error rate, and a held-out proper loss: log loss if `cv_loss` includes it, and
        otherwise the Brier score. For regression they are None and `cv_loss`.
    proper_loss_name : str, default="proper loss"

    Raises
    ------
    ValueError
        If `sizes` is empty or not strictly increasing, another array has a different length or
        a non-finite value, or `best_size` is not in `sizes`.

    See Also
    --------
    PrunedTreeClassifier : An estimator whose frontier is indexed by the number of leaves.

    Examples
    --------
    >>> frontier = mpesr.Frontier([1, 2, 3], [10.0, 4.0, 3.0])
    >>> frontier.breakpoints(), frontier.select(2.0)
    (array([1., 6.]), 2)
    """

    sizes: IntArray = stored("sizes", array_of(np.int64))
    risk: FloatArray = stored("risk", array_of(np.float64))
    cv_loss: FloatArray | None = stored("cv_loss", array_of(np.float64), None, default=None)
    cv_se: FloatArray | None = stored("cv_se", array_of(np.float64), None, default=None)
    best_size: int | None = stored("best_size", int, None, default=None)
    size_name: str = stored("size_name", str, default="size")
    risk_name: str = stored("risk_name", str, default="risk")
    loss_name: str = stored("loss_name", str, default="loss")
    cv_error: FloatArray | None = stored("cv_error", array_of(np.float64), None, default=None)
    cv_proper_loss: FloatArray | None = stored(
        "cv_proper_loss", array_of(np.float64), None, default=None
    )
    proper_loss_name: str = stored("proper_loss_name", str, default="proper loss")

    def __post_init__(self) -> None:
        curves = {name: getattr(self, name) for name in CURVE_NAMES}
        self._set_attributes(
            sizes=np.array(self.sizes),
            **{
                name: parameters.check_floats(name, values, 1).copy()
                for name, values in curves.items()
                if values is not None
            },
        )
        self._validate_fields()
        best_size = None if self.best_size is None else int(self.best_size)
        self._set_attributes(sizes=self.sizes.astype(np.int64, copy=False), best_size=best_size)

    def _validate_fields(self) -> None:
        sizes = self.sizes
        if (
            sizes.ndim != 1
            or sizes.dtype.kind not in "iu"
            or not sizes.size
            or np.any(sizes[1:] <= sizes[:-1])
        ):
            raise ValueError("sizes must be a non-empty list of strictly increasing integers")
        for name in CURVE_NAMES:
            values = getattr(self, name)
            if (values is not None or name == "risk") and np.shape(values) != sizes.shape:
                raise ValueError(f"{name} must have one entry for each of the {len(sizes)} sizes")
        if self.best_size is not None and self.best_size not in sizes:
            raise ValueError(f"best_size must be one of the sizes, not {self.best_size!r}")

    def _compute_envelope(self, penalty: Penalty, fidelity: Fidelity) -> _core.Envelope:
        if isinstance(penalty, str):
            penalty = PENALTIES[parameters.check_option("penalty", penalty, PENALTIES)]
        risk = (
            self.risk if fidelity is None else _evaluate_monotonic("fidelity", fidelity, self.risk)
        )
        return _core.compute_envelope(_evaluate_monotonic("penalty", penalty, self.sizes), risk)

    def select(self, alpha: float, penalty: Penalty = "linear", fidelity: Fidelity = None) -> int:
        """Return the smallest size that minimises ``fidelity(risk) + alpha * penalty(size)``.

        This is the criterion of eq. 12.

        Parameters
        ----------
        alpha : float
            The non-negative weight of the penalty.
        penalty : {"linear", "sqrt", "log"} or callable, default="linear"
            A non-decreasing function of the size.
        fidelity : callable, optional
            An increasing function of the risk. The default is the identity.

        Returns
        -------
        int
            An element of `sizes`.

        Raises
        ------
        ValueError
            If `alpha` is negative or NaN, `penalty` is an unknown name, or a function decreases or
            returns a non-finite value.
        TypeError
            If `penalty` is neither a string nor callable, or `fidelity` is not callable.

        See Also
        --------
        breakpoints : The values of `alpha` at which the result changes.

        Examples
        --------
        >>> mpesr.Frontier([1, 2, 3], [10.0, 4.0, 3.0]).select(0.5)
        3
        """
        envelope = self._compute_envelope(penalty, fidelity)
        segment = np.count_nonzero(envelope.min_alphas <= parameters.check_number("alpha", alpha))
        return int(self.sizes[envelope.indices[segment]])

    def breakpoints(self, penalty: Penalty = "linear", fidelity: Fidelity = None) -> FloatArray:
        """Return the values of alpha at which `select` changes to a smaller size.

        Parameters
        ----------
        penalty : {"linear", "sqrt", "log"} or callable, default="linear"
            A non-decreasing function of the size.
        fidelity : callable, optional
            An increasing function of the risk. The default is the identity.

        Returns
        -------
        ndarray of shape (n_breakpoints,)
            Positive and increasing.

        Raises
        ------
        ValueError
            If `penalty` is an unknown name, or a function decreases or
            returns a non-finite value.
        TypeError
            If `penalty` is neither a string nor callable, or `fidelity` is not callable.

        See Also
        --------
        select : The size for one value of alpha.

        Examples
        --------
        >>> mpesr.Frontier([1, 2, 3], [10.0, 4.0, 3.0]).breakpoints()
        array([1., 6.])
        """
        return self._compute_envelope(penalty, fidelity).alphas

    def to_dict(self) -> dict[str, Array]:
        """Return the arrays that have one entry per size, as columns for a data frame.

        Returns
        -------
        dict of str to ndarray
            "sizes" and "risk", and each ``cv_`` attribute that is not None.

        See Also
        --------
        plot : Draw the same columns.

        Examples
        --------
        >>> mpesr.Frontier([1, 2], [4.0, 3.0]).to_dict()
        {'sizes': array([1, 2]), 'risk': array([4., 3.])}
        """
        columns = {name: getattr(self, name) for name in ("sizes", *CURVE_NAMES)}
        return {name: values for name, values in columns.items() if values is not None}

    def plot(
        self, ax: Axes | None = None, *, label: str | None = None, risk: bool | None = None
    ) -> Axes:
        """Plot the held-out loss with a band of one standard error, and mark `best_size`.

        The held-out error and proper loss are drawn too, where they differ from that loss.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The default is a new figure. Pass the same axes to overlay several frontiers.
        label : str, optional
            A prefix for this frontier's legend entries.
        risk : bool, optional
            Whether to draw the training risk, as a dashed line. By default it is drawn if
            `risk_name` equals `loss_name`. It is always drawn if `cv_loss` is None.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that contain the plot.

        Raises
        ------
        ImportError
            If matplotlib is not installed.

        See Also
        --------
        to_dict : The plotted values.

        Examples
        --------
        >>> mpesr.Frontier([1, 2], [4.0, 3.0]).plot().get_xlabel()
        'size'
        """
        ax, sizes, loss = get_axes(ax), self.sizes, self.cv_loss
        color = None
        if loss is not None:
            loss_label = format_legend_entry(label, "held-out", self.loss_name)
            color = plot_curve(ax, sizes, loss, loss_label, standard_errors=self.cv_se)
            if self.best_size is not None:
                size_label = format_legend_entry(label, f"chosen, {self.best_size}", self.size_name)
                mark_size(ax, sizes, loss, self.best_size, size_label, color)
        for (name, values), linestyle in zip(
            self._get_other_losses().items(), (":", "-."), strict=False
        ):
            entry = format_legend_entry(label, "held-out", name)
            plot_curve(ax, sizes, values, entry, color=color, linestyle=linestyle)
        if risk or loss is None or (risk is None and self.risk_name == self.loss_name):
            risk_label = format_legend_entry(label, "training", self.risk_name)
            plot_curve(ax, sizes, self.risk, risk_label, color=color, linestyle="--")
        y_label = (
            self.risk_name
            if loss is None
            else "loss"
            if self._get_other_losses()
            else self.loss_name
        )
        format_axes(ax, sizes, self.size_name, y_label)
        return ax

    def _get_other_losses(self) -> dict[str, FloatArray]:
        """Return the held-out error and proper loss by name, except one that is `cv_loss`."""
        losses = {"error": self.cv_error, self.proper_loss_name: self.cv_proper_loss}
        return {
            name: values
            for name, values in losses.items()
            if values is not None and name != self.loss_name
        }

    def __repr__(self) -> str:
        size_count = len(self.sizes)
        best_index = (
            None if self.best_size is None else int(np.searchsorted(self.sizes, self.best_size))
        )
        printed_indices = set(range(size_count))
        if size_count > MAX_PRINTED_ROWS:
            printed_indices = {
                round(position) - 1 for position in np.geomspace(1, size_count, MAX_PRINTED_ROWS)
            } | {best_index or 0}
        curves = {
            self.size_name: self.sizes,
            f"training {self.risk_name}": self.risk,
            f"held-out {self.loss_name}": self.cv_loss,
            "std. error": self.cv_se,
        } | {f"held-out {name}": values for name, values in self._get_other_losses().items()}
        rows = sorted(printed_indices)
        columns = {
            name: values[rows].tolist() for name, values in curves.items() if values is not None
        }
        text = format_table(
            columns, marked_row=None if best_index is None else rows.index(best_index)
        )
        return text if len(rows) == size_count else f"{text}\n({len(rows)} of {size_count} sizes)"
