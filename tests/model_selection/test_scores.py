import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

import mpesr


@pytest.mark.parametrize("names", [[0, 1, 2], [0.0, 1.0, 2.0], ["a", "bb", "c"]])
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pd.Categorical])
def test_accuracy_matches_sklearn_with_unseen_class(iris, names, container):
    X, y, weights = iris[0], np.array(names)[iris[1]], np.arange(150) % 4
    model = mpesr.PrunedTreeClassifier(2).fit(X[:100, :1], y[:100])
    expected = accuracy_score(y, model.predict(X[:, :1]), sample_weight=weights)
    assert 0.3 < expected < 0.67
    assert model.score(X[:, :1], container(y.tolist()), weights) == pytest.approx(expected)


def test_labels_of_another_type_are_refused(iris):
    with pytest.raises(ValueError, match="y has labels such as"):
        mpesr.PrunedTreeClassifier(3).fit(*iris).score(iris[0], iris[1].astype(str))
