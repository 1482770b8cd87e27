//! What a plan is made from, before any of the stack's objects has been read.

use std::sync::Arc;

use super::{
    Coverage, Grant, PlanOptions,
    deletion::{Deletion, Leaving, credentials},
    object::{ObjectInput, ownership::Claim},
    policies, targets,
};
use crate::{
    cluster::{Discovery, Resource, Served},
    graph::Graph,
    kinds::Aliases,
    manifest::{Diagnostic, Diagnostics, Object, ObjectId, ObjectIndex, PerObject, RemovalCause, Role},
    observe::{Baseline, aliases},
    policy::Rules,
    stack::Resolved,
    state::{Entry, State},
};

pub(crate) enum Goal {
    Apply,
    /// No object is desired. `files` only adds its keep markers and its sensitive values.
    Destroy {
        files: Box<Resolved>,
    },
}

impl Goal {
    pub(crate) fn cause(&self) -> RemovalCause {
        if matches!(self, Self::Apply) { RemovalCause::Prune } else { RemovalCause::Destroy }
    }

    pub(crate) fn deletion(&self) -> Deletion {
        if matches!(self, Self::Apply) { Deletion::Prune } else { Deletion::Destroy }
    }

    /// What the files declare, given what is `desired`.
    pub(crate) fn files<'a>(&'a self, desired: &'a Resolved) -> &'a Resolved {
        match self {
            Self::Apply => desired,
            Self::Destroy { files } => files,
        }
    }
}

/// Every pass may read it, and none changes it.
pub(crate) struct Inputs {
    pub(crate) goal: Goal,
    pub(crate) coverage: Coverage,
    pub(crate) options: PlanOptions,
    pub(crate) policies: Rules,
    pub(crate) resolved: Resolved,
    pub(crate) graph: Graph,
    pub(crate) discovery: Discovery,
    /// The names by which a user may call each kind.
    pub(crate) aliases: Aliases,
    pub(crate) state: State,
    /// The namespace that holds the state, if one does.
    pub(crate) state_namespace: Option<String>,
    /// Where each object is written to. `None` if neither the cluster nor a CRD of the stack serves its kind.
    pub(crate) resources: PerObject<Option<Arc<Resource>>>,
    /// Whether each manifest is the one that was last applied, sensitive values aside.
    pub(crate) as_applied: PerObject<bool>,
    /// About the files and the targets.
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Inputs {
    /// Targets in `options` take the place of `coverage`. It fails if `diagnostics` has or gains an error.
    pub(crate) fn new(
        Baseline { discovery, state, state_namespace }: Baseline,
        mut resolved: Resolved,
        goal: Goal,
        options: &PlanOptions,
        mut coverage: Coverage,
        mut diagnostics: Diagnostics,
    ) -> Result<Self, Diagnostics> {
        let mut graph = resolved.graph(&mut diagnostics);
        credentials::order_handovers(&mut graph, &resolved, &state);
        let aliases = aliases(&discovery, goal.files(&resolved), &state);
        let mut options = options.clone();
        options.consent.resolve(&aliases);
        let policies =
            Rules::new(policies::in_force(&goal, &goal.files(&resolved).desired, &state, &options, &coverage))?;
        if !options.targets.is_empty() {
            coverage = Coverage::Targets(targets::reach(
                &options.targets,
                &aliases,
                &resolved,
                &graph,
                &state,
                &mut diagnostics,
            ));
        }
        if coverage.is_partial() {
            diagnostics.warn(Diagnostic::new("this plan is partial: it covers only its targets and what they need"));
        }
        if !diagnostics.errors.is_empty() {
            return Err(diagnostics);
        }
        resolved.prepare_for_sending();
        super::withhold_first_rolls(&mut resolved, &state);
        diagnostics.warnings.extend(super::pod_settings::warning(resolved.objects()));
        let is_as_applied = |index| {
            let subject = resolved.subject(index);
            state.entries.get(subject.id()).and_then(Entry::sent).is_some_and(|sent| subject.was_sent_as(sent))
        };
        Ok(Self {
            resources: resolved.objects().iter().map(|object| resource_of(object, &resolved, &discovery)).collect(),
            as_applied: resolved.indices().map(is_as_applied).collect(),
            options,
            policies,
            warnings: diagnostics.warnings,
            goal,
            coverage,
            resolved,
            graph,
            discovery,
            aliases,
            state,
            state_namespace,
        })
    }

    pub(crate) fn entry(&self, index: ObjectIndex) -> Option<&Entry> {
        self.state.entries.get(&self.resolved[index].id)
    }

    /// Its claim is that of a state which is not lost.
    pub(crate) fn input(&self, index: ObjectIndex) -> ObjectInput<'_> {
        let (subject, consent) = (self.resolved.subject(index), &self.options.consent);
        let claim = Claim::ByUid(&self.state.forgotten);
        ObjectInput { subject, entry: self.entry(index), as_applied: self.as_applied[index], consent, claim }
    }

    pub(crate) fn allows(&self, grant: Grant, index: ObjectIndex) -> bool {
        self.options.consent.allows_declared(grant, &self.resolved[index].id, self.resolved.policy(index))
    }

    /// The desired objects that a policy is asked about. A saved plan may meet policies that it was not made with, so
    /// these include what it leaves unchanged.
    pub(crate) fn under_policies(&self) -> impl Iterator<Item = ObjectIndex> {
        self.resolved.indices().filter(|index| {
            let object = &self.resolved[*index];
            self.policies.are_about(&object.id)
                && (!self.coverage.is_partial() || self.coverage.includes(&object.id))
                && self.resolved.policy(*index).role != Role::Untouched
        })
    }

    /// The desired objects that this plan decides on.
    pub(crate) fn covered(&self) -> Vec<ObjectIndex> {
        let is_covered = |index: &ObjectIndex| {
            let object = &self.resolved[*index];
            self.covers(&object.id, &object.component) && self.resolved.policy(*index).role != Role::Untouched
        };
        self.resolved.indices().filter(is_covered).collect()
    }

    /// The entries that this plan takes out of the state.
    pub(crate) fn leaving(&self) -> Vec<Leaving<'_>> {
        let files = self.goal.files(&self.resolved);
        let entries = self.state.entries.iter().filter(|(id, entry)| self.is_leaving(id, entry));
        entries.map(|(id, entry)| Leaving { id, entry, manifest: files.object(id) }).collect()
    }

    /// The objects that are or stay part of the stack, each with the plural of its kind.
    pub(crate) fn staying(&self) -> impl Iterator<Item = (&ObjectId, &str)> {
        let desired = self.resolved.objects().iter().zip(&self.resources);
        let desired = desired.map(|(object, resource)| (&object.id, resource.as_ref().map_or("", |it| &it.plural)));
        let recorded = self.state.entries.iter().filter(|(id, entry)| !self.is_leaving(id, entry));
        desired.chain(recorded.map(|(id, entry)| (id, entry.resource.as_str())))
    }

    fn covers(&self, id: &ObjectId, component: &str) -> bool {
        let desired = &self.resolved.desired;
        self.coverage.includes(id) && !desired.skipped.contains(component) && !desired.pedigree.held.contains(id)
    }

    /// An object that the files mark as untouched leaves too. That marker never reaches the cluster, so a later run
    /// without the files would delete whatever the state still listed.
    ///
    /// One that a tentative component lacks stays: it may be missing only for want of a value.
    pub(crate) fn is_leaving(&self, id: &ObjectId, entry: &Entry) -> bool {
        self.resolved.index_of(id).is_none_or(|index| self.resolved.policy(index).role == Role::Untouched)
            && self.covers(id, &entry.component)
            && !(self.resolved.desired.late.tentative.contains(&entry.component)
                && self.resolved.index_of(id).is_none())
    }
}

/// A CRD in the stack or its project overrules discovery, since it may be about to change what the server has.
fn resource_of(object: &Object, resolved: &Resolved, discovery: &Discovery) -> Option<Arc<Resource>> {
    let (api_version, kind) = (object.api_version(), &object.id.kind);
    match (resolved.definition(&object.id), discovery.find(api_version, kind)) {
        (Some(_), _) => resolved
            .defined_resource(object)
            .map(|(plural, scope)| Resource::new(api_version, kind, plural, scope).into()),
        (None, _) if let Some(definition) = resolved.desired.neighbours.definition(&object.id) => {
            definition.resources().find(|resource| resource.api_version() == api_version).map(Into::into)
        }
        (None, Served::Yes(resource)) => Some(resource.clone()),
        (None, _) => None,
    }
}
