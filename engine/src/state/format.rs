//! The stored form of a state: sorted, indented JSON with a format version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ClusterIdentity, Entry, LastRun, State, StateError};
use crate::manifest::{Condition, ObjectId, split_api_version};

const FORMAT_VERSION: u64 = 1;

/// Many times what 50,000 objects take.
pub(super) const MAX_STATE_BYTES: usize = 1024 * 1024 * 1024;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version1<Item> {
    format_version: u64,
    stack: String,
    lineage: String,
    serial: u64,
    cluster: ClusterIdentity,
    last_run: Option<LastRun>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    applied: BTreeMap<String, String>,
    objects: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
struct Stored<Id, E> {
    id: Id,
    #[serde(flatten)]
    entry: E,
}

impl State {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let stored = Version1 {
            format_version: FORMAT_VERSION,
            stack: self.stack.clone(),
            lineage: self.lineage.clone(),
            serial: self.serial,
            cluster: self.cluster.clone(),
            last_run: self.last_run.clone(),
            conditions: self.conditions.clone(),
            applied: self.applied.clone(),
            objects: self.entries.iter().map(|(id, entry)| Stored { id, entry }).collect(),
        };
        let mut bytes = serde_json::to_vec_pretty(&stored).expect("a state has only strings as keys");
        bytes.push(b'\n');
        bytes
    }

    /// `place` says where the bytes came from, for errors.
    pub(crate) fn decode(bytes: &[u8], place: &str) -> Result<Self, StateError> {
        let torn = |cause: String| StateError::Torn { place: place.into(), cause };
        if bytes.len() > MAX_STATE_BYTES {
            return Err(torn("it is larger than 1 GiB".into()));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let stored = match serde_json::from_slice::<Version1<Stored<ObjectId, Entry>>>(bytes) {
            Ok(stored) if stored.format_version == FORMAT_VERSION => stored,
            other => {
                return Err(match serde_json::from_slice(bytes) {
                    Ok(Header { format_version: found }) if found > FORMAT_VERSION => {
                        StateError::NewerFormat { place: place.into(), found, known: FORMAT_VERSION }
                    }
                    _ => torn(other.err().map_or("it has no known format version".into(), |error| error.to_string())),
                });
            }
        };
        let Version1 { stack, lineage, serial, cluster, last_run, conditions, applied, objects, .. } = stored;
        let mut state =
            Self { stack, lineage, serial, cluster, last_run, conditions, applied, entries: Default::default() };
        for Stored { id, entry } in objects {
            if id.kind.is_empty() || id.name.is_empty() || entry.api_version.is_empty() {
                return Err(torn(format!("the entry `{id}` is incomplete")));
            }
            if split_api_version(&entry.api_version).0 != id.group {
                return Err(torn(format!("the entry `{id}` has the apiVersion of another group")));
            }
            if state.entries.insert(id.clone(), entry).is_some() {
                return Err(torn(format!("it lists {id} twice")));
            }
        }
        Ok(state)
    }
}
