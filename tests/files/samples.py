"""A model of every stored type. Running this writes the fixtures of the current format."""

import datetime
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import mpesr
from mpesr._serialization import FORMAT_VERSION

# Arithmetic, so that no random generator's version matters.
NUMBERS = np.sin(np.arange(1, 481.0) ** 2).reshape(60, 8)
LABELS = np.array(["low", "high"])[(NUMBERS[:, 0] + NUMBERS[:, 1] / 2 > 0).astype(int)]
TABLE = pd.DataFrame(
    {
        "size": np.where(NUMBERS[:, 2] > 0.8, np.nan, NUMBERS[:, 0]),
        "kind": np.array(["a", "b", "c"])[(NUMBERS[:, 1] * 1.4 + 1.5).astype(int)],
        "day": [datetime.date(2020, 1, 1 + row % 28) for row in range(60)],
    }
)


def create_models():
    tree = mpesr.PrunedTreeClassifier(
        cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        loss={("low", "high"): 2},
    ).fit(TABLE, LABELS)
    gaussians = mpesr.bayes.GaussianModel.from_data(NUMBERS[:, :2], LABELS)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = mpesr.MIFeatureSelector(2).set_score_request(sample_weight="test_weight")
    imported = DecisionTreeClassifier(random_state=0).fit(NUMBERS, LABELS)
    return {
        "routed": routed.set_output(transform="pandas").fit(NUMBERS, LABELS),
        "entropy_classifier": mpesr.PrunedTreeClassifier(5, risk="entropy").fit(TABLE, LABELS),
        "searched_classifier": mpesr.PrunedTreeClassifier(4, search="lookahead").fit(TABLE, LABELS),
        "compact_discretizer": mpesr.MIDiscretizer([3, 1, 2], encode="onehot")
        .fit(TABLE, LABELS)
        .compact(),
        "imported_tree": mpesr.DecisionTree.from_sklearn(imported),
        "classifier": tree,
        "regressor": mpesr.PrunedTreeRegressor(4, categorical_features=["day"])
        .fit(TABLE, NUMBERS[:, 0])
        .compact(),
        "projection": mpesr.MIProjection(2, objective="pairwise").fit(NUMBERS, LABELS),
        "selector": mpesr.MIFeatureSelector(max_features=3).fit(NUMBERS, LABELS),
        "discretizer": mpesr.MIDiscretizer(max_bins=3, encode="woe").fit(TABLE, LABELS),
        "wavelets": make_pipeline(
            mpesr.WaveletPacketFeatures(3, wavelet="db2"), mpesr.MIProjection(1)
        ).fit(NUMBERS, LABELS),
        "selection": mpesr.select(
            [mpesr.MIProjection(1), "passthrough"], NUMBERS, LABELS, size=[1, 8]
        ),
        "decision_tree": tree.tree_,
        "tree": mpesr.Tree([1, -1, -1], [2, -1, -1], [3, 1, 0.5]),
        "path": tree.full_tree_.pruning_path(),
        "frontier": tree.frontier_,
        "gaussians": gaussians,
        "cells": mpesr.bayes.DiscreteModel.from_data(TABLE[["kind"]], LABELS),
        "tradeoff": mpesr.bayes.tradeoff(gaussians, gaussians),
    }


def compute_outputs(name, model):
    """Return outputs that depend on every stored part of the model."""
    X = (
        TABLE
        if name.endswith(("classifier", "regressor", "discretizer", "decision_tree"))
        else {"gaussians": NUMBERS[:, :2], "cells": TABLE["kind"]}.get(name, NUMBERS)
    )
    if name in ("tree", "path", "frontier", "tradeoff"):
        return (
            model.total
            if name == "tradeoff"
            else model.frontier().risk
            if name == "tree"
            else model.risk
        )
    sized = (
        [model, model.resize(1), model.resize(8 if name == "selection" else 2)]
        if name.endswith(("classifier", "projection", "selector", "selection"))
        or name == "discretizer"
        else [model]
    )
    method = next(
        method for method in ("predict_proba", "transform", "predict") if hasattr(model, method)
    )
    return np.concatenate([getattr(each, method)(X)[:12].ravel() for each in sized])


if __name__ == "__main__":
    directory, models = Path(__file__).parent / f"format-{FORMAT_VERSION}", create_models()
    directory.mkdir(exist_ok=True)
    for name, model in models.items():
        mpesr.save(model, directory / f"{name}.mpesr")
        (directory / f"{name}.pickle").write_bytes(pickle.dumps(model))
    np.savez(
        directory / "answers.npz",
        **{name: compute_outputs(name, model) for name, model in models.items()},
    )
