//! What a run deletes, what it keeps, and which pods it replaces: all that consequences depend on, besides the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::{
    kinds,
    manifest::{Json, Object, ObjectId, RemovalCause},
    plan::inputs::Inputs,
    stack::{Neighbours, Resolved},
    state::{Entry, State},
};

pub(crate) struct Scene<'a> {
    /// By uid.
    pub(crate) doomed: BTreeMap<&'a str, &'a ObjectId>,
    doomed_ids: HashSet<&'a ObjectId>,
    /// The stack's other objects, each with its manifest if it has one.
    pub(crate) staying: BTreeMap<&'a ObjectId, Option<&'a Object>>,
    /// What earlier runs have left in the cluster.
    pub(crate) left_behind: &'a BTreeSet<ObjectId>,
    pub(crate) neighbours: &'a Neighbours,
    /// The stack's field manager.
    pub(crate) manager: &'a str,
    /// Which keep markers count.
    pub(crate) cause: RemovalCause,
    /// The uids of the objects that are written before anything is deleted, so that their live form does not count.
    pub(crate) rewritten: HashSet<&'a str>,
    /// The other objects that the plan brings back to their manifests if it finds that they have moved on.
    restorable: HashMap<&'a ObjectId, &'a Entry>,
    /// The uids of the workloads that will have no pods of an older template by then.
    pub(crate) rolled_out: HashSet<&'a str>,
}

impl<'a> Scene<'a> {
    /// `doomed` has each object with its uid.
    pub(crate) fn new(
        doomed: impl IntoIterator<Item = (&'a ObjectId, &'a str)>,
        resolved: &'a Resolved,
        state: &'a State,
        cause: RemovalCause,
    ) -> Self {
        let doomed: BTreeMap<_, _> = doomed.into_iter().map(|(id, uid)| (uid, id)).collect();
        let doomed_ids: HashSet<_> = doomed.values().copied().collect();
        let mut staying = BTreeMap::new();
        if !doomed.is_empty() {
            let all = resolved.objects().iter().map(|object| &object.id).chain(state.entries.keys());
            staying.extend(all.filter(|id| !doomed_ids.contains(id)).map(|id| (id, resolved.object(id))));
        }
        Self {
            doomed,
            doomed_ids,
            staying,
            left_behind: &state.left_behind,
            neighbours: &resolved.desired.neighbours,
            manager: &resolved.manager,
            cause,
            rewritten: HashSet::new(),
            restorable: HashMap::new(),
            rolled_out: HashSet::new(),
        }
    }

    /// The scene without objects that are deleted later, so that they need not stay.
    pub(crate) fn without(mut self, deleted: HashSet<&ObjectId>) -> Self {
        self.staying.retain(|id, _| !deleted.contains(id));
        self
    }

    /// Calls off the deletions of the objects that pass `test`.
    pub(crate) fn spare(&mut self, test: impl Fn(&ObjectId) -> bool) {
        self.doomed.retain(|_, id| !test(id));
        self.staying.extend(self.doomed_ids.extract_if(|id| test(id)).map(|id| (id, None)));
    }

    /// The scene as it will be once the plan's writes are done and awaited.
    pub(crate) fn after_writes(mut self, inputs: &'a Inputs) -> Self {
        for index in if self.doomed.is_empty() { Vec::new() } else { inputs.covered() } {
            let subject = inputs.resolved.subject(index);
            let Some((entry, uid)) = inputs.entry(index).and_then(|entry| Some((entry, entry.uid()?))) else {
                continue;
            };
            let is_rewritten = (!inputs.as_applied[index] || entry.is_pending()) && !subject.is_created_once();
            self.rewritten.extend(is_rewritten.then_some(uid));
            if !is_rewritten && !subject.is_created_once() {
                self.restorable.insert(&inputs.resolved[index].id, entry);
            }
            // Nothing tells whether an operator has caught up with an unchanged resource.
            let is_settling = is_rewritten || kinds::rolls_out_template_changes(subject.id());
            let rolls_out = is_settling && !kinds::keeps_old_pods(subject.id(), subject.body());
            self.rolled_out.extend(rolls_out.then_some(uid));
        }
        self
    }

    /// Whether that live object is written before anything is deleted. One that is ahead of a reverted state is,
    /// although its manifest is the recorded one.
    pub(crate) fn rewrites(&self, Object { id, body, .. }: &Object) -> bool {
        self.rewritten.contains(body.uid())
            || self.restorable.get(id).is_some_and(|entry| entry.is_behind(id, body, self.manager))
    }

    pub(crate) fn is_doomed(&self, id: &ObjectId) -> bool {
        self.doomed_ids.contains(id)
    }

    /// The doomed objects, but for those whose Namespace goes too: its guard speaks for everything in it.
    pub(crate) fn exposed(&self) -> impl Iterator<Item = &'a ObjectId> {
        self.doomed.values().copied().filter(|id| !self.is_doomed(&ObjectId::of_namespace(&id.namespace)))
    }

    /// The namespaces of the exposed objects that pass `test`. An empty one stands for cluster scope.
    pub(crate) fn namespaces(&self, test: impl Fn(&ObjectId) -> bool) -> BTreeSet<&'a str> {
        self.exposed().filter(|id| test(id)).map(|id| id.namespace.as_str()).collect()
    }

    pub(crate) fn doomed_uids(&self) -> HashSet<String> {
        self.doomed.keys().map(|uid| (*uid).to_owned()).collect()
    }
}
