use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::manifest::{ObjectId, ObjectSelector};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    pub consent: Consent,
    pub validation: Validation,
    /// Components, and objects as `KIND/NAME`. If there are any, the plan is limited to them and what they need.
    pub targets: Vec<String>,
    /// Whether it was made for targets. A plan that is resumed knows only this of them.
    pub(crate) partial: bool,
    /// Every other object is left alone.
    pub(crate) only: Option<BTreeSet<ObjectId>>,
    /// For taking back what was created a moment ago.
    pub(crate) disregards_keep_markers: bool,
}

impl PlanOptions {
    /// Whether an earlier plan has settled which hooks run.
    pub(crate) fn is_settled(&self) -> bool {
        self.only.is_some() && self.targets.is_empty()
    }

    pub(crate) fn includes(&self, id: &ObjectId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(id))
    }
}

/// What the server is asked to dry-run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// Whatever has changed, in the files or in the cluster.
    #[default]
    Changes,
    /// Every object, which also catches a changed webhook or default.
    Everything,
    /// Only changes to objects that exist, which have no true diff otherwise.
    Updates,
    /// Nothing: the plan is worked out from what can be read.
    ReadOnly,
}

/// What the user allows. A change that needs more is planned all the same, and marked as blocked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Consent {
    pub create_namespace: bool,
    pub adopt: bool,
    pub force_conflicts: bool,
    pub allow_replace: bool,
    pub allow_delete: Vec<ObjectSelector>,
    pub prune_fields: bool,
}

impl Consent {
    pub(crate) fn allows_deleting(&self, id: &ObjectId) -> bool {
        self.allow_delete.iter().any(|allowed| allowed.covers(id))
    }
}
