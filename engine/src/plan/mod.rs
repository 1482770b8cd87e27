//! From desired state and the live cluster to a [`Plan`].
//! It writes nothing: besides reading, it only asks the server for dry runs and access reviews.
//!
//! `passes` has the sequence, and `ask` gathers the evidence. `object` (one object's change), `deletion`,
//! `delete_hooks`, `lift`, `crd` and `review` (the plan as a whole) are pure functions of that evidence. `identity`
//! checks that the run fits its state, and `policies` that it is allowed.
//! `saved` makes a plan again later, and compares the two. `view` is what is shown of either.

mod ask;
mod change;
mod charts;
mod consent;
mod crd;
mod delete_hooks;
mod deletion;
mod edges;
mod footprint;
mod hook_runs;
mod identity;
mod inputs;
mod late;
mod lift;
mod lookups;
mod object;
mod options;
mod orders;
mod outputs;
mod passes;
mod pod_settings;
mod policies;
mod refusal;
mod restore;
mod review;
mod rolls;
mod saved;
mod step;
mod targets;
#[cfg(test)]
mod testing;
mod view;

use std::{
    collections::BTreeSet,
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
};

use serde_json::Value;

pub use crate::fields::FieldValue;
pub(crate) use ask::{DryRun, Guard, Survey};
pub use change::{Action, Approval, Approval as Permission, Blocker, Change, Check, FieldChange, Known, Notice};
pub use charts::ChartChange;
pub use consent::{Consent, Grant};
pub(crate) use delete_hooks::{DeleteHookPlan, DeleteHookStep, Teardown};
pub(crate) use deletion::{
    Consequence, Consequences, Deletion, Detachment, Handling, credentials, scale_down_objection,
    share::foreign_controller,
};
use deletion::{Precautions, Scene};
#[cfg(test)]
pub(crate) use footprint::Declaration;
pub(crate) use footprint::Footprint;
pub(crate) use hook_runs::{HookRun, HookRuns};
pub(crate) use identity::shared_misses;
pub use identity::{InputChange, NamespaceChange, SinceLastApply};
use inputs::Goal;
use options::Coverage;
pub use options::{PlanOptions, Validation};
pub(crate) use orders::orders;
pub use outputs::OutputChange;
pub(crate) use passes::plan_undo;
pub use passes::{plan, plan_destroy};
pub(crate) use refusal::refused_nulls;
pub use review::{RbacPermission, RbacPermission as Right};
pub(crate) use rolls::withhold_first_rolls;
pub use saved::SavedPlan;
pub(crate) use saved::recheck;
pub(crate) use step::{Removal, Step, Work};
pub use view::{PlanView, Remarks};

use crate::{
    cluster::{Cluster, Discovery},
    fields::{Gate, Mask, Scrubber},
    graph::Graph,
    kinds::Aliases,
    manifest::{Condition, Diagnostic, Object, ObjectId, PerObject},
    stack::Resolved,
    state::{Entry, State},
};

/// What an apply would do. Everything public in it is free of sensitive values.
pub struct Plan {
    changes: Vec<Change>,
    notices: Vec<Notice>,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    missing_permissions: BTreeSet<RbacPermission>,
    coverage: Coverage,
    judgement: policies::Judgement,
    pub(crate) options: PlanOptions,
    pub(crate) resolved: Resolved,
    goal: Goal,
    pub(crate) graph: Graph,
    pub(crate) steps: PerObject<Step>,
    pub(crate) hook_runs: HookRuns,
    pub(crate) delete_hooks: DeleteHookPlan,
    /// The dry runs that failed because a webhook is down.
    pub(crate) outages: Vec<crate::cluster::Failure>,
    pub(crate) removals: Vec<Removal>,
    pub(crate) lifted: lift::Lifted,
    pub(crate) precautions: Precautions,
    discovery: Discovery,
    aliases: Aliases,
    context: String,
    /// As it was when the plan was made.
    pub(crate) state: State,
    pub(crate) scrubber: Scrubber,
}

// Programs rely on these, which the trait objects inside would take away. A plan does not change once it is made.
impl UnwindSafe for Plan {}
impl RefUnwindSafe for Plan {}

/// Leaves out the manifests, which may hold secrets.
impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("stack", &self.stack())
            .field("changes", &self.changes)
            .field("errors", &self.errors)
            .finish_non_exhaustive()
    }
}

impl Plan {
    pub fn stack(&self) -> &str {
        &self.state.stack
    }

    /// In the order of the graph, with what leaves the stack last.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn unchanged(&self) -> usize {
        let kept = self.steps.iter().filter(|step| matches!(step.work, Work::Keep { .. }));
        match self.coverage {
            Coverage::Resumed { unchanged, .. } => unchanged,
            _ => kept.count(),
        }
    }

    /// Whether it comes from a [`SavedPlan`], so that [`Self::unchanged`] speaks of the time when that was made.
    pub fn is_resumed(&self) -> bool {
        self.coverage.is_resumed()
    }

    /// Whether it was made for targets, and so covers only a part of the stack.
    pub(crate) fn is_partial(&self) -> bool {
        self.coverage.is_partial()
    }

    /// What is worth knowing about objects that do not change, such as fields added by hand.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    pub fn conditions(&self) -> &[Condition] {
        &self.resolved.desired.conditions
    }

    /// The objects that the server refuses, or that could not be read.
    pub fn errors(&self) -> &[Diagnostic] {
        &self.errors
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Puts warnings about its input before its own.
    pub(crate) fn with_warnings(mut self, warnings: Vec<Diagnostic>) -> Self {
        self.warnings.splice(..0, warnings);
        self
    }

    /// The RBAC permissions that the user lacks for applying the plan.
    pub fn missing_rights(&self) -> impl Iterator<Item = &RbacPermission> {
        self.missing_permissions.iter()
    }

    /// Whether it has no errors and no blocked changes. Someone with the permissions could apply it.
    pub fn is_sound(&self) -> bool {
        self.errors.is_empty() && self.changes.iter().all(|change| change.blocked.is_empty())
    }

    pub fn is_applicable(&self) -> bool {
        self.is_sound() && self.missing_permissions.is_empty()
    }

    /// Whether the stack had a state when the plan was made.
    pub fn had_state(&self) -> bool {
        self.state.version().is_some()
    }

    /// Fails if `store` no longer has the state that the plan was made from.
    pub(crate) async fn check_state(&self, store: &crate::state::Store) -> Result<(), crate::Error> {
        let stored = store.accept(store.read().await?, self.stack(), self.state.cluster.clone())?;
        match stored.version() == self.state.version() {
            true => Ok(()),
            false => Err(crate::Error::Stale(vec!["the state has been written since the plan was made".into()])),
        }
    }

    /// The manifest that would be sent, with its sensitive fields masked.
    pub fn manifest(&self, id: &ObjectId) -> Option<Value> {
        self.declared(id).map(view::masked)
    }

    /// The manifest of a desired object, or of a delete hook that runs.
    fn declared(&self, id: &ObjectId) -> Option<&Object> {
        self.resolved.object(id).or_else(|| self.delete_hooks.object(id))
    }

    /// The fields of an object that are sensitive now, or were when it was last applied.
    pub(crate) fn mask(&self, id: &ObjectId) -> Mask {
        self.state.mask(id, self.declared(id)).with(self.neighbours().sensitive_paths(id))
    }

    /// What masks by value whatever is shown of an object.
    pub(crate) fn gate<'a>(&'a self, id: &'a ObjectId) -> Gate<'a> {
        Gate::for_showing(&self.scrubber, id, self.declared(id), self.state.entries.get(id).map(Entry::owned))
    }

    /// The entry of a desired object, as it may be stored.
    pub(crate) fn concealed(&self, id: &ObjectId, mut entry: Entry) -> Entry {
        if let Some(manifest) = self.declared(id).filter(|_| !self.scrubber.is_empty()) {
            entry.conceal(&Gate::for_recording(&self.scrubber, manifest));
        }
        entry
    }

    /// Why the objects that leave the stack are deleted.
    pub(crate) fn deletion(&self) -> Deletion {
        self.goal.deletion()
    }

    /// The stack, if the objects with these uids are deleted from it.
    pub(crate) fn scene<'a>(&'a self, doomed: Vec<(&'a ObjectId, &'a str)>) -> Scene<'a> {
        Scene::new(doomed, &self.resolved, &self.state, self.goal.cause())
    }

    pub(crate) fn survey<'a>(&'a self, cluster: &'a Cluster) -> Survey<'a> {
        Survey { cluster, discovery: &self.discovery }
    }

    pub(crate) fn own_uids(&self) -> impl Iterator<Item = &str> {
        step::own_uids(&self.state, self.removals.iter())
    }
}
