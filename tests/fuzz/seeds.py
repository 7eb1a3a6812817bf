#!/usr/bin/env python3
"""Cuts PTX files into small modules of one kernel each: seeds.py FOLDER FILE..."""

import hashlib
import re
import sys
from pathlib import Path

LARGEST = 8000
ENTRY = re.compile(r"^(?:\.visible\s+)?\.entry\b.*?^\}", re.MULTILINE | re.DOTALL)


def modules_in(text: str) -> list[str]:
    text = re.sub(r"//.*", "", text)
    text = re.sub(r"\s*\n\s*", lambda space: "\n" if space[0].endswith("\n") else "\n ", text)
    rest = ENTRY.sub("", text)
    return [rest + kernel + "\n" for kernel in ENTRY.findall(text)] or [text]


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for path in sys.argv[2:]:
        for module in modules_in(Path(path).read_text(errors="replace")):
            if len(module) <= LARGEST:
                (folder / hashlib.sha256(module.encode()).hexdigest()[:16]).write_text(module)


if __name__ == "__main__":
    main()
