"""Benchmark inputs: public tables from a directory, Fashion-MNIST, and synthetic data."""

import gzip
import os
from functools import partial
from pathlib import Path

import numpy as np

FASHION_MNIST_DIRECTORY = Path("/usr/share/datasets/fashion-mnist")


class UnavailableError(Exception):
    """A required data set or peer library is not installed."""


def get_data_path(name):
    file = Path(os.environ.get("MPESR_BENCH_DATA", "data")) / name
    if not file.exists():
        raise UnavailableError(f"{file} is missing; pass --data")
    return file


def make_waveform(n_rows, seed=0, class_count=3):
    """Breiman's three-class waveform problem, whose Bayes error is about 0.14."""
    rng = np.random.default_rng(seed)
    triangles = np.maximum(6 - np.abs(np.arange(1, 22) - np.array([[11], [15], [7]])), 0)
    y = rng.integers(0, class_count, n_rows)
    X = rng.standard_normal((n_rows, 21), dtype=np.float32)
    for label, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        rows = np.flatnonzero(y == label)
        mixing_weight = rng.random(len(rows), dtype=np.float32)
        for column in range(21):
            X[rows, column] += (
                mixing_weight * triangles[first, column]
                + (1 - mixing_weight) * triangles[second, column]
            )
    return X, y


def make_friedman(n_rows, seed=0):
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(n_rows, 20, noise=1.0, random_state=seed)
    return X.astype(np.float32), y


GENERATORS = {
    "waveform": make_waveform,
    "binary_waveform": partial(make_waveform, class_count=2),
    "friedman": make_friedman,
}


def load_fashion_mnist():
    if not FASHION_MNIST_DIRECTORY.exists():
        raise UnavailableError("Debian's dataset-fashion-mnist is not installed")
    images, labels = (
        np.frombuffer(
            gzip.decompress((FASHION_MNIST_DIRECTORY / name).read_bytes()), np.uint8, offset=header
        )
        for name, header in [("train-images-idx3-ubyte.gz", 16), ("train-labels-idx1-ubyte.gz", 8)]
    )
    return images.reshape(-1, 784).astype(np.float32), labels.astype(np.int64)


def load_frame(name):
    """Return the features as a DataFrame with their original dtypes, and the labels."""
    import pandas as pd

    table = pd.read_csv(get_data_path(f"{name}.csv.gz"), keep_default_na=False, na_values=[""])
    return table.drop(columns="class"), table["class"]


def load_dataset(name):
    """Return float32 features and targets. Synthetic names include a row count: "waveform-1e5"."""
    generator, _, n_rows = name.partition("-")
    if n_rows:
        return GENERATORS[generator](int(float(n_rows)))
    if name == "fashion":
        return load_fashion_mnist()
    if name == "digits":
        from sklearn.datasets import load_digits

        X, y = load_digits(return_X_y=True)
    else:
        X, y = load_frame(name)
    return np.ascontiguousarray(X, np.float32), np.unique(y, return_inverse=True)[1]
