use libloading::Library;
use libloading::os::unix;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(super) const NAMES: [&str; 2] = ["libcudrv.so.0", "libcudrv.so"];

/// The dynamic linker searches for a bare name.
pub(super) fn system_candidates() -> Vec<PathBuf> {
    NAMES.map(PathBuf::from).into()
}

pub(super) fn is_privileged() -> bool {
    unsafe extern "C" {
        safe fn getuid() -> u32;
        safe fn geteuid() -> u32;
        safe fn getgid() -> u32;
        safe fn getegid() -> u32;
    }
    getuid() != geteuid() || getgid() != getegid()
}

/// `dlopen` would die of SIGBUS on a file that is cut off. ELF's section headers come last.
pub(super) fn check_whole(path: &Path) -> io::Result<()> {
    let size = path.metadata()?.len();
    let mut header = [0; 64];
    if size >= 64 {
        std::fs::File::open(path)?.read_exact(&mut header)?;
    }
    let sections: u64 = bytemuck::pod_read_unaligned(&header[40..48]);
    if header.starts_with(b"\x7fELF\x02") && sections < size {
        return Ok(());
    }
    Err(io::Error::other("cut off, or not a library for this system"))
}

pub(super) fn open(name: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: as with a linked library, the program trusts the places where it is looked for.
    unsafe { unix::Library::open(Some(name), unix::RTLD_NOW | unix::RTLD_LOCAL) }.map(Into::into)
}
