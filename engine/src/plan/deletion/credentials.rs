//! A generated value has one copy, in a Secret, and data that was set up with it may be of no use without it.

use std::collections::HashSet;

use serde_json::Value;

use super::{Consequence, Scene, owners::Owners};
use crate::{
    graph::Graph,
    kinds,
    manifest::{FieldPath, Generated, Json, Object, ObjectId, ObjectIndex},
    plan::{Approval, Change, Grant, inputs::Inputs},
    stack::Resolved,
    state::{Entry, State, copy_of},
};

/// What becomes of the generated values in a Secret that is deleted.
pub(crate) enum Values<'a> {
    /// It has none, or other Secrets have them by then.
    Safe,
    /// This Secret is to have one, but the plan does not write it.
    Awaited(&'a ObjectId),
    /// They are lost, which matters if one of their claims stays.
    Lost(&'a Generated),
}

pub(crate) fn values<'a>(id: &ObjectId, inputs: &'a Inputs) -> Values<'a> {
    let recorded = inputs.state.entries.get(id).map(|entry| &entry.generated).filter(|it| !it.is_empty());
    let declared = inputs.goal.files(&inputs.resolved).object(id).map(|object| &object.generated);
    let Some(generated) = recorded.or(declared) else { return Values::Safe };
    if generated.drawn && !generated.claims.is_empty() {
        return Values::Lost(generated);
    }
    for input in generated.keys.keys() {
        let heirs: Vec<_> =
            inputs.resolved.objects().iter().filter(|it| it.generated.keys.contains_key(input)).collect();
        let will_have_it = |heir: &&Object| inputs.coverage.includes(&heir.id) || has(&heir.id, input, &inputs.state);
        match heirs.first() {
            None if !generated.claims.is_empty() => return Values::Lost(generated),
            Some(heir) if !heirs.iter().any(will_have_it) => return Values::Awaited(&heir.id),
            _ => {}
        }
    }
    Values::Safe
}

/// What is recorded of `secret`, if its new manifest lacks the key of a generated value that no other Secret is to have.
pub(crate) fn dropped<'a>(secret: &Object, inputs: &'a Inputs) -> Option<&'a Generated> {
    let generated = &inputs.state.entries.get(&secret.id).filter(|entry| entry.uid().is_some())?.generated;
    let has_heir = |input: &String| inputs.resolved.objects().iter().any(|it| it.generated.keys.contains_key(input));
    let is_dropped = |(input, key): (&String, &String)| secret.body["data"][key].is_null() && !has_heir(input);
    (!generated.claims.is_empty() && generated.keys.iter().any(is_dropped)).then_some(generated)
}

/// Whether the stack takes values from that Secret of its own, which the files therefore cannot give again.
pub(crate) fn is_read_back(secret: &Object, inputs: &Inputs) -> bool {
    let (id, desired) = (&secret.id, &inputs.resolved.desired);
    let is_looked_up = || desired.lookups.iter().flat_map(|it| &it.found).any(|(found, _)| found == id);
    let holds_generated = |entry: &Entry| !entry.generated.keys.is_empty() || !secret.generated.keys.is_empty();
    let is_read = |entry| holds_generated(entry) || desired.secrets_read.contains(&id.name) || is_looked_up();
    id.is_secret() && inputs.state.entries.get(id).is_some_and(is_read)
}

/// Whether `input` is known to have been written to that Secret.
fn has(secret: &ObjectId, input: &str, state: &State) -> bool {
    state.entries.get(secret).is_some_and(|it| it.uid().is_some() && it.generated.keys.contains_key(input))
}

/// The inputs that `secret` gives up and that no other Secret has yet, each with a Secret that is to have it.
fn handovers<'a>(secret: &Object, resolved: &Resolved, state: &'a State) -> Vec<(&'a str, ObjectIndex)> {
    let held = state.entries.get(&secret.id).into_iter().flat_map(|entry| entry.generated.keys.keys());
    let given_up = held.filter(|input| has(&secret.id, input, state) && !secret.generated.keys.contains_key(*input));
    let handover = |input: &'a String| {
        let heirs: Vec<_> = resolved.indices().filter(|it| resolved[*it].generated.keys.contains_key(input)).collect();
        let is_safe = heirs.iter().any(|heir| has(&resolved[*heir].id, input, state));
        heirs.first().filter(|_| !is_safe).map(|heir| (input.as_str(), *heir))
    };
    given_up.filter_map(handover).collect()
}

/// A value that moves is written to its new Secret before the old one lets go of it.
pub(crate) fn order_handovers(graph: &mut Graph, resolved: &Resolved, state: &State) {
    for index in resolved.indices().filter(|index| resolved[*index].id.is_secret()) {
        handovers(&resolved[index], resolved, state).into_iter().for_each(|(_, heir)| graph.refer(index, heir));
    }
}

/// Blocks the change to a Secret that has to let go of a value before its new Secret can be written.
pub(crate) fn guard_handovers(change: &mut Change, index: ObjectIndex, inputs: &Inputs) {
    for (input, heir) in handovers(&inputs.resolved[index], &inputs.resolved, &inputs.state) {
        let is_ordered = inputs.graph.dependencies(index).any(|(first, _)| first.object() == Some(heir));
        if !is_ordered && !inputs.allows(Grant::Replace, index) {
            let heir = &inputs.resolved[heir].id;
            let risk = format!("input `{input}` moves to {heir}, which is written later, so a failure would lose it");
            change.block(Approval::Replace, format!("{risk}; keep it in both Secrets for one apply"));
        }
    }
}

/// `claims` are those in the Secret's namespace, if they can be listed. One counts if it stays and `is_locked`.
pub(crate) fn locked_out(
    scene: &Scene,
    claims: Option<&[Object]>,
    is_locked: impl Fn(&Object) -> bool,
) -> Option<Consequence> {
    let Some(claims) = claims else { return Some(Consequence::LocksOut(None)) };
    let owners = Owners::default();
    let collection = owners.collection(scene.doomed.keys().copied(), &HashSet::new());
    let stays = |Object { id, body, .. }: &&Object| {
        let goes = body.is_terminating() || scene.is_doomed(id) || kinds::is_ephemeral_claim(body);
        !goes && (scene.staying.contains_key(id) || collection.causes(body).is_none())
    };
    claims
        .iter()
        .filter(stays)
        .find(|claim| is_locked(claim))
        .map(|claim| Consequence::LocksOut(Some(claim.id.clone())))
}

/// Whether an operator may have made `claim` for something that uses `secret`. The server's times sort as text.
pub(crate) fn is_no_older(claim: &Value, secret: &Value) -> bool {
    claim.text("metadata.creationTimestamp") >= secret.text("metadata.creationTimestamp")
}

/// Says so, or blocks the change, where `secret` gets a new value for an input that has had one.
pub(crate) fn guard_new_values(change: &mut Change, secret: &Object, inputs: &Inputs) {
    let (consent, state) = (&inputs.options.consent, &inputs.state);
    for (input, key) in &secret.generated.keys {
        let path = FieldPath::of(&["data", key]);
        let had_key = |entry: &Entry| entry.owned().sensitive_paths().any(|it| it == path);
        let had_input = |entry: &Entry| entry.uid().is_some() && entry.generated.keys.contains_key(input);
        // An older or a recovered state does not say which Secret held the input.
        let may_have_had_it = |id: &ObjectId, entry: &Entry| {
            let has_left =
                inputs.resolved.index_of(id).is_none() && !inputs.resolved.desired.skipped.contains(&entry.component);
            id.is_secret() && has_left && entry.generated.keys.is_empty() && (entry.is_recovered() || had_key(entry))
        };
        if !secret.fresh.contains(&path) {
            continue;
        }
        let own = state.entries.get_key_value(&secret.id).filter(|(_, entry)| had_input(entry) || had_key(entry));
        let other = || state.entries.iter().find(|(id, entry)| had_input(entry) || may_have_had_it(id, entry));
        let Some((holder, entry)) = own.or_else(other) else { continue };
        let remedy = format!("to keep the old one, set {}", crate::stack::Stack::variable_of(input));
        // A replacement lists a copy, except in a state that does not say which inputs the Secret holds.
        let was_replacing = entry.generated.keys.is_empty() || state.entries.contains_key(&copy_of(holder));
        // The consent to a replacement is what the interrupted run had, so it cannot be consent to this loss.
        if own.is_some() && entry.is_pending() && was_replacing && !consent.allows_deleting(&secret.id) {
            let reason =
                format!("an unfinished run has lost the value of input `{input}`, so it will be new; {remedy}");
            change.block(Approval::Delete(secret.id.clone()), reason);
        } else if inputs.resolved.index_of(&secret.id).is_some_and(|index| inputs.allows(Grant::Replace, index)) {
            change.notes.push(format!("input `{input}` gets a new value"));
        } else if change.blocked.iter().all(|it| it.needs != Approval::Replace) {
            let reason = format!("input `{input}` cannot be carried over from {holder}, so it will be new; {remedy}");
            change.block(Approval::Replace, reason);
        }
    }
}
