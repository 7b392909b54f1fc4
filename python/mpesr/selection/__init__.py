"""Selection of a size among a user's own transformers."""

from mpesr.selection._selection import Selection, select

__all__ = ["Selection", "select"]
