"""Test metrics in percent, and their summary over tables as Markdown."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score


def compute_metrics(split, predictions, labels=None):
    """Score predicted targets, or class probabilities and `labels` (by default their argmax).

    The Brier score and the squared error are relative to those of the training mean, so that
    tables are comparable. The AUC is the mean over classes of one class against the rest.
    """
    if split.is_regression:
        targets, constant = split.y_test, split.y.mean()
    else:
        constant = np.bincount(split.y) / len(split.y)
        targets = np.eye(len(constant))[split.y_test]
    relative_loss = 100 * np.sum((predictions - targets) ** 2) / np.sum((constant - targets) ** 2)
    if split.is_regression:
        return {"squared error": relative_loss}
    labels = predictions.argmax(axis=1) if labels is None else labels
    return {
        "error": 100 * np.mean(labels != split.y_test),
        "Brier": relative_loss,
        "AUC": 100 * roc_auc_score(targets, predictions),
    }


def format_markdown(table):
    rows = [["", *table.columns], ["---"] * (1 + table.shape[1]), *table.itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def format_summary(records, by_table=False):
    """Average each metric over splits; then report its mean and median over tables."""
    scores = pd.DataFrame(records).drop(columns="seed")
    scores = scores.groupby(["contender", "table"], sort=False).mean()
    if by_table:
        cells = scores.map("{:.1f}".format).agg(" / ".join, axis=1)
        return f"{' / '.join(scores)}\n\n{format_markdown(cells.unstack('contender', sort=False))}"
    summary = scores.groupby("contender", sort=False).agg(
        lambda values: f"{values.mean():.2f} ({values.median():.2f})"
    )
    return format_markdown(summary.add_suffix(": mean (median)"))
