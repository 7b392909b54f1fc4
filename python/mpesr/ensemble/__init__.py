"""Pruning of fitted trees, forests and boosted models of other libraries."""

from mpesr.ensemble._prune import prune, pruning_frontier

__all__ = ["prune", "pruning_frontier"]
