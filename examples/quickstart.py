"""Fits a pruned tree to scikit-learn's breast cancer data; prints the frontier and the tree."""

from sklearn.datasets import load_breast_cancer

import mpesr

data = load_breast_cancer()
model = mpesr.PrunedTreeClassifier().fit(data.data, data.target_names[data.target])
print(model.frontier_, end="\n\n")
print(model.tree_.to_text(feature_names=data.feature_names))
