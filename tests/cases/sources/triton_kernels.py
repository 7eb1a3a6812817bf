"""Triton kernels of the cases. `python3 triton_kernels.py FOLDER` writes their PTX for sm_80."""

# These are programs in their compilers' own dialects, where annotations have other meanings.
# mypy: ignore-errors
# ruff: noqa: ANN001

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def vector_add(x, y, out, n, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr) -> None:
    i = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + i
    row = tl.load(x + at, mask=i < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), mask=i < columns)


@triton.jit
def layer_norm(x, gain, out, columns, epsilon, BLOCK: tl.constexpr) -> None:
    i = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + i
    row = tl.load(x + at, mask=i < columns, other=0).to(tl.float32)
    centred = tl.where(i < columns, row - tl.sum(row, 0) / columns, 0)
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / columns + epsilon)
    tl.store(out + at, centred * scale * tl.load(gain + i, mask=i < columns), mask=i < columns)


@triton.jit
def matmul(a, b, out, n, k, BLOCK: tl.constexpr) -> None:
    rows = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[None, :]
    step = tl.arange(0, 32)
    total = tl.zeros((BLOCK, BLOCK), out.dtype.element_ty)
    for start in range(0, k, 32):
        left = tl.load(a + rows * k + start + step[None, :])
        right = tl.load(b + (start + step[:, None]) * n + columns)
        total = tl.dot(left, right, total, out_dtype=out.dtype.element_ty)
    tl.store(out + rows * n + columns, total)


@triton.jit
def argmax(x, out, columns, BLOCK: tl.constexpr) -> None:
    i = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * columns + i, mask=i < columns, other=-float("inf"))
    tl.store(out + tl.program_id(0), tl.argmax(row, 0))


@triton.jit
def scatter(keys, values, sums, highest, n, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    key = tl.load(keys + i, mask=i < n)
    value = tl.load(values + i, mask=i < n)
    tl.atomic_add(sums + key, value, mask=i < n)
    tl.atomic_max(highest + key, value, mask=i < n)


@triton.jit
def sorted_prefix_sums(x, out, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.cumsum(tl.sort(tl.load(x + i)).to(tl.int64), 0))


# name: (kernel, parameter types, BLOCK). A type that ends in ! is a multiple of 16.
BUILDS = {
    "vector_add": (vector_add, "*fp32! *fp32! *fp32! i32!", 1024),
    "softmax": (softmax, "*fp32! *fp32! i32", 512),
    "layer_norm": (layer_norm, "*fp16! *bf16! *fp16! i32 fp32", 256),
    "matmul_f16": (matmul, "*fp16! *fp16! *fp32! i32! i32!", 64),
    "matmul_tf32": (matmul, "*fp32! *fp32! *fp32! i32! i32!", 32),
    "matmul_int8": (matmul, "*i8! *i8! *i32! i32! i32!", 32),
    "argmax": (argmax, "*fp32! *i32! i32", 512),
    "scatter": (scatter, "*i32! *fp32! *fp32! *fp32! i32", 256),
    "sorted_prefix_sums": (sorted_prefix_sums, "*i32! *i64!", 256),
}

for name, (kernel, parameters, block) in BUILDS.items():
    types = [*parameters.split(), "constexpr"]
    source = triton.compiler.ASTSource(
        kernel,
        signature={
            key: kind.rstrip("!") for key, kind in zip(kernel.arg_names, types, strict=True)
        },
        constexprs={"BLOCK": block},
        attrs={(i,): [["tt.divisibility", 16]] for i, kind in enumerate(types) if "!" in kind},
    )
    built = triton.compile(source, target=GPUTarget("cuda", 80, 32))
    Path(sys.argv[1], f"triton_{name}.triton.ptx").write_text(built.asm["ptx"])
    print(f"{name}: {32 * built.metadata.num_warps} threads, {built.metadata.shared} shared bytes")
