//! Owners of the C library's handles.

use crate::host_kernel::{self, HostKernel};
use crate::sys::*;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

/// Locks data that is valid at every step, so that a panic cannot have spoilt it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A context, which all that is in it keeps alive.
pub(crate) struct Root {
    pub(crate) raw: cudrv_context,
    /// Queued launches and graphs may call these for as long as the context lives. They are in an
    /// `Arc` so that their addresses hold.
    pub(crate) host_kernels: Mutex<Vec<Arc<HostKernel>>>,
}

impl Drop for Root {
    fn drop(&mut self) {
        // SAFETY: nothing that is in the context is left to use it.
        if unsafe { call!(cudrv_context_destroy(self.raw)) }.is_err() && host_kernel::is_running() {
            mem::forget(mem::take(&mut *lock(&self.host_kernels))); // they may yet be called
        }
    }
}

pub(crate) trait Destroy: Copy + fmt::Debug {
    /// # Safety
    ///
    /// No reference into the handle's memory may be left.
    unsafe fn destroy(self) -> crate::Result<()>;
}

macro_rules! destroyed_by {
    ($($type:ty: $function:ident),*) => {$(
        impl Destroy for $type {
            unsafe fn destroy(self) -> crate::Result<()> {
                // SAFETY: the caller's promise.
                unsafe { call!($function(self)) }
            }
        }
    )*};
}

destroyed_by! {
    cudrv_buffer: cudrv_buffer_destroy,
    cudrv_module: cudrv_module_destroy,
    cudrv_stream: cudrv_stream_destroy,
    cudrv_event: cudrv_event_destroy,
    cudrv_graph: cudrv_graph_destroy
}

/// A handle in a context.
pub(crate) struct Handle<Raw: Destroy> {
    pub(crate) raw: Raw,
    pub(crate) root: Arc<Root>,
    is_owned: bool,
}

impl<Raw: Destroy> Handle<Raw> {
    pub(crate) fn owned(raw: Raw, root: &Arc<Root>) -> Self {
        Self { raw, root: root.clone(), is_owned: true }
    }

    /// For a handle that dies only with its parent: a module's global, or a context's own stream.
    pub(crate) fn borrowed(raw: Raw, root: &Arc<Root>) -> Self {
        Self { raw, root: root.clone(), is_owned: false }
    }
}

impl<Raw: Destroy> Drop for Handle<Raw> {
    fn drop(&mut self) {
        if self.is_owned {
            // This fails only after `fork` or in a host kernel, and leaves it to the context.
            // SAFETY: a reference into a buffer borrows the value that owns this.
            let _ = unsafe { self.raw.destroy() };
        }
    }
}

impl<Raw: Destroy> fmt::Debug for Handle<Raw> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(formatter)
    }
}
