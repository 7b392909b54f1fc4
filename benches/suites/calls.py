"""Every public call against its closest peer, on each table of `benches.calls.tables`."""

from functools import partial

from benches.calls import estimators, functions
from benches.calls.tables import SPARSE, TABLE_SHAPES
from benches.case import Case, Trial


def create_trial(prepare_call, table_name):
    return Trial(prepare_call(table_name))


def generate_cases():
    for name, (mpesr_call, peer_call) in (estimators.CALLS | functions.CALLS).items():
        accepts_sparse = name.removeprefix("regression ").startswith("tree ")
        for table_name in [*TABLE_SHAPES, SPARSE] if accepts_sparse else TABLE_SHAPES:
            contenders = {
                "mpesr": partial(create_trial, mpesr_call, table_name),
                "peer": partial(create_trial, peer_call, table_name),
            }
            yield Case(f"{name}, {table_name}", tuple, contenders)
