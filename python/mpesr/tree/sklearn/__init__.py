"""Conversion of trees from and to scikit-learn.

Its node layout is private and changes between versions. Nodes are therefore read and written
through the pickled state of the installed version, and an unknown field raises ValueError.
"""

from mpesr.tree.sklearn.categories import BITSET_SIZE, import_left_codes
from mpesr.tree.sklearn.importer import import_structure
from mpesr.tree.sklearn.nodes import (
    BITSET_SPLIT,
    check_supported,
    copy_with_nodes,
    export_pruning,
    get_tree_state,
)

__all__ = [
    "BITSET_SIZE",
    "BITSET_SPLIT",
    "check_supported",
    "copy_with_nodes",
    "export_pruning",
    "get_tree_state",
    "import_left_codes",
    "import_structure",
]
