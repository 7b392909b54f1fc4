"""A list of records that a notebook shows as a table."""

import html
from typing import Any

#: More rows would make a notebook slow.
MAX_HTML_ROWS = 200
#: These CSS classes stop MathJax from interpreting dollar signs in names.
PLAIN_TEXT_DIV = '<div class="tex2jax_ignore mathjax_ignore">'


def _format_row(tag: str, values: Any) -> str:
    texts = (
        f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else str(value)
        for value in values
    )
    return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"


class Records(list[dict[str, Any]]):
    """Its pickle is that of a plain list."""

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def _repr_html_(self) -> str:
        keys = list(self[0]) if self else []
        rows = [_format_row("td", map(record.get, keys)) for record in self[:MAX_HTML_ROWS]]
        note = f"<p>{len(rows)} of {len(self)} rows</p>" if len(rows) < len(self) else ""
        return (
            f"{PLAIN_TEXT_DIV}<table>{_format_row('th', keys)}{''.join(rows)}</table>{note}</div>"
        )
