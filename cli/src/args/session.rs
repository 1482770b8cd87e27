use std::path::PathBuf;

use clap::Args;
use keelson_engine::{cluster::Cluster, state::Store};

use super::cluster::ClusterArgs;
use crate::{error::CommandError, ui::Ui};

#[derive(Args)]
pub(crate) struct SessionArgs {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// Where the state is kept [default: .keelson/<context>/<stack>.json]
    #[arg(long, value_name = "FILE", help_heading = "State")]
    state: Option<PathBuf>,
}

/// A cluster, and the state of one stack on it.
pub(crate) struct Session {
    pub(crate) cluster: Cluster,
    pub(crate) store: Store,
}

impl SessionArgs {
    pub(crate) async fn open(&self, stack: &str, ui: &Ui) -> Result<Session, CommandError> {
        let cluster = self.cluster.connect(ui).await?;
        let store = match &self.state {
            Some(path) => Store::file(path),
            None => {
                let store = Store::file(format!(".keelson/{}/{stack}.json", folder_name(cluster.context())));
                if self.cluster.local { store.of_throwaway_cluster() } else { store }
            }
        };
        Ok(Session { cluster, store })
    }
}

/// Contexts have names such as `arn:aws:eks:eu-west-1:1:cluster/prod`.
fn folder_name(context: &str) -> String {
    let is_safe = |(at, c): (usize, char)| c.is_alphanumeric() || matches!(c, '-' | '_' | '@') || (c == '.' && at > 0);
    context.char_indices().map(|(at, c)| if is_safe((at, c)) { c } else { '_' }).collect()
}
