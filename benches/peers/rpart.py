"""R's rpart, pruned at the minimum cross-validated error.

It is timed inside R, excluding the time to read the table.
"""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benches.case import ExternalTiming
from benches.data import UnavailableError

FIT_SCRIPT = """
library(rpart)
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
method <- arguments[4]
if (method == "class") table$y <- factor(table$y)
held_out <- table$held_out == 1
table$held_out <- NULL
train <- table[!held_out, ]
control <- rpart.control(cp = 0, minsplit = as.integer(arguments[3]), xval = 10, maxcompete = 0,
                         maxsurrogate = as.integer(arguments[2]))
set.seed(0)
seconds <- system.time({
  fit <- rpart(y ~ ., train, method = method, control = control)
  fit <- prune(fit, fit$cptable[which.min(fit$cptable[, "xerror"]), "CP"])
})[["elapsed"]]
"""
PRINT_TIMING = """
error <- mean(predict(fit, table[held_out, ], type = "class") != table$y[held_out])
cat(seconds, error, sum(fit$frame$var == "<leaf>"))
"""
PRINT_PREDICTIONS = """
write.table(predict(fit, table[held_out, ]), row.names = FALSE, col.names = FALSE)
"""


@cache
def check_installed():
    probe = ["Rscript", "-e", "library(rpart)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        raise UnavailableError("R with rpart is not installed")


def run_script(print_script, X, y, X_test, y_test, surrogate_count, min_split):
    """Return the output of FIT_SCRIPT followed by `print_script`. Float targets mean regression."""
    frames = [
        pd.DataFrame(rows)
        .set_axis([f"x{i}" for i in range(rows.shape[1])], axis=1)
        .assign(y=list(labels), held_out=is_held_out)
        for is_held_out, (rows, labels) in enumerate([(X, y), (X_test, y_test)])
    ]
    method = "anova" if np.asarray(y).dtype.kind == "f" else "class"
    with tempfile.TemporaryDirectory() as directory:
        script, table = Path(directory, "fit.R"), Path(directory, "table.csv")
        script.write_text(FIT_SCRIPT + print_script)
        pd.concat(frames).to_csv(table, index=False)
        command = ["Rscript", script, table, str(surrogate_count), str(min_split), method]
        return subprocess.check_output(command, text=True)


def fit_pruned_tree(X, y, X_test, y_test):
    """Time a fit without surrogate splits, which is faster; the result is (error, n_leaves)."""
    output = run_script(PRINT_TIMING, X, y, X_test, y_test, surrogate_count=0, min_split=2)
    seconds, error, n_leaves = output.split()
    return ExternalTiming(float(seconds), (float(error), int(n_leaves)))


def predict_pruned_tree(X, y, X_test, y_test, min_split):
    """Return the class probabilities or predicted targets, with rpart's five surrogate splits."""
    output = run_script(PRINT_PREDICTIONS, X, y, X_test, y_test, 5, min_split)
    return np.loadtxt(output.splitlines())
