"""The three ways to run a job: hand-written C, PoCL, and cudrv."""

import ctypes as C
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from jobs import Job

KERNELS = Path(__file__).resolve().parent / "speed"


@dataclass
class Prepared:
    """A job whose data is in place."""

    run: Callable[[], object]  # launches, and waits
    read_result: Callable[[], bytes]
    release: Callable[[], object]


class Runner(Protocol):
    def load(self) -> None:
        """Builds the kernels from their text."""

    def prepare(self, job: Job, buffers: list[bytes]) -> Prepared: ...


class Native:
    FLAGS = "-O3 -march=native -mprefer-vector-width=512 -ffast-math -fopenmp -fPIC"

    def load(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            # Linked apart: linking with -ffast-math would flush subnormals in the whole process.
            compile_it = ["gcc", *self.FLAGS.split(), "-c", str(KERNELS / "native.c")]
            link_it = ["gcc", "-shared", "-fopenmp", "native.o", "-o", "native.so", "-lm"]
            subprocess.run(compile_it, cwd=scratch, check=True)
            subprocess.run(link_it, cwd=scratch, check=True)
            self.library = C.CDLL(f"{scratch}/native.so")

    def prepare(self, job: Job, buffers: list[bytes]) -> Prepared:
        copies = [self.aligned_copy(data) for data in buffers]
        function = self.library[job.name]
        return Prepared(
            lambda: function(*copies, *job.integers), lambda: copies[-1].raw, copies.clear
        )

    @staticmethod
    def aligned_copy(data: bytes) -> C.Array[C.c_char]:
        storage = C.create_string_buffer(len(data) + 256)
        copy = (C.c_char * len(data)).from_buffer(storage, -C.addressof(storage) % 256)
        C.memmove(copy, data, len(data))
        return copy


class Pocl:
    DEVICE_TYPE_CPU = C.c_uint64(2)
    COPY_HOST_DATA = C.c_uint64(32)

    def __init__(self, prefix: Path) -> None:
        os.environ["OCL_ICD_VENDORS"] = str(prefix / "etc/OpenCL/vendors")
        self.library = C.CDLL(str(prefix / "lib/libOpenCL.so.1"))
        platform, device = C.c_void_p(), C.c_void_p()
        self.call("clGetPlatformIDs", 1, C.byref(platform), None)
        self.call("clGetDeviceIDs", platform, self.DEVICE_TYPE_CPU, 1, C.byref(device), None)
        self.context = self.make("clCreateContext", None, 1, C.byref(device), None, None)
        self.queue = self.make("clCreateCommandQueue", self.context, device, C.c_uint64(0))

    def load(self) -> None:
        header = (KERNELS / "portable.h").read_bytes()
        source = (KERNELS / "kernels.cu").read_bytes().replace(b'#include "portable.h"', header)
        sources = C.byref(C.c_char_p(source))
        self.program = self.make("clCreateProgramWithSource", self.context, 1, sources, None)
        self.call("clBuildProgram", self.program, 0, None, b"-cl-mad-enable", None, None)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, name)(*arguments):
            sys.exit(f"{name} failed with {status}")

    def make(self, name: str, *arguments: object) -> C.c_void_p:
        function, status = self.library[name], C.c_int()
        function.restype = C.c_void_p
        handle = function(*arguments, C.byref(status))
        if status.value:
            sys.exit(f"{name} failed with {status.value}")
        return C.c_void_p(handle)

    def upload(self, data: bytes) -> C.c_void_p:
        size = C.c_size_t(len(data))
        return self.make("clCreateBuffer", self.context, self.COPY_HOST_DATA, size, data)

    def prepare(self, job: Job, buffers: list[bytes]) -> Prepared:
        kernel = self.make("clCreateKernel", self.program, job.name.encode())
        handles = [self.upload(data) for data in buffers]
        arguments: list[C.c_void_p | C.c_uint32] = [*handles, *map(C.c_uint32, job.integers)]
        for index, value in enumerate(arguments):
            self.call("clSetKernelArg", kernel, index, C.c_size_t(C.sizeof(value)), C.byref(value))
        sizes = C.c_size_t * len(job.grid)
        total = sizes(*(g * b for g, b in zip(job.grid, job.block, strict=True)))
        shape = (len(job.grid), None, total, sizes(*job.block))

        def run() -> None:
            self.call("clEnqueueNDRangeKernel", self.queue, kernel, *shape, 0, None, None)
            self.call("clFinish", self.queue)

        def read_result() -> bytes:
            target = C.create_string_buffer(len(buffers[-1]))
            whole = (C.c_size_t(0), C.c_size_t(len(target)), target)
            self.call("clEnqueueReadBuffer", self.queue, handles[-1], 1, *whole, 0, None, None)
            return target.raw

        def release() -> None:
            for handle in handles:
                self.call("clReleaseMemObject", handle)

        return Prepared(run, read_result, release)


class ErrorRecord(C.Structure):
    _fields_ = (("status", C.c_int32), ("driver_result", C.c_int32), ("message", C.c_char * 2040))


class LaunchConfig(C.Structure):
    _fields_ = (("grid", C.c_uint32 * 3), ("block", C.c_uint32 * 3), ("zeros", C.c_uint64 * 5))


class Argument(C.Structure):
    _fields_ = (("kind", C.c_uint64), ("value", C.c_uint64), ("extra", C.c_uint64))


class Cudrv:
    ARG_BUFFER = 1
    ARG_INT = 2

    def __init__(self, library: Path, device: int) -> None:
        self.library = C.CDLL(str(library.resolve()))
        self.context = self.make("cudrv_context_create", device, 0)

    def load(self) -> None:
        ptx = (KERNELS / "kernels.ptx").read_bytes()
        self.module = self.make("cudrv_module_load", self.context, ptx, C.c_uint64(len(ptx)))

    def call(self, name: str, *arguments: object) -> None:
        error = ErrorRecord()
        if getattr(self.library, name)(*arguments, C.byref(error)):
            sys.exit(f"{name}: {error.message.decode()}")

    def make(self, name: str, *arguments: object) -> C.c_uint64:
        handle = C.c_uint64()
        self.call(name, *arguments, C.byref(handle))
        return handle

    def upload(self, data: bytes) -> C.c_uint64:
        size = C.c_uint64(len(data))
        buffer = self.make("cudrv_buffer_create", self.context, size, 0)
        self.call("cudrv_buffer_write", buffer, C.c_uint64(0), data, size)
        return buffer

    def prepare(self, job: Job, buffers: list[bytes]) -> Prepared:
        kernel = self.make("cudrv_module_kernel", self.module, job.name.encode())
        handles = [self.upload(data) for data in buffers]
        rows = [Argument(self.ARG_BUFFER, handle, 0) for handle in handles]
        rows += [Argument(self.ARG_INT, value, 4) for value in job.integers]
        arguments = (Argument * len(rows))(*rows)
        config = LaunchConfig(job.grid, job.block)

        def run() -> None:
            self.call("cudrv_launch", kernel, C.byref(config), arguments, len(rows))
            self.call("cudrv_context_sync", self.context)

        def read_result() -> bytes:
            target = C.create_string_buffer(len(buffers[-1]))
            size = C.c_uint64(len(target))
            self.call("cudrv_buffer_read", handles[-1], C.c_uint64(0), target, size)
            return target.raw

        def release() -> None:
            for handle in handles:
                self.call("cudrv_buffer_destroy", handle)

        return Prepared(run, read_result, release)
