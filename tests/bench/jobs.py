"""The launch of each kernel in speed/kernels.cu, and the data for it."""

import array
import math
import random
from dataclasses import dataclass

M = 1 << 20


@dataclass(frozen=True)
class Input:
    """A buffer of random elements; `element` is an `array` type code."""

    element: str
    count: int

    def contents(self, rng: random.Random) -> bytes:
        """Floats are in [0.5, 1). A block of prime length repeats to fill a big buffer."""
        period = min(self.count, 262_147)
        size = array.array(self.element).itemsize
        if self.element == "f":
            block = array.array("f", (0.5 + rng.random() / 2 for _ in range(period))).tobytes()
        else:
            block = rng.randbytes(period * size)
        return (block * math.ceil(self.count / period))[: self.count * size]


@dataclass(frozen=True)
class Output:
    """The buffer for a job's result, which starts as zeros."""

    element: str
    count: int

    def contents(self) -> bytes:
        return bytes(self.count * array.array(self.element).itemsize)

    def agrees(self, got: bytes, expected: bytes) -> bool:
        if self.element != "f" or got == expected:
            return got == expected
        pairs = zip(array.array("f", got), array.array("f", expected), strict=True)
        return all(math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-7) for a, b in pairs)


@dataclass(frozen=True)
class Job:
    """A kernel takes its inputs, then its output, then 32-bit integers."""

    name: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    inputs: list[Input]
    output: Output
    integers: list[int]

    def buffers(self) -> list[bytes]:
        """The contents of the inputs, and last of the output."""
        rng = random.Random(1)
        return [*(buffer.contents(rng) for buffer in self.inputs), self.output.contents()]


def linear(name: str, threads: int, inputs: list[Input], output: Output, *integers: int) -> Job:
    return Job(name, (math.ceil(threads / 256),), (256,), inputs, output, list(integers))


JOBS = [
    linear("vecadd", 16 * M, [Input("f", 16 * M)] * 2, Output("f", 16 * M), 16 * M),
    linear(
        "similarity",
        50_000 * 32,
        [Input("f", 50_000 * 384), Input("f", 384)],
        Output("f", 50_000),
        50_000,
        384,
    ),
    Job("matmul", (48, 48), (16, 16), [Input("f", 768**2)] * 2, Output("f", 768**2), [768]),
    linear("reduce", 8 * M, [Input("I", 16 * M)], Output("I", 16 * M // 512), 16 * M),
    linear("score", 4 * M, [Input("f", 4 * M)] * 2, Output("f", 4 * M), 4 * M),
    Job("mandelbrot", (32, 128), (32, 8), [], Output("i", M), [1024, 1024, 128]),
    linear("hash", 2 * M, [Input("Q", 2 * M)], Output("Q", 2 * M), 2 * M, 32),
    Job("blur", (64, 256), (32, 8), [Input("B", 4 * M)], Output("B", 4 * M), [2048, 2048]),
    linear("histogram", 256 * 256, [Input("B", 16 * M)], Output("I", 256), 16 * M),
    linear("nbody", 8192, [Input("f", 8192)] * 3, Output("f", 8192), 8192),
]

# The same kernels with next to nothing to do, so that starting them is what takes the time.
SMALL_JOBS = [
    linear("vecadd", 256, [Input("f", 256)] * 2, Output("f", 256), 256),
    linear("similarity", 256, [Input("f", 8 * 64), Input("f", 64)], Output("f", 8), 8, 64),
    Job("matmul", (1, 1), (16, 16), [Input("f", 256)] * 2, Output("f", 256), [16]),
    linear("reduce", 256, [Input("I", 512)], Output("I", 1), 512),
    linear("score", 256, [Input("f", 256)] * 2, Output("f", 256), 256),
    Job("mandelbrot", (1, 1), (32, 8), [], Output("i", 256), [32, 8, 128]),
    linear("hash", 256, [Input("Q", 256)], Output("Q", 256), 256, 32),
    Job("blur", (1, 1), (32, 8), [Input("B", 256)], Output("B", 256), [32, 8]),
    linear("histogram", 256, [Input("B", 1024)], Output("I", 256), 1024),
    linear("nbody", 256, [Input("f", 256)] * 3, Output("f", 256), 256),
]
