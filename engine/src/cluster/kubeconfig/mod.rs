//! Reading and merging kubeconfigs as kubectl does. An entry is only looked into once it is used.

mod entry;
mod settings;

use std::{
    env, fs,
    path::{self, Path, PathBuf},
};

use indexmap::IndexMap;
use serde_json::Value;

use super::{ConnectError, ConnectOptions};
use crate::manifest::{Diagnostics, Json, read_values_leniently};
pub(super) use entry::Entry;
use entry::scalar;
pub(super) use settings::{data_or_file, settings};

/// By name.
type Entries = IndexMap<String, Entry>;

#[derive(Default)]
pub(super) struct Kubeconfig {
    pub(super) current_context: Option<String>,
    pub(super) clusters: Entries,
    pub(super) users: Entries,
    pub(super) contexts: Entries,
}

pub(super) fn candidates(options: &ConnectOptions) -> Vec<PathBuf> {
    match (&options.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.clone()],
        _ if !options.search_path.is_empty() => options.search_path.clone(),
        (None, Some(list)) => env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        (None, None) => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    }
}

impl Kubeconfig {
    /// The first file to set something decides it. `None` if there is no file.
    pub(super) fn read(paths: &[PathBuf], options: &ConnectOptions) -> Result<Option<Self>, ConnectError> {
        let mut merged: Option<Self> = None;
        // As in kubectl, only a file that was asked for by flag must exist.
        for path in paths.iter().filter(|path| options.kubeconfig.is_some() || path.exists()) {
            let added = merged.get_or_insert_default().add_file(path);
            added.map_err(|cause| ConnectError::Unreadable { path: path.clone(), cause })?;
        }
        Ok(merged)
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let bytes = fs::read(path).map_err(|error| error.to_string())?;
        let file = path::absolute(path).map_err(|error| error.to_string())?;
        documents(&bytes)?.iter().try_for_each(|document| self.add(document, &file))
    }

    fn add(&mut self, document: &Value, file: &Path) -> Result<(), String> {
        if !document.is_object() {
            return Err("it is not a map with `clusters`, `users` and `contexts`".into());
        }
        let current = scalar(document.at("current-context")).filter(|name| !name.is_empty());
        self.current_context = self.current_context.take().or(current);
        for (kind, entries) in
            [("cluster", &mut self.clusters), ("user", &mut self.users), ("context", &mut self.contexts)]
        {
            let list = format!("{kind}s");
            if !matches!(document.at(&list), Value::Array(_) | Value::Null) {
                return Err(format!("`{list}` is not a list"));
            }
            for item in document.items(&list).iter().filter(|item| item.is_object()) {
                let name = scalar(item.at("name")).unwrap_or_default();
                let entry = Entry::new(format!("the {kind} `{name}`"), file, item.at(kind));
                entries.entry(name).or_insert(entry);
            }
        }
        Ok(())
    }
}

/// The documents of YAML or JSON that holds credentials, so that an error must not quote it.
pub(super) fn documents(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let mut diagnostics = Diagnostics::default();
    let documents = read_values_leniently("", bytes, &mut diagnostics);
    match diagnostics.errors.first().map(|error| error.origin.as_ref().map_or(0, |origin| origin.line)) {
        None => Ok(documents.into_iter().map(|(document, _)| document).collect()),
        Some(0) => Err("it is not valid YAML".into()),
        Some(line) => Err(format!("it is not valid YAML at line {line}")),
    }
}
