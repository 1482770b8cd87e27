//! Choosing the cluster and the user as kubectl does.

use std::{env, path::PathBuf, time::Duration};

use kube::Config;

use super::{
    credential::Route,
    kubeconfig::{Kubeconfig, candidates, settings},
    proxy_rules::proxy_for,
};
use crate::host::{login_in, redacted};

/// Which cluster to talk to, and how hard.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConnectOptions {
    /// Without one: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account.
    pub kubeconfig: Option<PathBuf>,
    /// Takes the place of `KUBECONFIG`, unless it is empty.
    pub search_path: Vec<PathBuf>,
    pub context: Option<String>,
    /// A user of the kubeconfig other than the context's.
    pub user: Option<String>,
    /// The user to impersonate.
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    /// The most requests in flight at once.
    pub parallelism: usize,
    /// The deadline of one attempt at one request.
    pub request_timeout: Duration,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            search_path: Vec::new(),
            context: None,
            user: None,
            impersonate: None,
            impersonate_groups: Vec::new(),
            parallelism: 32,
            request_timeout: Duration::from_secs(60),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    #[error("no cluster is configured: there is no kubeconfig{}, and this is not a pod", at(.looked_in))]
    #[non_exhaustive]
    NoKubeconfig { looked_in: Vec<PathBuf> },
    #[error("cannot read the kubeconfig {}: {cause}", path.display())]
    #[non_exhaustive]
    Unreadable { path: PathBuf, cause: String },
    #[error("the kubeconfig has no current context; it has: {}", known.join(", "))]
    #[non_exhaustive]
    NoContext { known: Vec<String> },
    #[error("the kubeconfig has no context `{name}`; it has: {}", known.join(", "))]
    #[non_exhaustive]
    UnknownContext { name: String, known: Vec<String> },
    #[error("the context `{context}` names the user `{user}`, which the kubeconfig does not define")]
    #[non_exhaustive]
    UnknownUser { context: String, user: String },
    #[error("cannot use the kubeconfig: {0}")]
    Unusable(String),
}

fn at(paths: &[PathBuf]) -> String {
    let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    if paths.is_empty() { String::new() } else { format!(" at {}", paths.join(" or ")) }
}

pub(super) struct Endpoint {
    pub(super) context: String,
    pub(super) server: String,
    pub(super) namespace: String,
    pub(super) route: Route,
    /// What loads the same context again, whichever is current by then.
    pub(super) loaded_with: Option<ConnectOptions>,
}

pub(super) fn load(options: &ConnectOptions) -> Result<(Config, Endpoint), ConnectError> {
    let paths = candidates(options);
    let kubeconfig = Kubeconfig::read(&paths, options)?;
    let is_empty = kubeconfig.as_ref().is_none_or(|it| it.contexts.is_empty() && options.kubeconfig.is_none());
    if is_empty
        && options.context.is_none()
        && let Ok(config) = Config::incluster()
    {
        let (config, endpoint) = complete(config, "in-cluster".into(), options);
        return Ok((config, Endpoint { loaded_with: Some(options.clone()), ..endpoint }));
    }
    let (config, context) = select(&kubeconfig.ok_or(ConnectError::NoKubeconfig { looked_in: paths })?, options)?;
    let again = ConnectOptions { context: Some(context.clone()), ..options.clone() };
    let (mut config, endpoint) = complete(config, context, options);
    // Only now, since this machine's proxy is no part of the route that is handed to others.
    if config.proxy_url.is_none() {
        config.proxy_url =
            proxy_for(&config.cluster_url, |name| env::var(name).ok()).map_err(ConnectError::Unusable)?;
    }
    Ok((config, Endpoint { loaded_with: Some(again), ..endpoint }))
}

/// Takes a configuration that an embedding program has made.
pub(super) fn accept(mut config: Config, options: &ConnectOptions) -> Result<(Config, Endpoint), ConnectError> {
    tidy(&mut config)?;
    let context = options.context.clone().unwrap_or_else(|| server_of(&config));
    Ok(complete(config, context, options))
}

pub(super) fn server_of(config: &Config) -> String {
    config.cluster_url.to_string().trim_end_matches('/').into()
}

fn complete(mut config: Config, context: String, options: &ConnectOptions) -> (Config, Endpoint) {
    if let Some(user) = &options.impersonate {
        config.auth_info.impersonate = Some(user.clone());
    }
    if !options.impersonate_groups.is_empty() {
        config.auth_info.impersonate_groups = Some(options.impersonate_groups.clone());
    }
    let server = server_of(&config);
    let endpoint = Endpoint {
        context,
        route: Route::of(&config, &server),
        server,
        namespace: config.default_namespace.clone(),
        loaded_with: None,
    };
    (config, endpoint)
}

fn select(kubeconfig: &Kubeconfig, options: &ConnectOptions) -> Result<(Config, String), ConnectError> {
    let known = || kubeconfig.contexts.keys().cloned().collect();
    // An empty flag is more likely an unset variable than a wish for the current context.
    let name = options.context.clone().or_else(|| kubeconfig.current_context.clone()).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| ConnectError::NoContext { known: known() })?;
    let Some(context) = kubeconfig.contexts.get(&name) else {
        return Err(ConnectError::UnknownContext { name, known: known() });
    };
    let field = |field| context.text(field).map(Option::unwrap_or_default).map_err(ConnectError::Unusable);
    let user = options.user.clone().map_or_else(|| field("user"), Ok)?;
    // kubectl would go on anonymously, and the server's refusal would not say why.
    if !user.is_empty() && !kubeconfig.users.contains_key(&user) {
        return Err(ConnectError::UnknownUser { context: name, user });
    }
    let cluster = field("cluster")?;
    let cluster = kubeconfig.clusters.get(&cluster).ok_or_else(|| {
        ConnectError::Unusable(match &*cluster {
            "" => format!("the context `{name}` names no cluster"),
            _ => format!("the context `{name}` names the cluster `{cluster}`, which is not defined"),
        })
    })?;
    let mut config = settings(cluster, kubeconfig.users.get(&user)).map_err(ConnectError::Unusable)?;
    config.default_namespace = field("namespace")?;
    tidy(&mut config)?;
    Ok((config, name))
}

/// Deals with what a kubeconfig may hold and the client library takes too literally.
fn tidy(config: &mut Config) -> Result<(), ConnectError> {
    let server = redacted(&config.cluster_url.to_string());
    let unusable = || ConnectError::Unusable(format!("the server `{server}` must start with https:// or http://"));
    if !matches!(config.cluster_url.scheme_str(), Some("http" | "https")) {
        return Err(unusable());
    }
    // The server's URL is shown and stored.
    if let Some((name, password)) = login_in(&config.cluster_url) {
        config.cluster_url = server.parse().map_err(|_| unusable())?;
        let user = &mut config.auth_info;
        if user.username.is_none() && user.exec.is_none() && user.auth_provider.is_none() {
            (user.username, user.password) = (Some(name), Some(password.into()));
        }
    }
    if config.default_namespace.is_empty() {
        config.default_namespace = "default".into();
    }
    Ok(())
}
