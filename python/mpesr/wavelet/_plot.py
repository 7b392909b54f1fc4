"""The plot of a filter bank."""

from mpesr._base.typing import Axes
from mpesr._display.plotting import get_axes, import_pyplot
from mpesr.wavelet._filter_bank import FilterBank
from mpesr.wavelet._packets import compute_band_edges


def plot_filter_bank(bank: FilterBank, sampling_rate: float | None, ax: Axes | None) -> Axes:
    """Draw each node as a box over its frequency range. A split's color encodes its gain."""
    ax, pyplot = get_axes(ax, figsize=(8, 3.6)), import_pyplot()
    bands, split_nodes = bank.bands.tolist(), bank.split_nodes.tolist()
    level_count, frequency_scale = max(bands).bit_length(), sampling_rate or 1
    gain_colors = pyplot.cm.ScalarMappable(
        pyplot.Normalize(0, bank.split_gains.max(initial=1e-9)), "Oranges"
    )
    layers = (split_nodes, gain_colors.to_rgba(bank.split_gains)), (bands, "lightsteelblue")
    for nodes, colors in layers:
        if nodes:
            low, high = compute_band_edges(nodes).T * frequency_scale
            levels = [node.bit_length() - 1 for node in nodes]
            heights = [level_count - level if nodes is bands else 1 for level in levels]
            ax.bar(
                low,
                heights,
                high - low,
                levels,
                align="edge",
                color=colors,
                edgecolor="0.25",
                linewidth=0.6,
            )
    ax.set_yticks([level + 0.5 for level in range(level_count)], map(str, range(level_count)))
    ax.set(
        title=f"{len(bands)} bands, in blue",
        xlabel="frequency (Hz)" if sampling_rate else "frequency (cycles per sample)",
        ylabel="level",
        xlim=(0, frequency_scale / 2),
        ylim=(level_count, 0),
    )
    ax.figure.colorbar(gain_colors, ax=ax, label="information gain of the split (nats)")
    return ax
