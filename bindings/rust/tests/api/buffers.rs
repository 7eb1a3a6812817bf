use crate::*;
use cudrv::Rectangle;
use std::ops::Bound::{Excluded, Included};

#[test]
fn offsets_count_elements() -> Result<()> {
    let context = open()?;
    let (buffer, stream) = (context.upload(&[[0u16; 3]; 4])?, context.create_stream()?);
    buffer.write(1, &[[1, 2, 3]])?;
    stream.write(&buffer, 3, &[[7, 8, 9]])?;
    let mut two = [[0; 3]; 2];
    buffer.read(0, &mut two)?;
    assert_eq!(two, [[0, 0, 0], [1, 2, 3]]);
    stream.read(&buffer, 2, &mut two)?;
    assert_eq!(two, [[0, 0, 0], [7, 8, 9]]);
    assert_eq!(buffer.view(2..)?.device_address()?, buffer.device_address()? + 12);
    assert_eq!(format!("{buffer:?}"), "Buffer([[u16; 3]; 4])");
    Ok(())
}

#[test]
fn a_view_takes_every_kind_of_range() -> Result<()> {
    let buffer = open()?.upload(&[0i64, 1, 2, 3])?;
    assert_eq!(buffer.view(..)?.to_vec()?, [0, 1, 2, 3]);
    assert_eq!(buffer.view(1..3)?.to_vec()?, [1, 2]);
    assert_eq!(buffer.view(..=1)?.to_vec()?, [0, 1]);
    assert_eq!(buffer.view((Excluded(2), Included(3)))?.to_vec()?, [3]);
    assert!(buffer.view(4..)?.is_empty() && buffer.view(4..)?.to_vec()?.is_empty());
    assert_fails(buffer.view(5..), ErrorKind::OutOfRange, "offset 40");
    assert_fails(buffer.view(..=usize::MAX), ErrorKind::OutOfRange, "size is 32");
    assert_fails(buffer.view((Included(3), Excluded(2))), ErrorKind::OutOfRange, "after its end");
    Ok(())
}

#[test]
fn sizes_that_would_wrap_around_are_refused() -> Result<()> {
    const WRAPS_TO_ONE: usize = (1 << 62) + 1; // of four bytes
    let context = open()?;
    let (buffer, other) = (context.upload(&[0u32; 4])?, context.upload(&[0u32; 4])?);
    assert_fails(context.alloc::<u32>(WRAPS_TO_ONE), ErrorKind::OutOfMemory, "bytes");
    assert_fails(context.alloc_pinned::<u32>(WRAPS_TO_ONE), ErrorKind::OutOfMemory, "bytes");
    assert_fails(context.stream().alloc::<u32>(WRAPS_TO_ONE), ErrorKind::OutOfMemory, "bytes");
    assert_fails(buffer.write(WRAPS_TO_ONE, &[1]), ErrorKind::OutOfRange, "size is 16");
    assert_fails(buffer.view(..WRAPS_TO_ONE), ErrorKind::OutOfRange, "size is 16");
    let rows = Rectangle {
        width: 1,
        height: 2,
        target_pitch: 1,
        source_pitch: WRAPS_TO_ONE,
        ..Default::default()
    };
    assert_fails(context.stream().copy_2d(&buffer, &other, rows), ErrorKind::OutOfRange, "16");
    assert_fails(context.upload::<u32>(&[]), ErrorKind::InvalidArgument, "size is 0");
    Ok(())
}

#[test]
fn fills_and_copies_run_in_the_streams_order() -> Result<()> {
    let context = open()?;
    let (stream, result) = (context.stream(), context.alloc::<f64>(4)?);
    let scratch = stream.alloc(2)?;
    stream.zero(&result)?;
    stream.fill(&scratch, -1.5)?;
    stream.copy(&result.view(1..3)?, &scratch)?;
    assert_fails(stream.copy(&result, &scratch), ErrorKind::InvalidArgument, "2 elements");
    drop(scratch);
    assert_eq!(result.to_vec()?, [0.0, -1.5, -1.5, 0.0]);
    Ok(())
}

#[test]
fn only_copy_from_crosses_contexts() -> Result<()> {
    let (here, there) = (open()?, Context::new(Device::Cpu)?);
    let (target, source) = (here.alloc(2)?, there.upload(&[4u8, 2])?);
    assert_fails(here.stream().copy(&target, &source), ErrorKind::InvalidArgument, "another");
    target.copy_from(&source)?;
    assert_eq!(target.to_vec()?, [4, 2]);
    Ok(())
}
