use crate::*;
use cudrv::HostLaunch;
use std::cell::Cell;
use std::num::NonZeroI32;
use std::ops::Range;
use std::panic;
use std::sync::{Arc, Mutex};

type Outcome = Result<(), NonZeroI32>;

/// Runs the function in place of `append`, on a buffer of two words.
fn run(
    function: impl Fn(&HostLaunch<'_>, Range<u64>) -> Outcome + Send + Sync + 'static,
) -> Result<Vec<u32>> {
    let context = Context::new(Device::Cpu)?;
    let (module, words) = (context.load(COMPILED)?, context.upload(&[1, 2])?);
    module.set_host_kernel("append", function)?;
    append(context.stream(), &module.kernel("append")?, &words, 5)?;
    module.clear_host_kernel("append")?;
    append(context.stream(), &module.kernel("append")?, &words, 6)?;
    words.to_vec()
}

#[test]
fn a_closure_sees_the_launch_until_it_is_cleared() -> Result<()> {
    let words = run(|launch, blocks| {
        let shape = (launch.grid(), launch.block(), launch.shared_bytes());
        assert_eq!((blocks, shape), (0..1, ([1; 3], [1; 3], 0)));
        assert!(launch.worker() < 1024);
        let words = launch.param(0);
        assert!(unsafe { launch.slice::<u32>(words, 9..9) }.is_empty());
        let first = unsafe { launch.slice::<u32>(words, 0..1) }[0];
        unsafe { launch.slice_mut(words, 1..2)[0] = first + launch.param::<u32>(1) };
        Ok(())
    })?;
    assert_eq!(words, [16, 6]);
    Ok(())
}

thread_local! {
    static IS_ABOUT_TO_PANIC: Cell<bool> = const { Cell::new(false) };
}

/// The test harness captures nothing on the device's threads, so their panics would be printed.
fn silence_announced_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_ABOUT_TO_PANIC.take() {
            report(info);
        }
    }));
}

#[test]
fn an_error_or_a_panic_is_a_fault() {
    silence_announced_panics();
    assert_fails(run(|_, _| Err(NonZeroI32::new(57).unwrap())), ErrorKind::KernelFault, "57");
    let mistakes: [fn(&HostLaunch<'_>); 6] = [
        |_| panic!("on purpose"),
        |launch| _ = launch.param::<u32>(2),
        |launch| _ = launch.param::<u64>(1),
        |launch| _ = unsafe { launch.slice::<u32>(launch.param(0), 0..3) },
        |launch| _ = unsafe { launch.slice::<u32>(launch.param(0), 1 << 62..(1 << 62) + 1) },
        |launch| _ = unsafe { launch.slice::<u32>(launch.param::<u64>(0) + 1, 0..1) },
    ];
    for mistake in mistakes {
        let outcome = run(move |launch, _| {
            IS_ABOUT_TO_PANIC.set(true);
            mistake(launch);
            Ok(())
        });
        assert_fails(outcome, ErrorKind::KernelFault, "101");
    }
}

#[test]
fn a_host_kernel_cannot_call_cudrv_even_by_dropping() -> Result<()> {
    let other = Mutex::new(Some(Context::new(Device::Cpu)?));
    run(move |_, _| {
        let last_owner = other.lock().unwrap().take().unwrap();
        assert_fails(last_owner.sync(), ErrorKind::InvalidState, "host kernel");
        Ok(())
    })
    .map(drop)
}

#[test]
fn a_closure_lives_as_long_as_the_context() -> Result<()> {
    let (context, calls) = (open()?, Arc::new(AtomicU32::new(0)));
    let counter = || {
        let calls = calls.clone();
        move |_: &HostLaunch<'_>, _| {
            calls.fetch_add(1, Ordering::SeqCst);
            Ok(())
        }
    };
    let module = context.load(WRITTEN)?;
    assert_fails(module.set_host_kernel("absent", counter()), ErrorKind::NotFound, "absent");
    module.set_host_kernel("nothing", counter())?;
    let gate = Gate::hold(&context, context.stream())?;
    unsafe { context.stream().launch(&module.kernel("nothing")?, ONE_THREAD, &[]) }?;
    drop(module);
    assert_eq!(Arc::strong_count(&calls), 2);
    drop(gate);
    context.sync()?;
    drop(context);
    assert_eq!(Arc::into_inner(calls).unwrap().into_inner(), u32::from(device() == Device::Cpu));
    Ok(())
}
