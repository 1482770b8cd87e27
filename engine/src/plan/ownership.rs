//! Whose object is it?

use serde_json::Value;

use crate::{
    fields::{Owners, STACK_LABEL},
    manifest::Json,
    state::Entry,
};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Claim {
    /// The state has its uid, or intended to write it and it carries our manager.
    Ours,
    /// It carries our manager, but the state does not know it: enough to update it, never to delete it.
    Unrecorded,
    /// With a description of whoever has it.
    Foreign(String),
}

pub(super) fn claim(entry: Option<&Entry>, live: &Value, owners: &Owners, manager: &str) -> Claim {
    let managed = owners.named(manager).is_some();
    let other_stack = owners.besides(manager).any(|owner| owner.applies && owner.manager.starts_with("keelson/"));
    match entry {
        Some(entry) if entry.uid == live.uid() && (managed || !other_stack) => Claim::Ours,
        Some(entry) if entry.pending && managed => Claim::Ours,
        _ if managed => Claim::Unrecorded,
        _ => Claim::Foreign(holder(live, owners)),
    }
}

pub(super) fn helm_release(live: &Value) -> Option<&str> {
    live.annotation("meta.helm.sh/release-name")
}

pub(super) fn holder(live: &Value, owners: &Owners) -> String {
    let stack = live.label(STACK_LABEL).filter(|stack| owners.named(&crate::fields::manager_of(stack)).is_some());
    let parent = live.items("metadata.ownerReferences").first();
    let writers = || owners.all().filter(|owner| owner.subresource.is_empty());
    let writer = writers().find(|owner| owner.is_installer()).or_else(|| writers().next());
    match (stack, helm_release(live), parent, writer) {
        (Some(stack), ..) => format!("the stack {stack}"),
        (_, Some(release), ..) => format!("the Helm release {release}"),
        (_, _, Some(parent), _) => format!("{} {}", parent.text("kind"), parent.text("name")),
        (.., Some(writer)) => writer.manager.clone(),
        _ => "someone else".into(),
    }
}
