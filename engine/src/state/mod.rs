//! The inventory of a stack: what keelson has applied, and therefore may delete.

mod copy;
mod entry;
mod error;
mod format;
mod history;
mod hook;
mod order;
mod serials;
mod store;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub(crate) use copy::copy_of;
pub use entry::Entry;
pub(crate) use entry::{LastWrite, Provenance, Share};
pub use error::StateError;
pub(crate) use history::{History, Stored};
pub use history::{Operation, Revision};
pub(crate) use hook::{HookRecord, SensitiveDigest};
pub(crate) use order::Order;
pub(crate) use serials::{has_later_serial, remember_serial};
pub(crate) use store::{Glance, LockSign, StateAddress, find_states, glance_at_states};
pub use store::{Lock, Store};
pub(crate) use store::{PackPiece, content_name, is_made_for_a_state, make_state_namespace, this_machine};

use crate::{
    fields::Mask,
    host::redacted,
    kinds::Aliases,
    manifest::{
        Condition, DeleteHooks, Diagnostic, Diagnostics, LeftValue, Object, ObjectId, ObjectSelector, Release,
        StoredOutputs,
    },
    policy::Policies,
    stack::Parameters,
};

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub(crate) stack: String,
    /// Random, and fixed when the state is first made.
    pub(crate) lineage: String,
    /// Counts the writes.
    pub(crate) serial: u64,
    pub(crate) cluster: ClusterIdentity,
    pub(crate) last_run: Option<LastRun>,
    pub(crate) history: History,
    /// Those of the last apply.
    pub(crate) conditions: Vec<Condition>,
    /// When an apply last changed each component.
    pub(crate) applied: BTreeMap<String, String>,
    /// How each chart was last rendered.
    pub(crate) releases: Vec<Release>,
    /// Those of the last apply that covered the whole stack and succeeded, or else of the first.
    pub(crate) parameters: Parameters,
    /// Those of the files at the last apply. They hold for the runs that have no files.
    pub(crate) policies: Policies,
    /// The uids of the objects that a run has dropped from the state and left in the cluster.
    pub(crate) forgotten: BTreeSet<String>,
    /// Which objects those are, and those of `state forget`, so that a later deletion looks for them.
    pub(crate) left_behind: BTreeSet<ObjectId>,
    /// By input, for the generated values in those objects.
    pub(crate) left_values: BTreeMap<String, LeftValue>,
    /// Without their sensitive values.
    pub(crate) delete_hooks: Vec<DeleteHooks>,
    pub(crate) outputs: StoredOutputs,
    pub(crate) entries: BTreeMap<ObjectId, Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterIdentity {
    pub(crate) server: String,
    /// That of the Namespace `kube-system`, for users who may read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) uid: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LastRun {
    pub outcome: Outcome,
    pub time: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Outcome {
    /// Still running, or killed.
    Unfinished,
    Succeeded,
    Failed,
    RolledBack,
    Interrupted,
}

impl ClusterIdentity {
    /// An address can change and be reused, so it decides only where a uid is missing.
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (&self.uid, &other.uid) {
            (Some(ours), Some(theirs)) => ours == theirs,
            // Keelson 0.1.0 has stored a password with the URL.
            _ => redacted(&self.server) == redacted(&other.server),
        }
    }

    fn is_provably_not(&self, other: &Self) -> bool {
        self.uid.is_some() && other.uid.is_some() && self.uid != other.uid
    }
}

impl std::fmt::Display for ClusterIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(redacted(&self.server).trim_end_matches('/'))?;
        self.uid.iter().try_for_each(|uid| write!(f, " (kube-system uid {uid})"))
    }
}

impl State {
    pub fn entries(&self) -> impl Iterator<Item = (&ObjectId, &Entry)> {
        self.entries.iter()
    }

    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub fn last_run(&self) -> Option<&LastRun> {
        self.last_run.as_ref()
    }

    /// The one object that `selector` names.
    pub fn find(&self, selector: &ObjectSelector) -> Result<&ObjectId, Diagnostics> {
        let mut aliases = Aliases::default();
        self.entries.iter().for_each(|(id, entry)| aliases.add(id.group_kind(), [&*entry.resource]));
        let selector = &selector.clone().resolved(&aliases);
        let found: Vec<_> = self.entries.keys().filter(|id| selector.covers(id)).collect();
        match found[..] {
            [id] => Ok(id),
            [] => Err(Diagnostic::new(format!("the state has no {selector}")).into()),
            _ => {
                let names: Vec<_> = found.iter().map(|id| ObjectSelector::exactly(id).to_string()).collect();
                Err(Diagnostic::new(format!("{selector} could be {}", names.join(" or ")))
                    .help("name one of them")
                    .into())
            }
        }
    }

    /// A state that has never been written.
    pub(crate) fn new(stack: &str, cluster: ClusterIdentity) -> Self {
        let lineage = hex::encode(fastrand::u128(..).to_be_bytes());
        Self {
            stack: stack.into(),
            lineage,
            serial: 0,
            cluster,
            last_run: None,
            history: History::default(),
            conditions: Vec::new(),
            applied: BTreeMap::new(),
            releases: Vec::new(),
            parameters: Parameters::default(),
            policies: Policies::default(),
            forgotten: BTreeSet::new(),
            left_behind: BTreeSet::new(),
            left_values: BTreeMap::new(),
            delete_hooks: Vec::new(),
            outputs: StoredOutputs::new(),
            entries: BTreeMap::new(),
        }
    }

    /// Notes that a listed object is about to lose its entry, and stays in the cluster.
    pub(crate) fn leave_behind(&mut self, id: &ObjectId) {
        self.left_behind.insert(id.clone());
        let Some(Entry { generated, .. }) = self.entries.get(id) else { return };
        for (input, key) in &generated.keys {
            let value = LeftValue { secret: id.clone(), key: key.clone(), claims: generated.claims.clone() };
            self.left_values.insert(input.clone(), value);
        }
    }

    /// The claims that may need the generated values of `secret`, whichever Secret in its namespace has had those.
    pub(crate) fn claims_needing(&self, secret: &Object) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for input in secret.generated.keys.keys() {
            let holders = self.entries.iter().filter(|(_, entry)| entry.generated.keys.contains_key(input));
            let left = self.left_values.get(input).map(|it| (&it.secret, &it.claims));
            let all = holders.map(|(id, entry)| (id, &entry.generated.claims)).chain(left);
            found.extend(all.filter(|(id, _)| id.namespace == secret.id.namespace).flat_map(|it| it.1).cloned());
        }
        found
    }

    /// Whether it lists that Namespace, or an object in it.
    pub(crate) fn has_objects_in(&self, namespace: &str) -> bool {
        self.entries.keys().any(|id| id.home() == namespace)
    }

    /// Counts a write. The serial never returns to 0, which stands for a state that has had none.
    pub(crate) fn advance(&mut self) {
        self.serial = self.serial.checked_add(1).unwrap_or(1);
    }

    /// What tells this state from every other, and `None` if it has never been written.
    pub(crate) fn version(&self) -> Option<(String, u64)> {
        (self.serial > 0).then(|| (self.lineage.clone(), self.serial))
    }

    /// The fields of an object that were sensitive when it was applied, and those that are `now`.
    pub(crate) fn mask(&self, id: &ObjectId, now: Option<&Object>) -> Mask {
        let now = now.map_or(&[][..], |object| &object.sensitive);
        self.entries.get(id).map_or_else(|| Mask::new(id, now.to_vec()), |entry| entry.mask(id, now))
    }

    pub(crate) fn conclude(&mut self, outcome: Outcome) {
        self.last_run = Some(LastRun { outcome, time: now() });
    }
}

pub(crate) fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
