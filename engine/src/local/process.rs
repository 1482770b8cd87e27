//! Starting, recognising and ending the cluster's processes.
//!
//! Each one holds a lock on its own pid file, inherited as its standard input. The system drops that lock when the
//! process ends, however it ends, so a pid is believed only while its file is locked, and a recycled one never is.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};
use tokio::process::Command;

use super::error::{IoContext, LocalError};
use super::files::{self, POLL};
use super::folder::Folder;
use super::programs::Program;

/// The process writes its own pid, so there is no moment at which a crash of its parent could lose it. It also closes
/// descriptors inherited from a calling script, which may be waiting for the end of such a pipe.
const LAUNCHER: &str = r#"echo $$ >&0 && exec "$@" 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-"#;

const TIME_TO_TIDY_UP: Duration = Duration::from_secs(3);
const TIME_TO_DIE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Daemon {
    Supervisor,
    Etcd,
    ApiServer,
    ControllerManager,
}

impl Daemon {
    pub(super) const ALL: [Self; 4] = [Self::Supervisor, Self::Etcd, Self::ApiServer, Self::ControllerManager];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Supervisor => "supervisor",
            Self::Etcd => Program::Etcd.name(),
            Self::ApiServer => Program::ApiServer.name(),
            Self::ControllerManager => Program::ControllerManager.name(),
        }
    }
}

/// The process that has a role in a cluster, whether or not it runs.
#[derive(Clone, Copy)]
pub(super) struct Process<'a> {
    pub(super) folder: &'a Folder,
    pub(super) daemon: Daemon,
}

impl Process<'_> {
    fn pid_file(self) -> PathBuf {
        self.folder.file(format!("{}.pid", self.daemon.name()))
    }

    fn log(self) -> PathBuf {
        self.folder.file(format!("{}.log", self.daemon.name()))
    }

    /// A command that runs `program` as this process, which must not be running. The command holds the pid file's lock,
    /// so drop it once it is spawned.
    pub(super) fn command(self, program: &Path, args: &[OsString]) -> Result<Command, LocalError> {
        let (pid_file, log) = (self.pid_file(), self.log());
        // A new file, so that the lock is never seen together with an earlier pid.
        files::remove(&pid_file)?;
        let lock = File::create_new(&pid_file).cannot("create", &pid_file)?;
        lock.lock().cannot("lock", &pid_file)?;
        let _ = fs::rename(&log, log.with_extension("previous.log"));
        let output = File::create(&log).cannot("create", &log)?;

        let mut command = Command::new("/bin/sh");
        command.args(["-c", LAUNCHER, "keelson"]).arg(program).args(args).current_dir(self.folder.inside());
        command.stdin(lock).stdout(output.try_clone().cannot("open", &log)?).stderr(output);
        // Proxies and ETCD_* settings must not reach the programs. A version manager's shim needs the first two.
        let passed_on = ["PATH", "HOME", "GOGC", "GOMAXPROCS"];
        command.env_clear().envs(passed_on.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
        if self.daemon != Daemon::Supervisor {
            // The supervisor starts a session instead, which the leader of a group may not.
            command.process_group(0);
        }
        Ok(command)
    }

    fn locked_pid_file(self) -> Option<File> {
        let file = File::open(self.pid_file()).ok()?;
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then_some(file)
    }

    pub(super) fn is_running(self) -> bool {
        self.locked_pid_file().is_some()
    }

    pub(super) fn pid(self) -> Option<u32> {
        let mut line = String::new();
        self.locked_pid_file()?.read_to_string(&mut line).ok()?;
        line.strip_suffix('\n')?.parse().ok()
    }

    /// Whether the pid file is gone, or names a process other than the caller.
    pub(super) fn is_disowned(self) -> bool {
        match fs::read_to_string(self.pid_file()) {
            Ok(line) => line.trim() != std::process::id().to_string(),
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
    }

    /// Asks the supervisor to end, since it then collects its children. The programs are killed outright: etcd's log
    /// makes that safe, and the API server would wait a minute for its watchers.
    pub(super) async fn stop(self) -> Result<(), LocalError> {
        let started = Instant::now();
        while self.is_running() {
            if started.elapsed() > TIME_TO_DIE {
                return Err(LocalError::Unstoppable { process: self.daemon.name() });
            }
            if let Some(pid) = self.pid().and_then(to_pid) {
                // An error means that the process has just ended. If it has not, the wait below times out.
                let _ = match self.daemon {
                    Daemon::Supervisor if started.elapsed() < TIME_TO_TIDY_UP => kill_process(pid, Signal::TERM),
                    Daemon::Supervisor => kill_process(pid, Signal::KILL),
                    _ => kill_process_group(pid, Signal::KILL),
                };
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// An error that quotes the end of the process's log.
    pub(super) fn failure(self, problem: String) -> LocalError {
        let log_tail = crate::host::tail(&fs::read(self.log()).unwrap_or_default());
        LocalError::Process { process: self.daemon.name(), problem, log_tail }
    }
}

/// Ends every process of the cluster, the supervisor first so that it restarts none.
pub(super) async fn stop_all(folder: &Folder) -> Result<(), LocalError> {
    for daemon in Daemon::ALL {
        Process { folder, daemon }.stop().await?;
    }
    Ok(())
}

pub(super) fn to_pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// Whether any process has this id and has not ended. One that waits to be collected by its parent has ended.
pub(super) fn exists(id: u32) -> bool {
    let is_zombie = |stat: String| stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('Z'));
    to_pid(id).is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
        && !fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(is_zombie)
}
