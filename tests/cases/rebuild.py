"""Rebuilds ptx/ from sources/.

Needs clang-19, this Python with triton and numba-cuda, and the folder that
`tests/nvidia/get_tools.sh cuda12 cuda13` prints.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from run import HERE, launch_of

BUILDS = {
    "nvcc13": "{tools}/cuda13/bin/nvcc -ptx -arch=compute_{sm}",
    "nvcc12": "{tools}/cuda12/bin/nvcc -ptx -arch=compute_{sm}",
    "fast": "{tools}/cuda13/bin/nvcc -ptx -arch=compute_{sm} --use_fast_math -lineinfo",
    "debug": "{tools}/cuda13/bin/nvcc -ptx -arch=compute_{sm} -G",
    "clang": "clang-19 -x cuda --cuda-device-only -S -O2 -std=c++17 --cuda-gpu-arch=sm_{sm}"
    " --cuda-path={tools}/cuda12/targets/x86_64-linux",
}
# clang 19 swaps the value and the mask of redux.sync, and a GPU faults on the result.
MISCOMPILED = {"zone_maps.clang.ptx"}
LARGEST_KEPT = 400_000  # bytes; a few builds carry a megabyte of unused library tables


def builds_of(index: int, name: str) -> list[str]:
    """nvcc's optimised builds are much alike, so the cases take them in turns."""
    optimised = ["nvcc13", "nvcc12", "fast"] if launch_of(name).fast_math else ["nvcc13", "nvcc12"]
    return ["debug", "clang", optimised[index % len(optimised)]]


def compile_all(folder: Path, tools: Path) -> None:
    for index, source in enumerate(sorted(folder.glob("*.cu"))):
        for build in builds_of(index, source.stem):
            sm = launch_of(source.stem).sm
            command = [word.format(tools=tools, sm=sm) for word in BUILDS[build].split()]
            command += [source.name, "-o", f"{source.stem}.{build}.ptx"]
            subprocess.run(command, cwd=folder, check=True)
    for script in folder.glob("*.py"):
        subprocess.run([sys.executable, script.name, "."], cwd=folder, check=True)


def without_folders(ptx: str) -> str:
    """Drops the folders of this machine from .file directives."""
    return re.sub(r'(\.file\s+\d+\s+")[^"]*/', r"\1", ptx)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path)
    tools = parser.parse_args().tools.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(HERE / "sources", Path(scratch, "sources"))
        compile_all(folder, tools)
        for stale in HERE.glob("ptx/*.ptx"):
            stale.unlink()
        for built in folder.glob("*.ptx"):
            if built.stat().st_size <= LARGEST_KEPT and built.name not in MISCOMPILED:
                (HERE / "ptx" / built.name).write_text(without_folders(built.read_text()))


if __name__ == "__main__":
    main()
