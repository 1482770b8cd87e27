//! The private folder that holds everything about one local cluster.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::{IoContext, LocalError};
use super::{Switch, files};

/// Everything but the kubeconfig lives in this subfolder. Its presence proves that the folder is a cluster's.
const INSIDE: &str = "keelson-local";

/// What the releases that recorded no version had pinned.
const UNRECORDED_VERSION: &str = "1.34.3";

/// How the cluster was last started.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StartSettings {
    pub(super) port: u16,
    pub(super) webhooks: Switch,
    pub(super) controllers: Switch,
    pub(super) owner: Option<u32>,
    /// The API server's version. Earlier releases of keelson did not record it.
    pub(super) kubernetes: Option<String>,
    pub(super) etcd: PathBuf,
    pub(super) api_server: PathBuf,
    pub(super) controller_manager: PathBuf,
}

impl StartSettings {
    pub(super) fn kubernetes(&self) -> &str {
        self.kubernetes.as_deref().unwrap_or(UNRECORDED_VERSION)
    }

    pub(super) fn server(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }
}

#[derive(Debug, Clone)]
pub(super) struct Folder(pub(super) PathBuf);

/// An exclusive lock for starting, stopping or removing the cluster. Dropping it releases it.
pub(super) struct FolderLock {
    _lock: File,
}

impl Folder {
    /// The working folder of the programs.
    pub(super) fn inside(&self) -> PathBuf {
        self.0.join(INSIDE)
    }

    pub(super) fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.inside().join(name)
    }

    pub(super) fn kubeconfig(&self) -> PathBuf {
        self.0.join("kubeconfig")
    }

    /// A file that exists while the supervisor knows the whole cluster to work.
    pub(super) fn ready_note(&self) -> PathBuf {
        self.file("ready")
    }

    /// A file that says why the supervisor gave up.
    pub(super) fn failure_note(&self) -> PathBuf {
        self.file("failure")
    }

    pub(super) fn holds_cluster(&self) -> bool {
        self.inside().is_dir()
    }

    pub(super) fn settings(&self) -> Result<Option<StartSettings>, LocalError> {
        let path = self.file("settings.json");
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).cannot("read", &path),
        }
    }

    pub(super) fn save(&self, settings: &StartSettings) -> Result<(), LocalError> {
        let path = self.file("settings.json");
        let text = serde_json::to_string_pretty(settings).map_err(Into::into).cannot("write", &path)?;
        files::write_private(&path, &text)
    }

    /// Locks the folder, if it exists.
    pub(super) async fn lock(&self, on_wait: impl Fn()) -> Result<Option<FolderLock>, LocalError> {
        loop {
            let lock = match File::open(&self.0) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                opened => opened.cannot("open", &self.0)?,
            };
            files::lock(&lock, &on_wait).await.cannot("lock", &self.0)?;
            // Whoever had the lock may have removed the folder.
            let locked = lock.metadata().cannot("read", &self.0)?;
            if fs::metadata(&self.0).is_ok_and(|now| now.ino() == locked.ino()) {
                return Ok(Some(FolderLock { _lock: lock }));
            }
        }
    }

    /// Locks the folder, and makes it a cluster's if it is missing or empty.
    pub(super) async fn claim(&self, on_wait: impl Fn()) -> Result<FolderLock, LocalError> {
        let guard = loop {
            fs::create_dir_all(&self.0).cannot("create", &self.0)?;
            if let Some(guard) = self.lock(&on_wait).await? {
                break guard;
            }
        };
        if !self.holds_cluster() && fs::read_dir(&self.0).cannot("read", &self.0)?.next().is_some() {
            return Err(LocalError::ForeignFolder(self.0.clone()));
        }
        fs::set_permissions(&self.0, Permissions::from_mode(0o700)).cannot("protect", &self.0)?;
        fs::create_dir_all(self.inside()).cannot("create", &self.inside())?;
        Ok(guard)
    }

    /// Removes the cluster's files, and the folder too unless someone has put their own in it.
    pub(super) fn remove(&self, _: FolderLock) -> Result<(), LocalError> {
        files::remove(&self.kubeconfig())?;
        files::remove(&self.inside())?;
        let _ = fs::remove_dir(&self.0);
        Ok(())
    }
}
