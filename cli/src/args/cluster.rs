use std::{path::PathBuf, time::Duration};

use clap::Args;
use keelson_engine::cluster::{Cluster, ConnectError, ConnectOptions};

use crate::{commands::local, error::CommandError, ui::Ui};

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// The user to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonate: Option<String>,

    /// A group to impersonate
    #[arg(long = "as-group", value_name = "GROUP", requires = "impersonate")]
    impersonate_groups: Vec<String>,

    /// Use the local cluster, and start it if need be
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    pub(super) local: bool,

    /// The most requests in flight at once
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=1024))]
    parallelism: u16,

    /// The deadline of a single request
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = super::duration)]
    request_timeout: Duration,
}

impl ClusterArgs {
    pub(super) fn is_chosen(&self) -> bool {
        self.local || self.kubeconfig.is_some() || self.context.is_some()
    }

    /// The `preferred` context is used if no flag names one and the kubeconfig has it.
    pub(crate) async fn connect(&self, preferred: Option<&str>, ui: &Ui) -> Result<Cluster, CommandError> {
        let mut options = ConnectOptions::default();
        options.kubeconfig = if self.local { Some(local::ensure_up(ui).await?) } else { self.kubeconfig.clone() };
        options.context = self.context.clone().or(preferred.map(Into::into));
        options.impersonate.clone_from(&self.impersonate);
        options.impersonate_groups.clone_from(&self.impersonate_groups);
        options.parallelism = self.parallelism.into();
        // As in kubectl, zero does not mean "give up at once".
        if !self.request_timeout.is_zero() {
            options.request_timeout = self.request_timeout;
        }
        let cluster = match Cluster::connect(&options).await {
            Err(ConnectError::UnknownContext { .. } | ConnectError::NoKubeconfig { .. })
                if options.context != self.context =>
            {
                options.context = None;
                Cluster::connect(&options).await?
            }
            connected => connected?,
        };
        ui.note(format_args!("Cluster: {} ({})", cluster.context(), cluster.server()));
        Ok(cluster)
    }
}
