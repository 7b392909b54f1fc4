"""Times mpesr, its peers and the pure-Python baselines on the same inputs.

Each contender runs in its own process. Time is the minimum over several runs, or a single run if
that exceeds 15 seconds. Memory is the first run's peak resident set size minus that before the
run (Linux only).
"""

import argparse
import importlib
import math
import multiprocessing
import os
import pkgutil
import re
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from joblib.externals.loky import get_reusable_executor

from benches import suites
from benches.case import ExternalTiming
from benches.data import UnavailableError

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]
PROC_SELF = Path("/proc/self")


def load_cases(suite):
    return list(importlib.import_module(f"benches.suites.{suite}").generate_cases())


def read_memory_megabytes(field):
    if not PROC_SELF.exists():
        return float("nan")
    return int(re.search(rf"{field}:\s*(\d+)", (PROC_SELF / "status").read_text())[1]) / 1024


def time_call(run):
    start = time.perf_counter()
    result = run()
    return result if isinstance(result, ExternalTiming) else (time.perf_counter() - start, result)


def measure_contender(suite, index, contender, quick):
    warnings.simplefilter("ignore")
    case = load_cases(suite)[index]
    try:
        trial = case.contenders[contender](*case.load_inputs())
    except (ImportError, UnavailableError) as error:
        return f"skipped: {error}"
    # BLAS threads busy-wait after a matrix product, which would slow the timed call.
    time.sleep(0.1 if quick else 0.3)
    if PROC_SELF.exists():
        (PROC_SELF / "clear_refs").write_text("5")
    initial_megabytes = read_memory_megabytes("VmRSS")
    first_run = time_call(trial.run)
    peak_megabytes = (
        float("nan")
        if quick or isinstance(first_run, ExternalTiming)
        else read_memory_megabytes("VmHWM") - initial_megabytes
    )
    times, result = [first_run[0]], first_run[1]
    min_seconds, max_seconds = (0.05, 1) if quick else (0.5, 15)
    while (sum(times) < min_seconds and len(times) < 5000) or (
        sum(times) < max_seconds and len(times) < (5 if min(times) < 0.5 else 2)
    ):
        times.append(time_call(trial.run)[0])
    # Idle joblib workers would delay this process's exit for minutes.
    get_reusable_executor().shutdown()
    return min(times), peak_megabytes, trial.format_quality(result)


def format_duration(seconds):
    for unit, scale in [("s", 1), ("ms", 1e-3)]:
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us"


def measure_in_subprocess(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure_contender, *arguments).result()


def report_case(suite, index, case, options):
    print(f"\n{suite}: {case.name}", flush=True)
    reference_seconds = None
    for contender in case.contenders:
        if options.skip and re.search(options.skip, contender):
            continue
        outcome = (measure_contender if options.quick else measure_in_subprocess)(
            suite, index, contender, options.quick
        )
        if not isinstance(outcome, str):
            seconds, peak_megabytes, quality = outcome
            reference_seconds = reference_seconds or seconds
            memory = "-" if math.isnan(peak_megabytes) else f"{peak_megabytes:.0f} MB"
            ratio = seconds / reference_seconds
            outcome = f"{format_duration(seconds):>9} {ratio:>8.1f}x {memory:>8}  {quality}"
        print(f"  {contender:<34}{outcome}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--data", default="data", help="the directory of public data sets")
    parser.add_argument(
        "--only", default="", help="run only the cases whose name matches this regex"
    )
    parser.add_argument("--skip", help="skip the contenders whose name matches this regex")
    parser.add_argument(
        "--quick", action="store_true", help="use one process and fewer runs; do not measure memory"
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()!r}; expected one of {SUITES}")
    if importlib.import_module("mpesr._core").DEBUG_BUILD:
        sys.exit("mpesr is a debug build; install it with pip, or maturin develop --release")
    os.environ["MPESR_BENCH_DATA"] = options.data
    print("Columns: time (s, ms or us), time / first row's time (x), peak memory (MB), quality")
    for suite in options.suites or SUITES:
        for index, case in enumerate(load_cases(suite)):
            if re.search(options.only, case.name):
                report_case(suite, index, case, options)
