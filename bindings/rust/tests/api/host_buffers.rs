//! The host and queued work never use memory at the same time.

use crate::*;
use cudrv::Rectangle;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

const ONE_WORD: Rectangle = Rectangle {
    width: 1,
    height: 1,
    target_offset: 0,
    target_pitch: 1,
    source_offset: 0,
    source_pitch: 1,
};

/// Locks the buffer while its stream is held, and gives its word once the lock has been had.
fn word_behind(gate: Gate, buffer: &mut HostBuffer<u32>) -> Result<u32> {
    thread::scope(|scope| {
        let locker = scope.spawn(|| Ok(buffer.lock()?[0]));
        thread::sleep(Duration::from_millis(10));
        let was_early = locker.is_finished();
        drop(gate);
        assert!(!was_early, "the lock did not wait");
        locker.join().unwrap()
    })
}

#[test]
fn both_kinds_start_as_zeros_and_outlive_the_context() -> Result<()> {
    let buffers = open().map(|context| [context.alloc_pinned(999), context.alloc_managed(999)])?;
    for buffer in buffers {
        let mut buffer: HostBuffer<u64> = buffer?;
        assert_eq!(format!("{buffer:?}"), "HostBuffer([u64; 999])");
        assert_eq!(*buffer.lock()?, [0; 999]);
        buffer.lock()?[998] = 7;
        assert_eq!(buffer.view(998..)?.to_vec()?, [7]);
    }
    Ok(())
}

#[test]
fn a_lock_waits_for_every_kind_of_queued_work() -> Result<()> {
    let context = open()?;
    let (kernel, seven) = (append_kernel(&context)?, context.upload(&[7])?);
    let (stream, spare) = (context.create_stream()?, context.alloc(1)?);
    type Work<'a> = &'a dyn Fn(&Buffer<u32>) -> Result<()>;
    let works: [(Work, u32); 7] = [
        (&|word| stream.fill(word, 7), 7),
        (&|word| stream.fill(&word.view(..)?, 7), 7),
        (&|word| stream.copy(word, &seven), 7),
        (&|word| stream.copy(&spare, word), 0),
        (&|word| stream.copy_2d(word, &seven, ONE_WORD), 7),
        (&|word| append(&stream, &kernel, word, 7), 7),
        (
            &|word| {
                let graph = context.create_stream()?.capture(|other| other.fill(word, 7))?;
                unsafe { stream.launch_graph(&graph) }
            },
            7,
        ),
    ];
    for (work, expected) in works {
        let mut word = context.alloc_pinned(1)?;
        let gate = Gate::hold(&context, &stream)?;
        work(&word)?;
        assert_eq!(word_behind(gate, &mut word)?, expected);
    }
    Ok(())
}

#[test]
fn a_lock_waits_for_every_stream_even_one_that_is_gone() -> Result<()> {
    let context = open()?;
    let (mut words, slow) = (context.alloc_pinned(2)?, context.create_stream()?);
    let gate = Gate::hold(&context, &slow)?;
    slow.fill(&words.view(..1)?, 7)?;
    drop(slow);
    for _ in 0..20 {
        let quick = context.create_stream()?;
        quick.fill(&words.view(1..)?, 8)?;
        quick.sync()?;
    }
    assert_eq!(context.counters()?.events, 3); // the gate's, the slow stream's, and one more
    assert_eq!(word_behind(gate, &mut words)?, 7);
    Ok(())
}

#[test]
fn a_lock_does_not_wait_for_the_streams_later_work() -> Result<()> {
    let context = open()?;
    let mut word = context.alloc_pinned(1)?;
    context.stream().fill(&word, 7u32)?;
    let _gate = Gate::hold(&context, context.stream())?;
    assert_eq!(*word.lock()?, [7]);
    Ok(())
}

#[test]
fn views_and_graphs_cannot_reach_locked_memory() -> Result<()> {
    let context = open()?;
    let (mut word, other) = (context.alloc_managed(1)?, context.upload(&[1])?);
    let (mut stream, kernel) = (context.create_stream()?, append_kernel(&context)?);
    let view = word.view(..)?.view(..)?;
    let guard = word.lock()?;
    let graph = stream.capture(|stream| stream.fill(&view, 7))?; // which runs nothing
    for outcome in [
        view.write(0, &[1]),
        view.read(0, &mut [0]),
        view.copy_from(&other),
        other.copy_from(&view),
        stream.write(&view, 0, &[1]),
        stream.read(&view, 0, &mut [0]),
        stream.copy(&view, &other),
        stream.copy(&other, &view),
        stream.copy_2d(&view, &other, ONE_WORD),
        stream.copy_2d(&other, &view, ONE_WORD),
        stream.fill(&view, 1),
        stream.zero(&view),
        append(&stream, &kernel, &view, 1),
        unsafe { stream.launch_graph(&graph) },
    ] {
        assert_fails(outcome, ErrorKind::InvalidState, "locked");
    }
    stream.sync()?;
    assert_eq!(*guard, [0]);
    drop(guard);
    unsafe { stream.launch_graph(&graph) }?;
    assert_eq!(*word.lock()?, [7]);
    Ok(())
}

#[test]
fn a_thread_that_keeps_queueing_never_changes_what_a_guard_sees() -> Result<()> {
    let context = open()?;
    let (mut words, stream) = (context.alloc_pinned::<u32>(4096)?, context.create_stream()?);
    let view = words.view(..)?;
    thread::scope(|scope| {
        let filler = scope.spawn(|| {
            for value in 1..=300 {
                while stream.fill(&view, value).is_err() {
                    thread::yield_now();
                }
            }
        });
        while !filler.is_finished() {
            let guard = words.lock()?;
            assert!(guard.iter().all(|&word| word == guard[0]));
            drop(guard);
            thread::sleep(Duration::from_micros(50));
        }
        Ok(())
    })?;
    assert_eq!(words.lock()?[4095], 300);
    Ok(())
}

#[test]
fn a_panic_under_the_lock_frees_it() -> Result<()> {
    let mut word = open()?.alloc_pinned::<u8>(1)?;
    let beyond = word.len();
    assert!(catch_unwind(AssertUnwindSafe(|| word.lock().unwrap()[beyond])).is_err());
    word.write(0, &[7])?;
    assert_eq!(*word.lock()?, [7]);
    Ok(())
}

#[test]
fn a_guard_can_go_to_another_thread() -> Result<()> {
    let mut word = open()?.alloc_pinned::<u8>(1)?;
    let mut guard = word.lock()?;
    thread::scope(|scope| scope.spawn(move || guard.fill(7)).join().unwrap());
    assert_eq!(word.to_vec()?, [7]);
    Ok(())
}

#[test]
fn a_leaked_guard_holds_until_the_next_is_dropped() -> Result<()> {
    let mut word = open()?.alloc_pinned::<u8>(1)?;
    std::mem::forget(word.lock()?);
    assert_fails(word.write(0, &[1]), ErrorKind::InvalidState, "locked");
    word.lock()?[0] = 7;
    assert_eq!(word.to_vec()?, [7]);
    Ok(())
}

#[test]
fn memory_that_faulty_work_may_still_use_cannot_be_locked() -> Result<()> {
    let context = Context::new(Device::Cpu)?;
    let (mut used, mut unused) = (context.alloc_pinned::<u32>(1)?, context.alloc_pinned::<u32>(1)?);
    let fill = context.load(WRITTEN)?.kernel("fill")?;
    let too_many = LaunchConfig::for_items(2, 2);
    unsafe { context.stream().launch(&fill, too_many, &[&used, &1u32, &2u32]) }?;
    assert_fails(used.lock(), ErrorKind::KernelFault, "out-of-bounds");
    assert_fails(used.to_vec(), ErrorKind::KernelFault, "out-of-bounds"); // and it is not locked
    assert_eq!(*unused.lock()?, [0]);
    Ok(())
}
