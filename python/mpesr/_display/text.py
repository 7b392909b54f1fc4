"""Formats plain-text tables, and escapes and truncates text."""

import math
from collections.abc import Mapping, Sequence


def format_table(columns: Mapping[str, Sequence[object]], marked_row: int | None = None) -> str:
    """Right-align numbers and left-align text. Append "<- chosen" to the row at `marked_row`."""
    aligned_columns = []
    for header, values in columns.items():
        cells = [
            f"{value:#.4g}" if isinstance(value, float) else escape_text(value)
            for value in (header, *values)
        ]
        width = max(map(len, cells))
        justify = str.ljust if values and isinstance(values[0], str) else str.rjust
        aligned_columns.append([justify(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*aligned_columns, strict=True)]
    if marked_row is not None:
        lines[marked_row + 1] += "  <- chosen"
    return "\n".join(lines)


def format_percent(fraction: float) -> str:
    """Round to a whole percent, or further if only an exact 0 or 1 would otherwise be implied."""
    distance = min(fraction, 1 - fraction)
    digits = math.ceil(-math.log10(100 * distance)) if 1e-12 < distance < 0.01 else 0
    return f"{fraction:.{digits}%}"


def escape_text(value: object) -> str:
    """Return `str(value)`, quoted and escaped if it is empty or has unprintable characters."""
    text = str(value)
    return text if text.isprintable() and text else repr(text)


def truncate_text(text: str, max_length: int) -> str:
    """Replace the middle of `text` by an ellipsis if it is longer than `max_length`."""
    if len(text) <= max_length:
        return text
    # The suffix is kept because paths, URLs and numbered names often differ only there.
    suffix_length = max_length // 3
    return f"{text[: max_length - suffix_length - 1]}…{text[len(text) - suffix_length :]}"
