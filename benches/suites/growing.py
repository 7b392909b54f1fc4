"""Growing a full tree and a capped tree, the default fit, and prediction."""

from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import mpesr
from benches import data
from benches.case import Case, Trial
from benches.evaluation import format_error, load_unsplit, load_with_test_set, make_fit_contender
from benches.peers import rpart, ydf


def make_intelex_contender(regression, binned):
    def create_trial(X, *rest):
        from sklearnex.ensemble import RandomForestClassifier, RandomForestRegressor

        forest_class = RandomForestRegressor if regression else RandomForestClassifier
        bin_parameters = {} if binned else {"max_bins": len(X), "min_bin_size": 1}
        return make_fit_contender(
            partial(
                forest_class, 1, bootstrap=False, max_features=None, n_jobs=-1, **bin_parameters
            )
        )(X, *rest)

    return create_trial


def make_growth_contenders(regression):
    mpesr_class = mpesr.PrunedTreeRegressor if regression else mpesr.PrunedTreeClassifier
    return {
        "mpesr": make_fit_contender(partial(mpesr_class, alpha=0)),
        "scikit-learn-intelex, binned": make_intelex_contender(regression, True),
        "scikit-learn-intelex, exact": make_intelex_contender(regression, False),
        "YDF": make_fit_contender(partial(ydf.Cart, regression)),
        "scikit-learn": make_fit_contender(
            DecisionTreeRegressor if regression else DecisionTreeClassifier
        ),
    }


def create_lightgbm(regression, leaf_count):
    from lightgbm import LGBMClassifier, LGBMRegressor

    model_class = LGBMRegressor if regression else LGBMClassifier
    return model_class(
        n_estimators=1, learning_rate=1, num_leaves=leaf_count, n_jobs=-1, verbose=-1
    )


def create_xgboost(regression, leaf_count):
    from xgboost import XGBClassifier, XGBRegressor

    model_class = XGBRegressor if regression else XGBClassifier
    return model_class(
        n_estimators=1,
        learning_rate=1,
        max_leaves=leaf_count,
        max_depth=0,
        grow_policy="lossguide",
        tree_method="hist",
        n_jobs=-1,
    )


def make_capped_contenders(regression, leaf_count):
    """The peers run one boosting round, which is one tree per class for more than two classes."""
    mpesr_class = mpesr.PrunedTreeRegressor if regression else mpesr.PrunedTreeClassifier
    boosting_class = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    factories = {
        "mpesr": partial(mpesr_class, n_leaves=leaf_count, max_leaves=leaf_count),
        "HistGradientBoosting": partial(
            boosting_class,
            max_iter=1,
            learning_rate=1,
            max_leaf_nodes=leaf_count,
            early_stopping=False,
        ),
        "LightGBM": partial(create_lightgbm, regression, leaf_count),
        "XGBoost": partial(create_xgboost, regression, leaf_count),
    }
    return {name: make_fit_contender(factory) for name, factory in factories.items()}


def create_rpart_trial(*inputs):
    rpart.check_installed()
    return Trial(
        partial(rpart.fit_pruned_tree, *inputs),
        lambda result: "error {:.2%}, {} leaves".format(*result),
    )


class AlphaSearch:
    """Grid search over `ccp_alpha`, with one fit per alpha and fold."""

    def fit(self, X, y):
        tree = DecisionTreeClassifier(random_state=0)
        alphas = np.unique(tree.cost_complexity_pruning_path(X, y).ccp_alphas.clip(0))
        return GridSearchCV(tree, {"ccp_alpha": alphas}, cv=10, n_jobs=-1).fit(X, y)


def make_predict_contender(create_model):
    def create_trial(X, y, X_test, y_test):
        model = create_model().fit(X, y)
        X_new = data.make_waveform(1_000_000, seed=2)[0]
        return Trial(
            lambda: model.predict(X_new), lambda _: f"test {format_error(model, X_test, y_test)}"
        )

    return create_trial


def generate_cases():
    for name in [
        "letter",
        "spam",
        "waveform-1e5",
        "waveform-1e6",
        "fashion",
        "friedman-1e4",
        "friedman-1e5",
        "friedman-1e6",
    ]:
        yield Case(
            f"full tree, {name}",
            partial(load_unsplit, name),
            make_growth_contenders("friedman" in name),
        )
    for name in [
        "spam",
        "waveform-1e4",
        "waveform-1e5",
        "waveform-1e6",
        "waveform-1e7",
        "binary_waveform-1e5",
        "binary_waveform-1e6",
        "fashion",
        "friedman-1e5",
        "friedman-1e6",
    ]:
        for leaf_count in (8, 64):
            yield Case(
                f"capped tree, {name}, {leaf_count} leaves",
                partial(load_with_test_set, name),
                make_capped_contenders("friedman" in name, leaf_count),
            )
    for name in ["letter", "spam", "waveform-1e5", "waveform-1e6", "fashion"]:
        contenders = {
            "mpesr": make_fit_contender(mpesr.PrunedTreeClassifier, "n_leaves_"),
            "rpart": create_rpart_trial,
        }
        if name == "spam":
            contenders["scikit-learn, grid of alphas"] = make_fit_contender(AlphaSearch)
        yield Case(f"default fit, {name}", partial(load_unsplit, name), contenders)
    yield Case(
        "predict a million rows, full tree of waveform-1e6",
        partial(load_unsplit, "waveform-1e6"),
        {
            "mpesr": make_predict_contender(partial(mpesr.PrunedTreeClassifier, alpha=0)),
            "scikit-learn": make_predict_contender(DecisionTreeClassifier),
        },
    )
