//! File operations that the cache and the cluster's folder share.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use super::error::{IoContext, LocalError};
use crate::host::{self, Readers};

/// How often a wait looks again.
pub(super) const POLL: Duration = Duration::from_millis(15);

/// Locks `file` until it is closed, calling `on_wait` once if someone else has it.
pub(super) async fn lock(file: &File, on_wait: impl FnOnce()) -> io::Result<()> {
    let mut on_wait = Some(on_wait);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => on_wait.take().map_or((), |on_wait| on_wait()),
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Replaces `path` in one step with a file that only its owner can read.
pub(super) fn write_private(path: &Path, content: &str) -> Result<(), LocalError> {
    host::replace_file(path, content.as_bytes(), Readers::Owner).cannot("write", path)
}

/// Removes a file or a whole folder, if it is there.
pub(super) fn remove(path: &Path) -> Result<(), LocalError> {
    match if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.cannot("remove", path),
    }
}
