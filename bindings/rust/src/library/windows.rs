use libloading::Library;
use libloading::os::windows;
use std::env;
use std::path::{Path, PathBuf};

pub(super) const NAMES: [&str; 1] = ["cudrv.dll"];

/// Windows' own search would include the working directory.
pub(super) fn system_candidates() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let files = env::split_paths(&path).map(|folder| folder.join(NAMES[0]));
    files.filter(|file| file.is_absolute() && file.exists()).collect()
}

pub(super) fn is_privileged() -> bool {
    false
}

/// Windows refuses a file that is cut off by itself.
pub(super) fn check_whole(path: &Path) -> std::io::Result<()> {
    path.metadata().map(drop)
}

pub(super) fn open(path: &Path) -> Result<Library, libloading::Error> {
    let dependencies =
        windows::LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | windows::LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
    // SAFETY: as with a linked library, the program trusts the places where it is looked for.
    unsafe { windows::Library::load_with_flags(path, dependencies) }.map(Into::into)
}
