use std::{path::PathBuf, time::Duration};

use clap::Args;
use keelson_engine::cluster::{Cluster, ConnectError, ConnectOptions};

use crate::{
    environment::{Environment, Environments},
    error::CommandError,
    local,
    ui::Ui,
};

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

    /// The environment whose cluster, states and default inputs to use [default: the current one]
    #[arg(long, value_name = "NAME", conflicts_with = "local")]
    env: Option<String>,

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

    /// The environment that is named, or else the current one, unless a flag or `KUBECONFIG` says where to go.
    pub(super) fn environment(&self) -> Result<Option<(String, Environment)>, CommandError> {
        let is_directed = self.is_chosen() || std::env::var_os("KUBECONFIG").is_some_and(|list| !list.is_empty());
        if self.env.is_none() && is_directed { Ok(None) } else { Environments::read()?.choose(self.env.as_deref()) }
    }

    pub(super) fn prefer_environment(&mut self, name: &str) {
        let is_known = Environments::read().is_ok_and(|all| all.get(name).is_ok());
        self.env = self.env.take().or_else(|| (is_known && !self.is_chosen()).then(|| name.into()));
    }

    pub(super) fn names_an_environment(&self) -> bool {
        self.env.is_some()
    }

    /// The `preferred` context is used if nothing else names one and the kubeconfig has it.
    pub(crate) async fn connect(
        &self,
        preferred: Option<&str>,
        ui: &Ui,
    ) -> Result<(Cluster, Option<(String, Environment)>), CommandError> {
        let mut options = ConnectOptions::default();
        let environment = self.environment()?;
        match &environment {
            Some((_, environment)) if self.kubeconfig.is_none() => environment.aim(&mut options, ui).await?,
            _ if self.local => options.kubeconfig = Some(local::ensure_up(ui).await?),
            _ => options.kubeconfig.clone_from(&self.kubeconfig),
        }
        let demanded = self.context.clone().or(options.context.take());
        options.context = demanded.clone().or(preferred.map(Into::into));
        options.impersonate.clone_from(&self.impersonate);
        options.impersonate_groups.clone_from(&self.impersonate_groups);
        options.parallelism = self.parallelism.into();
        // As in kubectl, zero does not mean "give up at once".
        if !self.request_timeout.is_zero() {
            options.request_timeout = self.request_timeout;
        }
        let cluster = match Cluster::connect(&options).await {
            Err(ConnectError::UnknownContext { .. } | ConnectError::NoKubeconfig { .. })
                if options.context != demanded =>
            {
                options.context = None;
                Cluster::connect(&options).await?
            }
            connected => connected?,
        };
        // However the cluster was chosen, if it is the current environment's, its stacks have their states there.
        let current = || Environments::read().ok()?.choose(None).ok()?.filter(|(_, it)| it.server == cluster.server());
        let environment = environment.or_else(current);
        let named = environment.as_ref().map(|(name, _)| format!(", environment {name}")).unwrap_or_default();
        ui.note(format_args!("Cluster: {} ({}){named}", cluster.context(), cluster.server()));
        Ok((cluster, environment))
    }
}
