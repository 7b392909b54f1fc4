"""SQFA (supervised quadratic feature analysis), as a transformer on standardised columns."""

import numpy as np
from sklearn.preprocessing import StandardScaler


class Sqfa:
    def __init__(self, n_components, noise):
        import sqfa
        import torch

        self.torch = torch
        self.create_model = lambda n_features: sqfa.model.SQFA(n_features, noise, n_components)

    def fit(self, X, y):
        self.torch.manual_seed(0)
        self.scaler = StandardScaler().fit(X)
        X_scaled = self.torch.as_tensor(self.scaler.transform(X), dtype=self.torch.float32)
        model = self.create_model(X.shape[1])
        model.fit_pca(X_scaled)
        model.fit(X_scaled, self.torch.as_tensor(y), show_progress=False)
        self.filters = np.asarray(model.filters.detach())
        return self

    def transform(self, X):
        return self.scaler.transform(X) @ self.filters.T
