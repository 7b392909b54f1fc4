"""Synthetic tables: one tiny, and large ones with extreme shapes or value distributions."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

#: (n_rows, n_features, n_classes) by table name.
TABLE_SHAPES = {
    "tiny": (60, 4, 2),
    "wide": (300, 5000, 3),
    "many classes": (20_000, 20, 200),
    "mostly zero": (30_000, 100, 2),
    "tied": (200_000, 12, 4),
    "weighted": (50_000, 20, 3),
    "frame": (50_000, 40, 3),
}


#: Only for the calls whose peers read sparse matrices.
SPARSE = "sparse"


def make_word_counts(n_rows=20_000, n_features=20_000, n_words=60):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 5
    is_class_specific = rng.random((n_rows, n_words)) < 0.2
    words = (rng.zipf(1.3, (n_rows, n_words)) + 7 * y[:, None] * is_class_specific) % n_features
    coordinates = np.arange(n_rows, dtype=np.int32).repeat(n_words), words.ravel().astype(np.int32)
    return (
        sparse.csr_array((np.ones(words.size, np.float32), coordinates), (n_rows, n_features)),
        y,
        None,
    )


@cache
def make_table(table_name):
    if table_name == SPARSE:
        return make_word_counts()
    n_rows, n_features, n_classes = TABLE_SHAPES[table_name]
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_classes, n_features))[y] / 2
    if table_name == "mostly zero":
        X *= rng.random(X.shape) < 0.03
    elif table_name == "tied":
        X = X.round().astype(np.int32)
    elif table_name == "frame":
        X, y = pd.DataFrame(X).add_prefix("x"), pd.Series(y).map("class {}".format)
    return X, y, rng.random(n_rows) if table_name == "weighted" else None
