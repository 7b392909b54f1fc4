import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

from mpesr._data.schema import FeatureSchema
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection.folds import FoldOptions, create_folds

LABELS = np.repeat([0, 1, 2], [60, 37, 3]).astype(np.uint16)


def split_rows(cv, weights=None, groups=None):
    X = np.arange(100.0)[:, None]
    data = TrainingSet(FeatureSchema(1), X, LABELS, weights, np.arange(3))
    return create_folds(FoldOptions(cv, 5, 0), data, (X, LABELS, groups))[1]


def test_sorted_rows_are_shuffled_and_stratified():
    folds = split_rows(10)
    counts = np.array([np.bincount(LABELS[test], minlength=3) for _, test in folds])
    assert np.ptp(counts, axis=0).max() == 1
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(100))
    assert all(sorted([*train, *test]) == list(range(100)) for train, test in folds)
    assert len(set(np.diff(folds[0].test))) > 2


@pytest.mark.parametrize("cv", [5, 50, GroupKFold(3)])
def test_no_group_spans_train_and_test(cv):
    groups = np.array([f"patient {row // 5}" for row in range(100)])
    for train, test in split_rows(cv, groups=groups):
        assert not set(groups[train]) & set(groups[test])
        assert cv != 5 or {0, 1} <= set(LABELS[test])


def test_rows_of_zero_weight_are_in_no_fold():
    assert all(
        row % 2 for fold in split_rows(4, np.arange(100.0) % 2) for part in fold for row in part
    )


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (1, None, "at least 2"),
        ("ten", None, "cv must"),
        ([], None, "no fold"),
        ([([0], [100])], None, "indices"),
        (3, [7] * 100, "2 groups"),
        (3, [1, 2], "groups has 2"),
    ],
)
def test_invalid_cv_raises(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        split_rows(cv, groups=groups)
