//! Reading the objects that a plan covers.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use crate::{
    cluster::{Cluster, Failure, Listed},
    manifest::{ObjectId, ObjectIndex, Role},
    observe::{Observed, Wanted, locate_entry, locate_kind, observe_with_others},
    plan::{Validation, deletion::Leaving, inputs::Inputs},
    stack::Resolved,
    state::{Entry, State},
};

pub(crate) struct Live<'a> {
    pub(crate) desired: Vec<(ObjectIndex, Observed)>,
    pub(crate) leaving: Vec<(Leaving<'a>, Observed)>,
    /// Objects that the plan does not cover, and that are read for their sensitive values alone.
    pub(crate) sensitive: Vec<(&'a ObjectId, Observed)>,
    /// Those that are read for the policies alone.
    pub(crate) uncovered: Vec<(&'a ObjectId, Observed)>,
    /// What else has the stack's label, as far as the same requests have shown it.
    pub(crate) others: Vec<Listed>,
}

pub(crate) async fn live_objects<'a>(cluster: &Cluster, inputs: &'a Inputs) -> Result<Live<'a>, Failure> {
    let (desired, leaving) = (inputs.covered(), inputs.leaving());
    let mut wanted: Vec<_> = desired.iter().map(|index| wanted(inputs, *index)).collect();
    for &Leaving { id, entry, .. } in &leaving {
        wanted.push(Wanted { id, location: locate_entry(cluster, &inputs.discovery, id, entry).await, unless: None });
    }
    let is_uncovered = |id: &ObjectId| !inputs.coverage.includes(id) && inputs.policies.read(id);
    let uncovered: Vec<_> = inputs.under_policies().filter(|it| is_uncovered(&inputs.resolved[*it].id)).collect();
    wanted.extend(uncovered.iter().map(|index| self::wanted(inputs, *index)));
    let mut sensitive = only_known_to_the_cluster(inputs);
    // No object is asked for twice.
    sensitive.retain(|(id, _)| inputs.resolved.index_of(id).is_none_or(|it| uncovered.binary_search(&it).is_err()));
    for &(id, entry) in &sensitive {
        wanted.push(Wanted { id, location: locate_kind(&inputs.discovery, id, &entry.api_version), unless: None });
    }
    let (results, others) = observe_with_others(cluster, &inputs.state.stack, &wanted).await?;
    let mut results = results.into_iter();
    Ok(Live {
        desired: desired.into_iter().zip(&mut results).collect(),
        leaving: leaving.into_iter().zip(&mut results).collect(),
        uncovered: uncovered.into_iter().map(|index| &inputs.resolved[index].id).zip(&mut results).collect(),
        sensitive: sensitive.into_iter().map(|(id, _)| id).zip(results).collect(),
        others,
    })
}

/// A plan file holds no sensitive values. Unless its sources were compiled again, only the objects that it leaves alone
/// can tell which values it has masked in the others.
fn only_known_to_the_cluster(inputs: &Inputs) -> Vec<(&ObjectId, &Entry)> {
    if !inputs.coverage.is_resumed() || !inputs.resolved.desired.scrubber.is_empty() {
        return Vec::new();
    }
    inputs.state.entries.iter().filter(|(id, it)| !inputs.coverage.includes(id) && it.has_sensitive_fields()).collect()
}

fn wanted(inputs: &Inputs, index: ObjectIndex) -> Wanted<'_> {
    let object = &inputs.resolved[index];
    // The state holds no sensitive values, so those are always compared with the live ones.
    let may_skip = inputs.as_applied[index]
        && object.sensitive.is_empty()
        && !inputs.policies.read(&object.id)
        && matches!(inputs.resolved.policy(index).role, Role::Ordinary)
        && inputs.coverage.validation_of(&object.id, inputs.options.validation) != Validation::Everything;
    let unless = inputs.entry(index).filter(|entry| may_skip && !entry.is_pending());
    Wanted { id: &object.id, location: locate_kind(&inputs.discovery, &object.id, object.api_version()), unless }
}

/// A Namespace that is used but not declared joins the stack if it is missing, and stays if it joined before.
pub(crate) async fn implicit_namespaces(
    cluster: &Cluster,
    state: &State,
    resolved: &Resolved,
) -> Result<Vec<ObjectId>, Failure> {
    let used: BTreeSet<_> = resolved.objects().iter().map(|object| object.id.namespace.as_str()).collect();
    let lookups: Vec<_> = (used.into_iter())
        .filter(|name| !matches!(*name, "" | "default" | "kube-system"))
        .map(ObjectId::of_namespace)
        .filter(|id| resolved.index_of(id).is_none() && !resolved.desired.neighbours.provide(id))
        .map(|id| if_implicit(cluster, state, id))
        .collect();
    Ok(try_join_all(lookups).await?.into_iter().flatten().collect())
}

async fn if_implicit(cluster: &Cluster, state: &State, id: ObjectId) -> Result<Option<ObjectId>, Failure> {
    if state.entries.get(&id).is_some_and(Entry::is_implicit) {
        return Ok(Some(id));
    }
    match cluster.has_namespace(&id.name).await {
        Ok(exists) => Ok((!exists).then_some(id)),
        Err(failure) if failure.is_forbidden() => Ok(None),
        Err(failure) => Err(failure),
    }
}
