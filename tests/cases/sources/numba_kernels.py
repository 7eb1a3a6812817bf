"""Numba kernels of the cases. `python3 numba_kernels.py FOLDER` writes their PTX for sm_75."""

# These are programs in their compilers' own dialects, where annotations have other meanings.
# mypy: ignore-errors
# ruff: noqa: ANN001

import math
import sys
from pathlib import Path

from numba import cuda, float64, int32


def block_sums(x, out) -> None:
    partial = cuda.shared.array(128, float64)
    thread = cuda.threadIdx.x
    partial[thread] = 0
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        partial[thread] += x[i]
    step = 64
    while step > 0:
        cuda.syncthreads()
        if thread < step:
            partial[thread] += partial[thread + step]
        step //= 2
    if thread == 0:
        cuda.atomic.add(out, 0, partial[0])


def median_filter(image, out) -> None:
    column, row = cuda.grid(2)
    height, width = image.shape
    if row < height and column < width:
        window = cuda.local.array(9, int32)
        for i in range(9):
            value = image[(row + i // 3 - 1) % height, (column + i % 3 - 1) % width]
            j = i
            while j > 0 and window[j - 1] > value:
                window[j] = window[j - 1]
                j -= 1
            window[j] = value
        out[row, column] = window[4]


def special_functions(x, out) -> None:
    i = cuda.grid(1)
    if i < x.size:
        out[i] = math.sin(1e6 * x[i]) + math.lgamma(x[i]) + math.atan2(x[i], 2) * x[i] ** 1.5


def printing(x) -> None:
    i = cuda.grid(1)
    if i == 0:
        print("first of", x.size, "is", x[0])
    if i < x.size:
        x[i] = abs(complex(x[i], i))


BUILDS = {
    block_sums: "void(float32[::1], float64[::1])",
    median_filter: "void(int32[:, ::1], int32[:, ::1])",
    special_functions: "void(float64[::1], float64[::1])",
    printing: "void(float64[::1])",
}

for kernel, signature in BUILDS.items():
    ptx, _ = cuda.compile_ptx(kernel, signature, cc=(7, 5))
    Path(sys.argv[1], f"numba_{kernel.__name__}.numba.ptx").write_text(ptx)
