//! Choosing the cluster, from the flags and the environments.

use keelson_engine::cluster::{Cluster, ConnectError};

use super::{
    environment::{Environment, Environments},
    local,
};
use crate::{args::ClusterArgs, error::CommandError, terminal::Ui};

/// The environment that is named, or else the current one, unless a flag or `KUBECONFIG` says where to go.
pub(super) fn environment(args: &ClusterArgs) -> Result<Option<(String, Environment)>, CommandError> {
    let is_directed = args.is_chosen() || std::env::var_os("KUBECONFIG").is_some_and(|list| !list.is_empty());
    if args.env.is_none() && is_directed { Ok(None) } else { Environments::read()?.choose(args.env.as_deref()) }
}

/// The `preferred` context is used if nothing else names one and the kubeconfig has it.
pub(super) async fn connect(
    args: &ClusterArgs,
    preferred: Option<&str>,
    ui: &Ui,
) -> Result<(Cluster, Option<(String, Environment)>), CommandError> {
    let (mut options, environment) = (args.connect_options(), environment(args)?);
    match &environment {
        Some((_, environment)) if args.kubeconfig.is_none() => environment.aim(&mut options, ui).await?,
        _ if args.local => options.kubeconfig = Some(local::ensure_up(args.kubernetes_version, ui).await?),
        _ => {}
    }
    let demanded = args.context.clone().or(options.context.take());
    options.context = demanded.clone().or(preferred.map(Into::into));
    let cluster = match Cluster::connect(&options).await {
        Err(ConnectError::UnknownContext { .. } | ConnectError::NoKubeconfig { .. }) if options.context != demanded => {
            options.context = None;
            Cluster::connect(&options).await?
        }
        connected => connected?,
    };
    let environment = match environment {
        // The local cluster is made anew at will.
        Some((_, ref it)) if it.is_local() && args.kubeconfig.is_none() => environment,
        Some((name, it)) => it.refuse_another(&name, &cluster).await.map(|()| Some((name, it)))?,
        None => current_on(&cluster).await?,
    };
    let named = environment.as_ref().map(|(name, _)| format!(", environment {name}")).unwrap_or_default();
    ui.note(format_args!("Cluster: {} ({}){named}", cluster.context(), cluster.server()));
    Ok((cluster, environment))
}

/// However the cluster was chosen, if it is the current environment's, its stacks have their states there.
async fn current_on(cluster: &Cluster) -> Result<Option<(String, Environment)>, CommandError> {
    Ok(match Environments::read().ok().and_then(|all| all.choose(None).ok()?) {
        Some((name, it)) if it.server == cluster.server() && (it.is_local() || it.is_on(cluster).await?) => {
            Some((name, it))
        }
        _ => None,
    })
}
