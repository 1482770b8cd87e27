use std::path::{Path, PathBuf};

use clap::Args;
use keelson_engine::{cluster::Cluster, state::Store};
use serde::{Deserialize, Serialize};

use super::cluster::ClusterArgs;
use crate::{error::CommandError, ui::Ui};

#[derive(Args)]
pub(crate) struct SessionArgs {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// Where the state is kept [default: .keelson/<context>/<stack>.json]
    #[arg(long, value_name = "FILE", help_heading = "State")]
    state: Option<PathBuf>,

    #[arg(skip)]
    recorded: Option<Whereabouts>,
}

/// A cluster, and the state of one stack on it.
pub(crate) struct Session {
    pub(crate) cluster: Cluster,
    pub(crate) store: Store,
    pub(crate) whereabouts: Whereabouts,
}

/// How a later run finds the same cluster and state.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Whereabouts {
    local: bool,
    context: String,
    state: PathBuf,
    state_is_default: bool,
}

impl SessionArgs {
    pub(crate) async fn open(&self, stack: &str, ui: &Ui) -> Result<Session, CommandError> {
        let cluster = self.cluster.connect(self.recorded.as_ref().map(|it| &*it.context), ui).await?;
        let (local, context) = (self.cluster.local, cluster.context().to_owned());
        let (state, state_is_default) = match (&self.state, &self.recorded) {
            (Some(path), _) => (path.clone(), false),
            (None, Some(recorded)) => (recorded.state.clone(), recorded.state_is_default),
            (None, None) => (format!(".keelson/{}/{stack}.json", folder_name(&context)).into(), true),
        };
        let store = Store::file(&state);
        let store = if local && state_is_default { store.of_throwaway_cluster() } else { store };
        Ok(Session { cluster, store, whereabouts: Whereabouts { local, context, state, state_is_default } })
    }

    /// Takes what was not given from a plan file. Its relative paths start at `base`.
    pub(crate) fn inherit(&mut self, recorded: Whereabouts, base: &Path) {
        self.cluster.local |= recorded.local && !self.cluster.is_chosen();
        self.recorded =
            Some(Whereabouts { state: base.join(&recorded.state), ..recorded }).filter(|it| !it.context.is_empty());
    }
}

/// Contexts have names such as `arn:aws:eks:eu-west-1:1:cluster/prod`.
fn folder_name(context: &str) -> String {
    let is_safe = |(at, c): (usize, char)| c.is_alphanumeric() || matches!(c, '-' | '_' | '@') || (c == '.' && at > 0);
    context.char_indices().map(|(at, c)| if is_safe((at, c)) { c } else { '_' }).collect()
}
