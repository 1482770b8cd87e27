//! Where a state is kept, and the lock that a run needs to write it.

use std::{
    fmt,
    path::PathBuf,
    time::{Duration, Instant},
};

use super::{
    ClusterIdentity, State, StateError,
    file::{self, FileLock},
};

const LOCK_POLL: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Store {
    path: PathBuf,
    throwaway_cluster: bool,
}

impl Store {
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), throwaway_cluster: false }
    }

    /// For a cluster that is destroyed and made anew: the state of an earlier one is superseded, not refused.
    pub fn of_throwaway_cluster(self) -> Self {
        Self { throwaway_cluster: true, ..self }
    }

    pub async fn read(&self) -> Result<Option<State>, StateError> {
        let place = self.to_string();
        match file::read(&self.path) {
            Ok(bytes) => bytes.map(|bytes| State::decode(&bytes, &place)).transpose(),
            Err(cause) => Err(StateError::Unreadable { place, cause }),
        }
    }

    /// The state to go on from, given what was read.
    pub(crate) fn accept(
        &self,
        read: Option<State>,
        stack: &str,
        cluster: ClusterIdentity,
    ) -> Result<State, StateError> {
        let place = self.to_string();
        match read {
            Some(state) if state.stack != stack => {
                Err(StateError::OtherStack { place, found: state.stack, expected: stack.into() })
            }
            Some(mut state) if state.cluster.is(&cluster) => {
                state.cluster = ClusterIdentity { uid: cluster.uid.or(state.cluster.uid), server: cluster.server };
                Ok(state)
            }
            Some(state) if !state.entries.is_empty() && !self.throwaway_cluster => {
                Err(StateError::OtherCluster { place, found: state.cluster.to_string(), expected: cluster.to_string() })
            }
            _ => Ok(State::new(stack, cluster)),
        }
    }

    /// Waits up to `patience` for another holder, and tells `on_wait` once who that is.
    pub async fn lock(&self, patience: Duration, on_wait: impl FnOnce(&str)) -> Result<Lock, StateError> {
        let (started, mut on_wait) = (Instant::now(), Some(on_wait));
        loop {
            let holder = match FileLock::try_acquire(&self.path, &describe_this_run()) {
                Ok(Ok(held)) => return Ok(Lock { store: self.clone(), held: held.into() }),
                Ok(Err(holder)) => holder,
                Err(cause) => return Err(StateError::Unwritable { place: self.to_string(), cause }),
            };
            if started.elapsed() >= patience {
                return Err(StateError::Locked { place: self.to_string(), holder });
            }
            on_wait.take().into_iter().for_each(|tell| tell(&holder));
            tokio::time::sleep(LOCK_POLL).await;
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

fn describe_this_run() -> String {
    let user = std::env::var("USER").map(|user| user + "@").unwrap_or_default();
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let since = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ");
    format!("{user}{host} (pid {}) since {since}", std::process::id())
}

/// The right to write one state.
pub struct Lock {
    store: Store,
    held: tokio::sync::Mutex<FileLock>,
}

impl Lock {
    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) async fn write(&self, encoded: &[u8]) -> Result<(), StateError> {
        let written = self.held.lock().await.write(encoded);
        written.map_err(|cause| StateError::Unwritable { place: self.store.to_string(), cause })
    }
}
