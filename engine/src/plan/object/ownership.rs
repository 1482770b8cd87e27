//! Whose object is it?

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    fields::{FieldManagers, STACK_LABEL},
    manifest::{Json, ObjectIndex},
    observe::{Observed, is_instances},
    plan::inputs::Inputs,
    state::{Entry, is_made_for_a_state},
};

/// Whose an object is that has our field manager, and that a state which is not lost has never listed.
pub(super) const NAMESAKE: &str = "a stack of the same name, with another state";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ownership {
    /// The state has its uid, or intended to write it and it carries our field manager.
    Ours,
    /// It carries our field manager, but the state does not know it: enough to update it, never to delete it.
    Unrecorded,
    /// With a description of whoever has it.
    Foreign(String),
}

pub(crate) fn ownership(entry: Option<&Entry>, live: &Value, managers: &FieldManagers, manager: &str) -> Ownership {
    let managed = managers.named(manager).is_some();
    let other_stack = managers.has_another_stack(manager);
    match entry {
        Some(entry) if entry.uid().unwrap_or_default() == live.uid() && (managed || !other_stack) => Ownership::Ours,
        Some(entry) if entry.is_pending() && managed => Ownership::Ours,
        _ if managed => Ownership::Unrecorded,
        _ => Ownership::Foreign(holder(live, managers)),
    }
}

/// What proves that an object without an entry is this instance's. Other instances may have the same stack name.
#[derive(Clone, Copy)]
pub(crate) enum Claim<'a> {
    /// The state is lost, so the stack's field manager has to do.
    ByName,
    /// Only one of these uids, which the state once listed.
    ByUid(&'a BTreeSet<String>),
}

impl<'a> Claim<'a> {
    /// Without a state, a stack that has none of its objects in its own namespace yet is a new instance.
    pub(crate) fn of(inputs: &'a Inputs, observed: &[(ObjectIndex, Observed)]) -> Self {
        let Inputs { state, resolved, .. } = inputs;
        let namespace = resolved.desired.parameters.namespace.as_ref().map(|it| &*it.name);
        let at_home: Vec<_> =
            observed.iter().filter(|(index, _)| Some(&*resolved[*index].id.namespace) == namespace).collect();
        let was_applied = |(_, observed): &&(ObjectIndex, Observed)| matches!(observed, Observed::Present(live) if live.parse().is_ok_and(|live| is_instances(&live, &state.stack)));
        let is_state_lost = state.version().is_none() && (at_home.is_empty() || at_home.iter().any(was_applied));
        if is_state_lost { Self::ByName } else { Self::ByUid(&state.forgotten) }
    }

    pub(crate) fn once_listed(self, live: &Value) -> bool {
        matches!(self, Self::ByUid(uids) if uids.contains(live.uid()))
    }

    /// Whose a desired object is.
    pub(crate) fn ownership(
        self,
        entry: Option<&Entry>,
        live: &Value,
        managers: &FieldManagers,
        manager: &str,
    ) -> Ownership {
        match (ownership(entry, live, managers, manager), self) {
            (Ownership::Ours, _) => Ownership::Ours,
            _ if is_made_for_a_state(live) => Ownership::Unrecorded,
            (Ownership::Unrecorded, Self::ByUid(uids)) if entry.is_none() && !uids.contains(live.uid()) => {
                Ownership::Foreign(NAMESAKE.into())
            }
            (ownership, _) => ownership,
        }
    }
}

pub(crate) fn helm_release(live: &Value) -> Option<&str> {
    live.annotation("meta.helm.sh/release-name")
}

pub(crate) fn holding_stack<'a>(live: &'a Value, managers: &FieldManagers) -> Option<&'a str> {
    live.label(STACK_LABEL).filter(|stack| managers.named(&crate::fields::manager_of(stack)).is_some())
}

pub(crate) fn holder(live: &Value, managers: &FieldManagers) -> String {
    let stack = holding_stack(live, managers);
    let parent = live.items("metadata.ownerReferences").first();
    let writers = || managers.all().filter(|field_manager| field_manager.subresource.is_empty());
    let writer = writers().find(|field_manager| field_manager.is_installer()).or_else(|| writers().next());
    match (stack, helm_release(live), parent, writer) {
        (Some(stack), ..) => format!("the stack {stack}"),
        (_, Some(release), ..) => format!("the Helm release {release}"),
        (_, _, Some(parent), _) => format!("{} {}", parent.text("kind"), parent.text("name")),
        (.., Some(writer)) => writer.manager.clone(),
        _ => "someone else".into(),
    }
}
