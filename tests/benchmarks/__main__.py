"""Run every `bench_NAME` module, or those named. Each has a generator `rows()`."""

import logging
import sys
from importlib import import_module
from pathlib import Path

MARKS = {True: "met", False: "MISSED", None: ""}

if __name__ == "__main__":
    logging.disable(logging.ERROR)  # the stations on trial raise alarms on purpose
    modules = sorted(Path(__file__).parent.glob("bench_*.py"))
    for name in sys.argv[1:] or [path.stem.removeprefix("bench_") for path in modules]:
        print(f"\n{name:<72}{'baseline':>12}{'ours':>12}{'ratio':>9}{'target':>10}")
        for row in import_module(f"tests.benchmarks.bench_{name}").rows():
            figures = f"{row.baseline:>12}{row.ours:>12}{row.ratio:>9}{row.target:>10}"
            print(f"  {row.case:<70}{figures}  {MARKS[row.met]}", flush=True)
