"""Prunes a SciPy linkage with `mpesr.Tree`.

Cutting a dendrogram at one height gives one clustering of each size. Optimal pruning minimises the
within-cluster sum of squares over all clusterings of that size that the dendrogram contains.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import mpesr


def compute_sum_of_squares(points):
    return ((points - points.mean(axis=0)) ** 2).sum()


X = scale(load_wine().data)
merges = linkage(X, "average")
pairs = merges[:, :2].astype(int)
cluster_rows = [[row] for row in range(len(X))]
for left, right in pairs:
    cluster_rows.append(cluster_rows[left] + cluster_rows[right])

# SciPy gives the root the last index; Tree expects it at index 0.
children = np.vstack([len(cluster_rows) - 1 - pairs[::-1], np.full((len(X), 2), -1)])
tree = mpesr.Tree(*children.T, [compute_sum_of_squares(X[rows]) for rows in reversed(cluster_rows)])

print("clusters  one height  optimal")
for n_clusters in (5, 10, 20, 40):
    labels = fcluster(merges, n_clusters, "maxclust")
    height_cut_risk = sum(compute_sum_of_squares(X[labels == label]) for label in set(labels))
    optimal_risk = tree.prune(n_leaves=n_clusters).total_risk
    print(f"{n_clusters:8}  {height_cut_risk:10.0f}  {optimal_risk:7.0f}")
