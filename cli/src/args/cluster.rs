use std::{path::PathBuf, time::Duration};

use clap::Args;
use keelson_engine::{cluster::ConnectOptions, local::KubernetesVersion};

use crate::render::escape::shell_word;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    pub(crate) context: Option<String>,

    /// The user to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonate: Option<String>,

    /// A group to impersonate
    #[arg(long = "as-group", value_name = "GROUP", requires = "impersonate")]
    impersonate_groups: Vec<String>,

    /// Use the local cluster, and start it if need be
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    pub(crate) local: bool,

    /// The local cluster's version, such as 1.29 [default: $KEELSON_KUBERNETES_VERSION, then as before, or the newest]
    #[arg(long, value_name = "VERSION", requires = "local", conflicts_with_all = ["kubeconfig", "context", "env"])]
    pub(crate) kubernetes_version: Option<KubernetesVersion>,

    /// The environment whose cluster, states and default inputs to use [default: the current one]
    #[arg(long, value_name = "NAME", conflicts_with = "local")]
    pub(crate) env: Option<String>,

    /// The most requests in flight at once
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=1024))]
    parallelism: u16,

    /// The deadline of a single request
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = super::duration)]
    request_timeout: Duration,
}

impl ClusterArgs {
    pub(crate) fn is_chosen(&self) -> bool {
        self.local || self.kubeconfig.is_some() || self.context.is_some()
    }

    /// For the end of a command in a hint. Empty if the flag was not given.
    pub(crate) fn kubeconfig_flag(&self) -> String {
        let flag = |path: &PathBuf| format!(" --kubeconfig {}", shell_word(&path.to_string_lossy()));
        self.kubeconfig.as_ref().map(flag).unwrap_or_default()
    }

    /// What the flags say of the connection itself, whichever cluster it leads to.
    pub(crate) fn connect_options(&self) -> ConnectOptions {
        let mut options = ConnectOptions::default();
        options.kubeconfig.clone_from(&self.kubeconfig);
        options.impersonate.clone_from(&self.impersonate);
        options.impersonate_groups.clone_from(&self.impersonate_groups);
        options.parallelism = self.parallelism.into();
        // As in kubectl, zero does not mean "give up at once".
        if !self.request_timeout.is_zero() {
            options.request_timeout = self.request_timeout;
        }
        options
    }
}
