use crate::handle::{Handle, Root};
use crate::sys::*;
use crate::{Device, Error, Result, Stream};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

/// A device, opened for work. A clone is the same context.
///
/// On a GPU it shares the device's primary context with the rest of the process, so a kernel's
/// fault ends every context on that GPU. CPU contexts are isolated from each other.
///
/// ```
/// let context = cudrv::Context::with_fallback(0)?;
/// println!("running on {}", context.device()?.info()?.name);
/// if let Some(reason) = context.fallback_reason()? {
///     println!("because: {reason}");
/// }
/// # Ok::<(), cudrv::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Context {
    stream: Arc<Stream>,
}

/// Whether a [`Context`] still works and, if not, its first fatal error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// It works.
    Ok,
    /// This context is lost, and a new one will work.
    NeedsContext(Error),
    /// The device is lost to this process.
    NeedsProcess(Error),
}

/// A device's memory, which every context and process on it shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// The bytes that are free.
    pub free: u64,
    /// All of its bytes.
    pub total: u64,
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What is live in a context or in the process, and what has been queued.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counters {
            fn from_raw(raw: cudrv_counters) -> Self {
                Self { $($name: raw.$name,)* }
            }
        }
    };
}

counters! {
    /// Live contexts.
    contexts,
    /// Live buffers, with views and globals.
    buffers,
    /// Live modules.
    modules,
    /// The kernels that have been found in them.
    kernels,
    /// Live streams, without the contexts' own.
    streams,
    /// Live events, with those by which a [`HostBuffer`](crate::HostBuffer) follows its work.
    events,
    /// Live graphs.
    graphs,
    /// Bytes of device memory that buffers hold.
    device_bytes,
    /// Bytes of pinned memory that buffers hold.
    pinned_bytes,
    /// Bytes of managed memory that buffers hold.
    managed_bytes,
    /// Of those bytes, the ones in dropped buffers that wait for queued work.
    pending_bytes,
    /// Launches so far, without those that graphs hold.
    launches,
    /// Launches of graphs so far.
    graph_launches,
}

impl Counters {
    /// The sums over the live contexts of the process.
    pub fn of_process() -> Result<Self> {
        // SAFETY: see `call!`.
        unsafe { get!(cudrv_process_counters()) }.map(Self::from_raw)
    }
}

impl Context {
    /// Opens a context on this device, and on no other.
    pub fn new(device: Device) -> Result<Self> {
        Self::open(device, 0)
    }

    /// Opens a context on the GPU of this number or, if that fails for any reason, on the CPU.
    /// `CUDRV_FORCE_CPU=1` in the environment sends it straight to the CPU.
    pub fn with_fallback(gpu: u32) -> Result<Self> {
        Self::open(Device::Gpu(gpu), CUDRV_CPU_FALLBACK)
    }

    fn open(device: Device, flags: u32) -> Result<Self> {
        // SAFETY: see `call!`.
        let raw = unsafe { get!(cudrv_context_create(device.raw(), flags)) }?;
        let root = Arc::new(Root { raw, host_kernels: Default::default() });
        // SAFETY: see `call!`.
        let stream = unsafe { get!(cudrv_context_stream(raw)) }?;
        Ok(Self { stream: Arc::new(Stream::new(Handle::borrowed(stream, &root))) })
    }

    pub(crate) fn root(&self) -> &Arc<Root> {
        &self.stream.handle.root
    }

    pub(crate) fn raw(&self) -> cudrv_context {
        self.root().raw
    }

    /// The context's own stream, on which a [`Buffer`](crate::Buffer) reads and writes.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The device that the context is really on.
    pub fn device(&self) -> Result<Device> {
        // SAFETY: see `call!`.
        let number = unsafe { get!(cudrv_context_device(self.raw())) }?;
        Ok(u32::try_from(number).map_or(Device::Cpu, Device::Gpu))
    }

    /// The error that the GPU gave, if the context fell back to the CPU.
    pub fn fallback_reason(&self) -> Result<Option<Error>> {
        // SAFETY: see `call!`.
        let reason = unsafe { get!(cudrv_context_fallback_reason(self.raw())) }?;
        Ok(Error::from_answer(&reason))
    }

    /// Waits for what was queued before it on all of the context's streams.
    pub fn sync(&self) -> Result<()> {
        // SAFETY: see `call!`.
        unsafe { call!(cudrv_context_sync(self.raw())) }
    }

    /// Like [`sync`](Self::sync), or fails with [`Timeout`](crate::ErrorKind::Timeout).
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        // SAFETY: see `call!`.
        unsafe { call!(cudrv_context_wait(self.raw(), nanoseconds(timeout))) }
    }

    /// Limits how long each later launch may run, rounded up to a millisecond. A kernel past its
    /// limit is a fault. A GPU cannot stop a kernel, so there a limit is
    /// [`Unsupported`](crate::ErrorKind::Unsupported).
    pub fn set_time_limit(&self, limit: Option<Duration>) -> Result<()> {
        let milliseconds = limit.map_or(0, |limit| nanoseconds(limit).div_ceil(1_000_000).max(1));
        // SAFETY: see `call!`.
        unsafe { call!(cudrv_context_set_time_limit(self.raw(), milliseconds)) }
    }

    /// Limits the bytes that the context's buffers hold, of all kinds together.
    pub fn set_memory_budget(&self, bytes: Option<NonZeroU64>) -> Result<()> {
        let bytes = bytes.map_or(0, NonZeroU64::get);
        // SAFETY: see `call!`.
        unsafe { call!(cudrv_context_set_memory_budget(self.raw(), bytes)) }
    }

    /// The device's free and total memory.
    pub fn memory(&self) -> Result<MemoryInfo> {
        let mut free = 0;
        // SAFETY: see `call!`.
        let total = unsafe { get!(cudrv_context_memory(self.raw(), &mut free)) }?;
        Ok(MemoryInfo { free, total })
    }

    /// Gives back to the device what the [pool](Stream::alloc) keeps for reuse.
    pub fn trim(&self) -> Result<()> {
        // SAFETY: see `call!`.
        unsafe { call!(cudrv_context_trim(self.raw())) }
    }

    /// Asks the device whether it has had a fatal fault, without waiting.
    pub fn health(&self) -> Result<Health> {
        let mut state = CUDRV_HEALTH_OK;
        // SAFETY: see `call!`.
        let cause = unsafe { get!(cudrv_context_health(self.raw(), &mut state)) }?;
        Ok(match (state, Error::from_answer(&cause)) {
            (_, None) => Health::Ok,
            (CUDRV_HEALTH_NEEDS_PROCESS, Some(cause)) => Health::NeedsProcess(cause),
            (_, Some(cause)) => Health::NeedsContext(cause),
        })
    }

    /// What is live in the context, and what it has queued.
    pub fn counters(&self) -> Result<Counters> {
        // SAFETY: see `call!`.
        unsafe { get!(cudrv_context_counters(self.raw())) }.map(Counters::from_raw)
    }
}
