//! Rebuilding a state from the objects that have the stack's name and lie in the instance's namespaces.

use std::collections::BTreeSet;

use crate::{
    Error,
    cluster::{Cluster, Failure, Listed},
    graph::Graph,
    manifest::{Diagnostics, Generated, Object, ObjectId, Origin, Policy},
    observe::{Baseline, is_instances, labelled},
    plan::{Survey, credentials, orders},
    stack::{DefaultNamespace, Desired, Resolved},
    state::{Entry, Lock, Provenance, Store},
};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Recovery {
    /// The stack's objects that the state did not list.
    pub found: Vec<ObjectId>,
    /// Objects with the stack's name that may be another instance's, and are left out.
    pub doubtful: Vec<ObjectId>,
    /// Where more may be: what could not be listed.
    pub unseen: Vec<String>,
}

/// Looks for objects of the stack that its state does not list, and writes nothing.
pub async fn find_unrecorded(cluster: &Cluster, desired: Desired, store: &Store) -> Result<Recovery, Error> {
    let baseline = Baseline::read(cluster, store, desired.name()).await?;
    let files = baseline.resolve(cluster, desired, &mut Diagnostics::default());
    Ok(search(cluster, &baseline, &files).await?.0)
}

/// Adds those objects to the state. `desired` may have no objects; its namespaces tell this instance from others.
/// No field values are recorded, since nothing says which were sensitive: the next apply adds them.
pub async fn recover(cluster: &Cluster, desired: Desired, lock: &Lock) -> Result<Recovery, Error> {
    let baseline = Baseline::read(cluster, lock.store(), desired.name()).await?;
    let files = baseline.resolve(cluster, desired, &mut Diagnostics::default());
    let (recovery, found, listed) = search(cluster, &baseline, &files).await?;
    if !found.is_empty() {
        let mut entries = entries_of(&found, &listed, &files)?;
        let survey = Survey { cluster, discovery: &baseline.discovery };
        // The workload that a password was made for may be gone, and then nothing tells which claim was its own.
        for ((id, entry), live) in entries.iter_mut().zip(&found).filter(|((_, it), _)| !it.generated.keys.is_empty()) {
            let (secret, claims) = (live.parse()?, survey.claims(&id.namespace).await?.into_iter().flatten());
            let later = claims.filter(|claim| credentials::is_no_older(&claim.body, &secret));
            entry.generated.claims.extend(later.map(|claim| claim.id.name));
        }
        let mut state = baseline.state;
        state.entries.extend(entries);
        let named = files.desired.namespace.as_deref().map(|name| DefaultNamespace::new(Some(name), ""));
        state.parameters.namespace = state.parameters.namespace.take().or(named);
        state.advance();
        lock.write(&state.encode()).await?;
    }
    Ok(recovery)
}

/// An entry for each object found. Its order is inferred from the live objects, since the files may be gone. The
/// objects that were `listed` already may use a Secret that is found.
fn entries_of(found: &[Listed], listed: &[Listed], files: &Resolved) -> Result<Vec<(ObjectId, Entry)>, Failure> {
    let as_object = |live: &Listed| Ok(Object::new(live.parse()?, Origin::new("<cluster>", 0)));
    let mut objects: Vec<_> = found.iter().chain(listed).map(as_object).collect::<Result<_, Failure>>()?;
    // Only the files can show that a Secret's values exist elsewhere too, and a chart may have looked them up in it.
    Generated::mark_drawn(&mut objects, |live| files.object(&live.id).is_none_or(|it| it.chart.is_some()));
    objects.truncate(found.len());
    let ignored = &mut Diagnostics::default();
    let policies: Vec<_> = objects.iter().map(|object| Policy::of(object, ignored)).collect();
    let orders = orders(&Graph::build(&objects, &policies, &Default::default(), &files.plurals, ignored), &objects);
    let used: BTreeSet<_> = files.objects().iter().map(|object| ObjectId::of_namespace(&object.id.namespace)).collect();
    let entries = found.iter().zip(orders).zip(objects).map(|((live, order), object)| {
        let id = live.id();
        let declared = files.object(&id);
        let source = if declared.is_none() && used.contains(&id) { Provenance::Implicit } else { Provenance::Files };
        let mut entry = Entry::recovered(live, declared.map_or("", |object| &object.component), source, order);
        entry.generated = object.generated;
        if let Some(Generated { keys, claims, .. }) = declared.map(|it| &it.generated) {
            entry.generated.keys.clone_from(keys);
            entry.generated.claims.extend(claims.iter().cloned());
        }
        (id, entry)
    });
    Ok(entries.collect())
}

/// Also gives the live form of what is found, and of what the state lists already.
async fn search(
    cluster: &Cluster,
    baseline: &Baseline,
    files: &Resolved,
) -> Result<(Recovery, Vec<Listed>, Vec<Listed>), Failure> {
    let Baseline { discovery, state, .. } = baseline;
    let declared = files.objects().iter().map(|object| &object.id);
    let used = declared.chain(state.entries.keys()).map(ObjectId::home).chain(files.desired.namespace.as_deref());
    let mut own: BTreeSet<_> = used.filter(|name| !name.is_empty()).collect();
    let searched = own.iter().copied().chain([cluster.namespace()]).collect();
    let (labelled, unseen) = labelled(cluster, discovery, &state.stack, &searched).await?;
    let (mut candidates, mut listed) = (Vec::new(), Vec::new());
    for live in labelled {
        let id = live.id();
        let is_recorded = state.entries.get(&id).is_some_and(|entry| entry.uid().unwrap_or_default() == live.head.uid);
        if is_recorded {
            listed.push(live);
        } else if is_instances(&live.parse()?, &state.stack) {
            candidates.push((id, live));
        }
    }
    candidates.sort_by(|a, b| a.0.cmp(&b.0));
    // With nothing else to go by, a context that was made for one namespace says whose user this is.
    let of_context = cluster.namespace();
    if own.is_empty() && of_context != "default" && candidates.iter().any(|(id, _)| id.home() == of_context) {
        own.insert(of_context);
    }
    // An object in another namespace may be another instance's, and then so may every cluster-scoped one.
    let is_alone = own.is_empty() || candidates.iter().all(|(id, _)| id.home().is_empty() || own.contains(id.home()));
    let is_ours = |id: &ObjectId| is_alone || own.contains(id.home());
    let (found, doubtful): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|(id, _)| is_ours(id));
    let (found, live) = found.into_iter().unzip();
    Ok((Recovery { found, doubtful: doubtful.into_iter().map(|(id, _)| id).collect(), unseen }, live, listed))
}
