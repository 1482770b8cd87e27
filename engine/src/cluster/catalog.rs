//! Listing a kubeconfig's contexts and users, for someone who has to choose.

use std::path::PathBuf;

use kube::config::Kubeconfig;

use super::config::{ConnectError, ConnectOptions, candidates, merge};

/// What the kubeconfig offers.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Catalog {
    /// Those that it was merged from, as absolute paths.
    pub files: Vec<PathBuf>,
    pub contexts: Vec<ContextEntry>,
    pub users: Vec<String>,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct ContextEntry {
    pub name: String,
    pub cluster: String,
    pub user: String,
}

impl ConnectOptions {
    pub fn catalog(&self) -> Result<Catalog, ConnectError> {
        let paths = candidates(self);
        let Kubeconfig { contexts, auth_infos, .. } = merge(&paths, self)?.unwrap_or_default();
        let contexts = contexts.into_iter().filter_map(|named| {
            named.context.map(|it| ContextEntry {
                name: named.name,
                cluster: it.cluster,
                user: it.user.unwrap_or_default(),
            })
        });
        Ok(Catalog {
            files: paths.into_iter().filter_map(|path| std::path::absolute(path).ok()).collect(),
            contexts: contexts.collect(),
            users: auth_infos.into_iter().map(|user| user.name).collect(),
        })
    }
}
