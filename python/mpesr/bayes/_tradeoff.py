"""The Bayes error against the estimation error along an embedded sequence (section 3).

Each map costs one `transform` of both models and two error integrals.
"""

import numpy as np

from mpesr._base.typing import Array, Axes, FloatArray, IntArray
from mpesr._display.plotting import format_label, get_axes
from mpesr._display.text import format_table
from mpesr._serialization import Record, array_of, stored
from mpesr.bayes import _errors
from mpesr.bayes._model import Model, Seed
from mpesr.bayes._sequences import MapsArgument, build_sequence

#: The table header and legend label of each attribute.
CURVE_LABELS = {
    "bayes_error": "Bayes error",
    "estimation_bound": "estimation bound",
    "total": "their sum",
    "plugin_error": "plug-in error",
}


class Tradeoff(Record, tag="tradeoff"):
    """The Bayes error and the estimation error at each size of an embedded sequence.

    Attributes
    ----------
    sizes : ndarray of shape (n_maps,)
        In increasing order.
    bayes_error, estimation_bound, plugin_error : ndarray of shape (n_maps,)
        The results of the functions of these names, on the transformed models.
    standard_error : ndarray of shape (n_maps,)
        The larger of the standard errors of `bayes_error` and `plugin_error`; 0 if both are exact.
    size_name : str
        The unit of `sizes`: "dimensions", "cells" or "leaves".

    See Also
    --------
    tradeoff : Computes it.
    """

    sizes: IntArray = stored("sizes", array_of(np.int64))
    bayes_error: FloatArray = stored("bayes_error", array_of(np.float64))
    estimation_bound: FloatArray = stored("estimation_bound", array_of(np.float64))
    plugin_error: FloatArray = stored("plugin_error", array_of(np.float64))
    standard_error: FloatArray = stored("standard_error", array_of(np.float64))
    size_name: str = stored("size_name", str)

    def _validate_fields(self) -> None:
        if not self.sizes.size:
            raise ValueError("sizes is empty; expected at least one size")
        for name in ("bayes_error", "estimation_bound", "plugin_error", "standard_error"):
            if (shape := getattr(self, name).shape) != self.sizes.shape:
                raise ValueError(f"{name} has shape {shape}; expected {self.sizes.shape}")

    @property
    def total(self) -> FloatArray:
        """`bayes_error` + `estimation_bound`, which is an upper bound on `plugin_error`."""
        return self.bayes_error + self.estimation_bound

    @property
    def best_size(self) -> int:
        """The oracle choice of eq. 11: the smallest size that minimises `total`."""
        return int(self.sizes[self.total.argmin()])

    def to_dict(self) -> dict[str, Array]:
        """Return the columns of the table.

        Returns
        -------
        dict of str to ndarray
            By attribute name, as a data frame constructor accepts them.
        """
        return {name: getattr(self, name) for name in ("sizes", *CURVE_LABELS, "standard_error")}

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the four curves against size, and mark `best_size`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax = get_axes(ax)
        for name, label in CURVE_LABELS.items():
            line_style = ".--" if name == "plugin_error" else ".-"
            ax.plot(self.sizes, getattr(self, name), line_style, label=label)
        ax.plot(
            self.best_size,
            self.total.min(),
            "o",
            color="C2",
            mec="black",
            label=f"oracle choice, {self.best_size} {format_label(self.size_name)}",
        )
        ax.set(xlabel=format_label(self.size_name), ylabel="probability of error")
        ax.locator_params(axis="x", integer=True)
        ax.legend().set_in_layout(False)
        return ax

    def __repr__(self) -> str:
        headers = {"sizes": self.size_name} | CURVE_LABELS
        if self.standard_error.any():
            headers["standard_error"] = "std. error"
        return format_table(
            {header: getattr(self, name).tolist() for name, header in headers.items()},
            int(self.total.argmin()),
        )


def tradeoff[M: Model](
    true: M,
    estimate: M,
    maps: MapsArgument = None,
    *,
    n_points: int = _errors.DEFAULT_POINT_COUNT,
    random_state: Seed = 0,
) -> Tradeoff:
    """Compute the Bayes error and the estimation error of increasingly large representations.

    Parameters
    ----------
    true, estimate : GaussianModel or DiscreteModel
        Models of the same type, with the same classes and priors.
    maps : sequence or Tree, optional
        In increasing order of size, each a function of the next.

        - For Gaussian models, matrices. The default keeps the first 1, 2, … features.
        - For discrete models, mappings as for `DiscreteModel.transform`. The default separates one
          more cell at each step.
        - For discrete models, also prunings of a tree, or one tree for its whole pruning path. The
          cells must then be the largest tree's leaves in order, their node indices, or rows that
          the tree can route.
    n_points, random_state
        As for `bayes_error`.

    Returns
    -------
    Tradeoff

    Raises
    ------
    TypeError, ValueError
        As for `estimation_bound`; also ValueError if `maps` is empty or not embedded.

    See Also
    --------
    bayes_error, estimation_bound, plugin_error : The values for one representation.

    Examples
    --------
    >>> true = mpesr.bayes.GaussianModel([0.5, 0.5], [[-1] * 10, [1] * 10], np.eye(10))
    >>> estimate = true.from_data(*true.sample(20_000, 0), priors=true.priors)
    >>> mpesr.bayes.tradeoff(true, estimate).bayes_error[:2].round(4)
    array([0.1587, 0.0786])
    """
    estimate = _errors.align_estimate(true, estimate)
    sequence = build_sequence(true, maps)
    bayes_errors, bounds, plugin_errors = [], [], []
    for mapping in sequence.maps:
        mapped_true, mapped_estimate = true.transform(mapping), estimate.transform(mapping)
        bounds.append(_errors.estimation_bound(mapped_true, mapped_estimate))
        bayes_error, plugin_error = (
            _errors.plugin_error(mapped_true, model, n_points=n_points, random_state=random_state)
            for model in (mapped_true, mapped_estimate)
        )
        bayes_errors.append(bayes_error)
        plugin_errors.append(plugin_error)
    return Tradeoff(
        sizes=np.array(sequence.sizes),
        bayes_error=np.array(bayes_errors),
        estimation_bound=np.array(bounds),
        plugin_error=np.array(plugin_errors),
        standard_error=np.maximum(
            np.array([error.standard_error for error in bayes_errors]),
            np.array([error.standard_error for error in plugin_errors]),
        ),
        size_name=sequence.size_name,
    )
