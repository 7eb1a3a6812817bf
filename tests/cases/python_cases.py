"""Kernels that Triton and Numba compiled."""

import math
from itertools import accumulate
from random import Random

from case import (
    Argument,
    Launch,
    bf16,
    bf16_bits,
    buffer,
    case,
    chunks,
    close,
    dot,
    exact,
    f16,
    f32,
    flatten,
    floats,
    ints,
    output,
    value,
    zeros,
)

# Triton ends every parameter list with two pointers to scratch space, unused here.
SCRATCH = [value("Q", 0), value("Q", 0)]
TRITON_THREADS = 128


@case
def triton_vector_add(rng: Random) -> Launch:
    n = 2992
    x, y = floats(rng, n), floats(rng, n)
    args = [buffer("f", x), buffer("f", y), output("f", n), value("i", n), *SCRATCH]
    return Launch(
        3, TRITON_THREADS, args, {2: exact("f", [f32(a + b) for a, b in zip(x, y, strict=True)])}
    )


@case
def triton_softmax(rng: Random) -> Launch:
    rows, columns = 5, 333
    x = floats(rng, rows * columns, 85, 100)
    want = [math.exp(v) / math.fsum(map(math.exp, row)) for row in chunks(x, columns) for v in row]
    args = [buffer("f", x), output("f", len(x)), value("i", columns), *SCRATCH]
    return Launch(rows, TRITON_THREADS, args, {1: close("f", want, 1e-5, 0)}, shared=16)


@case
def triton_layer_norm(rng: Random) -> Launch:
    rows, columns, epsilon = 7, 201, 1e-5
    x, gain = floats(rng, rows * columns, -3, 5, f16), floats(rng, columns, 0.5, 2, bf16)
    want: list[float] = []
    for row in chunks(x, columns):
        centred = [v - math.fsum(row) / columns for v in row]
        deviation = math.sqrt(dot(centred, centred) / columns + epsilon)
        want += [v / deviation * g for v, g in zip(centred, gain, strict=True)]
    args = [
        buffer("e", x),
        buffer("H", bf16_bits(gain)),
        output("e", len(x)),
        value("i", columns),
        value("f", epsilon),
        *SCRATCH,
    ]
    return Launch(rows, TRITON_THREADS, args, {2: close("e", want, 1e-3, 1e-5)}, shared=512)


def triton_matmul(rng: Random, factor: str, result: str, tile: int, shared: int) -> Launch:
    """Small integers keep every sum exact."""
    m, n, k = tile, 2 * tile, 160
    a, b = ints(rng, m * k, -100, 100), ints(rng, k * n, -100, 100)
    want = [int(dot(row, b[column::n])) for row in chunks(a, k) for column in range(n)]
    args = [
        buffer(factor, a),
        buffer(factor, b),
        output(result, m * n),
        value("i", n),
        value("i", k),
        *SCRATCH,
    ]
    return Launch((2, 1), TRITON_THREADS, args, {2: exact(result, want)}, shared=shared)


@case
def triton_matmul_f16(rng: Random) -> Launch:
    return triton_matmul(rng, "e", "f", tile=64, shared=16384)


@case
def triton_matmul_tf32(rng: Random) -> Launch:
    return triton_matmul(rng, "f", "f", tile=32, shared=16384)


@case
def triton_matmul_int8(rng: Random) -> Launch:
    return triton_matmul(rng, "b", "i", tile=32, shared=4096)


@case
def triton_argmax(rng: Random) -> Launch:
    rows, columns = 9, 499
    x = ints(rng, rows * columns, -200, -1)
    want = [row.index(max(row)) for row in chunks(x, columns)]
    args = [buffer("f", x), output("i", rows), value("i", columns), *SCRATCH]
    return Launch(rows, TRITON_THREADS, args, {1: exact("i", want)}, shared=32)


@case
def triton_scatter(rng: Random) -> Launch:
    n, groups = 1001, 37
    keys, values = ints(rng, n, 0, groups - 1), ints(rng, n, -900, 30)
    members = [[v for k, v in zip(keys, values, strict=True) if k == g] for g in range(groups)]
    args = [
        buffer("i", keys),
        buffer("f", values),
        zeros("f", groups),
        buffer("f", [-1000] * groups),
        value("i", n),
        *SCRATCH,
    ]
    expect = {2: exact("f", [sum(m) for m in members]), 3: exact("f", [max(m) for m in members])}
    return Launch(4, TRITON_THREADS, args, expect, shared=2048)


@case
def triton_sorted_prefix_sums(rng: Random) -> Launch:
    x = ints(rng, 3 * 256, -(2**31), 2**31 - 1)
    want = flatten(accumulate(sorted(block)) for block in chunks(x, 256))
    args = [buffer("i", x), output("q", len(x)), *SCRATCH]
    return Launch(3, TRITON_THREADS, args, {1: exact("q", want)}, shared=1024)


ARRAY_DATA = 4  # the place of the data among an array's parameters


def array(data: Argument, *shape: int) -> list[Argument]:
    """The parameters for a Numba array: owner, parent, size, item size, data, shape, strides."""
    size = math.prod(shape)
    item = len(data.data) // size
    strides = [item * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [
        *(value("q", x) for x in (0, 0, size, item)),
        data,
        *(value("q", x) for x in (*shape, *strides)),
    ]


@case
def numba_block_sums(rng: Random) -> Launch:
    x = floats(rng, 3001, 0, 10)
    first = array(buffer("f", x), len(x))
    expect = {len(first) + ARRAY_DATA: close("d", [math.fsum(x)], 1e-13, 0)}
    return Launch(5, 128, first + array(zeros("d", 1), 1), expect)


@case
def numba_median_filter(rng: Random) -> Launch:
    height, width = 19, 27
    image = chunks(ints(rng, height * width, -999, 999), width)
    want = [
        sorted(image[(y + i) % height][(x + j) % width] for i in (-1, 0, 1) for j in (-1, 0, 1))[4]
        for y in range(height)
        for x in range(width)
    ]
    first = array(buffer("i", flatten(image)), height, width)
    args = first + array(output("i", len(want)), height, width)
    return Launch((2, 3), (16, 8), args, {len(first) + ARRAY_DATA: exact("i", want)})


@case
def numba_special_functions(rng: Random) -> Launch:
    x = floats(rng, 500, 0.1, 20)
    want = [math.sin(1e6 * v) + math.lgamma(v) + math.atan2(v, 2) * v**1.5 for v in x]
    first = array(buffer("d", x), len(x))
    args = first + array(output("d", len(x)), len(x))
    return Launch(8, 64, args, {len(first) + ARRAY_DATA: close("d", want, 1e-13, 1e-13)})


@case
def numba_printing(rng: Random) -> Launch:
    x = floats(rng, 50)
    expect = {ARRAY_DATA: close("d", [math.hypot(v, i) for i, v in enumerate(x)], 1e-15, 0)}
    return Launch(1, 64, array(buffer("d", x), len(x)), expect, prints=f"first of 50 is {x[0]:f}\n")
