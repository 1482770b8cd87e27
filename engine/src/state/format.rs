//! The stored form of a state: sorted, indented JSON with a format version.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    ClusterIdentity, History, HookRecord, LastRun, Order, State, StateError,
    entry::{AddedFields, Applied, LastWrite, Lifetime, Provenance, ReadinessCheck, Share, Stage, Updates, non_empty},
};
use crate::{
    fields::Owned,
    host,
    manifest::{
        Condition, DeleteHooks, FieldPath, Generated, LeftValue, ObjectId, PodSettings, ReadyRule, Release,
        StoredOutputs, split_api_version,
    },
    policy::Policies,
    stack::Parameters,
};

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
struct Version1<'a> {
    format_version: u64,
    stack: String,
    lineage: String,
    serial: u64,
    cluster: ClusterIdentity,
    last_run: Option<LastRun>,
    #[serde(default, skip_serializing_if = "History::is_empty")]
    history: History,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    applied: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    releases: Vec<Release>,
    #[serde(default, skip_serializing_if = "Parameters::is_empty")]
    parameters: Parameters,
    #[serde(default, skip_serializing_if = "Policies::is_empty")]
    policies: Policies,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    forgotten: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    left_behind: BTreeSet<ObjectId>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    left_values: BTreeMap<String, LeftValue>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    delete_hooks: Vec<DeleteHooks>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    outputs: StoredOutputs,
    objects: Vec<Entry<'a>>,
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
            history: self.history.clone(),
            conditions: self.conditions.clone(),
            applied: self.applied.clone(),
            releases: self.releases.clone(),
            parameters: self.parameters.clone(),
            policies: self.policies.clone(),
            forgotten: self.forgotten.clone(),
            left_behind: self.left_behind.clone(),
            left_values: self.left_values.clone(),
            delete_hooks: self.delete_hooks.clone(),
            outputs: self.outputs.clone(),
            objects: self.entries.iter().map(|(id, it)| Entry { id: Some(Cow::Borrowed(id)), ..it.into() }).collect(),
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
        let text = host::decode(bytes).map_err(|error| torn(error.to_string()))?;
        let stored = match serde_json::from_str::<Version1>(&text) {
            Ok(stored) if stored.format_version == FORMAT_VERSION => stored,
            other => {
                return Err(match serde_json::from_str(&text) {
                    Ok(Header { format_version: found }) if found > FORMAT_VERSION => {
                        StateError::NewerFormat { place: place.into(), found, known: FORMAT_VERSION }
                    }
                    _ => torn(other.err().map_or("it has no known format version".into(), |error| error.to_string())),
                });
            }
        };
        let Version1 { stack, lineage, serial, cluster, last_run, conditions, applied, releases, objects, .. } = stored;
        let mut state = Self {
            stack,
            lineage,
            serial,
            cluster,
            last_run,
            history: stored.history,
            conditions,
            applied,
            releases,
            parameters: stored.parameters,
            policies: stored.policies,
            forgotten: stored.forgotten,
            left_behind: stored.left_behind,
            left_values: stored.left_values,
            delete_hooks: stored.delete_hooks,
            outputs: stored.outputs,
            entries: Default::default(),
        };
        for mut stored in objects {
            let id = stored.id.take().ok_or_else(|| torn("an entry has no `id`".into()))?.into_owned();
            let entry = super::Entry::from(stored);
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

/// A [`super::Entry`] as version 1 stores it, with an empty string for what is not known. It borrows from the entry, so
/// that encoding copies nothing.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry<'a> {
    /// Only in a state's list of objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Cow<'a, ObjectId>>,
    api_version: Cow<'a, str>,
    resource: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    component: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    uid: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    resource_version: Cow<'a, str>,
    #[serde(skip_serializing_if = "is_false")]
    judged: bool,
    #[serde(skip_serializing_if = "is_false")]
    unchecked: bool,
    #[serde(skip_serializing_if = "is_false")]
    pending: bool,
    #[serde(skip_serializing_if = "is_false")]
    ephemeral: bool,
    #[serde(skip_serializing_if = "is_false")]
    implicit: bool,
    #[serde(skip_serializing_if = "is_false")]
    created_once: bool,
    #[serde(skip_serializing_if = "is_false")]
    keeps_added_fields: bool,
    #[serde(skip_serializing_if = "is_false")]
    adopted_in_part: bool,
    #[serde(skip_serializing_if = "Generated::is_empty")]
    generated: Cow<'a, Generated>,
    sent: Cow<'a, str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    ignore: Cow<'a, [FieldPath]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<ReadyRule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hook: Option<HookRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_crds: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod_settings: Option<PodSettings>,
    #[serde(skip_serializing_if = "Order::is_empty")]
    order: Cow<'a, Order>,
    owned: Cow<'a, Owned>,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl<'a> From<&'a super::Entry> for Entry<'a> {
    fn from(entry: &'a super::Entry) -> Self {
        Self {
            id: None,
            api_version: Cow::Borrowed(&entry.api_version),
            resource: Cow::Borrowed(&entry.resource),
            component: Cow::Borrowed(&entry.component),
            uid: entry.uid().unwrap_or_default().into(),
            resource_version: entry.settled_version().unwrap_or_default().into(),
            judged: entry.judgement != ReadinessCheck::Unrecorded,
            unchecked: entry.is_unchecked(),
            ready: entry.ready.clone(),
            hook: entry.hook.clone(),
            in_crds: entry.in_crds,
            pod_settings: entry.pod_settings.clone(),
            pending: entry.is_pending(),
            ephemeral: entry.is_ephemeral(),
            implicit: entry.is_implicit(),
            created_once: entry.is_created_once(),
            keeps_added_fields: entry.keeps_added_fields(),
            adopted_in_part: entry.share == Share::Part,
            generated: Cow::Borrowed(&entry.generated),
            sent: entry.sent().unwrap_or_default().into(),
            ignore: Cow::Borrowed(&entry.ignore),
            order: Cow::Borrowed(&entry.order),
            owned: Cow::Borrowed(entry.owned()),
        }
    }
}

impl From<Entry<'_>> for super::Entry {
    fn from(stored: Entry) -> Self {
        let Entry { created_once, keeps_added_fields, .. } = stored;
        let (sent, owned) = (non_empty(stored.sent), stored.owned.into_owned());
        // Any trace of a write makes it `Applied`, which has room for every field, so that none is lost.
        let was_written = sent.is_some() || created_once || keeps_added_fields || owned != Owned::default();
        let stage = match (non_empty(stored.uid), non_empty(stored.resource_version)) {
            (None, None) if !was_written => Stage::Intended,
            (Some(uid), settled_version) if !was_written => Stage::Recovered { uid, settled_version },
            (uid, settled_version) => Stage::Applied(Applied {
                uid,
                settled_version,
                sent,
                owned,
                updates: if created_once { Updates::Never } else { Updates::Allowed },
                added_fields: if keeps_added_fields { AddedFields::Kept } else { AddedFields::Drift },
            }),
        };
        Self {
            api_version: stored.api_version.into(),
            resource: stored.resource.into(),
            component: stored.component.into(),
            ignore: stored.ignore.into(),
            ready: stored.ready,
            hook: stored.hook,
            in_crds: stored.in_crds,
            pod_settings: stored.pod_settings,
            order: stored.order.into_owned(),
            share: if stored.adopted_in_part { Share::Part } else { Share::Whole },
            generated: stored.generated.into_owned(),
            judgement: match (stored.judged, stored.unchecked) {
                (false, _) => ReadinessCheck::Unrecorded,
                (true, false) => ReadinessCheck::ByItsStatus,
                (true, true) => ReadinessCheck::Unchecked,
            },
            source: if stored.implicit { Provenance::Implicit } else { Provenance::Files },
            lifetime: if stored.ephemeral { Lifetime::Ephemeral } else { Lifetime::Lasting },
            last_write: if stored.pending { LastWrite::Pending } else { LastWrite::Recorded },
            stage,
        }
    }
}

impl Serialize for super::Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Entry::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for super::Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Entry::deserialize(deserializer).map(Self::from)
    }
}

impl fmt::Debug for super::Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Entry::from(self).fmt(f)
    }
}
