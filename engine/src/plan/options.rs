use std::{collections::BTreeSet, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::manifest::ObjectId;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    pub consent: Consent,
    pub validation: Validation,
    /// Every other object is left alone.
    pub(crate) only: Option<BTreeSet<ObjectId>>,
}

impl PlanOptions {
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
    pub allow_delete: Vec<Deletable>,
    pub prune_fields: bool,
}

impl Consent {
    pub(crate) fn allows_deleting(&self, id: &ObjectId) -> bool {
        self.allow_delete.iter().any(|allowed| allowed.covers(id))
    }
}

/// `KIND`, `KIND/NAME` or `KIND/NAMESPACE/NAME`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deletable {
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
}

/// kubectl's short names for the kinds whose deletion is guarded.
const SHORT_NAMES: [(&str, &str); 5] = [
    ("ns", "Namespace"),
    ("crd", "CustomResourceDefinition"),
    ("pvc", "PersistentVolumeClaim"),
    ("pv", "PersistentVolume"),
    ("sts", "StatefulSet"),
];

impl Deletable {
    fn covers(&self, id: &ObjectId) -> bool {
        let is_kind = |kind: &str| kind.eq_ignore_ascii_case(&id.kind) || SHORT_NAMES.contains(&(kind, &id.kind));
        (is_kind(&self.kind) || self.kind.strip_suffix('s').is_some_and(is_kind))
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace)
            && self.name.as_ref().is_none_or(|name| *name == id.name)
    }
}

impl FromStr for Deletable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts: Vec<&str> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            _ if parts.contains(&"") => return Err("expected KIND or KIND/NAME"),
            [kind] => (kind, None, None),
            [kind, name] => (kind, None, Some(name)),
            [kind, namespace, name] => (kind, Some(namespace), Some(name)),
            _ => return Err("expected KIND, KIND/NAME or KIND/NAMESPACE/NAME"),
        };
        Ok(Self { kind: kind.into(), namespace: namespace.map(Into::into), name: name.map(Into::into) })
    }
}
