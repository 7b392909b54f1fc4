"""Projections and subsets. Time is on one split; quality is the mean test error over several.

One fixed Gaussian classifier follows every transformer.
"""

import contextlib
import io
from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mpesr
from benches import data
from benches.baselines.gaussian import evaluate_objective
from benches.case import Case, Trial
from benches.evaluation import load_unsplit, make_fit_contender, split_train_test
from benches.peers import batched_numpy
from benches.peers.sqfa import Sqfa

DATASETS = ["letter", "satellite", "vehicle", "phoneme", "zip", "spam", "digits"]


def create_classifier():
    return make_pipeline(StandardScaler(), QuadraticDiscriminantAnalysis(reg_param=1e-3, tol=0))


def load_splits(name, n_splits):
    X, y = data.load_dataset(name)
    return ([split_train_test(X.astype(float), y, seed) for seed in range(n_splits)],)


def make_scored_contender(create_model, is_classifier=False):
    """Return a contender that fits `create_model(n_classes)` and reports the mean test error."""

    def create_trial(splits):
        def fit_model(X, y, *_):
            with contextlib.redirect_stdout(io.StringIO()):
                return create_model(y.max() + 1).fit(X, y)

        def compute_test_error(model, X, y, X_test, y_test):
            if not is_classifier:
                X_test = model.transform(X_test)
                model = create_classifier().fit(model.transform(X), y)
            return 1 - model.score(X_test, y_test)

        def format_quality(first_model):
            errors = [
                compute_test_error(first_model, *splits[0]),
                *(compute_test_error(fit_model(*split), *split) for split in splits[1:]),
            ]
            return f"test error {np.mean(errors):.2%}"

        # Raises ImportError before the timed call if the peer is not installed.
        create_model(2)
        return Trial(partial(fit_model, *splits[0]), format_quality)

    return create_trial


class FastCan:
    def __init__(self, size):
        import fastcan

        self.model = fastcan.FastCan(size, verbose=0)

    def fit(self, X, y):
        return self.model.fit(X, np.eye(y.max() + 1)[y, 1:])


def create_tuned_qda(_):
    strengths = [1e-4, 1e-3, 1e-2, 0.1, 0.3, 0.6, 0.9]
    grids = [{"reg_param": strengths}, {"solver": ["eigen"], "shrinkage": strengths}]
    return GridSearchCV(QuadraticDiscriminantAnalysis(tol=0), grids)


def make_projection_contenders(size):
    return {
        "mpesr": make_scored_contender(lambda _: mpesr.MIProjection(size)),
        "LDA": make_scored_contender(
            lambda n_classes: LinearDiscriminantAnalysis(n_components=min(size, n_classes - 1))
        ),
        "SQFA, noise 0.01": make_scored_contender(lambda _: Sqfa(size, 0.01)),
        "SQFA, noise 0.3": make_scored_contender(lambda _: Sqfa(size, 0.3)),
        "NCA": make_scored_contender(
            lambda _: make_pipeline(
                StandardScaler(), NeighborhoodComponentsAnalysis(size, random_state=0)
            )
        ),
    }


def make_subset_contenders(size):
    return {
        "mpesr": make_scored_contender(lambda _: mpesr.MIFeatureSelector(size)),
        "mpesr, fisher": make_scored_contender(
            lambda _: mpesr.MIFeatureSelector(size, objective="fisher")
        ),
        "fastcan": make_scored_contender(lambda _: FastCan(size)),
        "SequentialFeatureSelector": make_scored_contender(
            lambda _: SequentialFeatureSelector(
                create_classifier(), n_features_to_select=size, n_jobs=-1
            )
        ),
    }


def make_objective_inputs(n_classes, n_features, size):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n_classes, n_features, 2 * n_features)) / np.sqrt(n_features)
    return (
        np.full(n_classes, 1 / n_classes),
        rng.normal(size=(n_classes, n_features)),
        factors @ factors.transpose(0, 2, 1),
        rng.normal(size=(size, n_features)),
    )


def create_objective_trial(run):
    return Trial(run, lambda result: f"{result[0]:.6f} nats")


OBJECTIVES = {
    "mpesr": lambda *a: create_objective_trial(
        partial(
            mpesr.bayes.GaussianModel(*a[:3]).information, a[3], objective="pairwise", gradient=True
        )
    ),
    "NumPy, batched": lambda *a: create_objective_trial(
        partial(batched_numpy.evaluate_pairwise, *a)
    ),
    "pure Python": lambda *a: create_objective_trial(
        partial(evaluate_objective, "pairwise", *(array.tolist() for array in a))
    ),
}


def generate_cases():
    for name in DATASETS:
        for size in (2, 4):
            yield Case(
                f"{size} components, {name}",
                partial(load_splits, name, 3),
                make_projection_contenders(size),
            )
        defaults = {
            "mpesr": make_scored_contender(lambda _: mpesr.MIProjection(), is_classifier=True),
            "LDA": make_scored_contender(
                lambda _: LinearDiscriminantAnalysis(), is_classifier=True
            ),
            "QDA, tuned": make_scored_contender(create_tuned_qda, is_classifier=True),
        }
        yield Case(f"defaults, {name}", partial(load_splits, name, 5), defaults)
        for size in (4, 8):
            yield Case(
                f"{size} features, {name}",
                partial(load_splits, name, 3),
                make_subset_contenders(size),
            )
    for name in ["satellite", "spam", "zip"]:
        yield Case(
            f"20 features, {name}", partial(load_splits, name, 1), make_subset_contenders(20)
        )
    for name, size in [("fashion", 9), ("waveform-1e6", 2)]:
        solvers = {
            f"LDA, {solver}": make_fit_contender(partial(LinearDiscriminantAnalysis, solver))
            for solver in ("eigen", "lsqr", "svd")
        }
        yield Case(
            f"fisher, {name}",
            partial(load_unsplit, name),
            {"mpesr": make_fit_contender(partial(mpesr.MIProjection, size, objective="fisher"))}
            | solvers,
        )
    for shape in [(3, 10, 2), (26, 16, 8), (10, 256, 4), (10, 256, 32), (10, 784, 16)]:
        yield Case(
            "objective: {} classes, {} columns, {} components".format(*shape),
            partial(make_objective_inputs, *shape),
            OBJECTIVES,
        )
