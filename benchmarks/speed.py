"""Time everything at a usual size and at ten times that, with peak memory; prints Markdown. Needs Linux.

    python benchmarks/speed.py [PATTERN]...

A pattern is a regular expression for "group/name", such as `arrays`, `/auto` or `live/forecast`. Each measurement has a
process of its own, and first runs on a small input so that nothing is compiled while the clock runs. The time is the
best of up to five runs. Memory is what the first run adds to its input, or for a command the whole process's.
"""

import contextlib
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cases import Command, Job, cases

CASES = list(cases())
WARM_UP_ROWS, MOST_RUNS, ENOUGH_SECONDS = 4000, 5, 2.0


def megabytes(field: str, process: int | str = "self") -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0


def run(job: Job) -> tuple[float, float]:
    """The seconds and the peak megabytes of one call."""
    Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS"), time.perf_counter()
    if not isinstance(line := job(), Command):
        return time.perf_counter() - start, megabytes("VmHWM") - before
    peak, start = 0.0, time.perf_counter()
    with tempfile.TemporaryFile() as log, subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=log) as process:
        while process.poll() is None:
            peak = max(peak, megabytes("VmHWM", process.pid))
            time.sleep(0.005)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read().decode())
    return time.perf_counter() - start, peak


def measure(number: int, scale: int) -> tuple[float, float]:
    case, runs = CASES[number], []
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run(case.prepare(min(WARM_UP_ROWS, case.rows)))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        job = case.prepare(case.rows * scale)
        while len(runs) < MOST_RUNS and sum(seconds for seconds, _ in runs) < ENOUGH_SECONDS:
            runs.append(run(job))
    return min(runs)[0], runs[0][1]


def apart(number: int, scale: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(measure, number, scale).result()


def main(patterns: list[str]) -> None:
    print(f"{len(os.sched_getaffinity(0))} cores\n")
    print("| Group | Case | Rows | Seconds | µs a row | MB | Seconds at 10× | MB at 10× | Growth |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for number, (group, name, rows, _) in enumerate(CASES):
        if re.search("|".join(patterns), f"{group}/{name}"):
            try:
                (usual, memory), (large, more) = apart(number, 1), apart(number, 10)
            except ImportError as error:
                print(f"{group}/{name} is passed over: {error}", file=sys.stderr)
                continue
            figures = f"{usual:.3g} | {usual / rows * 1e6:.3g} | {memory:.0f} | {large:.3g} | {more:.0f}"
            print(f"| {group} | {name} | {rows:,} | {figures} | {large / usual:.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
