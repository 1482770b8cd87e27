use std::{
    convert::Infallible,
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use clap::Args;
use keelson_engine::{
    cluster::Cluster,
    stack::Desired,
    state::{Lock, Store},
};
use serde::{Deserialize, Serialize};

use super::cluster::ClusterArgs;
use crate::{
    environment::Environment,
    error::CommandError,
    target::{Target, state_of},
    ui::Ui,
};

#[derive(Args)]
pub(crate) struct SessionArgs {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// Where the state is kept: a file, or cluster[:NAMESPACE] [default: .keelson/<context>/<stack>.json]
    #[arg(long, value_name = "PLACE", help_heading = "State")]
    state: Option<Place>,

    #[arg(skip)]
    recorded: Option<Whereabouts>,
}

#[derive(Args)]
pub(crate) struct LockArgs {
    /// How long to wait for another run to release the state
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = super::duration, help_heading = "State")]
    lock_timeout: Duration,
}

impl LockArgs {
    pub(crate) async fn lock(&self, store: &Store, ui: &Ui) -> Result<Lock, CommandError> {
        let on_wait = |holder: &str| ui.note(format_args!("Waiting for the state, which is locked by {holder}"));
        Ok(store.lock(self.lock_timeout, on_wait).await?)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Place {
    File(PathBuf),
    /// In this namespace.
    Cluster(String),
}

impl FromStr for Place {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.strip_prefix("cluster:") {
            Some(namespace) => Self::Cluster(namespace.into()),
            None if text == "cluster" => Self::Cluster(Store::DEFAULT_NAMESPACE.into()),
            None => Self::File(text.into()),
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Cluster(namespace) => write!(f, "cluster:{namespace}"),
        }
    }
}

impl Place {
    /// Whether `file` exists, and is not this place.
    fn passes_over(&self, file: &Path) -> bool {
        let is_here =
            |real: &PathBuf| matches!(self, Self::File(path) if path.canonicalize().is_ok_and(|it| it == *real));
        file.canonicalize().is_ok_and(|real| !is_here(&real))
    }

    pub(crate) fn starting_at(self, folder: &Path) -> Self {
        if let Self::File(path) = &self { Self::File(folder.join(path)) } else { self }
    }

    pub(crate) fn store(&self, cluster: &Cluster, stack: &str) -> Result<Store, CommandError> {
        match self {
            Self::File(path) => Ok(Store::file(path)),
            Self::Cluster(namespace) => Ok(Store::cluster(cluster, namespace, stack)?),
        }
    }
}

/// A cluster, and the state of one stack on it.
pub(crate) struct Session {
    pub(crate) cluster: Cluster,
    pub(crate) store: Store,
    pub(crate) environment: Option<Environment>,
    pub(crate) whereabouts: Whereabouts,
}

/// How a later run finds the same cluster and state.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Whereabouts {
    local: bool,
    context: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    environment: Option<String>,
    pub(crate) state: Place,
    state_is_default: bool,
}

impl SessionArgs {
    pub(crate) async fn open(&self, target: &Target, ui: &Ui) -> Result<Session, CommandError> {
        let stack = target.name();
        let (cluster, environment) = self.cluster.connect(self.recorded.as_ref().map(|it| &*it.context), ui).await?;
        let (local, context) = (self.cluster.local, cluster.context().to_owned());
        let file = target.folder().join(format!(".keelson/{}/{stack}.json", folder_name(&context)));
        // A stack that has a state file is not cut off from it just because an environment has become current.
        let shared = environment.as_ref().filter(|_| self.cluster.names_an_environment() || !file.exists());
        let usual =
            target.stack().and_then(state_of).or(shared.map(|(_, it)| Place::Cluster(it.state_namespace.clone())));
        let (state, state_is_default) = match (&self.state, &self.recorded) {
            (Some(place), _) => (place.clone(), false),
            (None, Some(recorded)) => (recorded.state.clone(), recorded.state_is_default),
            (None, None) => usual.map_or((Place::File(file.clone()), true), |place| (place, false)),
        };
        if !state_is_default && state.passes_over(&file) {
            ui.warn(format_args!(
                "this stack also has a state at {0}, which this run ignores: what only that lists is never deleted\n  \
                 help: bring it along with `keelson state move --state {0} --to {state}`; if both are in use, run \
                 `keelson state recover` and delete the file",
                file.display()
            ));
        }
        let (name, environment) = environment.unzip();
        let store = state.store(&cluster, stack)?;
        let store = if local && state_is_default { store.of_throwaway_cluster() } else { store };
        Ok(Session {
            cluster,
            store,
            environment,
            whereabouts: Whereabouts { local, context, environment: name, state, state_is_default },
        })
    }

    /// For commands that use a cluster only if a flag names one, and only for a stack file's lookups.
    pub(crate) async fn compile(&self, target: Target, ui: &Ui) -> Result<Desired, CommandError> {
        match target.stack() {
            None => target.desired(None).await,
            Some(_) if self.cluster.is_chosen() => {
                let session = self.open(&target, ui).await?;
                target.desired(Some(&session)).await
            }
            Some(_) => target.within(self.cluster.environment()?.as_ref().map(|(_, it)| it)).desired(None).await,
        }
    }

    /// A state file that is named needs no cluster.
    pub(crate) async fn open_store(&self, target: &Target, ui: &Ui) -> Result<Store, CommandError> {
        match &self.state {
            Some(Place::File(path)) => Ok(Store::file(path)),
            _ => Ok(self.open(target, ui).await?.store),
        }
    }

    /// Takes what was not given from a plan file. Its relative paths start at `base`.
    pub(crate) fn inherit(&mut self, mut recorded: Whereabouts, base: &Path) {
        self.cluster.local |= recorded.local && !self.cluster.is_chosen() && !self.cluster.names_an_environment();
        recorded.environment.iter().for_each(|name| self.cluster.prefer_environment(name));
        recorded.state = recorded.state.starting_at(base);
        self.recorded = Some(recorded);
    }
}

/// Contexts have names such as `arn:aws:eks:eu-west-1:1:cluster/prod`.
fn folder_name(context: &str) -> String {
    let is_safe = |(at, c): (usize, char)| c.is_alphanumeric() || matches!(c, '-' | '_' | '@') || (c == '.' && at > 0);
    context.char_indices().map(|(at, c)| if is_safe((at, c)) { c } else { '_' }).collect()
}
