//! File operations that the cache and the cluster's folder share.

use std::env;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::error::{IoContext, LocalError};

/// How often a wait looks again.
pub(super) const POLL: Duration = Duration::from_millis(15);

/// The absolute path in an environment variable, unless that is unset or empty.
pub(super) fn path_from(variable: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(variable)?).ok()
}

/// The folder that `variable` names, or else `below` in an XDG base folder, given as its variable and its default.
pub(super) fn user_folder(variable: &'static str, xdg: (&str, &str), below: &str) -> Result<PathBuf, LocalError> {
    let base = || path_from(xdg.0).or_else(|| Some(env::home_dir()?.join(xdg.1)));
    path_from(variable).or_else(|| Some(base()?.join(below))).ok_or(LocalError::NoHome { variable })
}

/// Where keelson keeps what it has fetched.
pub(crate) fn cache_folder() -> Result<PathBuf, LocalError> {
    user_folder("KEELSON_CACHE_DIR", ("XDG_CACHE_HOME", ".cache"), "keelson")
}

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
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().cannot("write", path)
}

/// Removes a file or a whole folder, if it is there.
pub(super) fn remove(path: &Path) -> Result<(), LocalError> {
    match if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.cannot("remove", path),
    }
}

/// The last lines of a program's output, indented for quoting in a message.
pub(crate) fn tail(output: &[u8]) -> String {
    const LINES: usize = 12;
    let text = String::from_utf8_lossy(output);
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    if lines.is_empty() {
        return "  (nothing)".to_owned();
    }
    lines[lines.len().saturating_sub(LINES)..].iter().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
