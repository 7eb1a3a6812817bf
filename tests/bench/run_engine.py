#!/usr/bin/env python3
"""Measures the CPU device's engines, its use of a second worker, and how soon it starts.

Each figure is the median of three runs. Ratios above 1 mean that the one named first is faster.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
import timeit
from pathlib import Path
from unittest.mock import patch

from jobs import JOBS, SMALL_JOBS, Job
from run_speed import print_ratio, time_jobs
from runners import Cudrv, Pocl, Runner

RUNS = 3
COMPUTE_BOUND = {"matmul", "mandelbrot", "hash", "nbody"}
LAUNCHES = 5000


def cpu_with(library: Path, **settings: str) -> Cudrv:
    with patch.dict(os.environ, settings):
        return Cudrv(library, -1)


def compare_engines(library: Path) -> None:
    runners: dict[str, Runner] = {}
    for engine in ("interpreter", "avx2", "avx512"):
        try:
            runners[engine] = cpu_with(library, CUDRV_CPU_ENGINE=engine)
        except SystemExit as refusal:
            print(f"{engine} is not measured: {refusal}")
    rows = time_jobs(runners, JOBS, RUNS)
    for label, peer in (("avx2", "interpreter"), ("avx2", "avx512")):
        if label in runners and peer in runners:
            print_ratio(rows, label, peer)


def compare_workers(library: Path) -> None:
    runners: dict[str, Runner] = {
        "one worker": cpu_with(library, CUDRV_CPU_THREADS="1"),
        "two workers": cpu_with(library, CUDRV_CPU_THREADS="2"),
    }
    rows = time_jobs(runners, [job for job in JOBS if job.name in COMPUTE_BOUND], RUNS)
    print_ratio(rows, "two workers", "one worker")


def open_runner(label: str, options: argparse.Namespace) -> Runner:
    return Pocl(options.pocl) if label == "PoCL" else Cudrv(options.library, -1)


def first_result(label: str, options: argparse.Namespace, job: Job) -> tuple[float, bytes]:
    """Runs in a new process, whose context is open before the clock starts."""
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["POCL_CACHE_DIR"] = empty_cache
        runner, buffers = open_runner(label, options), job.buffers()
        start = time.perf_counter()
        runner.load()
        prepared = runner.prepare(job, buffers)
        prepared.run()
        result = prepared.read_result()
        return time.perf_counter() - start, result


def compare_starts(options: argparse.Namespace) -> None:
    print(f"{'ms to the first result':24}{'PoCL':>10}{'cudrv':>10}")
    rows = {}
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for job in SMALL_JOBS:
            runs = {
                label: [fresh.apply(first_result, (label, options, job)) for _ in range(RUNS)]
                for label in ("PoCL", "cudrv")
            }
            if not job.output.agrees(runs["cudrv"][0][1], runs["PoCL"][0][1]):
                raise SystemExit(f"{job.name}: the results from cudrv and PoCL differ")
            row = {label: statistics.median(t for t, _ in runs[label]) for label in runs}
            print(f"{job.name:24}" + "".join(f"{1000 * t:10.1f}" for t in row.values()))
            rows[job.name] = row
    print_ratio(rows, "cudrv", "PoCL")


def compare_latency(options: argparse.Namespace) -> None:
    job, row = SMALL_JOBS[0], {}
    for label in ("PoCL", "cudrv"):
        runner = open_runner(label, options)
        runner.load()
        prepared = runner.prepare(job, job.buffers())
        prepared.run()
        times = timeit.repeat(prepared.run, number=LAUNCHES, repeat=RUNS)
        row[label] = statistics.median(times) / LAUNCHES
        print(f"{label}: {1e6 * row[label]:.1f} us to launch one block and wait")
    print(f"cudrv: {row['PoCL'] / row['cudrv']:.1f} times sooner")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="the path of libcudrv.so")
    parser.add_argument("--pocl", type=Path, help="a conda environment with pocl and ocl-icd")
    options = parser.parse_args()
    compare_engines(options.library)
    print()
    compare_workers(options.library)
    if options.pocl:
        print()
        compare_starts(options)
        print()
        compare_latency(options)


if __name__ == "__main__":
    main()
