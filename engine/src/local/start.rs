//! Bringing the cluster up from whatever state it is in.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::error::{IoContext, LocalError};
use super::files::{self, POLL};
use super::folder::{Folder, StartSettings};
use super::process::{self, Daemon, Process};
use super::programs::{KubernetesVersion, Program, Programs, minor};
use super::{FOLDER_VARIABLE, OnProgress, Progress, SupervisorCommand, Switch, UpOptions, credentials};

/// How long a cluster that has worked may take to work again, before it is restarted.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(60);
/// Another program can take a free port before the API server opens it.
const MOST_PORTS: u32 = 3;

pub(super) async fn up(
    folder: &Folder,
    options: &UpOptions,
    supervisor: &SupervisorCommand,
    progress: OnProgress<'_>,
) -> Result<(), LocalError> {
    if let Some(owner) = options.owner.filter(|&owner| !process::exists(owner)) {
        return Err(LocalError::NoOwner(owner));
    }
    let guard = folder.claim(|| progress(Progress::WaitingForAnotherRun)).await?;
    let previous = folder.settings()?;
    if let Some(previous) = &previous {
        if options.owner.is_some_and(|owner| Some(owner) != previous.owner) {
            return Err(LocalError::NotThrowaway(folder.0.clone()));
        }
        if let Some(wanted) = options.kubernetes.filter(|it| minor(it.as_str()) != minor(previous.kubernetes())) {
            return Err(other_version(folder, previous, wanted.as_str()));
        }
        let suits = options.webhooks.is_none_or(|wanted| wanted == previous.webhooks)
            && options.controllers.is_none_or(|wanted| wanted == previous.controllers);
        if suits && is_supervised(folder) {
            // Someone may have edited or removed the kubeconfig.
            credentials::provide(folder, previous)?;
            if timeout(RECOVERY_TIMEOUT, becomes_ready(folder, previous)).await == Ok(true) {
                return Ok(());
            }
        }
    }
    let started = start(folder, previous.as_ref(), options, supervisor, progress).await;
    if started.is_err() && previous.is_none() {
        // It never ran, so there is nothing in it to keep.
        process::stop_all(folder).await?;
        folder.remove(guard)?;
    }
    started
}

async fn start(
    folder: &Folder,
    previous: Option<&StartSettings>,
    options: &UpOptions,
    supervisor: &SupervisorCommand,
    progress: OnProgress<'_>,
) -> Result<(), LocalError> {
    let version = options.kubernetes.or_else(|| KubernetesVersion::like(previous?.kubernetes())).unwrap_or_default();
    let programs = Programs::from_env()?.with_kubernetes(version);
    let wanted = [Program::Etcd, Program::ApiServer, Program::ControllerManager];
    let [etcd, api_server, controller_manager] = programs.get_all(wanted, progress).await?;
    let found = programs.version_at(Program::ApiServer, &api_server).await;
    if options.kubernetes.is_some() && minor(&found) != minor(version.as_str()) {
        return Err(LocalError::ProgramOfOtherVersion { program: api_server, has: found, wanted: version.to_string() });
    }
    // An API server may not be able to read what a later one has stored.
    if let Some(previous) = previous.filter(|it| it.kubernetes.as_deref().and_then(minor) > minor(&found)) {
        return Err(other_version(folder, previous, &found));
    }
    progress(Progress::Starting);
    process::stop_all(folder).await?;
    let mut settings = StartSettings {
        port: previous.map_or(0, |previous| previous.port),
        webhooks: options.webhooks.or(previous.map(|previous| previous.webhooks)).unwrap_or(Switch::Off),
        controllers: options.controllers.or(previous.map(|previous| previous.controllers)).unwrap_or(Switch::On),
        owner: options.owner.or(previous.and_then(|previous| previous.owner).filter(|&owner| process::exists(owner))),
        kubernetes: Some(found),
        etcd,
        api_server,
        controller_manager,
    };
    let mut ports_tried = 0;
    loop {
        settings.port = free_port(settings.port).or_else(|_| free_port(0)).cannot("find a free port for", &folder.0)?;
        ports_tried += 1;
        let Err(error) = launch(folder, &settings, supervisor).await else { return Ok(()) };
        process::stop_all(folder).await?;
        if ports_tried == MOST_PORTS || free_port(settings.port).is_ok() {
            return Err(error);
        }
    }
}

fn other_version(folder: &Folder, settings: &StartSettings, wanted: &str) -> LocalError {
    LocalError::OtherVersion { folder: folder.0.clone(), has: settings.kubernetes().into(), wanted: wanted.into() }
}

async fn launch(folder: &Folder, settings: &StartSettings, command: &SupervisorCommand) -> Result<(), LocalError> {
    files::remove(&folder.ready_note())?;
    files::remove(&folder.failure_note())?;
    credentials::provide(folder, settings)?;
    folder.save(settings)?;

    let supervisor = Process { folder, daemon: Daemon::Supervisor };
    let spawned = supervisor.command(&command.program, &command.args)?.env(FOLDER_VARIABLE, &folder.0).spawn();
    let _child = spawned.cannot("run", &command.program)?;
    if becomes_ready(folder, settings).await {
        return Ok(());
    }
    if let Some(owner) = settings.owner.filter(|&owner| !process::exists(owner)) {
        return Err(LocalError::NoOwner(owner));
    }
    Err(match fs::read_to_string(folder.failure_note()) {
        Ok(failure) => LocalError::Start(failure),
        Err(_) => supervisor.failure("did not bring the local cluster up".to_owned()),
    })
}

/// Waits for as long as the supervisor lives, which gives up on a start that takes too long.
async fn becomes_ready(folder: &Folder, settings: &StartSettings) -> bool {
    while is_supervised(folder) && settings.owner.is_none_or(process::exists) {
        if is_ready(folder, settings) {
            return true;
        }
        sleep(POLL).await;
    }
    false
}

pub(super) fn is_ready(folder: &Folder, settings: &StartSettings) -> bool {
    let is_needed = |daemon| daemon != Daemon::ControllerManager || settings.controllers == Switch::On;
    // The order matters: the supervisor removes its ready file before it restarts a process.
    Daemon::ALL.into_iter().all(|daemon| !is_needed(daemon) || Process { folder, daemon }.is_running())
        && folder.ready_note().exists()
}

fn is_supervised(folder: &Folder) -> bool {
    Process { folder, daemon: Daemon::Supervisor }.is_running()
}

/// `port` if it is free, or any free one for 0.
fn free_port(port: u16) -> std::io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr()?.port())
}
