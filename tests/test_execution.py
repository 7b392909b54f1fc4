"""Threads, forks, Ctrl-C, progress, memory maps and limits."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import mpesr
from benches.data import make_waveform
from mpesr._base.execution import get_thread_count

X, Y = make_waveform(4000)
ESTIMATORS = [
    mpesr.PrunedTreeClassifier(),
    mpesr.PrunedTreeRegressor(),
    mpesr.MIProjection(max_components=3),
    mpesr.MIFeatureSelector(max_features=3),
    mpesr.MIDiscretizer(max_bins=4),
    mpesr.WaveletPacketFeatures(),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and CPU affinity")
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGINT")


def compute_cv_losses(estimator, **parameters):
    return (
        clone(estimator)
        .set_params(**parameters)
        .fit(X, Y, 1 + X[:, 0] ** 2)
        .frontier_.cv_loss.tolist()
    )


@each_estimator
def test_results_are_independent_of_n_jobs(estimator):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(
            lambda n_jobs: compute_cv_losses(estimator, n_jobs=n_jobs), [1, 2, 5, None]
        )
    assert others == [first] * 3


@on_posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit():
    expected = [compute_cv_losses(each) for each in ESTIMATORS]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(compute_cv_losses, ESTIMATORS).get(120) == expected


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_joblib_workers_use_one_thread(backend):
    assert Parallel(-1, backend)(delayed(get_thread_count)(-1) for _ in range(2)) == [1, 1]


def test_threadpool_limits_caps_the_default_thread_count():
    default = get_thread_count(-1)
    with threadpool_limits(1):
        assert (get_thread_count(-1), get_thread_count(2)) == (1, 2)
    assert get_thread_count(-1) == default


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_uses_its_own_cpu_affinity():
    get_thread_count(-1)
    one_core = {min(os.sched_getaffinity(0))}
    with multiprocessing.get_context("fork").Pool(1, os.sched_setaffinity, (0, one_core)) as pool:
        assert pool.apply(get_thread_count, (-1,)) == 1


ADDRESS_SPACE_SCRIPT = """
import resource, numpy as np, mpesr
X = np.random.default_rng(0).random((400_000, 100), np.float32)
y = X[:, 0] > X[:, 1]
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 60_000_000, resource.RLIM_INFINITY))
try:
    mpesr.PrunedTreeClassifier().fit(X, y)
except mpesr.TooLargeError:
    print("refused")
"""


@on_linux
def test_address_space_limit_raises_too_large_error():
    output = subprocess.check_output([sys.executable, "-c", ADDRESS_SPACE_SCRIPT], text=True)
    assert output == "refused\n"


def test_parallel_grid_search_selects_the_larger_tree():
    search = GridSearchCV(mpesr.PrunedTreeClassifier(), {"n_leaves": [2, 30]}, n_jobs=-1, cv=2)
    assert search.fit(X, Y).best_params_ == {"n_leaves": 30}


def test_fit_releases_the_gil():
    """With a long switch interval, this thread runs only where the worker releases the GIL."""
    interval, seen = sys.getswitchinterval(), set()
    worker = threading.Thread(target=mpesr.PrunedTreeClassifier().fit, args=make_waveform(30_000))
    sys.setswitchinterval(100)
    try:
        worker.start()
        while frame := sys._current_frames().get(worker.ident):
            seen.add(Path(frame.f_code.co_filename).parent.name)
            worker.join(0.001)
    finally:
        sys.setswitchinterval(interval)
    assert "tree" in seen


INTERRUPT_SCRIPT = """
import itertools, sys, numpy as np, mpesr
from benches.data import make_waveform

X, y = make_waveform(20_000)
for model, rows in [
    (mpesr.PrunedTreeClassifier(), X),
    (mpesr.MIProjection(), X),
    (mpesr.MIFeatureSelector(), X),
    (mpesr.MIDiscretizer(), X),
    (mpesr.WaveletPacketFeatures(), np.tile(X, 12)),
]:
    before = dict(vars(model.fit(rows[:200], y[:200]).set_params(cv=400, verbose=1)))
    call_count = itertools.count()
    import tqdm.auto
    tqdm.auto.tqdm.update = lambda bar, step: next(call_count) or print("working", flush=True)
    try:
        model.fit(rows, y)
    except KeyboardInterrupt:
        print(all(vars(model)[name] is before[name] for name in vars(model) | before), flush=True)
"""


@on_posix
def test_sigint_stops_fit_and_leaves_estimator_unchanged(pytestconfig):
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
        "text": True,
        "cwd": pytestconfig.rootpath,
    }
    # A shell ignores SIGINT in its background jobs, and Python would inherit that.
    script = (
        f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){INTERRUPT_SCRIPT}"
    )
    with subprocess.Popen([sys.executable, "-c", script], **options) as child:
        for _ in range(5):
            assert child.stdout.readline() == "working\n"
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "True\n"


@each_estimator
def test_progress_bar_requires_verbose(estimator, capsys):
    compute_cv_losses(estimator)
    assert capsys.readouterr() == ("", "")
    compute_cv_losses(estimator, verbose=1)
    assert f"{type(estimator).__name__}: 100%" in capsys.readouterr().err


@each_estimator
def test_a_read_only_memory_map_is_not_copied(estimator, tmp_path):
    np.save(tmp_path / "X.npy", np.tile(X[:1500], 8).astype(float))
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), clone(estimator)
    model.set_params(
        **{model._size_parameter: 2} | ({"max_level": 2} if hasattr(model, "wavelet") else {})
    )
    # The first fit imports optional dependencies, which would count towards the peak.
    clone(model).fit(mapped[:200], Y[:200])
    tracemalloc.start()
    model.fit(mapped, Y[:1500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 2


def create_virtual_array(*shape):
    return np.broadcast_to(np.float32(0), shape)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: mpesr.PrunedTreeClassifier().fit(create_virtual_array(10**9, 1), []),
            "too many rows",
        ),
        (
            lambda: mpesr.MIDiscretizer().fit(create_virtual_array(2, 10**8), [0, 1]),
            "too many columns",
        ),
        (
            lambda: mpesr.PrunedTreeClassifier().fit(
                create_virtual_array(10**6, 1), np.arange(10**6)
            ),
            "too many classes",
        ),
        (
            lambda: mpesr.MIProjection().fit(create_virtual_array(3000, 1), np.arange(3000)),
            "too many classes",
        ),
        (lambda: mpesr.MIProjection().fit(create_virtual_array(10**7, 10**6), []), "GB of memory"),
        (lambda: mpesr.info.pairwise_kl(np.ones((10**6, 1))), "GB of memory"),
        (lambda: mpesr.info.entropy(create_virtual_array(10**7, 10**6)), "GB of memory"),
        (
            lambda: mpesr.wavelet.packet_energies(create_virtual_array(1, 8), level=40),
            "too many levels",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:y has .* distinct numbers:UserWarning")
def test_limits_raise_too_large_error(call, message):
    with pytest.raises(mpesr.TooLargeError, match=message):
        call()
