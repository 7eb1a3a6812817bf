"""CUDA C kernels from numerics and image processing."""

import math
from random import Random

from case import (
    POISON8,
    Launch,
    buffer,
    case,
    ceil_div,
    chunks,
    clamp,
    close,
    dot,
    exact,
    flatten,
    floats,
    ints,
    offsets_of,
    output,
    value,
)


@case
def saxpy(rng: Random) -> Launch:
    n = 3001
    x, y = floats(rng, n), floats(rng, n)
    return Launch(
        3,
        128,
        [value("i", n), value("f", 2.75), buffer("f", x), buffer("f", y)],
        {3: close("f", [2.75 * a + b for a, b in zip(x, y, strict=True)], 1e-6, 3e-7)},
    )


@case
def rgba_to_gray(rng: Random) -> Launch:
    width, height, pitch = 53, 37, 64
    image = ints(rng, width * height * 4, 0, 255)
    gray = [(77 * r + 150 * g + 29 * b + 128) // 256 * a // 255 for r, g, b, a in chunks(image, 4)]
    want = flatten(row + [POISON8] * (pitch - width) for row in chunks(gray, width))
    args = [
        buffer("B", image),
        output("B", pitch * height),
        value("i", width),
        value("i", height),
        value("i", pitch),
    ]
    return Launch((5, 6), (13, 7), args, {1: exact("B", want)})


@case
def heat_step_3d(rng: Random) -> Launch:
    nx, ny, nz, alpha = 17, 11, 8, 0.11
    u = {(x, y, z): rng.uniform(0, 100) for z in range(nz) for y in range(ny) for x in range(nx)}
    want = []
    for (x, y, z), v in u.items():
        around = [u.get(p) for d in (-1, 1) for p in ((x + d, y, z), (x, y + d, z), (x, y, z + d))]
        want.append(v if None in around else v + alpha * (sum(filter(None, around)) - 6 * v))
    args = [
        buffer("d", list(u.values())),
        output("d", len(u)),
        value("3i", nx, ny, nz),
        value("d", alpha),
    ]
    return Launch((4, 4, 3), (5, 3, 3), args, {1: close("d", want, 1e-13, 1e-12)})


@case
def norm_last_block(rng: Random) -> Launch:
    n, blocks = 5003, 11
    x = floats(rng, n, -50, 50)
    args = [buffer("f", x), value("i", n), output("d", blocks), output("d", 1)]
    return Launch(blocks, 64, args, {3: close("d", [math.sqrt(dot(x, x))], 1e-13, 0)})


@case
def calibrate_sensor(rng: Random) -> Launch:
    n, sign, bias, gain, low, high, offset, scale = 1111, -1, -17, 0.37, -20000, 15000, -1234, 3.3
    samples = ints(rng, n, -32768, 32767)
    want = [sign * (clamp(x + bias, low, high) * gain + offset) / scale for x in samples]
    args = [
        value("b", sign),
        value("b7xd2h4xQ", bias, gain, low, high, 0),
        value("h", offset),
        value("d", scale),
        value("?", True),
        buffer("h", samples),
        value("H", n),
        output("d", n),
    ]
    return Launch(12, 100, args, {7: close("d", want, 1e-14, 1e-12)})


@case
def black_scholes(rng: Random) -> Launch:
    def cdf(x: float) -> float:
        return 0.5 * math.erfc(-x / math.sqrt(2))

    n, rate, sigma = 777, 0.03, 0.27
    spot, strike = floats(rng, n, 20, 150, float), floats(rng, n, 20, 150, float)
    years, want = floats(rng, n, 0.1, 5, float), []
    for s, k, t in zip(spot, strike, years, strict=True):
        d1 = (math.log(s / k) + (rate + sigma**2 / 2) * t) / (sigma * math.sqrt(t))
        d2, bond = d1 - sigma * math.sqrt(t), k * math.exp(-rate * t)
        want += [s * cdf(d1) - bond * cdf(d2), bond * cdf(-d2) - s * cdf(-d1)]
    args = [
        buffer("d", spot),
        buffer("d", strike),
        buffer("d", years),
        value("i", n),
        value("d", rate),
        value("d", sigma),
        output("d", 2 * n),
    ]
    return Launch(7, 128, args, {6: close("d", want, 1e-12, 1e-12)})


@case
def gabor_response(rng: Random) -> Launch:
    n, sigma = 1001, 1.5
    points, want = floats(rng, 2 * n, -3, 3), []
    for x, y in chunks(points, 2):
        r2 = x * x + y * y
        envelope = math.exp(-r2 / (2 * sigma**2))
        want += [
            envelope * math.cos(x),
            envelope * math.sin(x),
            math.log1p(r2),
            clamp(2 * y / math.sqrt(1 + r2), 0.0, 1.0),
        ]
    args = [buffer("f", points), value("i", n), value("f", sigma), output("f", 4 * n)]
    return Launch(8, 128, args, {3: close("f", want, 1e-5, 5e-6)})


@case
def tile_spmv(rng: Random) -> Launch:
    rows, cols = 187, 150
    columns = [sorted(rng.sample(range(cols), rng.randrange(30))) for _ in range(rows)]
    values, x = [floats(rng, len(row)) for row in columns], floats(rng, cols)
    want = [dot(v, [x[c] for c in row]) for v, row in zip(values, columns, strict=True)]
    args = [
        buffer("i", offsets_of(columns)),
        buffer("i", flatten(columns)),
        buffer("f", flatten(values)),
        buffer("f", x),
        value("i", rows),
        output("f", rows),
    ]
    return Launch(ceil_div(rows, 12), 96, args, {5: close("f", want, 1e-6, 3e-6)})
