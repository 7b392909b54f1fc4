"""YDF's CART, unpruned."""

import os

import numpy as np


class Cart:
    def __init__(self, regression):
        import ydf

        ydf.verbose(0)
        self.regression = regression
        self.learner = ydf.CartLearner(
            label="y",
            task=ydf.Task.REGRESSION if regression else ydf.Task.CLASSIFICATION,
            max_depth=-1,
            min_examples=1,
            validation_ratio=0.0,
            num_threads=os.cpu_count(),
        )

    def fit(self, X, y):
        self.model = self.learner.train({"x": X, "y": y})
        return self

    def predict(self, X):
        if self.regression:
            return self.model.predict({"x": X})
        return np.asarray(self.model.predict_class({"x": X})).astype(int)
