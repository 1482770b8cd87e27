//! Whether an object that leaves the state is deleted, or forgotten and left in the cluster.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Consequence, Consequences, Handling, Precautions, Scene, charts::reason_to_stay, share};
use crate::{
    cluster::{Failure, Listed},
    fields::FieldManagers,
    kinds,
    manifest::{Diagnostic, Json, Object, ObjectId, RemovalCause, keep_marker},
    observe::Observed,
    plan::{
        Action, Change, Check, Coverage, Notice, Removal,
        inputs::Inputs,
        object::ownership::{Ownership, holder, ownership},
    },
    state::Entry,
};

pub(crate) struct Leaving<'a> {
    pub(crate) id: &'a ObjectId,
    pub(crate) entry: &'a Entry,
    /// The files may still have it, in a destroy or if it is marked as untouched.
    pub(crate) manifest: Option<&'a Object>,
}

/// Each leaving object, judged by itself.
pub(crate) struct ProposedRemovals {
    removals: Removals,
    /// The objects that a keep marker saves, each with the plural of its kind.
    marked: Vec<(ObjectId, String)>,
    /// The objects to delete that a controller has made its own, each with the ownerReference to it.
    controlled: Vec<(ObjectId, Value)>,
}

#[derive(Default)]
pub(crate) struct Removals {
    /// Each with the change that shows it, unless the object is gone already.
    pub(crate) decided: Vec<(Removal, Option<Change>)>,
    pub(crate) errors: Vec<Diagnostic>,
    /// About the objects that have left the files, but stay in the cluster and the state for now.
    pub(crate) postponed: Vec<Notice>,
    pub(crate) precautions: Precautions,
}

/// What becomes of a leaving object that exists.
enum Fate {
    Delete,
    /// Its creation was only intended, and someone else has created an object of that name.
    NeverOurs,
    /// It stays for this keep marker.
    Marked(&'static str),
    /// It stays for this reason.
    Forget(String),
    /// It stays for this reason, without the stack's fields.
    Disown(&'static str),
}

impl ProposedRemovals {
    pub(crate) fn decide(leaving: Vec<(Leaving, Observed)>, inputs: &Inputs) -> Result<Self, Failure> {
        let cause = Some(inputs.goal.cause()).filter(|_| !matches!(inputs.coverage, Coverage::Undo(_)));
        let (mut removals, mut marked, mut controlled) = (Removals::default(), Vec::new(), Vec::new());
        let manager = &inputs.resolved.manager;
        for (leaving, observed) in leaving {
            let Leaving { id, entry, .. } = leaving;
            let gone = (Removal { id: id.clone(), delete: None }, None);
            let change = || Change { check: Check::None, ..Change::new(id, &entry.component, Action::Delete) };
            removals.decided.push(match observed {
                Observed::Absent | Observed::Unmoved => gone,
                Observed::Unknown(reason) => {
                    let error = Diagnostic::new(format!("{id}: cannot tell whether it still exists: {reason}"));
                    removals.errors.push(error.help("if it is no longer this stack's concern, forget it in the state"));
                    continue;
                }
                Observed::Present(listed) => {
                    let live = listed.parse()?;
                    let stays = cause.and_then(|_| reason_to_stay(&leaving, &live, inputs));
                    let fate = match (fate(&leaving, &live, manager, cause), stays) {
                        (Fate::Delete | Fate::Disown(_) | Fate::Marked(_), _)
                            if let Some(heir) = inputs.resolved.desired.neighbours.outgoing.stacks_of(id).next() =>
                        {
                            Fate::Forget(format!("it is handed over to the stack {heir}"))
                        }
                        (Fate::Delete | Fate::Disown(_), Some(reason)) => Fate::Forget(reason.into()),
                        (fate, _) => fate,
                    };
                    match fate {
                        Fate::Delete => {
                            controlled
                                .extend(share::foreign_controller(&live, manager).map(|it| (id.clone(), it.clone())));
                            (Removal { id: id.clone(), delete: Some(listed) }, Some(change()))
                        }
                        Fate::Disown(reason) => {
                            removals.precautions.disowned.push(listed);
                            disowned(change(), reason, &live, manager)
                        }
                        Fate::NeverOurs => gone,
                        Fate::Marked(marker) => {
                            marked.push((id.clone(), entry.resource.clone()));
                            forgotten(change(), &format!("it is marked {marker}"))
                        }
                        Fate::Forget(reason) => forgotten(change(), &reason),
                    }
                }
            });
        }
        Ok(Self { removals, marked, controlled })
    }

    /// Forgets, in place of deleting, the Namespaces and CRDs of whatever stays, the Namespace that holds the state, and
    /// what belongs to a controller that stays.
    pub(crate) fn keep_what_is_needed(self, inputs: &Inputs) -> Removals {
        if self.removals.decided.is_empty() {
            return self.removals;
        }
        let staying = inputs.staying().chain(self.marked.iter().map(|(id, plural)| (id, plural.as_str())));
        let needed: HashSet<_> = staying
            .flat_map(|(id, plural)| {
                [ObjectId::of_namespace(&id.namespace), ObjectId::of_definition(plural, &id.group)]
            })
            .chain(inputs.state_namespace.as_deref().map(ObjectId::of_namespace))
            .collect();
        let mut removals = self.removals;
        removals.forget(|id| needed.contains(id).then(|| "it holds objects that stay".into()));
        let controlled: HashMap<_, _> = self.controlled.into_iter().collect();
        // Each object that is forgotten may be the controller of another.
        loop {
            let deleted: HashSet<_> = removals.deletions().map(|(_, live)| live.head.uid.clone()).collect();
            removals.forget(|id| {
                let owner = controlled.get(id).filter(|owner| !deleted.contains(owner.text("uid")))?;
                Some(format!("{} {} has become its controller", owner.text("kind"), owner.text("name")))
            });
            if removals.deletions().count() >= deleted.len() {
                return removals.with_namespaces_emptied();
            }
        }
    }
}

impl Removals {
    /// The objects that are deleted from the cluster.
    pub(crate) fn deletions(&self) -> impl Iterator<Item = (&Change, &Listed)> {
        self.decided.iter().filter_map(|(removal, change)| change.as_ref().zip(removal.delete.as_ref()))
    }

    /// The objects that lose the stack's fields.
    pub(crate) fn disowned(&self) -> impl Iterator<Item = (&Change, &Listed)> {
        let disowned: HashMap<_, _> = self.precautions.disowned.iter().map(|live| (live.id(), live)).collect();
        self.decided.iter().filter_map(move |(removal, change)| change.as_ref().zip(disowned.get(&removal.id).copied()))
    }

    pub(crate) fn scene<'a>(&'a self, inputs: &'a Inputs) -> Scene<'a> {
        scene_of(self.deletions(), inputs)
    }

    /// As if losing the stack's fields were a deletion too.
    pub(crate) fn scene_with_disowned<'a>(&'a self, inputs: &'a Inputs) -> Scene<'a> {
        scene_of(self.deletions().chain(self.disowned()), inputs)
    }

    /// Does about each of the consequences what it calls for.
    pub(crate) fn respond(mut self, found: Consequences, inputs: &Inputs) -> Self {
        let (deletion, consent) = (inputs.goal.deletion(), &inputs.options.consent);
        let (mut kept, mut waiting) = (HashMap::new(), HashMap::new());
        for change in self.decided.iter_mut().filter_map(|(_, change)| change.as_mut()) {
            let Some(all) = found.get(&change.id) else { continue };
            match Consequence::gravest(all, &change.id, deletion, consent) {
                Some((Handling::Forget, reason)) => drop(kept.insert(change.id.clone(), reason.to_string())),
                Some((Handling::Postpone, reason)) => drop(waiting.insert(change.id.clone(), reason.to_string())),
                _ => self.precautions.take(change, all, deletion, consent),
            }
        }
        self.forget(|id| kept.get(id).cloned());
        for (id, entry) in inputs.state.entries.iter().filter(|(id, _)| waiting.contains_key(id)).collect::<Vec<_>>() {
            for holder in [ObjectId::of_namespace(&id.namespace), ObjectId::of_definition(&entry.resource, &id.group)] {
                waiting.entry(holder).or_insert_with(|| format!("it holds {id}"));
            }
        }
        let is_waiting = |(removal, change): &mut (Removal, Option<Change>)| {
            waiting.contains_key(&removal.id)
                && (removal.delete.is_some() || (change.is_some() && found.contains_key(&removal.id)))
        };
        for (Removal { id, .. }, _) in self.decided.extract_if(.., is_waiting) {
            self.precautions.detachments.remove(&id);
            self.precautions.disowned.retain(|live| live.id() != id);
            let text = format!("not pruned yet: {}", waiting[&id]);
            self.postponed.push(Notice { id, text });
        }
        self
    }

    /// Forgets each object that would be deleted, and for which there is a `reason`.
    fn forget(&mut self, reason: impl Fn(&ObjectId) -> Option<String>) {
        for decided in self.decided.iter_mut().filter(|(removal, _)| removal.delete.is_some()) {
            if let Some(reason) = reason(&decided.0.id)
                && let Some(change) = decided.1.take()
            {
                self.precautions.detachments.remove(&change.id);
                *decided = forgotten(change, &reason);
            }
        }
    }

    /// What the cluster puts into every Namespace cannot stay in one that is deleted.
    fn with_namespaces_emptied(mut self) -> Self {
        let deleted: HashSet<_> = self.deletions().map(|(change, _)| change.id.clone()).collect();
        let goes = |live: &mut Listed| {
            kinds::is_in_every_namespace(&live.id()) && deleted.contains(&ObjectId::of_namespace(&live.head.namespace))
        };
        let mut going: HashMap<_, _> = self.precautions.disowned.extract_if(.., goes).map(|it| (it.id(), it)).collect();
        for (removal, change) in &mut self.decided {
            if let (Some(live), Some(change)) = (going.remove(&removal.id), change) {
                (removal.delete, change.action, change.notes) = (Some(live), Action::Delete, Vec::new());
            }
        }
        self
    }
}

fn scene_of<'a>(doomed: impl Iterator<Item = (&'a Change, &'a Listed)>, inputs: &'a Inputs) -> Scene<'a> {
    let doomed = doomed.map(|(change, live)| (&change.id, &*live.head.uid));
    Scene::new(doomed, &inputs.resolved, &inputs.state, inputs.goal.cause())
}

/// `cause` says which keep markers count; with `None`, none does.
fn fate(leaving: &Leaving, live: &Value, manager: &str, cause: Option<RemovalCause>) -> Fate {
    let Leaving { id, entry, manifest } = *leaving;
    let managers = FieldManagers::of(live);
    let marker = cause.and_then(|cause| keep_marker(live, cause).or_else(|| keep_marker(&manifest?.body, cause)));
    match (ownership(Some(entry), live, &managers, manager), marker) {
        (Ownership::Foreign(_), _) if entry.uid().is_none() => Fate::NeverOurs,
        (Ownership::Foreign(holder), _) => Fate::Forget(format!("it now belongs to {holder}")),
        (Ownership::Unrecorded, _) => {
            Fate::Forget("it is not the object that the state recorded: it has another uid".into())
        }
        _ if managers.named(manager).is_none() => {
            Fate::Forget(format!("{} has taken over all its fields", holder(live, &managers)))
        }
        (_, Some(marker)) => Fate::Marked(marker),
        _ if kinds::is_part_of_the_cluster(id, live) => Fate::Disown("it is part of the cluster"),
        _ if share::is_anothers(id, entry, live, &managers, manager) => {
            Fate::Disown("it was never this stack's as a whole")
        }
        _ => Fate::Delete,
    }
}

fn forgotten(mut change: Change, reason: &str) -> (Removal, Option<Change>) {
    change.action = Action::Forget;
    (change.notes, change.blocked) = (vec![format!("stays in the cluster: {reason}")], Vec::new());
    (Removal { id: change.id.clone(), delete: None }, Some(change))
}

fn disowned(change: Change, reason: &str, live: &Value, manager: &str) -> (Removal, Option<Change>) {
    let fields = Vec::from_iter(share::our_fields(&FieldManagers::of(live), manager));
    let loss = if fields.is_empty() { String::new() } else { format!("; it loses {}", fields.join(", ")) };
    forgotten(change, &format!("{reason}{loss}"))
}
