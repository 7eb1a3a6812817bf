#!/usr/bin/env python3
"""Times the same jobs in hand-written C, on PoCL and through libcudrv, in one run.

Every result is compared with the C one before its time counts. Times are the best of
several launches, each from the call to the end of the wait, with the data already in
place. Ratios above 1 mean that cudrv is faster.
"""

import argparse
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from jobs import JOBS, Job
from runners import Cudrv, Native, Pocl, Runner

FEWEST_LAUNCHES = 2
MOST_LAUNCHES = 30
ENOUGH_SECONDS = 0.3


def best_seconds(run: Callable[[], object]) -> float:
    times = timeit.repeat(run, number=1, repeat=FEWEST_LAUNCHES)
    while len(times) < MOST_LAUNCHES and sum(times) < ENOUGH_SECONDS:
        times.append(timeit.timeit(run, number=1))
    return min(times)


def measure(runners: dict[str, Runner], job: Job) -> dict[str, float]:
    """Returns each runner's best time; exits where a result differs from the first runner's."""
    buffers, expected, best = job.buffers(), b"", {}
    for label, runner in runners.items():
        prepared = runner.prepare(job, buffers)
        prepared.run()
        result = prepared.read_result()
        expected = expected or result
        if not job.output.agrees(result, expected):
            sys.exit(f"{job.name}: the result from {label} differs from hand-written C")
        best[label] = best_seconds(prepared.run)
        prepared.release()
        time.sleep(0.05)  # lets this runner's threads stop spinning
    return best


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="the path of libcudrv.so")
    parser.add_argument("--device", type=int, default=-1, help="a GPU's ordinal (default: the CPU)")
    parser.add_argument("--pocl", type=Path, help="a conda environment with pocl and ocl-icd")
    parser.add_argument("names", nargs="*", help="the jobs to run (default: all)")
    options = parser.parse_args()
    known = [job.name for job in JOBS]
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no job is called {unknown[0]}; there are {', '.join(known)}")
    return options


def main() -> None:
    options = parse_options()
    peers: dict[str, Runner] = {"C": Native()}
    if options.pocl:
        peers["PoCL"] = Pocl(options.pocl)
    runners = {**peers, "cudrv": Cudrv(options.library, options.device)}

    print(f"{'ms':12}" + "".join(f"{label:>10}" for label in runners))
    rows = []
    for job in JOBS:
        if job.name in options.names or not options.names:
            rows.append(measure(runners, job))
            times = "".join(f"{1000 * seconds:10.2f}" for seconds in rows[-1].values())
            print(f"{job.name:12}{times}", flush=True)

    for peer in peers:
        ratios = [row[peer] / row["cudrv"] for row in rows]
        mean = statistics.geometric_mean(ratios)
        print(f"cudrv's speed against {peer}: geometric mean {mean:.3f}, worst {min(ratios):.3f}")


if __name__ == "__main__":
    main()
