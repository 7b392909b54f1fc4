"""Print the test losses of mpesr's defaults and of its peers on real tables, in percent.

Each library's results are stored in the results directory. The report includes the stored results
of the libraries that are not run.
"""

import argparse
import json
import os
import sys
import warnings
from pathlib import Path

from benches.data import UnavailableError
from benches.quality import tables
from benches.quality.contenders import BINNING_CONTENDERS, TREE_CONTENDERS
from benches.quality.metrics import format_summary

TASKS = {
    "classification": (tables.CLASSIFICATION_TABLES, TREE_CONTENDERS),
    "regression": (tables.REGRESSION_TABLES, TREE_CONTENDERS),
    "bins": (tables.BINARY_TABLES, BINNING_CONTENDERS),
}
LIBRARIES = list(TREE_CONTENDERS | BINNING_CONTENDERS)


def compute_records(evaluate, table_names):
    return [
        {"contender": contender, "table": name, "seed": seed, **metrics}
        for name in table_names
        for seed in range(tables.SPLIT_COUNT)
        for contender, metrics in evaluate(tables.load_split(name, seed)).items()
    ]


def report_task(task, options):
    table_names, contenders = TASKS[task]
    records = []
    for library, evaluate in contenders.items():
        path = options.results / f"{task}-{library}.json"
        if library in options.run:
            try:
                path.write_text(json.dumps(compute_records(evaluate, table_names)))
            except (ImportError, UnavailableError) as error:
                print(f"{library} is skipped: {error}", file=sys.stderr)
        if path.exists():
            records += json.loads(path.read_text())
    if records:
        summary = format_summary(records, options.by_table)
        print(f"\n{task}, {len(table_names)} tables\n\n{summary}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.quality", description=__doc__)
    parser.add_argument("--data", default="data", help="the directory of public data sets")
    parser.add_argument("--results", type=Path, required=True, help="the results directory")
    parser.add_argument("--run", nargs="*", choices=LIBRARIES, default=LIBRARIES)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--by-table", action="store_true", help="print one row per table")
    options = parser.parse_args()
    os.environ["MPESR_BENCH_DATA"] = options.data
    options.results.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for task in options.tasks:
        report_task(task, options)


if __name__ == "__main__":
    main()
