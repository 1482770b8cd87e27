//! What follows from deleting an object, and what is done about it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
    sync::Arc,
};

use super::MOST_NAMED;
use crate::{
    cluster::{Listed, Resource},
    kinds,
    manifest::ObjectId,
    plan::{Approval, Change, Consent},
};

/// By the object that is deleted.
pub(crate) type Consequences = BTreeMap<ObjectId, Vec<Consequence>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Consequence {
    /// The cluster deletes this object too, and no stack wants it kept.
    TakesAlong(ObjectId),
    /// The garbage collector would delete an object that has to stay.
    Orphans(Detachment),
    /// The cluster would delete this object, which has to stay, and nothing can prevent that.
    Destroys(ObjectId),
    /// The cluster would delete an object that a declared workload needs.
    Deprives { user: ObjectId, needed: ObjectId },
    /// This pod or workload uses it.
    Breaks(ObjectId),
    /// This workload may have old pods that use it, and they cannot be listed.
    MayBreak(ObjectId),
    /// It is the only copy of a generated value that the data in this claim needs. `None` if claims cannot be listed.
    LocksOut(Option<ObjectId>),
    /// Its generated value has yet to be written to this Secret.
    LosesValue(ObjectId),
    /// It may belong to this skipped component.
    MayBeSkipped(String),
    /// It is a Namespace or a CRD, and holds objects of this other stack of the project.
    Occupied(String),
    /// The caller's own access depends on it.
    EndsAccess,
}

/// An object that stays by losing its ownerReferences to those that go.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Detachment {
    pub(crate) id: ObjectId,
    pub(crate) resource: Arc<Resource>,
    /// The uids of the owners that go.
    pub(crate) owners: Vec<String>,
}

/// Why an object is deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Deletion {
    Prune,
    Destroy,
    Replace,
    Rollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Handling {
    /// The deletion goes ahead, and the plan says what follows or how that is avoided.
    Show,
    Block,
    /// The object stays in the cluster, and leaves the state.
    Forget,
    /// The object stays in the cluster and in the state, for a later run.
    Postpone,
}

/// What an apply does besides its writes and deletions, so that those lose nothing.
#[derive(Default)]
pub(crate) struct Precautions {
    /// By the object that is deleted.
    pub(crate) detachments: HashMap<ObjectId, Vec<Detachment>>,
    /// The objects that lose the stack's fields, and are forgotten.
    pub(crate) disowned: Vec<Listed>,
    /// The objects that the cluster removes with one that is replaced, and that are created again.
    pub(crate) recreated: HashSet<ObjectId>,
    /// The Secrets that have a copy while they are replaced.
    pub(crate) copied: HashSet<ObjectId>,
    /// The objects of which only some fields are adopted.
    pub(crate) adopted_in_part: HashSet<ObjectId>,
    /// What the caller's access depends on. It is deleted last, each group in one request: that for its first member.
    pub(crate) access: Vec<Vec<ObjectId>>,
}

impl Consequence {
    pub(crate) fn response(&self, id: &ObjectId, deletion: Deletion, consent: &Consent) -> Handling {
        let is_allowed = match self {
            Self::Occupied(_) => false,
            Self::Destroys(lost) | Self::Deprives { needed: lost, .. } => {
                consent.allows_deleting(id) || consent.allows_deleting(lost)
            }
            // Every deletion of a claim takes consent, so that says nothing about its pods.
            Self::Breaks(_) | Self::MayBreak(_) if kinds::is_storage(id) && deletion == Deletion::Prune => false,
            _ => consent.allows_deleting(id),
        };
        match (self, deletion) {
            (Self::EndsAccess, Deletion::Replace) if !is_allowed => Handling::Block,
            (Self::TakesAlong(_) | Self::Orphans(_) | Self::EndsAccess, _) => Handling::Show,
            // The new owner makes it again, or the workload goes back to an earlier manifest.
            (Self::Deprives { .. }, Deletion::Replace | Deletion::Rollback) => Handling::Show,
            _ if is_allowed => Handling::Show,
            (_, Deletion::Prune) => Handling::Postpone,
            (Self::LocksOut(_) | Self::Occupied(_), Deletion::Destroy) => Handling::Forget,
            _ => Handling::Block,
        }
    }

    /// The consequence that calls for the strongest response, unless all of them are only shown.
    pub(crate) fn gravest<'a>(
        all: &'a [Self],
        id: &ObjectId,
        deletion: Deletion,
        consent: &Consent,
    ) -> Option<(Handling, &'a Self)> {
        let responses = all.iter().rev().map(|it| (it.response(id, deletion, consent), it));
        responses.max_by_key(|(response, _)| *response).filter(|(response, _)| *response != Handling::Show)
    }

    /// The object that has to stay, and that the cluster would delete.
    pub(crate) fn endangered(&self) -> Option<&ObjectId> {
        match self {
            Self::Orphans(Detachment { id, .. }) | Self::Destroys(id) => Some(id),
            _ => None,
        }
    }

    pub(crate) fn detachment(&self) -> Option<&Detachment> {
        if let Self::Orphans(detachment) = self { Some(detachment) } else { None }
    }
}

impl fmt::Display for Consequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TakesAlong(id) => write!(f, "the cluster deletes {id} with it"),
            Self::Orphans(Detachment { id, .. }) => write!(f, "{id} stays, and first loses its ownerReference"),
            Self::Destroys(id) => write!(f, "the cluster would delete {id} with it"),
            Self::Deprives { user, needed } => write!(f, "{user} still uses {needed}, which goes with it"),
            Self::Breaks(id) => write!(f, "{id} still uses it"),
            Self::MayBreak(id) => write!(f, "old pods of {id} may still use it, and pods cannot be listed"),
            Self::LocksOut(Some(claim)) => write!(f, "the data in {claim} may need its generated value"),
            Self::LocksOut(None) => f.write_str("data may need its generated value, and claims cannot be listed"),
            Self::LosesValue(id) => write!(f, "its generated value is not in {id} yet"),
            Self::MayBeSkipped(component) => write!(f, "it may belong to the skipped component {component}"),
            Self::Occupied(stack) => write!(f, "it holds objects of the stack {stack}"),
            Self::EndsAccess => f.write_str("this user's own access depends on it"),
        }
    }
}

impl Precautions {
    /// Puts the consequences of a deletion that is not called off on its `change`, and prepares to avoid what can be.
    pub(crate) fn take(&mut self, change: &mut Change, all: &[Consequence], deletion: Deletion, consent: &Consent) {
        let mut notes = Vec::new();
        for consequence in all {
            let is_blocked = consequence.response(&change.id, deletion, consent) == Handling::Block;
            let text = match consequence {
                Consequence::EndsAccess if is_blocked => {
                    format!("{consequence}, so it could not be created again; give the new one another name")
                }
                Consequence::EndsAccess if deletion != Deletion::Replace => format!("{consequence}, so it goes last"),
                Consequence::Destroys(id) if !is_blocked => Consequence::TakesAlong(id.clone()).to_string(),
                _ => consequence.to_string(),
            };
            if is_blocked { change.block(Approval::Delete(change.id.clone()), text) } else { notes.push(text) }
        }
        if notes.len() > MOST_NAMED {
            let more = notes.split_off(MOST_NAMED).len();
            notes.push(format!("and {more} more like these"));
        }
        change.notes.append(&mut notes);
        let detachments = all.iter().filter_map(Consequence::detachment).cloned();
        self.detachments.entry(change.id.clone()).or_default().extend(detachments);
    }
}
