"""Resolves `n_jobs` to a thread count, and reports the progress of native calls."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import NamedTuple

import joblib
from threadpoolctl import LibController, ThreadpoolController


class ExecutionContext(NamedTuple):
    """The settings of a native call: `n_jobs`, and a callback for the completed fraction."""

    n_jobs: int
    progress_callback: Callable[[float], None] | None = None

    def report_progress(self, fraction_done: float) -> None:
        if self.progress_callback:
            self.progress_callback(fraction_done)

    def without_progress(self) -> ExecutionContext:
        return ExecutionContext(self.n_jobs)


#: The context for `n_jobs=None`. Inside an estimator's method it holds that estimator's `n_jobs`.
_DEFAULT_CONTEXT = ContextVar("execution_context", default=ExecutionContext(-1))  # noqa: B039 (immutable)
#: `n_jobs` is clipped to this magnitude, so that it fits in Rust's isize.
MAX_JOBS = 2**16
_PROGRESS_STEPS = 1000


@cache
def _get_cpu_quota() -> int:
    """Return the core count within the cgroup's quota. It is cached because it reads files."""
    return int(joblib.cpu_count())


@cache
def _find_openmp_libraries() -> list[LibController]:
    """Return the OpenMP runtimes, which store `threadpool_limits`. scikit-learn loads one."""
    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)


def _get_thread_limit() -> int:
    """Return the limit that OMP_NUM_THREADS, `threadpool_limits` or a joblib worker implies."""
    limits = [library.num_threads for library in _find_openmp_libraries()]
    omp_num_threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if omp_num_threads.isdecimal() and int(omp_num_threads):
        limits.append(int(omp_num_threads))
    elif joblib.parallel.get_active_backend()[0].nesting_level:
        # The threading and multiprocessing backends do not tell a worker its share of the cores.
        limits.append(1)
    return int(min(limits, default=MAX_JOBS))


def get_context(n_jobs: int | None = None) -> ExecutionContext:
    """Check `n_jobs` and return its context. None gives that of the enclosing `limit_threads`."""
    if n_jobs is None:
        return _DEFAULT_CONTEXT.get()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    return ExecutionContext(int(max(-MAX_JOBS, min(n_jobs, MAX_JOBS))))


def get_thread_count(n_jobs: int) -> int:
    """Resolve `n_jobs`. Rust calls this only for a job that is long enough to use a thread pool.

    A negative `n_jobs` counts back from the core count or `_get_thread_limit`, whichever is less.
    """
    core_count = min(os.process_cpu_count() or 1, _get_cpu_quota())
    if n_jobs > 0:
        return min(n_jobs, 4 * core_count)
    return max(1, min(core_count, _get_thread_limit()) + 1 + n_jobs)


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[ExecutionContext]:
    """Make `n_jobs` the default for every call inside the `with` block."""
    token = _DEFAULT_CONTEXT.set(context := get_context(n_jobs))
    try:
        yield context
    finally:
        _DEFAULT_CONTEXT.reset(token)


@contextmanager
def track_progress(n_jobs: int | None, verbose: int, title: str) -> Iterator[ExecutionContext]:
    """Like `limit_threads`; if `verbose`, the context also updates a progress bar."""
    with limit_threads(n_jobs) as context:
        if not verbose:
            yield context
            return
        from tqdm.auto import tqdm

        bar_format = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(total=_PROGRESS_STEPS, desc=title, bar_format=bar_format) as bar:

            def update_bar(fraction_done: float) -> None:
                bar.update(max(0, int(_PROGRESS_STEPS * fraction_done) - bar.n))

            yield ExecutionContext(context.n_jobs, update_bar)
            bar.update(_PROGRESS_STEPS - bar.n)
