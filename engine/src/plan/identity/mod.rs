//! Whether this run is for the instance that the state describes, and whether the state describes all of it.

mod namespace;
mod selectors;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use selectors::shared_misses;

use super::{Action, Coverage, Goal, Notice, Plan};
use crate::{
    cluster::{Cluster, Failure, Listed},
    manifest::Diagnostic,
    observe::Unlisted,
    stack::Parameters,
    state::{Outcome, has_later_serial},
};

/// How a run differs from the last apply in what it was given. Sensitive inputs are not compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SinceLastApply {
    pub namespace: Option<NamespaceChange>,
    pub inputs: Vec<InputChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NamespaceChange {
    pub before: String,
    pub after: String,
}

/// A long value is given as its digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputChange {
    pub name: String,
    pub before: Value,
    pub after: Value,
}

/// The last pass. `others` have the stack's label, and were read along with the plan's objects.
pub(super) async fn examine(mut plan: Plan, cluster: &Cluster, others: Vec<Listed>) -> Result<Plan, Failure> {
    if matches!(plan.coverage, Coverage::Undo(_)) {
        return Ok(plan);
    }
    namespace::guard(&mut plan);
    if plan.is_resumed() {
        return Ok(plan);
    }
    plan.warnings.extend(selectors::misses(&plan));
    if !plan.had_state() {
        return Ok(plan);
    }
    let unlisted = Unlisted { state: &plan.state, files: &plan.resolved };
    let unlisted = match has_later_serial(&plan.state) || shows_a_later_apply(&plan)? {
        true => unlisted.search(cluster, &plan.discovery).await?,
        false => unlisted.among(&others)?,
    };
    if !unlisted.is_empty() {
        let warning = Diagnostic::new("the state is behind the cluster, or another instance has this stack's name");
        plan.warnings.push(warning.help("if the unlisted objects are this one's, `keelson state recover` adds them"));
    }
    let text = "it was applied under this stack's name, but the state does not list it, so it stays";
    plan.notices.extend(unlisted.into_iter().map(|id| Notice { id, text: text.into() }));
    Ok(plan)
}

/// Whether an object that the plan changes was last written by an apply that the state knows nothing of.
fn shows_a_later_apply(plan: &Plan) -> Result<bool, Failure> {
    let written = plan.steps.iter().filter_map(|step| step.work.seen());
    for seen in written.chain(plan.removals.iter().filter_map(|removal| removal.delete.as_ref())) {
        let id = seen.id();
        let has_moved = |entry: &&crate::state::Entry| entry.settled_version() != Some(&*seen.head.resource_version);
        if let Some(entry) = plan.state.entries.get(&id).filter(has_moved)
            && entry.is_behind(&id, &seen.parse()?, &plan.resolved.manager)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Plan {
    pub fn since_last_apply(&self) -> SinceLastApply {
        let (before, now) = (&self.state.parameters.inputs, &self.parameters().inputs);
        // A destroy deletes the same objects whatever its inputs.
        let is_compared = matches!(self.goal, Goal::Apply) && !self.state.entries.is_empty();
        let changed = now.iter().filter(|_| is_compared).filter_map(|(name, after)| {
            let before = before.get(name).filter(|before| *before != after)?;
            Some(InputChange { name: name.clone(), before: before.clone(), after: after.clone() })
        });
        SinceLastApply { namespace: namespace::change(self), inputs: changed.collect() }
    }

    fn parameters(&self) -> &Parameters {
        &self.goal.files(&self.resolved).desired.parameters
    }

    /// What the state records once the apply has come that far. Until all of the stack has the new parameters, it
    /// keeps the old ones, so that the next plan still points out the difference.
    pub(crate) fn parameters_after(&self, outcome: Outcome) -> Parameters {
        let is_first = self.state.entries.is_empty();
        let is_complete = outcome == Outcome::Succeeded && !self.is_partial();
        match self.goal {
            Goal::Apply if is_first || is_complete => self.parameters().clone(),
            _ => self.state.parameters.clone(),
        }
    }

    /// The uids of the objects that were this instance's, and that the state does not list after the apply.
    pub(crate) fn forgotten_after(&self) -> BTreeSet<String> {
        let mut uids = self.state.forgotten.clone();
        self.state.entries.values().filter_map(|entry| entry.uid()).for_each(|listed| drop(uids.take(listed)));
        let forgotten = self.changes.iter().filter(|change| change.action == Action::Forget);
        uids.extend(forgotten.filter_map(|change| self.state.entries.get(&change.id)?.uid().map(Into::into)));
        uids
    }
}
