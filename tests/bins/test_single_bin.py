"""A column of one bin accepts every present value, and a compacted model drops its categories."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import mpesr
from mpesr import MIDiscretizer

ADDRESSES = [f"user{index}@example.org" for index in range(2000)]


@pytest.fixture(params=["text", "ordered"])
def email_data(request):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    emails = pd.Categorical(ADDRESSES, ordered=True) if request.param == "ordered" else ADDRESSES
    return pd.DataFrame({"email": emails, "score": rng.normal(size=2000) + 2 * y}), y


def read_saved_bytes(model, path):
    mpesr.save(model, path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize("encode", ["ordinal", "onehot", "woe"])
def test_unseen_category_goes_to_single_bin(email_data, encode):
    X, y = email_data
    X.loc[np.flatnonzero(y)[:100], "email"] = None
    model = MIDiscretizer(2, encode=encode).fit(X, y).resize([1, 2])
    rows = pd.DataFrame({"email": [X["email"].dropna().iloc[0], "unseen", None], "score": 0.0})
    seen, unseen, missing = output = model.transform(rows)
    assert np.array_equal(unseen, seen)
    assert missing[0] != seen[0]
    assert np.array_equal(model.compact().transform(rows), output)


def test_category_of_zero_weight_goes_to_single_bin():
    X = pd.DataFrame({"kind": ["a", "b", "c"]})
    model = MIDiscretizer(1).fit(X, [0, 1, 1], sample_weight=[1, 1, 0])
    assert model.transform(X)[:, 0].tolist() == [0, 0, 0]
    assert model.cuts_ == [[["a", "b", "c"]]]


def test_compacted_model_stores_no_category_of_single_bin(email_data, tmp_path):
    X, y = email_data
    model, path = MIDiscretizer(max_bins=3).fit(X, y), tmp_path / "model.mpesr"
    assert model.n_bins_[0] == 1
    assert read_saved_bytes(model, path).count(b"@example.org") >= 2000
    assert b"@example.org" not in read_saved_bytes(model.compact(), path)
    assert b"@example.org" not in pickle.dumps(model.compact())
    assert np.array_equal(mpesr.load(path).transform(X), model.transform(X))


def test_compacted_single_bin_has_table_cuts_and_plot(email_data):
    X, y = email_data
    model = MIDiscretizer([1, 2]).fit(X, y).compact()
    assert [(row["values"], row["rows"]) for row in model.table("email")] == [("any value", 2000)]
    assert list(model.cuts_[0]) == ([] if X["email"].dtype == "category" else [[]])
    assert model.plot("email").get_yticklabels()[0].get_text() == "any value  (2,000)"
