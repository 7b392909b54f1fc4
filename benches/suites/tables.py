"""The time of the default fit on data frames, against rpart. `benches.quality` compares losses."""

from functools import partial

import mpesr
from benches import data
from benches.case import Case, Trial
from benches.evaluation import make_fit_contender, split_train_test
from benches.peers import rpart


def load_split(name):
    return split_train_test(*data.load_frame(name))


def create_rpart_trial(*split):
    rpart.check_installed()
    return Trial(
        partial(rpart.fit_pruned_tree, *split), lambda result: f"test error {result[0]:.2%}"
    )


def generate_cases():
    for name in ["income", "votes", "letter", "satellite", "vehicle", "spam", "phoneme", "zip"]:
        yield Case(
            name,
            partial(load_split, name),
            {"mpesr": make_fit_contender(mpesr.PrunedTreeClassifier), "rpart": create_rpart_trial},
        )
