"""CUDA C kernels from machine learning."""

import math
import struct
from collections.abc import Callable
from random import Random

from case import (
    MASK32,
    Argument,
    Launch,
    bf16_bits,
    buffer,
    case,
    ceil_div,
    chunks,
    clamp,
    close,
    dot,
    exact,
    f16,
    f32,
    flatten,
    floats,
    ints,
    offsets_of,
    output,
    pack,
    value,
    zeros,
)


def philox(seed: int, subsequence: int, index: int) -> list[int]:
    """Block `index` of a Philox4x32-10 stream (Salmon et al., SC 2011)."""
    c = [index & MASK32, index >> 32, subsequence & MASK32, subsequence >> 32]
    k0, k1 = seed & MASK32, seed >> 32
    for _ in range(10):
        p, q = 0xD2511F53 * c[0], 0xCD9E8D57 * c[2]
        c = [(q >> 32) ^ c[1] ^ k0, q & MASK32, (p >> 32) ^ c[3] ^ k1, p & MASK32]
        k0, k1 = (k0 + 0x9E3779B9) & MASK32, (k1 + 0xBB67AE85) & MASK32
    return c


@case
def matmul_tiled(rng: Random) -> Launch:
    m, n, k = 29, 31, 41
    a, b = floats(rng, m * k), floats(rng, k * n)
    want = [dot(row, b[col::n]) for row in chunks(a, k) for col in range(n)]
    args = [
        buffer("f", a),
        buffer("f", b),
        output("f", m * n),
        value("i", m),
        value("i", n),
        value("i", k),
    ]
    return Launch((3, 3), (12, 12), args, {2: close("f", want, 1e-5, 1e-5)})


@case
def softmax_rows(rng: Random) -> Launch:
    rows, cols = 23, 101
    logits = floats(rng, rows * cols, 85, 100)  # expf overflows unless the maximum is subtracted
    want = []
    for row in chunks(logits, cols):
        total = math.fsum(map(math.exp, row))
        want += [math.exp(x) / total for x in row]
    args = [buffer("f", logits), output("f", rows * cols), value("i", rows), value("i", cols)]
    return Launch(6, (32, 4), args, {1: close("f", want, 1e-5, 0)})


@case
def kmeans_step(rng: Random) -> Launch:
    # Sixteenths keep every distance and sum exact, whatever the order of the atomics.
    n, clusters = 1777, 6
    points, centroids = ([x / 16 for x in ints(rng, 2 * m, -160, 160)] for m in (n, clusters))
    labels, sums, inertia, radius = [], [0.0] * (2 * clusters), 0.0, [0.0] * clusters
    for x, y in chunks(points, 2):
        distance, c = min(
            ((x - cx) ** 2 + (y - cy) ** 2, c) for c, (cx, cy) in enumerate(chunks(centroids, 2))
        )
        labels.append(c)
        sums[2 * c] += x
        sums[2 * c + 1] += y
        inertia += distance
        radius[c] = max(radius[c], distance)
    args = [
        buffer("f", points),
        value("i", n),
        output("i", n),
        zeros("f", 2 * clusters),
        zeros("d", 1),
        zeros("f", clusters),
    ]
    expect = {
        2: exact("i", labels),
        3: exact("f", sums),
        4: exact("d", [inertia]),
        5: exact("f", radius),
    }
    return Launch(ceil_div(n, 120), 120, args, expect, symbols={"centroids": pack("f", centroids)})


@case
def tree_score(rng: Random) -> Launch:
    rows, width = 403, 7
    nodes: list[tuple[int, float, int, int]] = []

    def grow(depth: int) -> int:
        if depth == 0 or rng.random() < 0.1:
            nodes.append((-1, f32(rng.uniform(-1, 1)), 0, 0))
        else:
            children = grow(depth - 1), grow(depth - 1)
            nodes.append((rng.randrange(width), f32(rng.uniform(-1, 1)), *children))
        return len(nodes) - 1

    def score(root: int, row: list[float]) -> float:
        total, pending = 0.0, [(root, 1.0)]
        while pending:
            at, weight = pending.pop()
            feature, threshold, left, right = nodes[at]
            if feature < 0:
                total += weight * threshold
            elif math.isnan(row[feature]):
                pending += [(left, weight / 2), (right, weight / 2)]
            else:
                pending.append((left if row[feature] < threshold else right, weight))
        return total

    roots = [grow(4) for _ in range(6)]
    features = [math.nan if rng.random() < 0.25 else x for x in floats(rng, rows * width)]
    want = [sum(score(root, row) for root in roots) for row in chunks(features, width)]
    args = [
        Argument("buffer", b"".join(struct.pack("<ifhh", *node) for node in nodes)),
        buffer("i", roots),
        value("i", len(roots)),
        buffer("f", features),
        value("i", rows),
        value("i", width),
        output("f", rows),
    ]
    return Launch(7, 64, args, {6: close("f", want, 1e-6, 2e-6)})


@case
def activation_table(rng: Random) -> Launch:
    n = 2222
    table: list[Callable[[float], float]] = [
        lambda x: max(x, 0.0),
        lambda x: 0.5 * x * math.erfc(-x / math.sqrt(2)),
        lambda x: x / (1 + math.exp(-x)),
        lambda x: math.log1p(math.exp(x)),
        math.tanh,
    ]
    x, kind = floats(rng, n, -6, 6), ints(rng, n, 0, 4)
    return Launch(
        18,
        128,
        [buffer("f", x), buffer("B", kind), value("i", n), output("f", n)],
        {3: close("f", [table[k](v) for k, v in zip(kind, x, strict=True)], 2e-6, 1e-6)},
        fast_math=False,
    )


@case
def l2_distances(rng: Random) -> Launch:
    n, count, dim = 211, 3, 36
    vectors, queries = floats(rng, n * dim), floats(rng, count * dim)
    want = [math.dist(q, v) for q in chunks(queries, dim) for v in chunks(vectors, dim)]
    args = [
        buffer("f", vectors),
        value("i", n),
        buffer("f", queries),
        value("i", dim // 4),
        output("f", n * count),
    ]
    return Launch((4, count), 64, args, {4: close("f", want, 3e-6, 0)})


@case
def int8_scores(rng: Random) -> Launch:
    n, dim = 107, 100
    embeddings, query = ints(rng, n * dim, -128, 127), ints(rng, dim, -128, 127)
    args = [
        buffer("b", embeddings),
        buffer("b", query),
        value("i", n),
        value("i", dim // 4),
        output("i", n),
    ]
    return Launch(
        ceil_div(8 * n, 64),
        64,
        args,
        {4: exact("i", [int(dot(row, query)) for row in chunks(embeddings, dim)])},
    )


@case
def rotary_embedding(rng: Random) -> Launch:
    tokens, pairs, base = 37, 40, 10000.0
    x, positions = floats(rng, tokens * pairs * 2), ints(rng, tokens, 0, 60)
    want = []
    for i, (re, im) in enumerate(chunks(x, 2)):
        angle = positions[i // pairs] * base ** (-(i % pairs) / pairs)
        rotated = complex(re, im) * complex(math.cos(angle), math.sin(angle))
        want += [rotated.real, rotated.imag]
    return Launch(
        tokens,
        pairs,
        [buffer("f", x), buffer("i", positions), value("f", base)],
        {0: close("f", want, 0, 1e-4)},
        fast_math=False,
    )


@case
def quantize_modes(rng: Random) -> Launch:
    x = [k / 4 for k in range(-600, 1101)] + floats(rng, 300, -1e7, 1e7)
    x += map(f32, [-0.0, 0.49999997, -0.49999997, 8388609, 2**31, -(2**31), 3e9, -3e9, 5e9, -1e30])
    n = len(x)
    rounded = [
        mode(clamp(v, -1e9, 1e9)) for v in x for mode in (round, math.trunc, math.floor, math.ceil)
    ]
    ties_away = [int(math.copysign(math.floor(abs(v) + 0.5), v)) for v in x]
    args = [
        buffer("f", x),
        value("i", n),
        output("i", 4 * n),
        output("i", n),
        output("B", n),
        output("b", n),
    ]
    return Launch(
        ceil_div(n, 128),
        128,
        args,
        {
            2: exact("i", rounded),
            3: exact("i", [clamp(round(v), -(2**31), 2**31 - 1) for v in x]),
            4: exact("B", [clamp(round(v), 0, 255) for v in x]),
            5: exact("b", [clamp(v, -128, 127) for v in ties_away]),
        },
    )


@case
def half_bias_relu(rng: Random) -> Launch:
    n, width, scale = 1230, 41, f16(1.37)
    x, bias = floats(rng, 2 * n, -4, 4, f16), floats(rng, 2 * width, -1, 1, f16)
    fused = [f16(v * scale + bias[i % (2 * width)]) for i, v in enumerate(x)]
    args = [
        buffer("e", x),
        buffer("e", bias),
        value("e", scale),
        value("i", n),
        value("i", width),
        output("e", 2 * n),
        output("e", n),
    ]
    return Launch(
        10,
        128,
        args,
        {
            5: exact("e", [max(v, 0.0) for v in fused]),
            6: exact("e", [f16(a * b) for a, b in chunks(fused, 2)]),
        },
    )


@case
def bf16_embedding_bag(rng: Random) -> Launch:
    # Multiples of 1/64 add exactly in float, so the final rounding is the only one.
    vocabulary, dim = 90, 50
    table = [[x / 64 for x in ints(rng, dim, -255, 255)] for _ in range(vocabulary)]
    bags = [ints(rng, rng.randrange(14), 0, vocabulary - 1) for _ in range(31)]
    want = [sum(table[i][d] for i in bag) for bag in bags for d in range(dim)]
    args = [
        buffer("H", bf16_bits(flatten(table))),
        buffer("q", flatten(bags)),
        buffer("i", offsets_of(bags)),
        output("H", len(want)),
    ]
    return Launch(len(bags), dim, args, {3: exact("H", bf16_bits(want))})


@case
def philox_dropout(rng: Random) -> Launch:
    quads, threads, seed, drop_below, scale = 701, 3 * 64, 0x0123456789ABCDEF, 2**32 // 5, 1.25
    x = floats(rng, 4 * quads)
    draws = flatten(philox(seed, i % threads, i // threads) for i in range(quads))
    want = [0.0 if r < drop_below else f32(v * scale) for v, r in zip(x, draws, strict=True)]
    args = [
        buffer("f", x),
        value("i", quads),
        value("Q", seed),
        value("I", drop_below),
        value("f", scale),
    ]
    return Launch(3, 64, args, {0: exact("f", want)})


@case
def wmma_linear(rng: Random) -> Launch:
    m, n, k = 32, 48, 64
    x, w = floats(rng, m * k, rounded=f16), floats(rng, n * k, rounded=f16)
    want = [dot(a, b) for a in chunks(x, k) for b in chunks(w, k)]
    args = [buffer("e", x), buffer("e", w), output("f", m * n), value("i", n), value("i", k)]
    return Launch((n // 16, m // 16), 32, args, {2: close("f", want, 1e-4, 1e-4)})


@case
def mma_attention_scores(rng: Random) -> Launch:
    keys, dim = 40, 32
    q, k = floats(rng, 16 * dim, rounded=f16), floats(rng, keys * dim, rounded=f16)
    want = [dot(a, b) for a in chunks(q, dim) for b in chunks(k, dim)]
    return Launch(
        keys // 8,
        32,
        [buffer("e", q), buffer("e", k), output("f", 16 * keys)],
        {2: close("f", want, 1e-4, 1e-4)},
        sm=80,
    )
