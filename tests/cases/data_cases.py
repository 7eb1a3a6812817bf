"""CUDA C kernels from databases and text processing."""

import zlib
from collections.abc import Callable
from random import Random

from case import (
    MASK32,
    MASK64,
    POISON32,
    Argument,
    Launch,
    buffer,
    case,
    ceil_div,
    chunks,
    exact,
    flatten,
    ints,
    offsets_of,
    output,
    value,
    zeros,
)


def c_divmod(a: int, b: int) -> tuple[int, int]:
    """Division that truncates towards zero, as in C."""
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return quotient, a - quotient * b


@case
def bitonic_top_k(rng: Random) -> Launch:
    queries, n, padded, k = 4, 437, 512, 25
    distances = [x / 8 for x in ints(rng, queries * n, 0, 300)]
    best = flatten(sorted(zip(row, range(n), strict=False))[:k] for row in chunks(distances, n))
    args = [
        buffer("f", distances),
        value("i", n),
        value("i", padded),
        value("i", k),
        output("f", queries * k),
        output("i", queries * k),
    ]
    expect = {4: exact("f", [d for d, _ in best]), 5: exact("i", [i for _, i in best])}
    return Launch(queries, 100, args, expect, shared=padded * 8)


@case
def delta_encode(rng: Random) -> Launch:
    n = 1003
    values = ints(rng, n, -(2**61), 2**61)
    want = [v - values[i - 1] if i % 96 else v for i, v in enumerate(values)]
    return Launch(
        12, 96, [buffer("q", values), output("q", n), value("i", n)], {1: exact("q", want)}
    )


@case
def filter_compact(rng: Random) -> Launch:
    n, blocks, threads, low, high = 2011, 16, 128, -100, 250
    column = ints(rng, n, -500, 500)
    column[200:300], column[600:700] = [7] * 100, [high] * 100
    keep = [low <= x < high for x in column] + [False] * (blocks * threads - n)
    pages = [[i for i in page if keep[i]] for page in chunks(range(len(keep)), threads)]
    args = [
        buffer("i", column),
        value("i", n),
        value("i", low),
        value("i", high),
        output("I", len(keep)),
        output("i", blocks),
        output("B", len(keep) // 32),
    ]
    return Launch(
        blocks,
        threads,
        args,
        {
            4: exact("I", flatten(page + [POISON32] * (threads - len(page)) for page in pages)),
            5: exact("i", map(len, pages)),
            6: exact("B", [any(warp) + 2 * all(warp) for warp in chunks(keep, 32)]),
        },
    )


@case
def group_by_sum(rng: Random) -> Launch:
    n, groups = 1517, 13
    keys, amounts = ints(rng, n, 0, groups - 1), ints(rng, n, 0, 2**55)
    sums = [sum(a for k, a in zip(keys, amounts, strict=True) if k == g) for g in range(groups)]
    args = [
        buffer("i", keys),
        buffer("Q", amounts),
        value("i", n),
        zeros("Q", groups),
        zeros("i", groups),
    ]
    return Launch(
        ceil_div(n, 96),
        96,
        args,
        {3: exact("Q", sums), 4: exact("i", map(keys.count, range(groups)))},
    )


@case
def zone_maps(rng: Random) -> Launch:
    n = 1999
    column = ints(rng, n, -(10**7), 10**7)
    want = flatten((min(zone), max(zone), sum(zone)) for zone in chunks(column, 32))
    return Launch(
        16,
        128,
        [buffer("i", column), value("i", n), output("i", len(want))],
        {2: exact("i", want)},
        sm=80,
    )


@case
def byte_histogram(rng: Random) -> Launch:
    n, absent = 7919, 2**31 - 1
    data = [int(256 * rng.random() ** 3) & ~8 for _ in range(n)]
    args = [buffer("B", data), value("Q", n), zeros("I", 256), buffer("i", [absent] * 256)]
    return Launch(
        5,
        150,
        args,
        {
            2: exact("I", map(data.count, range(256))),
            3: exact("i", [data.index(b) if b in data else absent for b in range(256)]),
        },
    )


@case
def count_distinct(rng: Random) -> Launch:
    n, capacity = 2500, 1021
    keys = rng.choices(ints(rng, 800, 1, MASK64), k=n)
    checksum = 0
    for key in set(keys):
        checksum ^= key
    args = [
        buffer("Q", keys),
        value("i", n),
        zeros("Q", capacity),
        value("I", capacity),
        zeros("I", 1),
        zeros("Q", 1),
    ]
    return Launch(10, 256, args, {4: exact("I", [len(set(keys))]), 5: exact("Q", [checksum])})


@case
def locked_ledger(rng: Random) -> Launch:
    n, accounts = 301, 3
    account, amount = ints(rng, n, 0, accounts - 1), ints(rng, n, -(2**31), 2**31 - 1)
    want = flatten(
        (sum(x for a, x in zip(account, amount, strict=True) if a == k), account.count(k))
        for k in range(accounts)
    )
    args = [
        buffer("i", account),
        buffer("i", amount),
        value("i", n),
        zeros("i", accounts),
        zeros("q", 2 * accounts),
    ]
    return Launch(5, 64, args, {3: exact("i", [0] * accounts), 4: exact("q", want)})


@case
def varint_decode(rng: Random) -> Launch:
    def encode(x: int) -> list[int]:
        raw, encoded = 2 * x if x >= 0 else -2 * x - 1, []
        while raw >= 128:
            raw, low = divmod(raw, 128)
            encoded.append(low + 128)
        return [*encoded, raw]

    lists = [
        [rng.randint(-(2**63), 2**63 - 1) >> rng.randrange(64) for _ in range(rng.randrange(20))]
        for _ in range(210)
    ] + [[0, -1, 2**63 - 1, -(2**63)]]
    encoded = [flatten(map(encode, values)) for values in lists]
    want = flatten(lists)
    args = [
        buffer("B", flatten(encoded)),
        buffer("i", offsets_of(encoded)),
        buffer("i", offsets_of(lists)),
        value("i", len(lists)),
        output("q", len(want)),
    ]
    return Launch(5, 50, args, {4: exact("q", want)})


@case
def expression_vm(rng: Random) -> Launch:
    rows = 613
    columns = ints(rng, 4 * rows, -200, 200)
    binary: list[Callable[[int, int], int]] = [
        lambda a, b: a + b,
        lambda a, b: a - b,
        lambda a, b: a * b,
        lambda a, b: c_divmod(a, b)[0] if b else 0,
        lambda a, b: c_divmod(a, b)[1] if b else 0,
        min,
        max,
        lambda a, b: int(a < b),
    ]

    def expression(row: int, depth: int) -> tuple[list[tuple[int, int]], int]:
        """A random expression that does not overflow, as (postfix code, value)."""
        if depth == 0 or rng.random() < 0.2:
            constant, column = rng.randint(-99, 99), rng.randrange(4)
            return rng.choice(
                [([(0, constant)], constant), ([(1, column)], columns[column * rows + row])]
            )
        (left, a), (right, b) = expression(row, depth - 1), expression(row, depth - 1)
        op = rng.randrange(len(binary))
        result = binary[op](a, b)
        return (left + right + [(2 + op, 0)], result) if abs(result) < 2**31 else (left, a)

    programs, want = zip(*(expression(row, 4) for row in range(rows)), strict=False)
    args = [
        buffer("h", flatten(flatten(programs))),
        buffer("i", offsets_of(programs)),
        buffer("i", columns),
        value("i", rows),
        output("i", rows),
    ]
    return Launch(5, 128, args, {4: exact("i", want)})


@case
def edit_distance(rng: Random) -> Launch:
    def distance(a: bytes, b: bytes) -> int:
        table = [[i + j for j in range(len(b) + 1)] for i in range(len(a) + 1)]
        for i, x in enumerate(a):
            for j, y in enumerate(b):
                table[i + 1][j + 1] = min(
                    table[i][j] + (x != y), table[i][j + 1] + 1, table[i + 1][j] + 1
                )
        return table[-1][-1]

    query = b"gattacagatcca"
    words = [bytes(rng.choices(b"acgt", k=rng.randrange(24))) for _ in range(330)] + [query]
    args = [
        buffer("B", b"".join(words)),
        buffer("i", offsets_of(words)),
        value("i", len(words)),
        value("i20s", len(query), query),
        output("H", len(words)),
    ]
    return Launch(5, 70, args, {4: exact("H", [distance(word, query) for word in words])})


@case
def crc32_records(rng: Random) -> Launch:
    records = [bytes(ints(rng, rng.randrange(40), 0, 255)) for _ in range(257)]
    args = [
        buffer("B", b"".join(records)),
        buffer("i", offsets_of(records)),
        value("i", len(records)),
        output("I", len(records)),
    ]
    return Launch(5, 64, args, {3: exact("I", [zlib.crc32(b"row:" + r) for r in records])})


@case
def hash_partition(rng: Random) -> Launch:
    def mix(key: int) -> int:
        h = key * 0x9E3779B97F4A7C15 & MASK64
        h = (((h << 23 | h >> 41) & MASK64) ^ h >> 29) * 0xD1342543DE82EF95 & MASK64
        return h ^ h >> 32

    n, partitions = 1201, 10**11 + 3
    keys = [0, 1, MASK64, *ints(rng, n - 3, 0, MASK64)]
    hashes = [mix(key) for key in keys]
    args = [
        buffer("Q", keys),
        value("i", n),
        value("Q", partitions),
        output("Q", n),
        output("Q", n),
        output("Q", 2 * n),
        output("I", n),
    ]
    return Launch(
        10,
        128,
        args,
        {
            3: exact("Q", hashes),
            4: exact("Q", [h * partitions >> 64 for h in hashes]),
            5: exact("Q", flatten(divmod(h, partitions) for h in hashes)),
            6: exact("I", [(h & MASK32) * 1000 >> 32 for h in hashes]),
        },
    )


@case
def bit_unpack(rng: Random) -> Launch:
    n, width = 1500, 27
    values = [rng.getrandbits(width) >> rng.randrange(width + 1) for _ in range(n)]
    stream = sum(x << i * width for i, x in enumerate(values))
    packed = stream.to_bytes(4 * (ceil_div(n * width, 32) + 1), "little")
    want = flatten(
        (
            x,
            int(f"{x:0{width}b}"[::-1], 2),
            int.from_bytes(x.to_bytes(4, "big"), "little"),
            x.bit_length(),
        )
        for x in values
    )
    args = [Argument("buffer", packed), value("i", width), value("i", n), output("I", 4 * n)]
    return Launch(12, 128, args, {3: exact("I", want)})


@case
def cub_string_offsets(rng: Random) -> Launch:
    n = 1600
    lengths = ints(rng, n, 0, 5000)
    pages = chunks(lengths, 96 * 3)
    offsets = flatten(offsets_of(map(range, page))[:-1] for page in pages)
    args = [buffer("i", lengths), value("i", n), output("i", n), output("i", 2 * len(pages))]
    return Launch(
        len(pages),
        96,
        args,
        {2: exact("i", offsets), 3: exact("i", flatten((sum(page), max(page)) for page in pages))},
    )


@case
def cub_sort_postings(rng: Random) -> Launch:
    n = 1100
    ids = rng.choices(ints(rng, 700, 0, MASK32), k=n)
    return Launch(
        5,
        64,
        [buffer("I", ids), value("i", n)],
        {0: exact("I", flatten(map(sorted, chunks(ids, 256))))},
    )
