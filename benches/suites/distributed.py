"""Fit throughput on two Dask workers with 2 GB each, compared with an in-memory fit.

Every pass regenerates the waveform rows, so each Dask time includes "data generation" once per
pass.
"""

import atexit
import time
from functools import partial

import numpy as np

import mpesr
from benches import data
from benches.case import Case, Trial

DASK_ROWS, BLOCK_ROWS, MEMORY_ROWS = 100_000_000, 500_000, 2_000_000


def make_dask_waveform():
    import dask
    import dask.array as da
    from distributed import Client

    client = Client(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="2GB",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
    )
    atexit.register(client.close)
    client.run(data.make_waveform, 1)
    pairs = [
        dask.delayed(data.make_waveform, nout=2)(BLOCK_ROWS, seed)
        for seed in range(DASK_ROWS // BLOCK_ROWS)
    ]
    X = da.concatenate([da.from_delayed(pair[0], (BLOCK_ROWS, 21), np.float32) for pair in pairs])
    return X, da.concatenate([da.from_delayed(pair[1], (BLOCK_ROWS,), np.int64) for pair in pairs])


def create_throughput_trial(run, load_inputs):
    X, y = load_inputs()

    def measure_throughput():
        start = time.perf_counter()
        run(X, y)
        return len(X) / (time.perf_counter() - start)

    return Trial(measure_throughput, lambda rate: f"{rate / 1e6:.2f} million rows/s")


def generate_cases():
    yield Case(
        "data generation",
        tuple,
        {
            "Dask": partial(
                create_throughput_trial, lambda X, _: X.sum().compute(), make_dask_waveform
            )
        },
    )
    for model in [
        mpesr.MIProjection(2, objective="pairwise"),
        mpesr.MIDiscretizer(10),
        mpesr.PrunedTreeClassifier(100),
    ]:
        yield Case(
            repr(model),
            tuple,
            {
                "mpesr, 100,000,000 rows on Dask": partial(
                    create_throughput_trial, model.fit, make_dask_waveform
                ),
                "mpesr, 2,000,000 rows in memory": partial(
                    create_throughput_trial, model.fit, partial(data.make_waveform, MEMORY_ROWS)
                ),
            },
        )
