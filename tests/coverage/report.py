#!/usr/bin/env python3
"""Prints the branch coverage of a build made with gcc's --coverage, and fails below the floors."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
FLOORS = {"src/api": 95, "src/driver": 95, "src": 85}


class Branch(NamedTuple):
    """The copies that several objects hold of a header's branch are one."""

    file: Path
    line: int
    number: int


def read_sources(build: Path) -> Iterator[dict[str, Any]]:
    """gcov's record of each file in each of the library's objects, run or not."""
    notes = [note for note in build.rglob("*.gcno") if "tests" not in note.relative_to(build).parts]
    if not notes:
        sys.exit(f"{build} was not built with --coverage")
    command = ["gcov", "--json-format", "--stdout", "--branch-probabilities", *map(str, notes)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for record in map(json.loads, output.splitlines()):
        for source in record["files"]:
            path = Path(record["current_working_directory"], source["file"]).resolve()
            if path.is_relative_to(ROOT / "src"):
                yield {"file": path.relative_to(ROOT), "lines": source["lines"]}


def read_branches(build: Path) -> dict[Branch, bool]:
    taken: dict[Branch, bool] = {}
    for source in read_sources(build):
        for line in source["lines"]:
            for number, arc in enumerate(line["branches"]):
                branch = Branch(source["file"], line["line_number"], number)
                taken[branch] = taken.get(branch, False) or arc["count"] > 0
    return taken


def list_missed(taken: dict[Branch, bool], folder: Path) -> None:
    missed = Counter(
        (branch.file, branch.line)
        for branch, was_taken in taken.items()
        if not was_taken and branch.file.is_relative_to(folder)
    )
    for (file, line), count in sorted(missed.items()):
        text = (ROOT / file).read_text(encoding="utf-8").split("\n")[line - 1]
        print(f"{file}:{line}: {count} not taken: {text.strip()}")


def meets_floor(taken: dict[Branch, bool], folder: str, floor: int) -> bool:
    inside = [
        was_taken for branch, was_taken in taken.items() if branch.file.is_relative_to(folder)
    ]
    percent = 100 * sum(inside) / len(inside)
    verdict = "meets" if percent >= floor else "IS BELOW"
    counts = f"{sum(inside):>6} of {len(inside):>5} branches"
    print(f"{folder:<11}{counts}, {percent:.1f}%: {verdict} {floor}%")
    return percent >= floor


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, after its tests have run")
    parser.add_argument("--missed", type=Path, metavar="FOLDER", help="list its untaken branches")
    arguments = parser.parse_args()
    taken = read_branches(arguments.build.resolve())
    if arguments.missed:
        list_missed(taken, arguments.missed)
    verdicts = [meets_floor(taken, folder, floor) for folder, floor in FLOORS.items()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
