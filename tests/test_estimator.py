import numpy as np
import pytest
import sklearn
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import mpesr

ESTIMATORS = [
    mpesr.PrunedTreeClassifier(),
    mpesr.PrunedTreeClassifier(risk="entropy"),
    mpesr.PrunedTreeRegressor(),
    mpesr.MIDiscretizer(),
    mpesr.MIDiscretizer(3, encode="onehot", min_bin_size=2),
    mpesr.WaveletPacketFeatures(),
    mpesr.WaveletPacketFeatures(3, search="additive"),
    mpesr.MIProjection(),
    mpesr.MIProjection(2, objective="pairwise"),
    mpesr.MIProjection(2, objective="fisher"),
    mpesr.MIFeatureSelector(),
    mpesr.MIFeatureSelector(2, objective="gaussian_bound"),
]


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "estimator", [each for each in ESTIMATORS if hasattr(each, "transform")], ids=repr
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_transformers_name_their_output(estimator):
    for check in (
        "transformer_get_feature_names_out",
        "transformer_get_feature_names_out_pandas",
        "set_output_transform_pandas",
        "set_output_transform_polars",
    ):
        getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


def test_copies_do_not_share_set_output_config(iris):
    model = mpesr.MIProjection(2).set_output(transform="pandas").fit(*iris)
    for copy in (model.resize(1), model.compact()):
        copy.set_output(transform="default")
    assert model.transform(iris[0]).columns.tolist() == ["miprojection0", "miprojection1"]


@pytest.mark.parametrize("create_generator", [np.random.RandomState, np.random.default_rng])
def test_random_state_accepts_both_generator_types(iris, create_generator):
    def draw_samples(seed):
        tree = mpesr.PrunedTreeClassifier(cv=3, random_state=create_generator(seed)).fit(*iris)
        model = mpesr.bayes.GaussianModel.from_data(*iris)
        return tree.frontier_.cv_loss.tolist(), model.sample(2, create_generator(seed))[0].tolist()

    assert draw_samples(0) == draw_samples(0)
    assert all(
        first != second for first, second in zip(draw_samples(0), draw_samples(1), strict=True)
    )


def test_metadata_requests_are_saved(iris, tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = mpesr.PrunedTreeClassifier(3).set_fit_request(groups="site").fit(*iris)
        mpesr.save(model, tmp_path / "model")
        loaded = sklearn.clone(mpesr.load(tmp_path / "model"))
        assert loaded.get_metadata_routing().fit.requests == {
            "groups": "site",
            "sample_weight": None,
        }


def test_sample_weight_is_requested_by_default_also_after_load(iris, tmp_path):
    weights = np.where(iris[1] == 2, 0.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = mpesr.PrunedTreeClassifier(3).set_fit_request(groups="site")
        mpesr.save(model, tmp_path / "model")
        for each in (mpesr.PrunedTreeClassifier(3), mpesr.load(tmp_path / "model")):
            pipeline = make_pipeline(each).fit(*iris, sample_weight=weights)
            assert set(pipeline.predict(iris[0])) == {0, 1}


def test_select_with_weights_is_independent_of_metadata_routing(iris):
    def compute_losses():
        candidates, weights = [mpesr.MIProjection(1), "passthrough"], 1 + np.arange(150) % 3
        selection = mpesr.select(candidates, *iris, size=[1, 4], sample_weight=weights)
        return selection.frontier_.cv_loss.tolist()

    expected = compute_losses()
    with sklearn.config_context(enable_metadata_routing=True):
        assert compute_losses() == expected
