//! Puts the preload, which this program carries, where the loader can map it.

use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;
use skprof_analysis::arguments::{chosen_cache, default_cache};

use super::folder::nearest_existing;

/// The preload's name, which is the same in every version.
pub const PRELOAD_NAME: &str = "libskprof_preload.so";

static PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libskprof_preload.so"));
/// Why the preload is empty, if it is.
const BUILD_FAILURE: &str = include_str!(concat!(env!("OUT_DIR"), "/preload_failure.txt"));

/// Workers may run as another user, so everyone may read the file and enter its folders.
const MODE: u32 = 0o755;
const REMEDY: &str = "set SKPROF_CACHE to a folder that you can write and run programs from";

/// Makes sure that the preload is on disk, and returns its absolute path.
pub fn install_preload() -> anyhow::Result<PathBuf> {
    install(PRELOAD)
}

fn install(library: &[u8]) -> anyhow::Result<PathBuf> {
    ensure!(
        !library.is_empty(),
        "this skprof was built without {PRELOAD_NAME}; install it again with \
         `cargo install --locked`, or use the release tarball. Its build said: {BUILD_FAILURE}"
    );
    if let Some(cache) = chosen_cache() {
        return install_in(&cache, library).map_err(|cause| {
            anyhow!("{}: cannot keep the preload there: {cause}; {REMEDY}", cache.display())
        });
    }

    let mut refusals = Vec::new();
    if let Some(cache) = default_cache() {
        match install_in(&cache, library) {
            Ok(path) => return Ok(path),
            Err(cause) => refusals.push(format!("{}: {cause}", cache.display())),
        }
    }
    let cache = env::temp_dir().join(format!("skprof-{}", geteuid().as_raw()));
    match claim(&cache).and_then(|()| install_in(&cache, library)) {
        Ok(path) => return Ok(path),
        Err(cause) => refusals.push(format!("{}: {cause}", cache.display())),
    }
    bail!("there is no place for the preload ({}); {REMEDY}", refusals.join("; "))
}

/// Anyone may have made a folder in the temp folder, and could then swap the code that we load.
fn claim(folder: &Path) -> anyhow::Result<()> {
    create_folder(folder)?;
    let found = folder.symlink_metadata()?;
    ensure!(found.is_dir(), "it is a link or a file");
    ensure!(found.uid() == geteuid().as_raw(), "it belongs to another user");
    ensure!(found.mode() & 0o022 == 0, "other users can write to it");
    Ok(())
}

fn install_in(cache: &Path, library: &[u8]) -> anyhow::Result<PathBuf> {
    let cache = std::path::absolute(cache)?;
    ensure!(
        !cache.to_string_lossy().contains([' ', ':']),
        "LD_PRELOAD cannot hold a path with a space or a colon"
    );
    let folder = cache.join(format!("preload-{:08x}{:x}", crc32fast::hash(library), library.len()));
    let mount_flags = statvfs(nearest_existing(&folder))?.f_flag;
    ensure!(!mount_flags.contains(StatVfsMountFlags::NOEXEC), "its disk is mounted noexec");

    let path = folder.join(PRELOAD_NAME);
    if !holds(&path, library) {
        create_folder(&cache)?;
        create_folder(&folder)?;
        // Other launchers may be doing the same, and servers may have the old file mapped.
        let mut staged = tempfile::Builder::new().prefix(".skprof-").tempfile_in(&folder)?;
        staged.write_all(library)?;
        staged.as_file().set_permissions(Permissions::from_mode(MODE))?;
        staged.persist(&path).map_err(|failure| failure.error)?;
    }
    Ok(path)
}

fn holds(path: &Path, library: &[u8]) -> bool {
    let Ok(found) = path.symlink_metadata() else { return false };
    let is_world_readable = found.mode() & 0o004 != 0;
    found.is_file()
        && is_world_readable
        && found.len() == library.len() as u64
        && fs::read(path).is_ok_and(|content| content == library)
}

/// Creates a folder with [`MODE`] whatever the umask. One that exists is left as it is.
fn create_folder(folder: &Path) -> io::Result<()> {
    if let Some(parent) = folder.parent() {
        fs::create_dir_all(parent)?;
    }
    match DirBuilder::new().mode(MODE).create(folder) {
        Ok(()) => fs::set_permissions(folder, Permissions::from_mode(MODE)),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_build_without_the_preload_says_how_to_get_one() {
        let message = super::install(b"").unwrap_err().to_string();
        assert!(message.contains("built without") && message.contains("cargo install"));
    }
}
