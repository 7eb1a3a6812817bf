use crate::*;

#[test]
fn the_cpu_has_no_raw_handles() -> Result<()> {
    let context = Context::new(Device::Cpu)?;
    assert_fails(context.cu_context(), ErrorKind::Unsupported, "CPU");
    assert_fails(context.driver_table(), ErrorKind::Unsupported, "CPU");
    assert_fails(context.stream().cu_stream(), ErrorKind::Unsupported, "CPU");
    assert_fails(context.alloc::<u8>(1)?.cu_device_ptr(), ErrorKind::Unsupported, "CPU");
    Ok(())
}

#[test]
#[ignore = "needs a GPU or the stand-in driver"]
fn one_context_adopts_anothers_stream_and_memory() -> Result<()> {
    let (owner, guest) = (open()?, open()?);
    assert_eq!(owner.cu_context()?, guest.cu_context()?);
    let table_size = unsafe { owner.driver_table()?.cast::<u64>().read() };
    assert!(table_size > 8 && table_size.is_multiple_of(8));

    let words = owner.upload(&[1u32, 2, 3])?;
    {
        let stream = unsafe { guest.adopt_stream(owner.stream().cu_stream()?) }?;
        let last_two = unsafe { guest.adopt_buffer(words.view(1..)?.cu_device_ptr()?, 2) }?;
        stream.fill(&last_two, 9u32)?;
    }
    drop(guest);
    assert_eq!(words.to_vec()?, [1, 9, 9]);
    Ok(())
}
