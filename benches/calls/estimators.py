"""Estimator methods, and functions that take a fitted model."""

import copy
import io
import pickle
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import tree
from sklearn.base import BaseEstimator, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder
from sklearn.utils.validation import has_fit_parameter

import mpesr
from benches.calls.tables import make_table
from benches.suites.gaussian import FastCan
from benches.suites.wavelets import compute_energies_pywt

create_mpesr_tree = partial(mpesr.PrunedTreeClassifier, alpha=0)
create_sklearn_tree = partial(tree.DecisionTreeClassifier, random_state=0)
create_forest = partial(RandomForestClassifier, 10, n_jobs=-1, random_state=0)
create_qda = partial(QuadraticDiscriminantAnalysis, reg_param=1e-3, tol=0)
create_fisher_projection = partial(mpesr.MIProjection, 1, objective="fisher")


class ColumnTrees(BaseEstimator):
    """Supervised binning with one scikit-learn tree per column."""

    def fit(self, X, y, sample_weight=None):
        model = partial(create_sklearn_tree, criterion="entropy", max_leaf_nodes=8)
        return [model().fit(column[:, None], y, sample_weight) for column in np.asarray(X).T]


class PacketEnergies(BaseEstimator):
    """A uniform four-band filter bank computed with PyWavelets."""

    def fit(self, X, y):
        return self

    def transform(self, X):
        return np.log(compute_energies_pywt(np.asarray(X), level=2)[:, -4:] + 1e-12)


def prepare_fit(create_model, table_name):
    model, (X, y, weights) = create_model(), make_table(table_name)
    if isinstance(model, FastCan) or (isinstance(model, BaseEstimator) and is_regressor(model)):
        y = pd.factorize(y)[0]
    is_weighted = weights is not None and has_fit_parameter(model, "sample_weight")
    return partial(model.fit, X, y, **({"sample_weight": weights} if is_weighted else {}))


@cache
def get_fitted_model(create_model, table_name):
    return prepare_fit(create_model, table_name)()


def make_method_call(create_model, name):
    if name == "fit":
        return partial(prepare_fit, create_model)
    n_arguments = 2 if name == "score" else 1
    return lambda table_name: partial(
        getattr(get_fitted_model(create_model, table_name), name),
        *make_table(table_name)[:n_arguments],
    )


def make_call_with_data(create_model, function):
    return lambda table_name: partial(
        function, get_fitted_model(create_model, table_name), *make_table(table_name)[:2]
    )


def make_model_call(create_model, function):
    return lambda table_name: partial(function, get_fitted_model(create_model, table_name))


def create_encoded_tree():
    encoder = make_column_transformer((OrdinalEncoder(), ["text"]), remainder="passthrough")
    return make_pipeline(encoder, create_sklearn_tree(max_depth=6))


def make_mixed_frame_call(create_model, name, library):
    """Call the method `name` on the table as a frame, plus a string and a boolean column."""

    def prepare_call(table_name):
        X, y, _ = make_table(table_name)
        frame = pd.DataFrame(X).add_prefix("x")
        frame = frame.assign(
            text=[f"t{row % 7}" for row in range(len(X))], flag=frame.iloc[:, 0] > 0
        )
        frame = pl.from_pandas(frame) if library == "polars" else frame
        fit = partial(create_model().fit, frame, y)
        return fit if name == "fit" else partial(fit().predict, frame)

    return prepare_call


def make_partial_fit_call(create_model):
    def prepare_call(table_name):
        X, y, _ = make_table(table_name)
        extra = {"classes": np.unique(y)} if create_model is create_fisher_projection else {}
        return lambda: create_model().partial_fit(X, y, **extra)

    return prepare_call


def round_trip_file(dump, load, model):
    with tempfile.TemporaryDirectory() as directory:
        dump(model, Path(directory) / "model")
        return load(Path(directory) / "model")


def prepare_skops_round_trip(table_name):
    import skops.io

    load = partial(skops.io.load, trusted=["sklearn.tree._tree.Tree"])
    return partial(
        round_trip_file, skops.io.dump, load, get_fitted_model(create_sklearn_tree, table_name)
    )


def round_trip_pickle(model):
    return pickle.loads(pickle.dumps(model))


def refit_model(model, X, y):
    return type(model)(**model.get_params() | {"max_leaf_nodes": 10}).fit(X, y)


def export_sklearn_text(model, max_depth=8):
    # export_text computes the depth of truncated subtrees recursively.
    sys.setrecursionlimit(100_000)
    return tree.export_text(model, max_depth=max_depth, show_weights=True)


def make_render_call(draw):
    def run_trial(model):
        figure = FigureCanvasAgg(Figure()).figure
        draw(model, figure.add_subplot())
        figure.savefig(io.BytesIO())

    return run_trial


def prepare_select(table_name):
    X, y, _ = make_table(table_name)
    return partial(mpesr.select, [PCA(k) for k in (1, 2, 3)], X, y, size=[1, 2, 3])


def prepare_grid_search(table_name):
    search = GridSearchCV(make_pipeline(PCA(), create_qda()), {"pca__n_components": [1, 2, 3]})
    return partial(search.fit, *make_table(table_name)[:2])


ESTIMATOR_PAIRS = {
    "tree": (
        create_mpesr_tree,
        create_sklearn_tree,
        ["fit", "predict", "predict_proba", "apply", "score"],
    ),
    "regression tree": (
        partial(mpesr.PrunedTreeRegressor, alpha=0),
        tree.DecisionTreeRegressor,
        ["fit", "predict"],
    ),
    "fisher projection": (
        create_fisher_projection,
        partial(LinearDiscriminantAnalysis, n_components=1),
        ["fit", "transform", "predict", "predict_proba"],
    ),
    "projection": (
        partial(mpesr.MIProjection, 3, objective="gaussian_bound"),
        lambda: make_pipeline(PCA(3), create_qda()),
        ["predict"],
    ),
    "fisher selector": (
        partial(mpesr.MIFeatureSelector, 3, objective="fisher"),
        partial(FastCan, 3),
        ["fit"],
    ),
    "selector": (
        partial(mpesr.MIFeatureSelector, 3, objective="gaussian_bound"),
        partial(SelectKBest, k=3),
        ["transform"],
    ),
    "discretizer": (
        partial(mpesr.MIDiscretizer, 8),
        partial(KBinsDiscretizer, 8, encode="ordinal"),
        ["transform"],
    ),
    "discretizer, against trees,": (partial(mpesr.MIDiscretizer, 8), ColumnTrees, ["fit"]),
    "one-hot discretizer": (
        partial(mpesr.MIDiscretizer, 4, encode="onehot"),
        partial(KBinsDiscretizer, 4, encode="onehot-dense"),
        ["transform"],
    ),
    "filter bank": (partial(mpesr.WaveletPacketFeatures, 4), PacketEnergies, ["transform"]),
}
CALLS = (
    {
        f"{name} {method_name}": (
            make_method_call(mpesr_factory, method_name),
            make_method_call(peer_factory, method_name),
        )
        for name, (mpesr_factory, peer_factory, methods) in ESTIMATOR_PAIRS.items()
        for method_name in methods
    }
    | {
        f"mixed {library} frame, tree {name}": (
            make_mixed_frame_call(partial(create_mpesr_tree, max_depth=6), name, library),
            make_mixed_frame_call(create_encoded_tree, name, library),
        )
        for library in ("pandas", "polars")
        for name in ("fit", "predict")
    }
    | {
        "partial_fit, against IncrementalPCA": (
            make_partial_fit_call(create_fisher_projection),
            make_partial_fit_call(partial(IncrementalPCA, 1)),
        ),
        "feature_importances_": (
            make_model_call(create_mpesr_tree, lambda model: model.feature_importances_),
            make_model_call(create_sklearn_tree, lambda model: model.feature_importances_),
        ),
        "resize, against a refit": (
            make_model_call(create_mpesr_tree, lambda model: model.resize(10)),
            make_call_with_data(create_sklearn_tree, refit_model),
        ),
        "compact, against deepcopy": (
            make_model_call(create_mpesr_tree, lambda model: model.compact()),
            make_model_call(create_sklearn_tree, copy.deepcopy),
        ),
        "prune a tree, against a refit": (
            make_model_call(create_sklearn_tree, partial(mpesr.prune, n_leaves=10)),
            make_call_with_data(create_sklearn_tree, refit_model),
        ),
        "prune a forest, against a refit": (
            make_model_call(create_forest, partial(mpesr.prune, n_leaves=100)),
            make_call_with_data(create_forest, refit_model),
        ),
        "pruning_frontier, against a refit": (
            make_model_call(create_sklearn_tree, mpesr.pruning_frontier),
            make_call_with_data(create_sklearn_tree, refit_model),
        ),
        "from_sklearn and to_sklearn, against a refit": (
            make_model_call(
                create_sklearn_tree,
                lambda model: mpesr.DecisionTree.from_sklearn(model).to_sklearn(),
            ),
            make_call_with_data(create_sklearn_tree, refit_model),
        ),
        "to_text": (
            make_model_call(create_mpesr_tree, lambda model: model.tree_.to_text(8)),
            make_model_call(create_sklearn_tree, export_sklearn_text),
        ),
        "tree plot": (
            make_model_call(
                create_mpesr_tree,
                make_render_call(lambda model, ax: model.tree_.plot(ax, max_depth=3)),
            ),
            make_model_call(
                create_sklearn_tree,
                make_render_call(lambda model, ax: tree.plot_tree(model, max_depth=3, ax=ax)),
            ),
        ),
        "save and load, against skops": (
            make_model_call(create_mpesr_tree, partial(round_trip_file, mpesr.save, mpesr.load)),
            prepare_skops_round_trip,
        ),
        "save and load when compact, against skops": (
            make_model_call(
                create_mpesr_tree,
                lambda model: round_trip_file(mpesr.save, mpesr.load, model.compact()),
            ),
            prepare_skops_round_trip,
        ),
        "pickle": (
            make_model_call(create_mpesr_tree, round_trip_pickle),
            make_model_call(create_sklearn_tree, round_trip_pickle),
        ),
        "select, against GridSearchCV": (prepare_select, prepare_grid_search),
    }
)
