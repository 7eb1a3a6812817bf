//! Memory that the host can see, and what keeps the host and queued work from using it together.

use crate::buffer::{Memory, bytes};
use crate::handle::{Handle, Root, lock};
use crate::sys::*;
use crate::{Buffer, Context, Error, ErrorKind, Event, Pod, Result, Stream};
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError};
use std::{fmt, slice};

/// A [`Buffer`] in pinned or managed memory, which the host can use as a slice.
///
/// The host and the device take turns. [`lock`](Self::lock) waits for the queued work that uses the
/// buffer, and for no other. While its guard lives, no work can be queued on the buffer: the
/// compiler refuses that, and a view or a graph that reaches the same memory fails with
/// [`InvalidState`](ErrorKind::InvalidState).
///
/// ```
/// # let context = cudrv::Context::with_fallback(0)?;
/// let stream = context.create_stream()?;
/// let mut pinned = context.alloc_pinned::<u32>(3)?;
/// let on_device = context.upload(&[1, 2, 3])?;
/// stream.copy(&pinned, &on_device)?; // returns at once
/// assert_eq!(*pinned.lock()?, [1, 2, 3]); // waits for the copy
/// # Ok::<(), cudrv::Error>(())
/// ```
///
/// ```compile_fail,E0502
/// # let context = cudrv::Context::with_fallback(0)?;
/// let mut pinned = context.alloc_pinned::<u32>(3)?;
/// let words = pinned.lock()?;
/// context.stream().fill(&pinned, 7)?; // refused: `words` could see it happen
/// println!("{}", words[0]);
/// # Ok::<(), cudrv::Error>(())
/// ```
#[derive(Debug)]
pub struct HostBuffer<T> {
    buffer: Buffer<T>,
    host: Arc<HostUse>,
    address: NonNull<T>,
}

// SAFETY: it owns the elements as a `Box<[T]>` would, and lends them only through `&mut self`.
unsafe impl<T: Send> Send for HostBuffer<T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for HostBuffer<T> {}

impl Context {
    /// Makes a buffer of zeros in pinned host memory, for copies that do not wait.
    pub fn alloc_pinned<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        HostBuffer::new(self.root(), len, CUDRV_BUFFER_PINNED)
    }

    /// Makes a buffer of zeros in managed memory, which moves to where it is used, and has one
    /// address for the host and the device.
    pub fn alloc_managed<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        HostBuffer::new(self.root(), len, CUDRV_BUFFER_MANAGED)
    }
}

impl<T: Pod> HostBuffer<T> {
    fn new(root: &Arc<Root>, len: usize, kind: u32) -> Result<Self> {
        const { assert!(align_of::<T>() <= 256, "a buffer is aligned to 256 bytes") };
        // SAFETY: see `call!`.
        let raw = unsafe { get!(cudrv_buffer_create(root.raw, bytes::<T>(len), kind)) }?;
        let handle = Handle::owned(raw, root);
        // SAFETY: see `call!`.
        let address = unsafe { get!(cudrv_buffer_host_address(raw)) }?;
        let address = NonNull::new(address.cast::<T>()).expect("a host address is not null");
        // SAFETY: the memory is new, aligned, and holds `len` elements.
        unsafe { address.write_bytes(0, len) };

        let host = Arc::new(HostUse::default());
        let memory = Memory { handle, host: Some(host.clone()), owner: None };
        Ok(Self { buffer: Buffer::new(memory, len), host, address })
    }

    /// Waits for the queued work that uses the buffer, and lends its elements to the host.
    ///
    /// # Errors
    ///
    /// The context's fault, if that work cannot be known to have ended.
    pub fn lock(&mut self) -> Result<HostGuard<'_, T>> {
        let turn = self.host.turn.write().unwrap_or_else(PoisonError::into_inner);
        lock(&self.host.work).finish(&self.buffer.memory.handle.root)?;
        // SAFETY: the elements are initialised, and `self` keeps them and their context alive. No
        // work uses them now, and none can be queued while `turn` is held.
        let elements =
            unsafe { slice::from_raw_parts_mut(self.address.as_ptr(), self.buffer.len()) };
        Ok(HostGuard { elements: elements.into(), _turn: turn })
    }
}

impl<T> Deref for HostBuffer<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

/// The elements of a [`HostBuffer`], as a slice. Dropping it gives the device its turn.
#[must_use = "dropping the guard unlocks the buffer"]
pub struct HostGuard<'a, T> {
    /// Not a reference, which a function that drops the guard would hold until it returned.
    elements: NonNull<[T]>,
    _turn: RwLockWriteGuard<'a, ()>,
}

// SAFETY: a shared guard gives only `&[T]`.
unsafe impl<T: Sync> Sync for HostGuard<'_, T> {}

impl<T> Deref for HostGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: see `HostBuffer::lock`.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for HostGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: see `HostBuffer::lock`.
        unsafe { self.elements.as_mut() }
    }
}

impl<T: fmt::Debug> fmt::Debug for HostGuard<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

/// Who is using one allocation that the host can see.
#[derive(Debug, Default)]
pub(crate) struct HostUse {
    /// The host's guard holds it alone. Calls that use the memory share it.
    turn: RwLock<()>,
    work: Mutex<QueuedWork>,
}

#[derive(Debug, Default)]
struct QueuedWork {
    /// An event after the last use on each stream, by the stream's id.
    ends: Vec<(u64, Event)>,
    /// An event could not be recorded, so only a sync of the whole context will do.
    is_unmarked: bool,
}

impl QueuedWork {
    /// Events that are done are used again, so streams that come and go do not grow the list.
    fn mark_end(&mut self, stream: &Stream, root: &Arc<Root>) -> Result<()> {
        let id = stream.raw().id;
        let same = self.ends.iter().position(|end| end.0 == id);
        let spare = same.or_else(|| self.ends.iter().position(|end| end.1.is_done() == Ok(true)));
        let index = spare.unwrap_or(self.ends.len());
        if spare.is_none() {
            self.ends.push((id, Event::new(root, CUDRV_EVENT_NO_TIMING)?));
        }
        self.ends[index].0 = id;
        stream.record(&self.ends[index].1)
    }

    fn finish(&mut self, root: &Root) -> Result<()> {
        if self.is_unmarked {
            // SAFETY: see `call!`.
            unsafe { call!(cudrv_context_sync(root.raw)) }?;
            self.is_unmarked = false;
        }
        self.ends.iter().try_for_each(|(_, event)| event.sync())
    }
}

/// Keeps the host from some memory, until it is dropped.
pub(crate) struct Claim<'a> {
    host: &'a HostUse,
    root: &'a Arc<Root>,
    _turn: RwLockReadGuard<'a, ()>,
}

impl Claim<'_> {
    /// Goes on keeping the host out until the stream's work so far is done.
    pub(crate) fn extend_to_end_of(self, stream: &Stream) {
        let mut work = lock(&self.host.work);
        work.is_unmarked |= work.mark_end(stream, self.root).is_err();
    }
}

/// Claims those of the buffers that the host can see, for a call that uses them.
pub(crate) fn claim<'a>(
    buffers: impl IntoIterator<Item = &'a Arc<Memory>>,
) -> Result<Vec<Claim<'a>>> {
    let mut claims: Vec<Claim> = Vec::new();
    for memory in buffers {
        let Some(host) = memory.host.as_deref() else { continue };
        if claims.iter().any(|claim| ptr::eq(claim.host, host)) {
            continue; // a graph may use it many times, and needs only one event
        }
        let turn = match host.turn.try_read() {
            Ok(turn) => turn,
            Err(TryLockError::Poisoned(turn)) => turn.into_inner(),
            Err(TryLockError::WouldBlock) => {
                let message = "the host has locked the buffer's memory; drop its HostGuard first";
                return Err(Error::new(ErrorKind::InvalidState, message));
            }
        };
        claims.push(Claim { host, root: &memory.handle.root, _turn: turn });
    }
    Ok(claims)
}
