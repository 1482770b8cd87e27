//! This machine: the user's folders, its files, and what its programs print.

use std::{
    env,
    fs::Permissions,
    io::{self, Write},
    net::IpAddr,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
};

pub(crate) const CACHE_VARIABLE: &str = "KEELSON_CACHE_DIR";

/// The absolute path in an environment variable, unless that is unset or empty.
pub(crate) fn path_from(variable: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(variable)?).ok()
}

/// The folder that `variable` names, or else `below` in an XDG base folder, given as its variable and its default.
pub(crate) fn user_folder(variable: &str, xdg: (&str, &str), below: &str) -> Option<PathBuf> {
    let base = || path_from(xdg.0).or_else(|| Some(env::home_dir()?.join(xdg.1)));
    path_from(variable).or_else(|| Some(base()?.join(below)))
}

/// Where keelson keeps what it has fetched.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    user_folder(CACHE_VARIABLE, ("XDG_CACHE_HOME", ".cache"), "keelson")
}

#[derive(Clone, Copy)]
pub(crate) enum Readers {
    Owner = 0o600,
    /// As far as the umask allows.
    Anyone = 0o666,
}

/// Replaces `path` in one step, so that nobody finds half a file.
pub(crate) fn replace_file(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(readers as u32)).tempfile_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Whether the host of a URL is this machine.
pub(crate) fn is_loopback(host: Option<&str>) -> bool {
    let host = host.unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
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
