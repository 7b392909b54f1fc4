import datetime
import os
import pickle
import pickletools
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.metadata_routing import get_routing_for_object

import mpesr
from benches.data import make_waveform
from mpesr._serialization import FORMAT_VERSION
from tests.files.samples import LABELS, NUMBERS, compute_outputs, create_models

MODELS = create_models()
FIXTURES = sorted(Path(__file__).parent.glob("format-*/*.mpesr"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mpesr"


def save_and_load(model, path):
    mpesr.save(model, path)
    return mpesr.load(path)


@pytest.mark.parametrize("name", MODELS)
def test_file_and_pickle_round_trip(name, path):
    model = MODELS[name]
    for copy in (save_and_load(model, path), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(compute_outputs(name, copy), compute_outputs(name, model))
        assert repr(copy) == repr(model)
    first = path.read_bytes()
    mpesr.save(mpesr.load(path), path)
    assert path.read_bytes() == first


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator Pipeline")
@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_files_of_every_format_version_open(file):
    with np.load(file.parent / "answers.npz") as expected:
        for model in (mpesr.load(file), pickle.loads(file.with_suffix(".pickle").read_bytes())):
            assert compute_outputs(file.stem, model) == pytest.approx(expected[file.stem], rel=1e-9)


def test_format_1_result_tuples_open():
    file = Path(__file__).parent / "format-1/results/bounds_and_estimate.pickle"
    bounds, estimate = pickle.loads(file.read_bytes())
    assert (bounds.lower, bounds.upper, estimate, estimate.standard_error) == (
        0.125,
        0.25,
        0.5,
        0.125,
    )


def test_format_1_metadata_requests_still_route():
    file = Path(__file__).parent / "format-1/routed.mpesr"
    for model in (mpesr.load(file), pickle.loads(file.with_suffix(".pickle").read_bytes())):
        routing = get_routing_for_object(clone(model))
        assert routing.score.requests == {"sample_weight": "test_weight"}
        assert routing.fit.requests["sample_weight"] is True


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_save_keeps_mode_and_group(path):
    mpesr.save(MODELS["tree"], path)
    group = 12345 if os.geteuid() == 0 else os.getgroups()[-1]
    os.chown(path, -1, group)
    path.chmod(0o640)
    mpesr.save(MODELS["frontier"], path)
    assert (path.stat().st_gid, path.stat().st_mode & 0o777) == (group, 0o640)


def test_save_refuses_read_only_file_and_names_the_target(path):
    mpesr.save(MODELS["tree"], path)
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only: .*model\.mpesr'$"):
        mpesr.save(MODELS["frontier"], path)
    assert mpesr.load(path).n_leaves == 2
    with pytest.raises(FileNotFoundError, match=r"other\.mpesr'$"):
        mpesr.save(MODELS["frontier"], path.parent / "absent" / "other.mpesr")


def test_current_format_has_fixtures():
    assert {
        file.stem for file in FIXTURES if file.parent.name == f"format-{FORMAT_VERSION}"
    } == set(MODELS)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.KFold(3, shuffle=True, random_state=np.random.RandomState(1)),
        model_selection.ShuffleSplit(2, test_size=0.3, random_state=np.int64(0)),
        model_selection.PredefinedSplit(np.arange(60) % 3),
        model_selection.TimeSeriesSplit(3, gap=1),
        model_selection.LeaveOneOut(),
        [(range(40), pd.Index(np.arange(40, 60)))],
    ],
)
def test_splitters_round_trip(cv, path):
    model = mpesr.PrunedTreeClassifier(cv=cv)
    first, second = (
        clone(each).fit(NUMBERS, LABELS).frontier_ for each in (model, save_and_load(model, path))
    )
    assert np.array_equal(first.cv_loss, second.cv_loss)


@pytest.mark.parametrize(
    "pair",
    [
        (b"a", b"b"),
        (False, True),
        (Decimal(1), Decimal(2)),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
        (2**70, 2**71),
        ("\ud800", "é"),
    ],
)
def test_labels_of_any_type_round_trip(pair, path):
    y = np.array(pair, object)[(LABELS == "low").astype(int)]
    assert (
        save_and_load(mpesr.PrunedTreeClassifier(alpha=0).fit(NUMBERS, y), path)
        .predict(NUMBERS)
        .tolist()
        == y.tolist()
    )


def test_imported_and_distributed_trees_round_trip(path):
    X, y = np.array([[np.nan], [np.nan], [1], [2]]), [1, 1, 0, 0]
    imported = [
        mpesr.DecisionTree.from_sklearn(model_type().fit(X, y))
        for model_type in (DecisionTreeClassifier, DecisionTreeRegressor)
    ]
    for model in [*imported, mpesr.PrunedTreeClassifier(2).fit(da.from_array(X), y)]:
        assert save_and_load(model, path).predict([[np.nan], [1e30]]).tolist() == [1, 0]
    assert (
        save_and_load(mpesr.Frontier(np.int8([1, 2]), [1, 0], best_size=np.int8(2)), path).best_size
        == 2
    )


def test_unsupported_object_raises_and_keeps_existing_file(path):
    class Folds(model_selection.KFold):
        pass

    mpesr.save(MODELS["tree"], path)
    with pytest.raises(TypeError, match=r"'cv': .* Folds"):
        mpesr.save(mpesr.MIProjection(cv=Folds()), path)
    with pytest.raises(TypeError, match="not DecisionTreeClassifier"):
        mpesr.save(DecisionTreeClassifier(), path)
    assert list(path.parent.iterdir()) == [path]
    assert mpesr.load(path).n_leaves == 2


def test_a_compact_tree_is_small(path):
    X, y = make_waveform(30_000)
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(city=[f"city {row % 9000}" for row in range(len(X))])
    )
    model = mpesr.PrunedTreeClassifier(12).fit(frame, y).compact()
    mpesr.save(model, path)
    assert max(path.stat().st_size, len(pickle.dumps(model))) < 20_000


def test_killed_writer_keeps_existing_file(path):
    mpesr.save(MODELS["tree"], path)
    script = f"""
import zipfile, mpesr
zipfile.ZipFile.close = lambda archive: (archive.fp.flush(), print(flush=True), input())
mpesr.save(mpesr.Frontier(range(1, 9999), range(1, 9999)), {str(path)!r})
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        assert writer.stdout.readline()
        writer.kill()
    assert len(list(path.parent.iterdir())) == 2
    assert mpesr.load(path).n_leaves == 2


def test_truncation_and_bit_flips_raise_or_change_nothing(path):
    mpesr.save(MODELS["classifier"], path)
    content, rng, error_count = path.read_bytes(), np.random.default_rng(0), 0
    for offset in [*rng.integers(0, len(content), 150), *range(len(content) - 150, len(content))]:
        path.write_bytes(content[:offset])
        with pytest.raises(ValueError, match="is damaged"):
            mpesr.load(path)
        path.write_bytes(
            content[:offset] + bytes([content[offset] ^ 1 << offset % 8]) + content[offset + 1 :]
        )
        try:
            loaded = mpesr.load(path)
        except ValueError:
            error_count += 1
        else:
            assert np.array_equal(
                compute_outputs("classifier", loaded),
                compute_outputs("classifier", MODELS["classifier"]),
            )
    assert error_count > 150


@pytest.mark.parametrize("name", MODELS)
def test_files_and_pickles_name_no_private_module(name, path):
    mpesr.save(MODELS[name], path)
    with zipfile.ZipFile(path) as archive:
        assert b"mpesr" not in archive.read("model.json")
    strings = [argument for _, argument, _ in pickletools.genops(pickle.dumps(MODELS[name]))]
    assert {each for each in strings if isinstance(each, str) and "mpesr" in each} == {"mpesr"}


def test_arrays_are_npy_members(path):
    mpesr.save(mpesr.Frontier([1, 2], [0.5, 0.25]), path)
    with np.load(path) as archive:
        assert archive["arrays/1.npy"].tolist() == [0.5, 0.25]


class AnnotatedTree(mpesr.PrunedTreeClassifier):
    def fit(self, X, y):
        self.row_count_ = len(X)
        return super().fit(X, y)


def test_pickle_keeps_a_subclass_and_its_attributes():
    model = AnnotatedTree(3).fit(NUMBERS, LABELS)
    restored = pickle.loads(pickle.dumps(model))
    assert (type(restored), restored.row_count_) == (AnnotatedTree, 60)
    assert restored.score(NUMBERS, LABELS) == model.score(NUMBERS, LABELS)


@pytest.mark.parametrize(
    "cv", [[(np.arange(40), np.arange(40, 60))], model_selection.PredefinedSplit(np.arange(60) % 3)]
)
def test_compact_drops_row_indices(cv):
    model = mpesr.PrunedTreeClassifier(cv=cv).fit(NUMBERS, LABELS)
    assert model.compact().cv == mpesr.PrunedTreeClassifier().cv
    assert model.cv is cv


def test_labelled_parameters_keep_their_labels(path):
    labels = ["low", "high"]
    loss = pd.DataFrame([[0, 9], [1, 0]], labels, labels)
    model = mpesr.PrunedTreeClassifier(2, loss=loss, class_weight=pd.Series([3, 1], labels))
    expected, actual = (
        each.fit(NUMBERS, LABELS).frontier_.risk
        for each in (clone(model), save_and_load(model, path))
    )
    assert np.array_equal(actual, expected)
