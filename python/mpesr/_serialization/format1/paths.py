"""The module paths and class names that format 1 pickles and files refer to."""

import sys
from types import ModuleType
from typing import Any

from mpesr._serialization.state import get_type

#: For each class, its module within mpesr and its current tag. A class without a tag is loaded as
#: a dict of its attributes, which the migration of the enclosing object converts.
CLASSES: dict[str, tuple[str, str | None]] = {
    "Column": ("_inputs.column", "feature"),
    "Columns": ("_inputs.columns", "feature_schema"),
    "Frontier": ("_frontier", "frontier"),
    "Selection": ("_select", "selection"),
    "Tree": ("tree._tree", "tree"),
    "PruningPath": ("tree._tree", "pruning_path"),
    "DecisionTree": ("tree._decision_tree", "decision_tree"),
    "Splits": ("tree._nodes", None),
    "Contents": ("tree._nodes", None),
    "PrunedTreeClassifier": ("tree._classifier", "pruned_tree_classifier"),
    "PrunedTreeRegressor": ("tree._regressor", "pruned_tree_regressor"),
    "Member": ("gaussian._search", None),
    "MIProjection": ("gaussian._projection", "mi_projection"),
    "MIFeatureSelector": ("gaussian._selector", "mi_feature_selector"),
    "PlugInClassifier": ("gaussian._plug_in", "plug_in_classifier"),
    "Bins": ("bins._binning", None),
    "Binning": ("bins._binning", None),
    "MIDiscretizer": ("bins._discretizer", "mi_discretizer"),
    "FilterBank": ("wavelet._search", None),
    "WaveletPacketFeatures": ("wavelet._features", "wavelet_packet_features"),
    "DiscreteModel": ("bayes._discrete", "discrete_model"),
    "GaussianModel": ("bayes._gaussian", "gaussian_model"),
    "Tradeoff": ("bayes._tradeoff", "tradeoff"),
}


class _Attributes(dict[str, Any]):
    """What a class without a tag is unpickled as."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state["state"])


def register_pickle_paths(result_types: dict[str, type]) -> None:
    """Make every path resolve. `result_types` holds, by module, the classes that had no format.

    A module that still exists must be imported first, and must not use the name for another class.
    """
    entries = [(module, cls.__name__, cls) for module, cls in result_types.items()]
    entries += [
        (module, name, _Attributes if tag is None else get_type(tag))
        for name, (module, tag) in CLASSES.items()
    ]
    for module, name, cls in entries:
        path = f"mpesr.{module}"
        vars(sys.modules.setdefault(path, ModuleType(path))).setdefault(name, cls)
