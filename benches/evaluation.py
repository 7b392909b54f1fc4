"""Train/test splits, and the contender that times an estimator's `fit`."""

import numpy as np
from sklearn.model_selection import train_test_split

from benches import data
from benches.case import Trial


def split_train_test(X, y, seed=0):
    """Return a stratified 70/30 split as (X, y, X_test, y_test)."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=seed, stratify=y)
    return X, y, X_test, y_test


def load_unsplit(name):
    """Return (X, y, X_test, y_test); the test set is new if synthetic, else the training set."""
    X, y = data.load_dataset(name)
    generator, _, n_rows = name.partition("-")
    return (X, y, *data.GENERATORS[generator](20_000, seed=1)) if n_rows else (X, y, X, y)


def load_with_test_set(name):
    """Return (X, y, X_test, y_test); the test set is new if synthetic, else held out."""
    return load_unsplit(name) if "-" in name else split_train_test(*data.load_dataset(name))


def format_error(model, X, y):
    predicted = model.predict(X)
    if np.asarray(y).dtype.kind == "f":
        return f"squared error {np.mean((predicted - y) ** 2):.3f}"
    return f"error {np.mean(predicted != np.asarray(y)):.2%}"


def make_fit_contender(create_model, size_attribute=None):
    """Return a contender that fits `create_model()` and reports its error and `size_attribute`."""

    def create_trial(X, y, X_test, y_test):
        model = create_model()

        def format_quality(fitted):
            text = f"{'training' if X is X_test else 'test'} {format_error(fitted, X_test, y_test)}"
            return (
                f"{text}, {size_attribute} {getattr(fitted, size_attribute)}"
                if size_attribute
                else text
            )

        return Trial(lambda: model.fit(X, y), format_quality)

    return create_trial
