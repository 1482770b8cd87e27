//! The stored form of a plan. It is private, so that nothing is read without the checks or written with its secrets.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Expectation, Seal};
use crate::{
    manifest::{Condition, DeleteHooks, Diagnostic, Object, ObjectId, Rendered, StoredOutputs},
    plan::{Change, Consent, Validation, view::Shown},
    policy::Policies,
    stack::{Desired, GuessedAtomic, LookedUp, Outputs, Parameters, Pedigree, Unknowns},
    state::ClusterIdentity,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Stored {
    pub(super) kind: String,
    pub(super) format_version: u64,
    /// Whatever the caller needs in order to find the state and the sensitive values again.
    #[serde(default)]
    pub(super) invocation: Value,
    pub(super) cluster: ClusterIdentity,
    /// The state's lineage and serial, if there was one.
    pub(super) state: Option<(String, u64)>,
    pub(super) consent: Consent,
    /// All that held for it, wherever they came from.
    #[serde(default, skip_serializing_if = "Policies::is_empty")]
    pub(super) policies: Policies,
    #[serde(default)]
    pub(super) validation: Validation,
    #[serde(default)]
    pub(super) destroys: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) partial: bool,
    pub(super) changes: Vec<Change>,
    #[serde(default)]
    pub(super) unchanged: usize,
    /// An apply does not read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shown: Option<Box<Shown>>,
    pub(super) expectations: Vec<Expectation>,
    /// Objects that do not change, but have to be recorded or awaited.
    pub(super) tended: Vec<ObjectId>,
    pub(super) seal: Option<Seal>,
    /// Over the sensitive values of unchanged objects too. It is opened only if a looked-up object has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lookup_seal: Option<Seal>,
    /// A lookup had a sensitive value in a name, so `desired` lacks some. Only compiling the stack repeats those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) omits_lookups: bool,
    /// Over how the values that are known only after apply are computed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) late_seal: Option<String>,
    /// With null for every sensitive value.
    #[serde(with = "StoredDesired")]
    pub(super) desired: Desired,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    pub(super) kind: String,
    pub(super) format_version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Desired", rename_all = "camelCase")]
struct StoredDesired {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    secrets_read: Vec<String>,
    name: String,
    namespace: Option<String>,
    objects: Vec<Object>,
    #[serde(default)]
    components: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    skipped: BTreeSet<String>,
    /// A saved plan covers nothing that they held back.
    #[serde(skip)]
    skipped_objects: BTreeMap<String, Option<Vec<ObjectId>>>,
    #[serde(default, skip_serializing_if = "Pedigree::is_empty")]
    pedigree: Pedigree,
    #[serde(default)]
    hand_tools: Vec<String>,
    #[serde(default, skip_serializing_if = "crate::stack::Neighbours::is_empty")]
    neighbours: std::sync::Arc<crate::stack::Neighbours>,
    #[serde(skip)]
    has_left_project: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    fail_fast: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    releases: Vec<Rendered>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lookups: Vec<LookedUp>,
    #[serde(default, skip_serializing_if = "Unknowns::is_empty")]
    late: Unknowns,
    #[serde(skip)]
    outputs: Outputs,
    #[serde(default, rename = "outputs", skip_serializing_if = "Option::is_none")]
    stored_outputs: Option<StoredOutputs>,
    #[serde(default, skip_serializing_if = "Parameters::is_empty")]
    parameters: Parameters,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    delete_hooks: Vec<DeleteHooks>,
    #[serde(skip)]
    policies: Option<Policies>,
    #[serde(skip)]
    warnings: Vec<Diagnostic>,
    #[serde(skip)]
    guessed_atomic: Vec<GuessedAtomic>,
    #[serde(skip)]
    scrubber: std::sync::Arc<crate::fields::Scrubber>,
}
