use crate::handle::{Handle, Root};
use crate::sys::*;
use crate::{Context, Result};
use std::sync::Arc;
use std::time::Duration;

/// A point in a stream, which is done when the work before it is. One that was never
/// [recorded](crate::Stream::record) is done.
///
/// ```
/// # let context = cudrv::Context::with_fallback(0)?;
/// let (stream, buffer) = (context.create_stream()?, context.alloc::<f32>(1 << 20)?);
/// let (start, end) = (context.create_event()?, context.create_event()?);
/// stream.record(&start)?;
/// stream.fill(&buffer, 1.5)?;
/// stream.record(&end)?;
/// end.sync()?;
/// println!("the fill took {:?}", end.duration_since(&start)?);
/// # Ok::<(), cudrv::Error>(())
/// ```
#[derive(Debug)]
pub struct Event {
    handle: Handle<cudrv_event>,
}

impl Context {
    /// Makes an event.
    pub fn create_event(&self) -> Result<Event> {
        Event::new(self.root(), 0)
    }

    /// Makes an event that is cheaper, but has no [time](Event::duration_since).
    pub fn create_untimed_event(&self) -> Result<Event> {
        Event::new(self.root(), CUDRV_EVENT_NO_TIMING)
    }
}

impl Event {
    pub(crate) fn new(root: &Arc<Root>, flags: u32) -> Result<Self> {
        // SAFETY: see `call!`.
        let raw = unsafe { get!(cudrv_event_create(root.raw, flags)) }?;
        Ok(Self { handle: Handle::owned(raw, root) })
    }

    pub(crate) fn raw(&self) -> cudrv_event {
        self.handle.raw
    }

    /// Whether the event is done. It never waits.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: see `call!`.
        unsafe { get!(cudrv_event_query(self.raw())) }.map(|done| done != 0)
    }

    /// Waits until the event is done.
    pub fn sync(&self) -> Result<()> {
        // SAFETY: see `call!`.
        unsafe { call!(cudrv_event_sync(self.raw())) }
    }

    /// Like [`sync`](Self::sync), or fails with [`Timeout`](crate::ErrorKind::Timeout).
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        // SAFETY: see `call!`.
        unsafe { call!(cudrv_event_wait(self.raw(), nanoseconds(timeout))) }
    }

    /// Waits for one of the events, which may be of any contexts and devices, and gives the index
    /// of the first that is done. With [`Duration::MAX`] it never times out.
    ///
    /// # Errors
    ///
    /// If an event's context has a fault, [`event_index`](crate::Error::event_index) says which.
    pub fn wait_any<'a>(
        events: impl IntoIterator<Item = &'a Event>,
        timeout: Duration,
    ) -> Result<usize> {
        let events: Vec<_> = events.into_iter().map(Event::raw).collect();
        let (count, timeout) = (count(&events)?, nanoseconds(timeout));
        let mut index = count;
        // SAFETY: the list has `count` events.
        let outcome =
            unsafe { call!(cudrv_event_wait_any(events.as_ptr(), count, timeout, &mut index)) };
        outcome.map(|()| index as usize).map_err(|mut error| {
            error.event_index = (index < count).then_some(index as usize);
            error
        })
    }

    /// The time from an earlier event to this one, or zero if this one came first. Both must be
    /// recorded and done.
    pub fn duration_since(&self, earlier: &Event) -> Result<Duration> {
        // SAFETY: see `call!`.
        let elapsed: i64 = unsafe { get!(cudrv_event_elapsed(earlier.raw(), self.raw())) }?;
        Ok(Duration::from_nanos(elapsed.try_into().unwrap_or(0)))
    }
}
