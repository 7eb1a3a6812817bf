//! The crate as a program uses it, on the device that `CUDRV_TEST_DEVICE` names. On a GPU give
//! it `--test-threads=1`, since the driver may stall one test's calls behind another's kernel.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each launch stays within its buffers")]

mod buffers;
mod contexts;
mod host_buffers;
mod host_kernels;
mod interop;
mod kernels;
mod streams;

use cudrv::{Buffer, Context, Device, ErrorKind, HostBuffer, Kernel, LaunchConfig, Result, Stream};
use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, Ordering};

const WRITTEN: &str = include_str!("../../../../tests/support/kernels.ptx");
const COMPILED: &str = include_str!("../../../../tests/conformance/kernels.ptx");
const ONE_THREAD: LaunchConfig = LaunchConfig::new([1; 3], [1; 3]);

fn device() -> Device {
    let gpu = std::env::var("CUDRV_TEST_DEVICE").ok().and_then(|number| number.parse().ok());
    gpu.map_or(Device::Cpu, Device::Gpu)
}

fn open() -> Result<Context> {
    Context::new(device())
}

#[track_caller]
fn assert_fails<T: Debug>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
}

fn append_kernel(context: &Context) -> Result<Kernel> {
    context.load(COMPILED)?.kernel("append")
}

/// Appends a decimal digit to the number, which so shows which launches ran, and in what order.
fn append(stream: &Stream, kernel: &Kernel, number: &Buffer<u32>, digit: u32) -> Result<()> {
    unsafe { stream.launch(kernel, ONE_THREAD, &[number, &digit]) }
}

/// A kernel that holds a stream back until this is dropped.
struct Gate {
    /// Whether it is open, has been reached, and has given up.
    flags: *mut u32,
    _memory: HostBuffer<u32>,
}

impl Gate {
    fn hold(context: &Context, stream: &Stream) -> Result<Self> {
        let kernel = context.load(COMPILED)?.kernel("wait_at_gate")?;
        let mut memory = context.alloc_pinned(3)?;
        let flags = memory.lock()?.as_mut_ptr();
        unsafe { stream.launch(&kernel, ONE_THREAD, &[&memory]) }?;
        Ok(Self { flags, _memory: memory })
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        let flag = |index| unsafe { AtomicU32::from_ptr(self.flags.add(index)) };
        flag(0).store(1, Ordering::SeqCst);
        assert_eq!(flag(2).load(Ordering::SeqCst), 0, "a call waited for work that was held back");
    }
}
