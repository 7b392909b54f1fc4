"""The format 1 migration of MIDiscretizer, and the checks of its stored state."""

import datetime
import pickle
from copy import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mpesr
from mpesr._serialization import from_state, to_state
from mpesr._serialization.format1.bins import migrate_discretizer

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "files" / "format-1"


def load_format_1(filename):
    path = FORMAT_1_DIRECTORY / filename
    return mpesr.load(path) if path.suffix == ".mpesr" else pickle.loads(path.read_bytes())


@pytest.mark.parametrize("suffix", ["mpesr", "pickle"])
def test_format_1_keeps_unseen_category_out_of_single_bin(suffix, tmp_path):
    X = pd.DataFrame({"size": 0.0, "kind": ["a", "unseen"], "day": datetime.date(2020, 1, 1)})
    compacted = load_format_1(f"compact_discretizer.{suffix}")
    assert compacted.transform(X)[
        :, list(compacted.get_feature_names_out()).index("kind_0")
    ].tolist() == [1, 0]

    mpesr.save(load_format_1(f"discretizer.{suffix}"), tmp_path / "model.mpesr")
    resized = mpesr.load(tmp_path / "model.mpesr").resize(1).set_params(encode="ordinal")
    assert resized.transform(X)[:, 1].tolist() == [0, 1]
    assert resized.compact().transform(X)[:, 1].tolist() == [0, 1]


def test_format_1_array_of_wrong_dtype_raises():
    bins = {
        "cuts": np.zeros(0, np.float32),
        "bin_of": np.arange(3, dtype=np.uint16),
        "counts": np.ones((3, 2)),
    }
    with pytest.raises(ValueError, match="'cuts' of 'column_bins' has the wrong type"):
        migrate_discretizer({"_bins_": [bins]})


@pytest.mark.parametrize(
    ("record_name", "key", "corrupt", "message"),
    [
        ("bins", "cuts", lambda cuts: cuts[1:], "cuts has shape"),
        ("bins", "cell_bins", lambda bins: bins + 1, "cell_bins has 5"),
        ("path", "cuts", lambda cuts: cuts[1:], "cuts has shape"),
        ("path", "information", lambda values: values[1:], "groupings has shape"),
        ("path", "groupings", lambda bins: bins + 3, "grouping of size 1"),
        ("model", "columns", lambda columns: columns[1:], "information has shape"),
    ],
)
def test_inconsistent_record_raises(iris, record_name, key, corrupt, message):
    fit = to_state(mpesr.MIDiscretizer(3).fit(*iris))[1]["fit"]
    records = {"model": fit.model, "bins": fit.model.columns[0], "path": fit.candidates.paths[0]}
    tag, fields = to_state(records[record_name])
    with pytest.raises(ValueError, match=message):
        from_state(tag, fields | {key: corrupt(fields[key])})


def test_bins_that_contradict_classes_raise(iris):
    tag, fields = to_state(mpesr.MIDiscretizer(3).fit(*iris))
    with pytest.raises(ValueError, match="4 columns and 2 classes"):
        from_state(tag, fields | {"fit": replace(fields["fit"], classes=np.arange(2))})


@pytest.mark.parametrize("size", [1, 2])
def test_format_1_woe_adds_half_to_each_count_after_resize(size):
    model = load_format_1("discretizer.mpesr").resize(size)
    for bins in to_state(model)[1]["fit"].model.columns:
        counts = bins.bin_counts[: bins.output_bin_count] + 0.5
        fractions = counts / counts.sum(axis=0)
        expected = np.log(fractions[:, 0] / fractions[:, -1])
        assert bins.compute_woe()[: len(expected)] == pytest.approx(expected)
