"""Recognizes a model's library. LightGBM and XGBoost are never imported."""

from typing import Any

from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mpesr.ensemble._adapter import EnsembleAdapter
from mpesr.ensemble._hist_boosting_adapter import HistBoostingAdapter
from mpesr.ensemble._lightgbm_adapter import LightGBMAdapter
from mpesr.ensemble._sklearn_adapters import ForestAdapter, GradientBoostingAdapter
from mpesr.ensemble._xgboost_adapter import XGBoostAdapter

#: By the package and the name of a base class.
ADAPTER_TYPES: dict[tuple[str, str], type[EnsembleAdapter]] = {
    **{
        ("sklearn", f"{family}{task}"): ForestAdapter
        for family in ("RandomForest", "ExtraTrees")
        for task in ("Classifier", "Regressor")
    },
    ("sklearn", "BaseGradientBoosting"): GradientBoostingAdapter,
    ("sklearn", "BaseHistGradientBoosting"): HistBoostingAdapter,
    ("lightgbm", "Booster"): LightGBMAdapter,
    ("lightgbm", "LGBMModel"): LightGBMAdapter,
    ("xgboost", "Booster"): XGBoostAdapter,
    ("xgboost", "XGBModel"): XGBoostAdapter,
}


def find_adapter_type(model: Any) -> type[EnsembleAdapter]:
    """Raise TypeError if `model` is not supported."""
    if isinstance(model, DecisionTreeClassifier | DecisionTreeRegressor):
        return ForestAdapter
    for base in type(model).__mro__:
        if adapter_type := ADAPTER_TYPES.get((base.__module__.partition(".")[0], base.__name__)):
            return adapter_type
    name = type(model).__name__
    reason = "only scikit-learn's trees, forests and gradient boosting, LightGBM and XGBoost can be"
    if name.startswith("CatBoost"):
        reason = "CatBoost's trees are symmetric, and cannot be pruned node by node"
    elif hasattr(model, "resize"):
        reason = "call its resize method"
    raise TypeError(f"cannot prune a {name}: {reason}")
