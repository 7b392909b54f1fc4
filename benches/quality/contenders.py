"""The contenders. Each maps a `Split` to its test metrics, by the name of the result's row.

Each imports its own library, because imodels and mpesr need different versions of scikit-learn.
"""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benches.peers import rpart
from benches.quality.metrics import compute_metrics

LEAF_COUNTS = (4, 8, 16, 32)
TREE_GRID = {"max_leaf_nodes": [4, 8, 16, 32, 64, 128, None], "min_samples_leaf": [1, 5, 20]}


def evaluate_model(model, split):
    model.fit(split.X, split.y)
    predictions = model.predict(split.X_test)
    if split.is_regression:
        return compute_metrics(split, predictions)
    return compute_metrics(split, model.predict_proba(split.X_test), predictions)


def evaluate_mpesr_trees(split):
    import mpesr

    if split.is_regression:
        default = mpesr.PrunedTreeRegressor
        paper = partial(default, smoothing=0, rule="min")
    else:
        default = mpesr.PrunedTreeClassifier
        paper = partial(default, risk="error", rule="min")
    models = {"default": default(), "paper": paper()}
    for leaf_count in LEAF_COUNTS:
        models[f"default, {leaf_count} leaves"] = default(leaf_count)
        models[f"paper, {leaf_count} leaves"] = paper(leaf_count)
    return {name: evaluate_model(model, split) for name, model in models.items()}


def evaluate_rpart(split):
    rpart.check_installed()
    return {
        f"rpart, minsplit={min_split}": compute_metrics(
            split, rpart.predict_pruned_tree(*split, min_split)
        )
        for min_split in (2, 20)
    }


def transform_split(transformer, split):
    X = transformer.fit_transform(split.X, split.y)
    return split._replace(X=X, X_test=transformer.transform(split.X_test))


def encode_text_columns(split):
    """The regression tables have hundreds of categories, which suit target encoding."""
    if split.is_regression:
        encoder = TargetEncoder(target_type="continuous", cv=KFold(shuffle=True, random_state=0))
    else:
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    transformer = make_column_transformer((encoder, split.text_columns), remainder="passthrough")
    return transform_split(transformer, split)


def create_sklearn_tree(split, **options):
    tree_class = DecisionTreeRegressor if split.is_regression else DecisionTreeClassifier
    return tree_class(random_state=0, **options)


def evaluate_tuned_sklearn_tree(split):
    """Search TREE_GRID with five folds, and refit the best tree for each metric."""
    scorers = {"error": "accuracy", "Brier": "neg_brier_score"}
    if split.is_regression:
        scorers = {"squared error": "neg_mean_squared_error"}
    tree, split = create_sklearn_tree(split), encode_text_columns(split)
    search = GridSearchCV(tree, TREE_GRID, scoring=scorers, refit=False, error_score="raise")
    results = search.fit(split.X, split.y).cv_results_
    return {
        f"scikit-learn, tuned for {metric}": evaluate_model(
            clone(tree).set_params(**results["params"][np.argmax(results[f"mean_test_{metric}"])]),
            split,
        )
        for metric in scorers
    }


def evaluate_hierarchical_shrinkage(split):
    """imodels validates the shrinkage, but not the tree's size, which is 20 leaves by default."""
    from imodels import HSTreeClassifierCV, HSTreeRegressorCV

    model_class = HSTreeRegressorCV if split.is_regression else HSTreeClassifierCV
    split = transform_split(SimpleImputer(add_indicator=True), encode_text_columns(split))
    return {
        f"imodels, {size}": evaluate_model(
            model_class(create_sklearn_tree(split, max_leaf_nodes=leaf_count)), split
        )
        for size, leaf_count in [("20 leaves", 20), ("full tree", None)]
    }


def evaluate_encoder(encoder, split):
    return evaluate_model(make_pipeline(encoder, LogisticRegression(max_iter=1000)), split)


def evaluate_mpesr_bins(split):
    import mpesr

    return {"mpesr": evaluate_encoder(mpesr.MIDiscretizer(encode="woe"), split)}


def evaluate_optbinning(split):
    from optbinning import BinningProcess

    process = BinningProcess(list(split.X), categorical_variables=split.text_columns)
    return {"optbinning": evaluate_encoder(process, split)}


TREE_CONTENDERS = {
    "mpesr": evaluate_mpesr_trees,
    "rpart": evaluate_rpart,
    "sklearn": evaluate_tuned_sklearn_tree,
    "imodels": evaluate_hierarchical_shrinkage,
}
BINNING_CONTENDERS = {"mpesr": evaluate_mpesr_bins, "optbinning": evaluate_optbinning}
