//! Tells that the other side has died, by the lock that the system then takes off its file.
//!
//! A process that is only stopped keeps its lock. But a shared folder may not show one host's
//! locks to another, so a file that has no lock says nothing unless the lock would have been seen.

use std::fs::{File, TryLockError};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Says that a file was locked before it got its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// Processes under one kernel see each other's locks.
    kernel: Option<u64>,
}

impl Lock {
    /// Locks a file for as long as it stays open, if its file system can.
    pub fn take(file: &File) -> Option<Self> {
        file.try_lock().ok()?;
        Some(Self { kernel: kernel_id() })
    }
}

/// The same in all containers of one host until it boots again.
fn kernel_id() -> Option<u64> {
    let uuid = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    u64::from_str_radix(uuid.replace('-', "").get(..16)?, 16).ok()
}

/// Follows the lock on one file.
#[derive(Default)]
pub struct LockWatch {
    has_seen_it: bool,
}

impl LockWatch {
    /// Whether the file's owner has certainly let go of `lock`.
    pub fn is_released(&mut self, path: &Path, lock: Option<Lock>) -> bool {
        let Some(lock) = lock else { return false };
        let Ok(file) = super::open(path) else { return false };
        match file.try_lock_shared() {
            Ok(()) => self.has_seen_it || lock.kernel.is_some() && lock.kernel == kernel_id(),
            Err(TryLockError::WouldBlock) => {
                self.has_seen_it = true;
                false
            }
            Err(TryLockError::Error(_)) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_lock_counts_only_where_it_would_have_been_seen() {
        let (file, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
        let of_this_host = Lock::take(&file);
        let of_another_host = Some(Lock { kernel: Some(1) });
        let mut early = LockWatch::default();
        assert!(!early.is_released(&path, of_another_host));
        assert!(!LockWatch::default().is_released(&path, of_this_host));

        file.unlock().unwrap();
        assert!(early.is_released(&path, of_another_host));
        assert!(LockWatch::default().is_released(&path, of_this_host));
        assert!(!LockWatch::default().is_released(&path, of_another_host));
        assert!(!early.is_released(&path, None));
    }
}
