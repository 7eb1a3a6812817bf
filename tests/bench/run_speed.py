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

from chart import Times, speed_chart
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


def measure(runners: dict[str, Runner], job: Job) -> Times:
    """Returns each runner's best time; exits where a result differs from the first runner's."""
    buffers, expected, best = job.buffers(), b"", {}
    for label, runner in runners.items():
        prepared = runner.prepare(job, buffers)
        prepared.run()
        result = prepared.read_result()
        expected = expected or result
        if not job.output.agrees(result, expected):
            sys.exit(f"{job.name}: the result from {label} differs from the first runner's")
        best[label] = best_seconds(prepared.run)
        prepared.release()
        time.sleep(0.05)  # lets this runner's threads stop spinning
    return best


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="the path of libcudrv.so")
    parser.add_argument("--device", type=int, default=-1, help="a GPU's ordinal (default: the CPU)")
    parser.add_argument("--pocl", type=Path, help="a conda environment with pocl and ocl-icd")
    parser.add_argument("--runs", type=int, default=3, help="to take the median of (default: 3)")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    parser.add_argument("names", nargs="*", help="the jobs to run (default: all)")
    options = parser.parse_args()
    known = [job.name for job in JOBS]
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no job is called {unknown[0]}; there are {', '.join(known)}")
    return options


def time_jobs(runners: dict[str, Runner], jobs: list[Job], runs: int) -> dict[str, Times]:
    """Prints and returns each job's times: the median of `runs` passes over all the jobs."""
    for runner in runners.values():
        runner.load()
    passes = [{job.name: measure(runners, job) for job in jobs} for _ in range(runs)]
    print(f"{'ms':12}" + "".join(f"{label:>13}" for label in runners))
    rows = {}
    for name in passes[0]:
        rows[name] = {
            label: statistics.median(one[name][label] for one in passes) for label in runners
        }
        print(f"{name:12}" + "".join(f"{1000 * seconds:13.2f}" for seconds in rows[name].values()))
    return rows


def print_ratio(rows: dict[str, Times], label: str, peer: str) -> None:
    ratios = [row[peer] / row[label] for row in rows.values()]
    mean = statistics.geometric_mean(ratios)
    print(f"{label}: speed against {peer}: geometric mean {mean:.2f}, worst {min(ratios):.2f}")


def main() -> None:
    options = parse_options()
    peers: dict[str, Runner] = {"C": Native()}
    if options.pocl:
        peers["PoCL"] = Pocl(options.pocl)
    runners = {**peers, "cudrv": Cudrv(options.library, options.device)}
    jobs = [job for job in JOBS if job.name in options.names or not options.names]
    rows = time_jobs(runners, jobs, options.runs)
    for peer in peers:
        print_ratio(rows, "cudrv", peer)
    if options.chart:
        options.chart.write_text(speed_chart(rows, "C"))


if __name__ == "__main__":
    main()
