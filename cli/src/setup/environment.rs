//! Named environments, each a cluster with its states and default inputs, kept in the user's configuration folder.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::ErrorKind,
    path::PathBuf,
};

use keelson_engine::{
    cluster::{Cluster, ConnectOptions},
    host::{self, Readers},
    stack::CompileOptions,
};
use serde::{Deserialize, Serialize};

use super::local;
use crate::{error::CommandError, terminal::Ui};

const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Environment {
    pub(crate) cloud: String,
    pub(crate) region: String,
    /// A user other than the context's.
    pub(crate) credential: Option<String>,
    /// Empty for the local cluster.
    pub(crate) kubeconfigs: Vec<PathBuf>,
    pub(crate) server: String,
    /// See [`Cluster::uid`]. Without it, `server` has to tell the cluster from others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cluster_uid: Option<String>,
    pub(crate) state_namespace: String,
    /// None of them is sensitive.
    pub(crate) defaults: BTreeMap<String, String>,
    /// The stacks that its bootstrap installed, which keep the placement and requests that they were given.
    pub(crate) stacks: Vec<String>,
    pub(crate) node_selector: BTreeMap<String, String>,
    pub(crate) requests: BTreeMap<String, String>,
    /// Its bootstrap failed, and was kept.
    pub(crate) broken: bool,
}

impl Environment {
    pub(crate) fn is_local(&self) -> bool {
        self.kubeconfigs.is_empty()
    }

    /// Points `options` at its cluster, which is started if it is the local one.
    pub(crate) async fn aim(&self, options: &mut ConnectOptions, ui: &Ui) -> Result<(), CommandError> {
        if self.is_local() {
            options.kubeconfig = Some(local::ensure_up(None, ui).await?);
        } else {
            options.search_path.clone_from(&self.kubeconfigs);
            (options.context, options.user) = (Some(self.region.clone()), self.credential.clone());
        }
        Ok(())
    }

    pub(crate) async fn pin(&mut self, cluster: &Cluster) -> Result<(), CommandError> {
        (self.server, self.cluster_uid) = (cluster.server().into(), cluster.uid().await?);
        Ok(())
    }

    /// An address can change and be reused, so it decides only where a uid is missing.
    pub(crate) async fn is_on(&self, cluster: &Cluster) -> Result<bool, CommandError> {
        let uid = if self.cluster_uid.is_some() { cluster.uid().await? } else { None };
        Ok(if uid.is_some() { uid == self.cluster_uid } else { self.server == cluster.server() })
    }

    pub(crate) async fn refuse_another(&self, name: &str, cluster: &Cluster) -> Result<(), CommandError> {
        if self.is_on(cluster).await? {
            return Ok(());
        }
        let (context, server) = (cluster.context(), cluster.server());
        let error = CommandError::new(format!(
            "the environment `{name}` was made on the cluster at {}, and the context {context} leads to another, at {server}",
            self.server
        ));
        Err(error
            .hint(format!("check the kubeconfig; if the environment has moved there, run `keelson env pin {name}`")))
    }

    pub(crate) fn configure(&self, stack: &str, options: &mut CompileOptions) {
        options.defaults = self.defaults.clone().into_iter().collect();
        if self.stacks.iter().any(|installed| installed == stack) {
            options.node_selector = self.node_selector.clone().into_iter().collect();
            options.requests = self.requests.clone().into_iter().collect();
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Environments {
    format_version: u64,
    pub(crate) current: Option<String>,
    pub(crate) environments: BTreeMap<String, Environment>,
}

const FILE: &str = "environments.json";

impl Environments {
    pub(crate) fn read() -> Result<Self, CommandError> {
        let Some(path) = host::config_folder().map(|folder| folder.join(FILE)) else { return Ok(Self::default()) };
        let unreadable =
            |cause: String| CommandError::new(format!("cannot read the environments in {}: {cause}", path.display()));
        let bytes = match fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Self::default());
            }
            read => read.map_err(|error| unreadable(error.to_string()))?,
        };
        let damaged = |error: serde_json::Error| {
            unreadable(error.to_string()).hint("it was left untouched; mend it, or move it away")
        };
        let text = host::decode(&bytes).map_err(|error| unreadable(error.to_string()))?;
        let document: serde_json::Value = serde_json::from_str(&text).map_err(damaged)?;
        match document["formatVersion"].as_u64() {
            Some(found) if found > FORMAT_VERSION => {
                Err(unreadable(format!("it has format version {found}")).hint("use the newer keelson that wrote it"))
            }
            _ => serde_json::from_value(document).map_err(damaged),
        }
    }

    /// Reads, changes and replaces the file, under a lock.
    pub(crate) fn update(change: impl FnOnce(&mut Self) -> Result<(), CommandError>) -> Result<(), CommandError> {
        let folder = host::config_folder()
            .ok_or_else(|| CommandError::new("there is no configuration folder").hint("set KEELSON_CONFIG_DIR"))?;
        let unwritable =
            |error: std::io::Error| CommandError::new(format!("cannot write {}: {error}", folder.join(FILE).display()));
        let lock = fs::create_dir_all(&folder).and_then(|()| File::open(&folder)).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;
        let mut all = Self { format_version: FORMAT_VERSION, ..Self::read()? };
        change(&mut all)?;
        let text = serde_json::to_string_pretty(&all).map_err(CommandError::new)? + "\n";
        host::replace_file(&folder.join(FILE), text.as_bytes(), Readers::Owner).map_err(unwritable)
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Environment, CommandError> {
        self.environments.get(name).ok_or_else(|| {
            let known: Vec<_> = self.environments.keys().map(String::as_str).collect();
            let hint = if known.is_empty() {
                "`keelson bootstrap` makes one".into()
            } else {
                format!("there are: {}", known.join(", "))
            };
            CommandError::new(format!("there is no environment `{name}`")).hint(hint)
        })
    }

    /// The one that is named, or else the current one.
    pub(crate) fn choose(&self, name: Option<&str>) -> Result<Option<(String, Environment)>, CommandError> {
        name.or(self.current.as_deref()).map(|name| Ok((name.to_owned(), self.get(name)?.clone()))).transpose()
    }

    pub(crate) fn refuse_taken(&self, name: &str) -> Result<(), CommandError> {
        match self.environments.contains_key(name) {
            true => Err(CommandError::new(format!("the environment `{name}` exists already"))
                .hint(format!("choose another NAME, or run `keelson env remove {name}` first"))),
            false => Ok(()),
        }
    }
}
