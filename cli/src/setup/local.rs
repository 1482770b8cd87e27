//! Starting the local cluster, and telling the user how that goes.

use std::{
    env,
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering},
};

use keelson_engine::local::{KubernetesVersion, LocalCluster, Progress, SupervisorCommand, UpOptions};

use crate::{error::CommandError, terminal::Ui};

const VERSION_VARIABLE: &str = "KEELSON_KUBERNETES_VERSION";

/// Starts the local cluster if need be, and returns the path of its kubeconfig.
pub(crate) async fn ensure_up(kubernetes: Option<KubernetesVersion>, ui: &Ui) -> Result<PathBuf, CommandError> {
    let mut options = UpOptions::default();
    options.kubernetes = kubernetes;
    up(options, ui).await
}

pub(crate) async fn up(options: UpOptions, ui: &Ui) -> Result<PathBuf, CommandError> {
    start(&LocalCluster::from_env()?, options, ui).await
}

/// Returns the path of its kubeconfig.
pub(crate) async fn start(cluster: &LocalCluster, mut options: UpOptions, ui: &Ui) -> Result<PathBuf, CommandError> {
    if options.kubernetes.is_none() {
        options.kubernetes = kubernetes_from_env()?;
    }
    let supervisor = SupervisorCommand::new(env::current_exe()?, &["local", "serve"]);
    cluster.up(&options, &supervisor, &reporter(ui)).await?;
    Ok(cluster.kubeconfig())
}

pub(crate) fn kubernetes_from_env() -> Result<Option<KubernetesVersion>, CommandError> {
    let Some(text) = env::var_os(VERSION_VARIABLE).filter(|text| !text.is_empty()) else { return Ok(None) };
    let text = text.to_string_lossy();
    text.parse().map(Some).map_err(|error| CommandError::new(format!("{VERSION_VARIABLE} is `{text}`, but {error}")))
}

/// Prints progress as whole lines, which suit a log as well as a terminal.
pub(crate) fn reporter(ui: &Ui) -> impl Fn(Progress<'_>) + Sync {
    const STEP: u64 = 10_000_000;
    let steps_shown = AtomicU64::new(0);
    move |progress| match progress {
        Progress::WaitingForAnotherRun => ui.progress("Waiting for another keelson to finish"),
        Progress::Installing { programs, kubernetes, client, .. } => {
            let names: Vec<_> =
                programs.iter().map(|program| format!("{program} {}", program.version_with(kubernetes))).collect();
            ui.progress(format!("Fetching {} from conda-forge with {client} (first use only)", names.join(", ")));
        }
        Progress::InstallFailed { client, output, .. } => {
            ui.warn(format!("{client} failed, so the next source is tried. It said:\n{output}"));
        }
        Progress::Downloading { program, kubernetes, url, .. } => {
            steps_shown.store(0, Ordering::Relaxed);
            ui.progress(format!("Downloading {program} {} from {url}", program.version_with(kubernetes)));
        }
        Progress::Received { received, total, .. }
            if steps_shown.swap(received / STEP, Ordering::Relaxed) < received / STEP =>
        {
            let of_total = total.map(|total| format!(" of {}", total / 1_000_000)).unwrap_or_default();
            ui.progress(format!("  {}{of_total} MB", received / 1_000_000));
        }
        Progress::Starting => ui.progress("Starting the local cluster"),
        _ => {}
    }
}
