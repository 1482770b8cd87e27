//! Where the ownerReferences of an object lead, which decides whether the garbage collector takes it along.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::manifest::Json;

const MOST_ANCESTORS: usize = 32;

/// The ownerReferences of the objects read so far, by uid. An object that is gone has `None`.
#[derive(Default)]
pub(crate) struct Owners(HashMap<String, Option<Vec<Value>>>);

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Ancestry {
    /// Those of its owners, of their owners, and so on.
    pub(crate) uids: Vec<String>,
    /// It has no owner, or some chain of owners ends in an object that exists and is not the stack's.
    pub(crate) has_foreign_root: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Trace {
    Done(Ancestry),
    /// Read the object that this ownerReference names, record it, and trace again.
    Read(Value),
}

impl Owners {
    /// `object` is `None` if it is gone.
    pub(crate) fn record(&mut self, uid: &str, object: Option<&Value>) {
        self.0.insert(uid.into(), object.map(|object| object.items("metadata.ownerReferences").to_vec()));
    }

    /// An owner that cannot be read counts as someone else's object, without owners of its own.
    pub(crate) fn record_unreadable(&mut self, uid: &str) {
        self.0.insert(uid.into(), Some(Vec::new()));
    }

    /// What the garbage collector takes once the `doomed` uids are gone. It takes an object when all its owners are
    /// gone, but not one that is `spared`, which loses its ownerReferences in time.
    pub(crate) fn collection<'a>(
        &'a self,
        doomed: impl Iterator<Item = &'a str>,
        spared: &HashSet<&str>,
    ) -> Collection<'a> {
        let mut collection = Collection(doomed.map(|uid| (uid, BTreeSet::from([uid]))).collect());
        let mut dependents: HashMap<&str, Vec<(&str, &[Value])>> = HashMap::new();
        for (uid, owners) in &self.0 {
            match owners {
                None => drop(collection.0.entry(uid).or_default()),
                Some(_) if spared.contains(uid.as_str()) => {}
                Some(owners) => {
                    owners
                        .iter()
                        .for_each(|owner| dependents.entry(owner.text("uid")).or_default().push((uid, owners)));
                }
            }
        }
        let mut pending: Vec<_> = collection.0.keys().copied().collect();
        while let Some(owner) = pending.pop() {
            for &(uid, owners) in dependents.get(owner).into_iter().flatten() {
                let Some(causes) = collection.of_all(owners) else { continue };
                // One that is doomed itself goes with its owners all the same, if those are deleted first.
                if collection.0.get(uid).is_none_or(|known| !causes.is_subset(known)) {
                    collection.0.entry(uid).or_default().extend(causes);
                    pending.push(uid);
                }
            }
        }
        collection
    }

    /// `ours` has the uids of the stack's objects, at which a chain ends.
    pub(crate) fn trace(&self, object: &Value, ours: &HashSet<String>) -> Trace {
        let mut references: Vec<_> = object.items("metadata.ownerReferences").iter().collect();
        let mut ancestry = Ancestry { has_foreign_root: references.is_empty(), ..Ancestry::default() };
        while let Some(reference) = references.pop() {
            let uid = reference.text("uid").to_owned();
            if ancestry.uids.contains(&uid) || ancestry.uids.len() > MOST_ANCESTORS {
                continue;
            }
            if !ours.contains(&uid) {
                let Some(next) = self.0.get(&uid) else { return Trace::Read(reference.clone()) };
                ancestry.has_foreign_root |= next.as_ref().is_some_and(Vec::is_empty);
                references.extend(next.iter().flatten());
            }
            ancestry.uids.push(uid);
        }
        Trace::Done(ancestry)
    }
}

/// The uids of the objects that go, each with those of the doomed objects that it goes with.
pub(crate) struct Collection<'a>(HashMap<&'a str, BTreeSet<&'a str>>);

impl<'a> Collection<'a> {
    /// If all the owners of `object` go, the doomed objects that cause it. There are none if they are gone already.
    pub(crate) fn causes(&self, object: &Value) -> Option<BTreeSet<&'a str>> {
        self.of_all(object.items("metadata.ownerReferences"))
    }

    fn of_all(&self, owners: &[Value]) -> Option<BTreeSet<&'a str>> {
        let each: Vec<_> = owners.iter().map(|owner| self.0.get(owner.text("uid"))).collect::<Option<_>>()?;
        (!each.is_empty()).then(|| each.into_iter().flatten().copied().collect())
    }
}
