//! The RBAC permissions that a plan needs and that no dry run has proven.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::Guarded;
use crate::{
    cluster::Resource,
    manifest::ObjectId,
    plan::{Check, Validation, Work, inputs::Inputs},
};

/// A verb on a resource, as a Role grants it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RbacPermission {
    /// Empty for a cluster-scoped resource.
    pub namespace: String,
    pub group: String,
    pub resource: String,
    #[serde(deserialize_with = "verb")]
    pub verb: Verb,
}

/// Under its own name, serde would try to borrow it from the input.
type Verb = &'static str;

fn verb<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Verb, D::Error> {
    const VERBS: [&str; 7] = ["get", "list", "watch", "create", "update", "patch", "delete"];
    let verb = String::deserialize(deserializer)?;
    // It is only shown, so a later release's verb must not make a plan file unreadable.
    Ok(VERBS.into_iter().find(|known| *known == verb).unwrap_or("access"))
}

impl fmt::Display for RbacPermission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, format!("{}.{}", self.resource, self.group).trim_end_matches('.'))?;
        match self.namespace.as_str() {
            "" => Ok(()),
            namespace => write!(f, " in namespace {namespace}"),
        }
    }
}

/// By verb, resource and namespace: the names of the objects that the permission is needed for.
pub(crate) type Unproven<'a> = BTreeMap<(&'static str, &'a Resource, &'a str), Vec<&'a str>>;

pub(crate) fn unproven_permissions<'a>(Guarded(draft): &'a Guarded, inputs: &'a Inputs) -> Unproven<'a> {
    let mut unproven = Unproven::new();
    if inputs.options.validation == Validation::ReadOnly {
        return unproven;
    }
    let mut need = |verbs: &[&'static str], resource: &'a Resource, id: &'a ObjectId| {
        verbs.iter().for_each(|verb| unproven.entry((verb, resource, &id.namespace)).or_default().push(&id.name));
    };
    // Permissions in a Namespace that is yet to be made may come with it.
    let is_new = |namespace: &str| {
        let index = inputs.resolved.index_of(&ObjectId::of_namespace(namespace));
        index.is_some_and(|index| matches!(draft.objects[index].work, Work::Create { .. }))
    };
    for (planned, resource) in draft.objects.iter().zip(&inputs.resources) {
        let (Some(change), Some(resource)) = (&planned.change, resource) else { continue };
        let verbs: &[_] = match planned.work {
            Work::Replace { .. } => &["create", "patch", "delete"],
            _ if change.check == Check::Server || is_new(&change.id.namespace) => &[],
            Work::Create { .. } => &["create", "patch"],
            _ => &["patch"],
        };
        need(verbs, resource, &change.id);
    }
    for (change, live) in draft.removals.deletions() {
        need(&["delete"], live.resource(), &change.id);
    }
    for (change, live) in draft.removals.disowned() {
        need(&["patch"], live.resource(), &change.id);
    }
    for detachment in draft.removals.precautions.detachments.values().flatten() {
        need(&["patch"], &detachment.resource, &detachment.id);
    }
    unproven
}
