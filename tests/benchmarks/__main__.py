"""Run every `bench_NAME` module, or those named. Each has a generator `rows()`."""

import logging
import subprocess
import sys
from importlib import import_module
from pathlib import Path

MARKS = {True: "met", False: "MISSED", None: ""}


def run(name):
    logging.disable(logging.ERROR)  # the stations on trial raise alarms on purpose
    print(f"\n{name:<72}{'baseline':>12}{'ours':>12}{'ratio':>9}{'target':>10}")
    for row in import_module(f"tests.benchmarks.bench_{name}").rows():
        figures = f"{row.baseline:>12}{row.ours:>12}{row.ratio:>9}{row.target:>10}"
        print(f"  {row.case:<70}{figures}  {MARKS[row.met]}", flush=True)


if __name__ == "__main__":
    modules = sorted(Path(__file__).parent.glob("bench_*.py"))
    names = sys.argv[1:] or [path.stem.removeprefix("bench_") for path in modules]
    if len(names) == 1:
        run(*names)
    else:  # each in a process of its own: one's heap and threads would blur another's figures
        for name in names:
            subprocess.run([sys.executable, "-m", __package__, name], check=True)
