//! The local cluster: the real etcd, kube-apiserver and kube-controller-manager on loopback, with a stand-in node.

mod credentials;
mod error;
mod files;
mod flags;
mod folder;
mod node;
mod probe;
mod process;
mod programs;
mod start;
mod supervisor;

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use crate::download::DownloadError;
use crate::host;
pub use error::{FetchError, LocalError};
use folder::Folder;
use process::{Daemon, Process};
pub use programs::{KubernetesVersion, Program, Programs, UnknownKubernetesVersion};

/// The name of the context in the local cluster's kubeconfig.
const CONTEXT: &str = crate::cluster::LOCAL_CONTEXT;

const FOLDER_VARIABLE: &str = "KEELSON_LOCAL_DIR";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Switch {
    On,
    Off,
}

/// How to run the cluster. A switch that is `None` stays as it was, and one that changes restarts the cluster.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UpOptions {
    /// Admission webhooks. Off at first, since one behind a Service could never answer.
    pub webhooks: Option<Switch>,
    /// The controller manager. On at first.
    pub controllers: Option<Switch>,
    /// Makes a throwaway cluster, which is stopped and removed when the process with this id is gone.
    pub owner: Option<u32>,
    /// A cluster keeps the version that it was made with, so one of another minor version is an error.
    pub kubernetes: Option<KubernetesVersion>,
}

/// A command that calls [`LocalCluster::serve`] on [`LocalCluster::from_env`].
#[derive(Clone, Debug)]
pub struct SupervisorCommand {
    program: PathBuf,
    args: Vec<OsString>,
}

impl SupervisorCommand {
    pub fn new(program: PathBuf, args: &[&str]) -> Self {
        Self { program, args: args.iter().map(Into::into).collect() }
    }
}

/// What is taking the time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    WaitingForAnotherRun,
    /// From conda-forge.
    #[non_exhaustive]
    Installing {
        programs: &'a [Program],
        kubernetes: KubernetesVersion,
        client: &'static str,
    },
    /// The next source will be tried.
    #[non_exhaustive]
    InstallFailed {
        client: &'static str,
        output: &'a str,
    },
    #[non_exhaustive]
    Downloading {
        program: Program,
        kubernetes: KubernetesVersion,
        url: &'a str,
    },
    /// Bytes of the current download.
    #[non_exhaustive]
    Received {
        received: u64,
        total: Option<u64>,
    },
    Starting,
}

/// Another name for [`RunState`].
pub use RunState as Condition;

pub type OnProgress<'a> = &'a (dyn Fn(Progress<'_>) + Sync);

/// Whether the local cluster exists and runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunState {
    Running,
    /// Some of it runs: it is starting, or has been damaged.
    Unready,
    /// Only its data is there.
    Stopped,
    Absent,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    pub condition: RunState,
    pub folder: PathBuf,
    /// None until the cluster has been started once.
    #[serde(flatten)]
    pub setup: Option<Setup>,
    /// The ids of the processes that run, by name.
    processes: indexmap::IndexMap<&'static str, u32>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Setup {
    pub server: String,
    pub kubeconfig: PathBuf,
    pub webhooks: Switch,
    pub controllers: Switch,
    /// Such as `1.34.3`.
    pub kubernetes: String,
}

/// The cluster that lives in one folder, whether or not it runs or exists.
#[derive(Clone, Debug)]
pub struct LocalCluster {
    folder: Folder,
}

impl LocalCluster {
    /// The one in `KEELSON_LOCAL_DIR`, or else in the user's state folder.
    pub fn from_env() -> Result<Self, LocalError> {
        let folder = host::folders::local_cluster_folder(FOLDER_VARIABLE);
        folder.map(Self::at).ok_or(LocalError::NoHome { variable: FOLDER_VARIABLE })
    }

    /// The one in `folder`, which has to be an absolute path.
    pub fn at(folder: PathBuf) -> Self {
        Self { folder: Folder(folder) }
    }

    /// The path of its own kubeconfig, which exists from the first start until [`Self::down`].
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.kubeconfig()
    }

    /// Returns once the cluster is ready, having fetched, created, started or restarted whatever that took.
    pub async fn up(
        &self,
        options: &UpOptions,
        supervisor: &SupervisorCommand,
        progress: OnProgress<'_>,
    ) -> Result<(), LocalError> {
        start::up(&self.folder, options, supervisor, progress).await
    }

    /// Ends every process and removes the data. Returns whether there was a cluster.
    pub async fn down(&self, progress: OnProgress<'_>) -> Result<bool, LocalError> {
        let guard = self.folder.lock(|| progress(Progress::WaitingForAnotherRun)).await?;
        let Some(guard) = guard.filter(|_| self.folder.holds_cluster()) else { return Ok(false) };
        process::stop_all(&self.folder).await?;
        self.folder.remove(guard).map(|()| true)
    }

    pub fn status(&self) -> Result<Status, LocalError> {
        let folder = &self.folder;
        let running = |daemon: Daemon| Some((daemon.name(), Process { folder, daemon }.pid()?));
        let processes: indexmap::IndexMap<_, _> = Daemon::ALL.into_iter().filter_map(running).collect();
        let settings = folder.settings()?;
        let condition = match &settings {
            None => RunState::Absent,
            Some(_) if processes.is_empty() => RunState::Stopped,
            Some(settings) if start::is_ready(folder, settings) => RunState::Running,
            Some(_) => RunState::Unready,
        };
        let setup = settings.map(|settings| Setup {
            server: settings.server(),
            kubeconfig: folder.kubeconfig(),
            webhooks: settings.webhooks,
            controllers: settings.controllers,
            kubernetes: settings.kubernetes().into(),
        });
        Ok(Status { condition, folder: folder.0.clone(), setup, processes })
    }

    /// The supervisor's work. It returns when the cluster has stopped.
    pub async fn serve(&self) -> Result<(), LocalError> {
        supervisor::serve(&self.folder).await
    }
}
