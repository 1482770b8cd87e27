//! What a plan does to the stack's outputs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Change, Goal, Plan};
use crate::{
    fields::MASKED,
    manifest::{StoredOutput, StoredOutputs},
    stack::{Computed, Outputs},
    state::Outcome,
};

/// An output that is added, changed or removed. A sensitive value is masked, and a change to it alone does not show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputChange {
    pub name: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Plan {
    /// As they will be after the apply. A plan that is read from a file does not know the sensitive ones.
    pub fn outputs(&self) -> &Outputs {
        &self.resolved.desired.outputs
    }

    /// Whether an apply would change neither an object nor an output.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.output_changes().is_empty()
    }

    pub fn output_changes(&self) -> Vec<OutputChange> {
        let (before, after) = (&self.state.outputs, self.outputs_after(Outcome::Succeeded, None));
        let shown = |it: &StoredOutput| Computed::of_stored(it, Computed::sensitive(MASKED.into())).shown();
        let names = after.keys().chain(before.keys().filter(|name| !after.contains_key(*name)));
        let change = |name: &String| OutputChange {
            name: name.clone(),
            before: before.get(name).map(shown),
            after: after.get(name).map(shown),
        };
        let mut changes: Vec<_> = names.map(change).filter(|it| it.before != it.after).collect();
        // It was recorded before it became sensitive.
        for OutputChange { name, before, .. } in &mut changes {
            let is_sensitive = self.outputs().get(name).is_some_and(Computed::is_sensitive);
            let is_secret = |value: &Value| is_sensitive || self.scrubber.is_in(&value.to_string());
            if matches!(self.state.outputs.get(name), Some(StoredOutput::Value(value)) if is_secret(value)) {
                *before = Some(MASKED.into());
            }
        }
        changes
    }

    /// The state has nothing to compare a sensitive output with, so this goes by the sensitive fields that change.
    pub(crate) fn may_change_sensitive_output(&self, name: &str) -> bool {
        let changes_a_secret = |change: &Change| change.fields.iter().any(|field| field.sensitive);
        match self.state.outputs.get(name) {
            Some(StoredOutput::HeldBy(holder)) => self.changes.iter().filter(|it| it.id == holder.id).any(|change| {
                change.action == Action::Create || change.fields.iter().any(|field| field.path.overlaps(&holder.path))
            }),
            Some(StoredOutput::Sensitive) => self.changes.iter().any(changes_a_secret),
            _ => false,
        }
    }

    /// What the state records once the apply has come that far. `filled_in` are the outputs with the late values.
    ///
    /// The outputs speak for the whole stack, so they change once all of it has. Until then, one that the run is about to
    /// outdate is unknown.
    pub(crate) fn outputs_after(&self, outcome: Outcome, filled_in: Option<&StoredOutputs>) -> StoredOutputs {
        let is_complete = outcome == Outcome::Succeeded && !self.is_partial();
        let mut recorded = self.state.outputs.clone();
        match (&self.goal, filled_in.or(self.resolved.desired.stored_outputs.as_ref())) {
            (Goal::Destroy { .. }, _) if is_complete => recorded.clear(),
            (Goal::Apply, Some(declared)) if is_complete => recorded.clone_from(declared),
            (Goal::Apply, Some(declared)) if outcome != Outcome::RolledBack && !self.changes.is_empty() => {
                let outdated =
                    recorded.iter_mut().filter(|(name, _)| declared.get(*name) == Some(&StoredOutput::Unknown));
                outdated.for_each(|(_, output)| *output = StoredOutput::Unknown);
            }
            _ => {}
        }
        recorded
    }
}
