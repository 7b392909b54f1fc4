"""Files with valid checksums and invalid contents, as a faulty writer would leave them."""

import contextlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import mpesr
from tests.files.samples import compute_outputs

FIXTURES = sorted(Path(__file__).parent.glob("format-*/*.mpesr"))


def get_fixture_id(file):
    return f"{file.parent.name}/{file.stem}"


def load_modified(source, directory, modify_archive):
    """Apply `modify_archive(document, members)` to a copy of the file, and load the copy."""
    with zipfile.ZipFile(source) as archive:
        members = {name: bytearray(archive.read(name)) for name in archive.namelist()}
    document = json.loads(members.pop("model.json"))
    modify_archive(document, members)
    with zipfile.ZipFile(directory / "modified", "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        for name, content in members.items():
            archive.writestr(name, bytes(content))
    return mpesr.load(directory / "modified")


def replace_first_array(values):
    def modify_archive(document, members):
        np.save(stream := io.BytesIO(), values)
        members["arrays/new.npy"] = stream.getvalue()
        document["objects"].insert(-1, {"array": ["arrays/new.npy", values.shape]})
        get_model_fields(document)["left"] = {"ref": len(document["objects"]) - 2}

    return modify_archive


def get_model_fields(document):
    return document["objects"][-1]["object"][1]


@pytest.mark.parametrize(
    ("modify_archive", "message"),
    [
        (lambda document, _: document.update(format=99), "version 99.*upgrade"),
        (replace_first_array(np.array([0, -1, -1])), "root|cycle"),
        (replace_first_array(np.array([1.0, -1, -1])), "'left' of 'tree' has the wrong type"),
        (replace_first_array(np.array([1, -1, -1], object)), "dtype object"),
        (lambda document, _: document["objects"].append({"splitter": ["eval", {}]}), "is damaged"),
        (lambda document, _: get_model_fields(document).update(prune=0), "'prune' .* is unknown"),
        (lambda document, _: get_model_fields(document).pop("left"), "'left' .* is missing"),
    ],
)
def test_error_names_the_invalid_part(modify_archive, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load_modified(Path(__file__).parent / "format-2/tree.mpesr", tmp_path, modify_archive)


def test_format_1_array_of_wrong_dtype_raises(tmp_path):
    def modify_archive(document, _):
        document["objects"][0]["array"][0] = "<f8"

    with pytest.raises(ValueError, match="'left' of 'tree' has the wrong type"):
        load_modified(Path(__file__).parent / "format-1/tree.mpesr", tmp_path, modify_archive)


def test_schema_in_place_of_a_sequence_raises(tmp_path):
    def modify_archive(document, _):
        schema = [
            "feature_schema",
            {"n_features": 1, "names": None, "typed_features": {"dict": []}},
        ]
        document["objects"].append({"tuple": {"object": schema}})

    with pytest.raises(ValueError, match=r"is damaged.*not iterable"):
        load_modified(Path(__file__).parent / "format-2/tree.mpesr", tmp_path, modify_archive)


def iterate_entries(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iterate_entries(node[key])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", FIXTURES, ids=get_fixture_id)
def test_random_modifications_never_panic(file, tmp_path):
    """A Rust panic is a BaseException, so it is not suppressed."""
    rng, error_count = np.random.default_rng(0), 0

    def modify_archive(document, members):
        if rng.random() < 0.5:
            content = members[rng.choice(list(members))]
            content[-1 - rng.integers(len(content)) // 2] = rng.choice([0, 1, 3, 0x7F, 0xFF])
        else:
            node, key = (entries := list(iterate_entries(document)))[rng.integers(len(entries))]
            values = [0, -1, 7, 2**40, None, "x", [], {"ref": int(rng.integers(9))}]
            node[key] = values[rng.integers(len(values))]

    for _ in range(60):
        try:
            model = load_modified(file, tmp_path, modify_archive)
        except ValueError:
            error_count += 1
            continue
        with contextlib.suppress(Exception):
            compute_outputs(file.stem, model)
    assert error_count >= 10
