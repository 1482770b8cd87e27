//! Listing a kubeconfig's contexts and users, for someone who has to choose.

use std::path::PathBuf;

use super::{
    ConnectError, ConnectOptions,
    kubeconfig::{Kubeconfig, candidates},
};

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
        let Kubeconfig { contexts, users, .. } = Kubeconfig::read(&paths, self)?.unwrap_or_default();
        // A context without a cluster is nothing to choose.
        let contexts = contexts.into_iter().filter_map(|(name, it)| {
            Some(ContextEntry {
                name,
                cluster: it.text("cluster").ok()??,
                user: it.text("user").ok()?.unwrap_or_default(),
            })
        });
        Ok(Catalog {
            files: paths.into_iter().filter_map(|path| std::path::absolute(path).ok()).collect(),
            contexts: contexts.collect(),
            users: users.into_keys().collect(),
        })
    }
}
