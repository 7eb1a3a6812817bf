"""What a case is: a kernel's launch, its inputs, and results computed without it."""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

T = TypeVar("T")

MASK32 = 2**32 - 1
MASK64 = 2**64 - 1
POISON8 = 0xCD
POISON32 = 0xCDCDCDCD


@dataclass
class Argument:
    kind: str  # "buffer" or "value"
    data: bytes


@dataclass
class Expectation:
    """A whole buffer, where abs(got - want) <= atol + rtol * abs(want)."""

    element: str  # as the struct module names it
    numbers: list[float]
    rtol: float = 0
    atol: float = 0


@dataclass
class Launch:
    grid: int | tuple[int, ...]
    block: int | tuple[int, ...]
    args: list[Argument]
    expect: dict[int, Expectation]  # by argument; the other buffers are inputs or scratch space
    shared: int = 0
    symbols: dict[str, bytes] = field(default_factory=dict)  # written before the launch
    sm: int = 75  # the oldest architecture that the source compiles for
    fast_math: bool = True  # whether the expectations hold with --use_fast_math
    prints: str = ""


CASES: dict[str, Callable[[Random], Launch]] = {}


def case(describe: Callable[[Random], Launch]) -> Callable[[Random], Launch]:
    CASES[describe.__name__] = describe
    return describe


def pack(element: str, values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}{element}", *values)


def buffer(element: str, values: Sequence[float]) -> Argument:
    return Argument("buffer", pack(element, values))


def output(element: str, count: int) -> Argument:
    return Argument("buffer", bytes([POISON8]) * (count * struct.calcsize("<" + element)))


def zeros(element: str, count: int) -> Argument:
    return buffer(element, [0] * count)


def value(layout: str, *fields: float | bytes) -> Argument:
    return Argument("value", struct.pack("<" + layout, *fields))


def exact(element: str, values: Iterable[float]) -> Expectation:
    return Expectation(element, list(values))


def close(element: str, values: Iterable[float], rtol: float, atol: float) -> Expectation:
    return Expectation(element, list(values), rtol, atol)


def f32(x: float) -> float:
    return float(struct.unpack("<f", struct.pack("<f", x))[0])


def f16(x: float) -> float:
    return float(struct.unpack("<e", struct.pack("<e", x))[0])


def bf16(x: float) -> float:
    """Rounds to 8 significant bits, ties to even, in the normal range."""
    fraction, exponent = math.frexp(x)
    return math.ldexp(round(fraction * 256), exponent - 8)


def bf16_bits(values: Iterable[float]) -> list[int]:
    return [struct.unpack("<I", struct.pack("<f", bf16(x)))[0] >> 16 for x in values]


def floats(
    rng: Random,
    count: int,
    low: float = -1,
    high: float = 1,
    rounded: Callable[[float], float] = f32,
) -> list[float]:
    return [rounded(rng.uniform(low, high)) for _ in range(count)]


def ints(rng: Random, count: int, low: int, high: int) -> list[int]:
    return [rng.randint(low, high) for _ in range(count)]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def clamp(x: float, low: float, high: float) -> float:
    return max(low, min(high, x))


def chunks(values: Sequence[T], size: int) -> list[list[T]]:
    return [list(values[i : i + size]) for i in range(0, len(values), size)]


def flatten(rows: Iterable[Iterable[T]]) -> list[T]:
    return [x for row in rows for x in row]


def offsets_of(rows: Iterable[Sequence[object]]) -> list[int]:
    offsets = [0]
    for row in rows:
        offsets.append(offsets[-1] + len(row))
    return offsets


def dot(a: Iterable[float], b: Iterable[float]) -> float:
    return math.fsum(x * y for x, y in zip(a, b, strict=True))
