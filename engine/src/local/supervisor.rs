//! The background process that owns the three programs and runs the stand-in node.

use std::time::{Duration, Instant};

use tokio::process::Child;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::error::{IoContext, LocalError};
use super::files::{self, POLL};
use super::folder::{Folder, StartSettings};
use super::probe::HealthCheck;
use super::process::{self, Daemon, Process};
use super::{Switch, flags, node};

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
const START_TIMEOUT: Duration = Duration::from_secs(180);
/// A program that ends this often, each time without having run for `STEADY`, is given up on.
const MOST_QUICK_EXITS: u32 = 3;
const STEADY: Duration = Duration::from_secs(30);

enum StopReason {
    Stopped,
    OwnerGone,
    Failed(LocalError),
}

impl From<LocalError> for StopReason {
    fn from(error: LocalError) -> Self {
        Self::Failed(error)
    }
}

struct Supervised {
    daemon: Daemon,
    child: Child,
    since: Instant,
    quick_exits: u32,
}

struct Supervisor<'a> {
    folder: &'a Folder,
    settings: &'a StartSettings,
    terminate: Signal,
    programs: Vec<Supervised>,
    /// Set once the cluster has started. From then on, a program that exits is restarted.
    has_started: bool,
    restarted: &'a Notify,
}

pub(super) async fn serve(folder: &Folder) -> Result<(), LocalError> {
    let is_launched = !Process { folder, daemon: Daemon::Supervisor }.is_disowned();
    let Some(settings) = folder.settings()?.filter(|_| is_launched) else { return Err(LocalError::NotLaunched) };
    // A new session keeps the terminal's Ctrl-C and hang-up away. If that fails, the cluster still works.
    let _ = rustix::process::setsid();
    let terminate = signal(SignalKind::terminate()).cannot("watch for signals in", &folder.0)?;

    let restarted = &Notify::new();
    let mut supervisor =
        Supervisor { folder, settings: &settings, terminate, programs: Vec::new(), has_started: false, restarted };
    let Err(end) = supervisor.run().await;
    supervisor.stop_programs().await?;
    match end {
        StopReason::Stopped => Ok(()),
        StopReason::OwnerGone => folder.lock(|| {}).await?.map_or(Ok(()), |guard| folder.remove(guard)),
        StopReason::Failed(error) => files::write_private(&folder.failure_note(), &error.to_string()).and(Err(error)),
    }
}

impl Supervisor<'_> {
    async fn run(&mut self) -> Result<std::convert::Infallible, StopReason> {
        let probe = HealthCheck::new(self.folder, self.settings).await?;
        let logs = node::LogServer::bind(self.folder).await?;

        // The API server would pause a second before trying a missing socket again.
        let socket = self.folder.file(flags::ETCD_CLIENTS.trim_start_matches("unix://"));
        files::remove(&socket)?;
        self.start(Daemon::Etcd, async || socket.exists()).await?;
        let kubernetes = self.settings.kubernetes();
        self.start(Daemon::ApiServer, async || {
            probe.api_server_is_ready().await
                && probe.finds("/api/v1/namespaces/default").await
                && node::register(&probe.cluster, &logs, kubernetes).await.is_ok()
        })
        .await?;
        if self.settings.controllers == Switch::On {
            self.start(Daemon::ControllerManager, async || probe.controllers_are_ready().await).await?;
        }
        self.has_started = true;
        let (folder, restarted) = (self.folder, self.restarted);
        let work = async {
            tokio::select! {
                never = node::run(&probe.cluster) => match never {},
                never = logs.run(&probe.cluster) => match never {},
                error = announce_readiness(folder, &probe, restarted) => error,
            }
        };
        Err(self.watch_over(work).await?.into())
    }

    async fn start(&mut self, daemon: Daemon, is_ready: impl AsyncFn() -> bool) -> Result<(), StopReason> {
        let child = spawn(self.folder, self.settings, daemon)?;
        self.programs.push(Supervised { daemon, child, since: Instant::now(), quick_exits: 0 });
        let ready = tokio::time::timeout(START_TIMEOUT, async {
            while !is_ready().await {
                sleep(2 * POLL).await;
            }
        });
        self.watch_over(ready).await?.map_err(|_| {
            let problem = format!("was not ready after {} s", START_TIMEOUT.as_secs());
            Process { folder: self.folder, daemon }.failure(problem).into()
        })
    }

    /// Runs `work`, unless something ends the cluster first.
    async fn watch_over<T>(&mut self, work: impl Future<Output = T>) -> Result<T, StopReason> {
        let mut work = std::pin::pin!(work);
        let mut checks = tokio::time::interval(CHECK_INTERVAL);
        checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                done = &mut work => return Ok(done),
                _ = self.terminate.recv() => return Err(StopReason::Stopped),
                _ = checks.tick() => self.check().await?,
            }
        }
    }

    async fn check(&mut self) -> Result<(), StopReason> {
        let folder = self.folder;
        if self.settings.owner.is_some_and(|owner| !process::exists(owner)) {
            return Err(StopReason::OwnerGone);
        }
        // With the folder deleted, nobody could find these processes again.
        if (Process { folder, daemon: Daemon::Supervisor }).is_disowned() {
            return Err(StopReason::Stopped);
        }
        for program in &mut self.programs {
            let Ok(Some(status)) = program.child.try_wait() else { continue };
            let process = Process { folder, daemon: program.daemon };
            program.quick_exits = if program.since.elapsed() < STEADY { program.quick_exits + 1 } else { 0 };
            if program.quick_exits >= MOST_QUICK_EXITS || !self.has_started {
                return Err(process.failure(format!("ended ({status})")).into());
            }
            files::remove(&folder.ready_note())?;
            process.stop().await?;
            program.child = spawn(folder, self.settings, program.daemon)?;
            program.since = Instant::now();
            self.restarted.notify_one();
        }
        Ok(())
    }

    async fn stop_programs(&mut self) -> Result<(), LocalError> {
        for Supervised { child, .. } in &mut self.programs {
            // A child's pid cannot be reused until we have waited for it, so this is safe even without the pid files.
            if let Some(group) = child.id().and_then(process::to_pid) {
                let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
            }
        }
        for Supervised { child, .. } in &mut self.programs {
            child.wait().await.cannot("end a process of", &self.folder.0)?;
        }
        Ok(())
    }
}

/// Writes the ready note, and again whenever the cluster has recovered from a restart.
async fn announce_readiness(folder: &Folder, probe: &HealthCheck, restarted: &Notify) -> LocalError {
    loop {
        while !probe.api_server_is_ready().await {
            sleep(CHECK_INTERVAL).await;
        }
        if let Err(error) = files::write_private(&folder.ready_note(), "") {
            return error;
        }
        restarted.notified().await;
    }
}

fn spawn(folder: &Folder, settings: &StartSettings, daemon: Daemon) -> Result<Child, LocalError> {
    let (program, args) = match daemon {
        Daemon::Etcd => (&settings.etcd, flags::etcd(settings)),
        Daemon::ApiServer => (&settings.api_server, flags::api_server(settings)),
        _ => (&settings.controller_manager, flags::controller_manager()),
    };
    let mut command = Process { folder, daemon }.command(program, &args)?;
    if daemon == Daemon::Etcd && cfg!(target_arch = "aarch64") {
        // Before 3.5, etcd refuses to start on this architecture unless told to.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    command.spawn().cannot("run", program)
}
