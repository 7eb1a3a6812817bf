//! Streams, events and graphs.

use crate::*;
use cudrv::Event;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

#[test]
fn priorities_are_clamped_to_the_range() -> Result<()> {
    let context = open()?;
    let range = context.priority_range()?;
    assert!(range.contains(&context.stream().priority()?));
    assert_eq!(context.create_stream_with_priority(i32::MIN)?.priority()?, *range.start());
    assert_eq!(context.create_stream_with_priority(i32::MAX)?.priority()?, *range.end());
    Ok(())
}

#[test]
fn waits_time_out_until_the_work_is_done() -> Result<()> {
    let context = open()?;
    let (kernel, number) = (append_kernel(&context)?, context.upload(&[0])?);
    let (first, second) = (context.create_stream()?, context.create_stream()?);
    let (event, idle) = (context.create_untimed_event()?, context.create_event()?);
    let gate = Gate::hold(&context, &first)?;
    append(&first, &kernel, &number, 1)?;
    first.record(&event)?;
    second.wait_event(&event)?;
    append(&second, &kernel, &number, 2)?;

    let brief = Duration::from_millis(1);
    assert!(!second.is_done()? && !event.is_done()?);
    for outcome in [second.wait(brief), event.wait(brief), context.wait(brief)] {
        assert_fails(outcome, ErrorKind::Timeout, "1000000 ns");
    }
    let error = Event::wait_any([&event], brief).unwrap_err();
    assert_eq!((error.kind(), error.event_index()), (ErrorKind::Timeout, None));
    assert_eq!(Event::wait_any([&event, &idle], Duration::ZERO)?, 1);

    drop(gate);
    second.wait(Duration::MAX)?;
    assert!(second.is_done()? && event.is_done()?);
    assert_eq!(number.to_vec()?, [12]);
    Ok(())
}

#[test]
fn a_duration_is_never_negative() -> Result<()> {
    let context = open()?;
    let (start, end) = (context.create_event()?, context.create_event()?);
    assert_fails(end.duration_since(&start), ErrorKind::InvalidState, "recorded");
    for event in [&start, &end] {
        context.stream().record(event)?;
        event.sync()?;
        std::thread::sleep(Duration::from_millis(3));
    }
    assert!(end.duration_since(&start)? > Duration::from_millis(2));
    assert_eq!(start.duration_since(&end)?, Duration::ZERO);
    Ok(())
}

#[test]
fn a_graph_keeps_what_any_thread_captured() -> Result<()> {
    let context = open()?;
    let result = context.upload(&[0])?;
    let graph = context.create_stream()?.capture(|stream| {
        let scratch = context.alloc(1)?;
        stream.copy(&scratch, &result)?;
        let work = || append(stream, &append_kernel(&context)?, &scratch, 4);
        std::thread::scope(|scope| scope.spawn(work).join().unwrap())?;
        stream.copy(&result, &scratch)
    })?;
    assert_eq!(result.to_vec()?, [0]);
    for _ in 0..3 {
        unsafe { context.stream().launch_graph(&graph) }?;
    }
    drop(graph);
    assert_eq!(result.to_vec()?, [444]);
    Ok(())
}

#[test]
fn a_capture_that_fails_or_panics_gives_the_stream_back() -> Result<()> {
    let context = open()?;
    let (mut stream, mut word) = (context.create_stream()?, context.alloc_pinned(1)?);
    assert_fails(stream.capture(Stream::sync), ErrorKind::InvalidState, "capturing");
    let panics = AssertUnwindSafe(|| stream.capture(|_| panic!("on purpose")));
    assert!(catch_unwind(panics).is_err());
    stream.fill(&word, 7u32)?;
    assert_eq!(*word.lock()?, [7]);
    assert_eq!(context.counters()?.graphs, 0);
    Ok(())
}
