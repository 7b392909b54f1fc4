"""Plotting utilities. They import matplotlib, an optional dependency, on first use."""

from collections import Counter
from collections.abc import Iterable
from copy import replace
from types import ModuleType
from typing import Any

from mpesr._base.errors import import_extra
from mpesr._base.typing import Axes
from mpesr._data.feature import Feature
from mpesr._display.text import escape_text, truncate_text

#: A plot with more classes has no legend, which would cover the axes.
MAX_LEGEND_CLASSES = 30
#: The length of a category, class name or column name: about 3 inches at the default font size.
MAX_NAME_LENGTH = 40
POINTS_PER_INCH = 72


def import_pyplot() -> ModuleType:
    return import_extra("matplotlib.pyplot", "plot")


def get_axes(ax: Axes | None, **figure_options: Any) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    if ax is not None:
        return ax
    axes: Axes = import_pyplot().subplots(layout="constrained", **figure_options)[1]
    return axes


def escape_mathtext(text: object) -> str:
    """Escape the dollar signs that matplotlib would parse as mathtext delimiters."""
    return str(text).replace("$", r"\$")


def format_label(value: object, max_length: int = MAX_NAME_LENGTH) -> str:
    """Return `value` as text for matplotlib: escaped, truncated, and not parsed as mathtext."""
    return escape_mathtext(truncate_text(escape_text(value), max_length))


def truncate_names(values: Iterable[object]) -> list[str]:
    """Escape and truncate each name. Names that become equal get their index as a suffix."""
    names = [escape_text(value) for value in values]
    truncated = {name: truncate_text(name, MAX_NAME_LENGTH) for name in names}
    counts = Counter(truncated.values())
    return [
        truncated[name] + (f" #{index}" if counts[truncated[name]] > 1 else "")
        for index, name in enumerate(names)
    ]


def truncate_categories(feature: Feature) -> Feature:
    """Return a copy of `feature`, for display only, whose long categories are truncated."""
    categories = [
        category if name == escape_text(category) else name
        for category, name in zip(
            feature.categories, truncate_names(feature.categories), strict=True
        )
    ]
    return replace(feature, categories=categories)


def measure_text_width(texts: Iterable[str], font_size: float | None = None) -> float:
    """Return the width in points of the widest line in `texts`, or 0 if there is none."""
    font = import_extra("matplotlib.font_manager", "plot").FontProperties(size=font_size)
    text_to_path = import_extra("matplotlib.textpath", "plot").text_to_path
    widths = [
        float(text_to_path.get_text_width_height_descent(line, font, False)[0])
        for text in texts
        for line in text.split("\n")
    ]
    # Hinting widens small text on screen by up to 10%.
    return 1.1 * max(widths, default=0.0)


class _SizeUpdater:
    """A class, so that a figure that holds it can be pickled."""

    def __init__(self, ax: Axes, width: float, height: float) -> None:
        self._ax, self._width, self._height = ax, width, height
        self._font_sizes = [(text, float(text.get_fontsize())) for text in ax.texts]
        self._line_widths = [(line, line.get_linewidth()) for line in ax.lines]

    def __call__(self, renderer: object = None) -> None:
        box, points_per_pixel = self._ax.get_window_extent(), POINTS_PER_INCH / self._ax.figure.dpi
        scale = points_per_pixel * min(box.width / self._width, box.height / self._height)
        for text, size in self._font_sizes:
            text.set_fontsize(scale * size)
        for line, line_width in self._line_widths:
            line.set_linewidth(scale * line_width)


def scale_with_axes(ax: Axes, width: float, height: float) -> None:
    """Keep texts and lines in proportion to `ax`. Their sizes suit `width` by `height` points."""
    # matplotlib has no event between layout and drawing, so an artist that is drawn first does it.
    artist = import_extra("matplotlib.artist", "plot").Artist()
    artist.set(zorder=-1, in_layout=False)
    artist.draw = _SizeUpdater(ax, width, height)
    artist.draw()
    ax.add_artist(artist)


def get_class_color(index: int, class_count: int) -> tuple[float, float, float, float]:
    """Return the RGBA color of a class, from a qualitative colormap if one is large enough."""
    name = "tab10" if class_count <= 10 else "tab20" if class_count <= 20 else "turbo"
    position = index if class_count <= 20 else index / (class_count - 1)
    color: tuple[float, float, float, float] = import_pyplot().colormaps[name](position)
    return color
