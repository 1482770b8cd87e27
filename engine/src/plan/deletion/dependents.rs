//! What the cluster deletes along with an object: whatever it owns, through any chain, and its companions.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{Consequence, Consequences, Detachment, Scene, owners::Owners};
use crate::{
    cluster::Resource,
    kinds::{self, GroupKind},
    manifest::{Json, Object, keep_marker},
};

/// A live object, of which the metadata may be all that was read.
pub(crate) struct Bystander {
    pub(crate) object: Object,
    pub(crate) resource: Arc<Resource>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    /// It is the stack's and not deleted, listed or not, or it has a keep marker.
    Stays,
    AnotherStacks,
    Expendable,
    /// Kubernetes' controllers make it again as needed.
    Derived,
}

/// The kinds to list, each with a namespace. An empty one stands for every object in the cluster that has a stack's label.
pub(crate) fn places<'a>(scene: &Scene<'a>) -> BTreeSet<(GroupKind<'a>, &'a str)> {
    let namespaces = scene.namespaces(|_| true);
    let mut places = BTreeSet::new();
    for id in scene.staying.keys().copied().chain(scene.left_behind) {
        let reached = [id.namespace.as_str(), ""].into_iter().filter(|it| namespaces.contains(it));
        places.extend(reached.map(|namespace| (id.group_kind(), namespace)));
    }
    for id in scene.exposed() {
        let kinds = kinds::CONFIGURATION.into_iter().chain(kinds::COMMONLY_DECLARED).chain(kinds::companion_kind(id));
        places.extend(kinds.map(|kind| (kind, id.namespace.as_str())));
    }
    places
}

pub(crate) fn standing(Object { id, body, .. }: &Object, scene: &Scene) -> Standing {
    let stack = body.label(crate::fields::STACK_LABEL).map(crate::fields::manager_of);
    let is_applied = body.items("metadata.managedFields").iter().any(|it| Some(it.text("manager")) == stack.as_deref());
    match () {
        () if scene.staying.contains_key(id) => Standing::Stays,
        // Controllers copy labels and annotations, keep markers among them.
        () if kinds::is_written_by_controllers(body) => Standing::Derived,
        () if keep_marker(body, scene.cause).is_some() => Standing::Stays,
        // The state may be behind, or have forgotten it on purpose.
        () if is_applied && stack.as_deref() == Some(scene.manager) => Standing::Stays,
        () if is_applied => Standing::AnotherStacks,
        () => Standing::Expendable,
    }
}

/// `owners` has the ancestors of every bystander that stays or is another stack's.
pub(crate) fn consequences(scene: &Scene, bystanders: &[Bystander], owners: &Owners) -> Consequences {
    let is_at_stake = |it: &&Bystander| !scene.is_doomed(&it.object.id) && !it.object.body.is_terminating();
    let bystanders: Vec<_> =
        bystanders.iter().filter(is_at_stake).map(|it| (it, standing(&it.object, scene))).collect();
    let spared = bystanders.iter().filter(|(_, standing)| *standing == Standing::Stays);
    let collection =
        owners.collection(scene.doomed.keys().copied(), &spared.map(|(it, _)| it.object.body.uid()).collect());
    let users = LazyCell::new(|| {
        let manifests = scene.staying.values().flatten();
        let needs = manifests.flat_map(|user| kinds::needs_of_pods(user).into_iter().map(|needed| (needed, &user.id)));
        needs.collect::<HashMap<_, _>>()
    });
    let mut found = Consequences::new();
    for (Bystander { object: Object { id, body, .. }, resource }, standing) in bystanders {
        if let Some(principal) = kinds::principal(id, body).filter(|it| scene.is_doomed(it)) {
            let consequence = match standing {
                Standing::Stays | Standing::AnotherStacks => Consequence::Destroys(id.clone()),
                Standing::Expendable => Consequence::TakesAlong(id.clone()),
                Standing::Derived => continue,
            };
            found.entry(principal).or_default().push(consequence);
            continue;
        }
        let Some(causes) = collection.causes(body) else { continue };
        let going = || body.items("metadata.ownerReferences").iter().map(|owner| owner.text("uid"));
        let manifest = scene.staying.get(id).copied().flatten();
        let mut declared = manifest.into_iter().flat_map(|it| it.body.items("metadata.ownerReferences"));
        let consequence = match standing {
            // The next apply would write that ownerReference again.
            Standing::Stays if declared.any(|owner| going().any(|uid| owner["uid"] == uid)) => {
                Consequence::Destroys(id.clone())
            }
            Standing::Stays => Consequence::Orphans(Detachment {
                id: id.clone(),
                resource: resource.clone(),
                owners: going().map(Into::into).collect(),
            }),
            Standing::AnotherStacks => Consequence::Destroys(id.clone()),
            Standing::Expendable if let Some(user) = users.get(id) => {
                Consequence::Deprives { user: (*user).clone(), needed: id.clone() }
            }
            Standing::Expendable if id.group_kind() != kinds::POD => Consequence::TakesAlong(id.clone()),
            Standing::Expendable | Standing::Derived => continue,
        };
        for cause in causes.into_iter().filter_map(|uid| scene.doomed.get(uid)) {
            found.entry((*cause).clone()).or_default().push(consequence.clone());
        }
    }
    found
}
