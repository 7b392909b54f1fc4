"""One adapter for each peer that does not follow scikit-learn's interface."""
