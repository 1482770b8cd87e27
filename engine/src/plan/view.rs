//! What there is to show of a plan, whether it was just made or comes from a file.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Change, ChartChange, Notice, OutputChange, Plan, RbacPermission, SinceLastApply};
use crate::{
    fields::Mask,
    manifest::{Condition, Diagnostic, KNOWN_AFTER_APPLY, Object, ObjectId, Origin, unmask_placeholders},
    policy::Violation,
    stack::Holes,
};

/// The order among more changes than this cannot be read, and takes long to work out.
const MOST_ORDERED: usize = 100;

/// It is free of sensitive values. Each field is what the [`Plan`]'s method of that name gives.
#[non_exhaustive]
pub struct PlanView<'a> {
    pub stack: &'a str,
    /// The address of the cluster.
    pub server: &'a str,
    pub changes: Cow<'a, [Change]>,
    pub unchanged: usize,
    pub is_resumed: bool,
    pub destroys: bool,
    pub restores: Option<u64>,
    pub holes: &'a [Holes],
    pub conditions: &'a [Condition],
    pub errors: &'a [Diagnostic],
    pub remarks: Remarks,
    pub(super) source: Source<'a>,
}

/// What a plan says beside its changes. A plan file keeps it only to show it again, and an older file has none of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Remarks {
    /// The kubeconfig's name for the cluster.
    pub context: Option<String>,
    pub since_last_apply: SinceLastApply,
    pub notices: Vec<Notice>,
    pub warnings: Vec<Diagnostic>,
    pub missing_rights: Vec<RbacPermission>,
    pub chart_changes: Vec<ChartChange>,
    /// As they will be after the apply.
    pub outputs: BTreeMap<String, Value>,
    pub output_changes: Vec<OutputChange>,
    pub violations: Vec<Violation>,
    pub waivers: Vec<String>,
}

pub(super) enum Source<'a> {
    Made(&'a Plan),
    Saved { objects: HashMap<&'a ObjectId, &'a Object>, shown: Option<&'a Shown> },
}

/// What a view needs, and the rest of a plan file does not tell.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Shown {
    #[serde(flatten)]
    pub(super) remarks: Remarks,
    #[serde(default)]
    edges: Option<Vec<(ObjectId, ObjectId)>>,
    /// Their manifests, masked.
    #[serde(default)]
    delete_hooks: Vec<(ObjectId, Value)>,
}

impl Shown {
    pub(super) fn of(plan: &Plan) -> Self {
        let view = plan.view();
        let edges = view.edges().map(|edges| edges.into_iter().map(|it| (it.0.clone(), it.1.clone())).collect());
        let hooks = plan.delete_hooks.ids().filter_map(|id| Some((id.clone(), plan.manifest(id)?)));
        Self { edges, delete_hooks: hooks.collect(), remarks: view.remarks }
    }
}

impl Plan {
    pub fn view(&self) -> PlanView<'_> {
        PlanView {
            stack: self.stack(),
            server: &self.state.cluster.server,
            changes: self.changes().into(),
            unchanged: self.unchanged(),
            is_resumed: self.is_resumed(),
            destroys: self.destroys(),
            restores: self.restores(),
            holes: self.holes(),
            conditions: self.conditions(),
            errors: self.errors(),
            remarks: Remarks {
                context: Some(self.context.clone()),
                since_last_apply: self.since_last_apply(),
                notices: self.notices.clone(),
                warnings: self.warnings.clone(),
                missing_rights: self.missing_rights().cloned().collect(),
                chart_changes: self.chart_changes(),
                outputs: self.outputs().iter().map(|(name, output)| (name.clone(), output.shown())).collect(),
                output_changes: self.output_changes(),
                violations: self.violations().to_vec(),
                waivers: self.waivers(),
            },
            source: Source::Made(self),
        }
    }
}

impl PlanView<'_> {
    /// The context if that is known, and else the address.
    pub fn cluster(&self) -> &str {
        self.remarks.context.as_deref().unwrap_or(self.server)
    }

    /// Whether an apply would change neither an object nor an output.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.remarks.output_changes.is_empty()
    }

    /// The manifest that would be sent, with its sensitive fields masked.
    pub fn manifest(&self, id: &ObjectId) -> Option<Value> {
        self.declared(id).map(masked).or_else(|| match self.source {
            Source::Saved { shown, .. } => shown?.delete_hooks.iter().find(|it| it.0 == *id).map(|it| it.1.clone()),
            Source::Made(_) => None,
        })
    }

    /// Where the object is declared. One that has left the files is nowhere.
    pub fn origin(&self, id: &ObjectId) -> Option<&Origin> {
        self.declared(id).map(|object| &object.origin)
    }

    /// See [`Plan::edges`]. `None` for more than 100 changes, and if the plan file does not tell.
    pub fn edges(&self) -> Option<Vec<(&ObjectId, &ObjectId)>> {
        match self.source {
            Source::Made(plan) => (self.changes.len() <= MOST_ORDERED).then(|| plan.edges()),
            Source::Saved { shown, .. } => Some(shown?.edges.as_ref()?.iter().map(|it| (&it.0, &it.1)).collect()),
        }
    }

    fn declared(&self, id: &ObjectId) -> Option<&Object> {
        match &self.source {
            Source::Made(plan) => plan.declared(id),
            Source::Saved { objects, .. } => objects.get(id).copied(),
        }
    }
}

pub(super) fn masked(object: &Object) -> Value {
    let mut manifest = Mask::of(object).whole(object.body.clone());
    let undecided = object.drawn.iter().filter(|path| object.fresh.contains(path));
    undecided.for_each(|path| path.get_mut(&mut manifest).into_iter().for_each(|it| *it = KNOWN_AFTER_APPLY.into()));
    unmask_placeholders(&mut manifest, &object.body);
    manifest
}
