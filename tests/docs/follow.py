#!/usr/bin/env python3
"""Follows a page of the docs as its reader would, in the current folder.

A word after a code block's language, which readers do not see, says what to do with the block:

    ```c file=main.c    saves it under that name
    ```sh run           runs it; all such blocks share one bash, and the first failure ends it
    ```text output      expects these lines in what the last commands printed; ... is any text

Other blocks are left alone.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^```\S+ (\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NEXT_COMMANDS = "==== the page's next commands"


def saving(name: str, text: str) -> str:
    folder = shlex.quote(str(Path(name).parent))
    return f"mkdir -p {folder}; printf %s {shlex.quote(text)} >{shlex.quote(name)}\n"


def read_page(page: Path) -> tuple[str, list[list[str]]]:
    """Gives the page as a script, and the lines that each of its `run` blocks must print."""
    script = ""
    expected: list[list[str]] = []
    for role, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if role.startswith("file="):
            script += saving(role.removeprefix("file="), text)
        elif role == "run":
            script += f"echo {shlex.quote(NEXT_COMMANDS)}\n{text}"
            expected.append([])
        elif role == "output" and expected:
            expected[-1] += text.splitlines()
        else:
            sys.exit(f"{page}: a block is marked {role}, which has no meaning there")
    if not any(expected):
        sys.exit(f"{page}: no output is expected, so nothing would be checked")
    return script, expected


def is_printed(line: str, output: str) -> bool:
    pattern = ".*".join(map(re.escape, line.split("...")))
    return any(re.fullmatch(pattern, printed) for printed in output.splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("page", type=Path)
    parser.add_argument("--first", default="", help="bash to run first, such as stand-in commands")
    options = parser.parse_args()

    script, expected = read_page(options.page)
    ended = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", f"exec 2>&1\n{options.first}\n{script}"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    )
    print(ended.stdout)
    if ended.returncode != 0:
        sys.exit(f"{options.page}: a command ended with status {ended.returncode}")
    outputs = ended.stdout.split(NEXT_COMMANDS)[1:]
    for lines, output in zip(expected, outputs, strict=True):
        for line in lines:
            if not is_printed(line, output):
                sys.exit(f"{options.page}: nothing printed the line: {line}")


if __name__ == "__main__":
    main()
