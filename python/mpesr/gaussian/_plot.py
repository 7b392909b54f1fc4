"""The plot of projected rows and of each class's Gaussian."""

import numpy as np

from mpesr._base.typing import Array, Axes, FloatArray, LabelArray
from mpesr._display.plotting import (
    MAX_LEGEND_CLASSES,
    POINTS_PER_INCH,
    escape_mathtext,
    get_axes,
    get_class_color,
    import_pyplot,
    measure_text_width,
    truncate_names,
)
from mpesr.gaussian._held_out import HeldOutPoints
from mpesr.gaussian._model import ReducedModel

#: The Mahalanobis radius that contains 95% of a bivariate Gaussian.
ELLIPSE_RADIUS = np.sqrt(-2 * np.log(0.05))
#: With more classes than colours that are easy to tell apart, each is also named at its mean.
MAX_DISTINCT_COLORS, MAX_LABELLED_CLASSES = 10, 200
#: Angles for an ellipse, and standard scores for a density.
CURVE_GRID = np.linspace(-np.pi, np.pi, 120)


def plot_projection(
    points: FloatArray,
    labels: LabelArray,
    classes: Array,
    model: ReducedModel,
    held_out: HeldOutPoints | None,
    ax: Axes | None,
) -> Axes:
    """Draw the first two columns of `points`, or histograms if there is only one column."""
    size, class_count = model.size, len(classes)
    class_indices, lines = np.flatnonzero(model.priors).tolist(), []
    has_legend = len(class_indices) <= MAX_LEGEND_CLASSES
    labels_by_class = dict(zip(class_indices, truncate_names(classes[class_indices]), strict=True))
    names = list(labels_by_class.values()) if has_legend else []
    column_count = 1 + len(names) // 16
    width, height = import_pyplot().rcParams["figure.figsize"]
    width += column_count * measure_text_width(names) / POINTS_PER_INCH
    ax = get_axes(ax, figsize=(width, height))
    means, covariances = model.means, np.broadcast_to(model.covariances, (class_count, size, size))
    if held_out is not None:
        means, covariances = held_out.estimate_gaussians(model)
    for index in class_indices:
        class_points, color = points[labels == index, :2], get_class_color(index, class_count)
        mean, factor = means[index, :2], np.linalg.cholesky(covariances[index, :2, :2])
        if size == 1:
            if len(class_points):
                ax.hist(class_points[:, 0], "sturges", density=True, color=color, alpha=0.3)
            density = np.exp(-(CURVE_GRID**2) / 2) / np.sqrt(2 * np.pi) / factor[0]
            x, y = mean + factor[0] * CURVE_GRID, density
        else:
            marker_area = np.clip(8000 / len(points), 2, 20)
            x, y = class_points.T
            ax.scatter(x, y, s=marker_area, color=color, alpha=0.5, linewidths=0)
            unit_circle = [np.cos(CURVE_GRID), np.sin(CURVE_GRID)]
            x, y = mean[:, None] + ELLIPSE_RADIUS * factor @ unit_circle
        lines += ax.plot(x, y, color=color)
        if MAX_DISTINCT_COLORS < len(class_indices) <= MAX_LABELLED_CLASSES:
            position = (mean[0], y.max()) if size == 1 else tuple(mean)
            box = {"facecolor": "white", "edgecolor": color, "alpha": 0.8, "pad": 1.5}
            text = escape_mathtext(labels_by_class[index])
            ax.annotate(text, position, ha="center", va="center", fontsize="small", bbox=box)
    ax.set(xlabel="component 1", ylabel="density" if size == 1 else "component 2")
    if has_legend:
        entries = map(escape_mathtext, names)
        ax.legend(lines, entries, loc="upper left", bbox_to_anchor=(1, 1), ncols=column_count)
    return ax
