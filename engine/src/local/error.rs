use std::io;
use std::path::{Path, PathBuf};

use super::programs::Program;
use crate::cluster::ConnectError;
use crate::download::DownloadError;

/// Why a program could not be had, or the local cluster could not be started or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LocalError {
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("neither HOME nor {variable} is set, so keelson has no folder to use")]
    #[non_exhaustive]
    NoHome { variable: &'static str },
    #[error("{} holds other files, and no local cluster", .0.display())]
    ForeignFolder(PathBuf),
    #[error("the local cluster in {} exists already, so it cannot be made a throwaway one", .0.display())]
    NotThrowaway(PathBuf),
    #[error("no process has the id {0}, so it cannot own the local cluster")]
    NoOwner(u32),
    #[error("KEELSON_PROGRAMS names {}, which is not a folder", .0.display())]
    NoProgramFolder(PathBuf),
    #[error("cannot fetch {program} {version}: {cause}")]
    #[non_exhaustive]
    Fetch { program: Program, version: &'static str, cause: FetchError },
    #[error("cannot make the local cluster's credentials: {0}")]
    Credentials(String),
    #[error("{process} {problem}. Its log ends:\n{log_tail}")]
    #[non_exhaustive]
    Process { process: &'static str, problem: String, log_tail: String },
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("the supervisor of a local cluster is only started by bringing that cluster up")]
    NotLaunched,
    /// What the supervisor said before it gave up.
    #[error("the local cluster did not start: {0}")]
    Start(String),
    #[error("the local cluster's {process} did not end when it was killed")]
    #[non_exhaustive]
    Unstoppable { process: &'static str },
    #[error("the local cluster in {} has Kubernetes {has}, and cannot change to {wanted}", folder.display())]
    #[non_exhaustive]
    OtherVersion { folder: PathBuf, has: String, wanted: String },
    #[error("Kubernetes {wanted} is chosen, but {} is {has}", program.display())]
    #[non_exhaustive]
    ProgramOfOtherVersion { program: PathBuf, has: String, wanted: String },
}

/// Why a release download gave no program.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    #[error("it is not installed, and KEELSON_RELEASE_MIRROR turns release downloads off")]
    Forbidden,
    #[error("its project publishes no build that keelson can use on {0}")]
    NoBuild(String),
    #[error(transparent)]
    Download(#[from] DownloadError),
    #[error("{url} has no SHA-256 for {file}")]
    #[non_exhaustive]
    NoChecksum { url: String, file: String },
    #[error("{url} has the SHA-256 {actual}, but its project published {expected}")]
    #[non_exhaustive]
    WrongChecksum { url: String, expected: String, actual: String },
    #[error("the archive does not hold the program")]
    NotInArchive,
    #[error("it cannot be unpacked into the cache: {0}")]
    Unpack(#[from] io::Error),
}

/// Names the action and the path of a failed file operation.
pub(super) trait IoContext<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T, LocalError>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T, LocalError> {
        self.map_err(|cause| LocalError::Io { action, path: path.to_owned(), cause })
    }
}
