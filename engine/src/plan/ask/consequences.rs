//! Finding the consequences of a plan's deletions and replacements, in the order in which they depend on each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;

use super::Survey;
use crate::{
    cluster::{Cluster, Failure},
    kinds::Scope,
    manifest::{Json, ObjectId, split_api_version},
    plan::{
        deletion::{
            Consequence, Consequences, Removals, Scene, access,
            credentials::{self, Values},
            users,
        },
        inputs::Inputs,
        review::{DeletionEvidence, Deletions},
    },
};

/// Calls off the deletions that come too early, and notes the consequences of the others. It comes before the desired
/// objects are decided, since hooks run for a deletion, and must not for one that is postponed.
pub(crate) async fn weigh_removals(
    cluster: &Cluster,
    inputs: &Inputs,
    removals: Removals,
) -> Result<Removals, Failure> {
    let survey = Survey { cluster, discovery: &inputs.discovery };
    let found = users::skipped(&removals.scene_with_disowned(inputs), inputs);
    let removals = removals.respond(found, inputs);
    let found = users::occupants(&removals.scene(inputs));
    let removals = removals.respond(found, inputs);
    let proposed: Vec<_> = removals.deletions().map(|(change, _)| change.id.clone()).collect();
    let found = survey.dependents(&removals.scene(inputs)).await?;
    let removals = removals.respond(found, inputs);

    let scene = removals.scene(inputs).after_writes(inputs);
    let mut found = survey.users(&scene).await?;
    found.extend(users::in_the_stack(&scene, inputs));
    let doomed = removals.deletions().map(|(_, live)| live);
    users::keep_rights(&mut found, doomed, inputs.goal.deletion(), &inputs.options.consent)?;
    for (id, consequence) in lost_values(survey, &scene, inputs).await? {
        found.entry(id).or_default().push(consequence);
    }
    let removals = removals.respond(found, inputs);
    let found = threats_to_the_spared(survey, &removals.scene(inputs), &proposed).await?;
    Ok(removals.respond(found, inputs))
}

/// An object whose `proposed` deletion has been called off may have an owner that still goes.
async fn threats_to_the_spared(
    survey: Survey<'_>,
    scene: &Scene<'_>,
    proposed: &[ObjectId],
) -> Result<Consequences, Failure> {
    let spared: BTreeSet<_> = proposed.iter().filter(|id| !scene.is_doomed(id)).collect();
    let mut found = if spared.is_empty() { Consequences::new() } else { survey.dependents(scene).await? };
    found.values_mut().for_each(|all| all.retain(|it| it.endangered().is_some_and(|id| spared.contains(id))));
    Ok(found)
}

async fn lost_values(
    survey: Survey<'_>,
    scene: &Scene<'_>,
    inputs: &Inputs,
) -> Result<Vec<(ObjectId, Consequence)>, Failure> {
    let secrets: Vec<_> = scene.exposed().filter(|id| id.is_secret()).collect();
    let mut found = Vec::new();
    for id in secrets {
        let consequence = match credentials::values(id, inputs) {
            Values::Safe => None,
            Values::Awaited(heir) => Some(Consequence::LosesValue(heir.clone())),
            Values::Lost(generated) => {
                let claims = survey.claims(&id.namespace).await?;
                credentials::locked_out(scene, claims.as_deref(), |claim| generated.unlocks(&claim.id.name))
            }
        };
        found.extend(consequence.map(|it| (id.clone(), it)));
    }
    Ok(found)
}

/// What can be asked only once every object is decided.
pub(crate) async fn evidence(
    cluster: &Cluster,
    inputs: &Inputs,
    deletions: Deletions<'_>,
) -> Result<DeletionEvidence, Failure> {
    let survey = Survey { cluster, discovery: &inputs.discovery };
    let replaced: Vec<_> = deletions.replaced.iter().map(|(id, live)| (*id, &*live.head.uid)).collect();
    let scene = Scene::new(replaced, &inputs.resolved, &inputs.state, inputs.goal.cause());
    let scene = scene.without(deletions.deleted.iter().map(|(id, _)| *id).collect());
    let mut consequences: Consequences = survey.dependents(&scene).await?;

    let doomed: Vec<_> = deletions.replaced.iter().chain(&deletions.deleted).map(|(_, live)| *live).collect();
    let mut groups = Vec::new();
    if let Some((caller, mut needed)) = survey.access(&doomed).await? {
        needed.iter().for_each(|id| consequences.entry(id.clone()).or_default().push(Consequence::EndsAccess));
        needed.retain(|id| !scene.is_doomed(id));
        groups = access::in_groups(&caller, needed);
    }
    let missing_owners = missing_owners(survey, &deletions).await?;
    let mut objections = dropped_values(survey, &deletions, inputs).await?;
    objections.extend(super::guard::objections(cluster, inputs, deletions).await?);
    Ok(DeletionEvidence { consequences, access: groups, missing_owners, objections })
}

/// The objection to each write that takes a generated value out of its Secret while a claim may need it.
async fn dropped_values(
    survey: Survey<'_>,
    deletions: &Deletions<'_>,
    inputs: &Inputs,
) -> Result<HashMap<ObjectId, String>, Failure> {
    let mut found = HashMap::new();
    for secret in deletions.written.iter().filter(|it| it.id.is_secret()) {
        let dropped = credentials::dropped(secret, inputs);
        let Some(generated) = dropped.filter(|_| !inputs.options.consent.allows_deleting(&secret.id)) else { continue };
        let claims = survey.claims(&secret.id.namespace).await?;
        let doomed = deletions.deleted.iter().map(|(id, live)| (*id, &*live.head.uid));
        let scene = Scene::new(doomed, &inputs.resolved, &inputs.state, inputs.goal.cause());
        let consequence = credentials::locked_out(&scene, claims.as_deref(), |claim| generated.unlocks(&claim.id.name));
        found.extend(consequence.map(|it| (secret.id.clone(), format!("a key leaves it, and {it}"))));
    }
    Ok(found)
}

/// For each manifest that is written with an ownerReference to nothing, the owner and what is wrong with it.
async fn missing_owners(survey: Survey<'_>, deletions: &Deletions<'_>) -> Result<HashMap<ObjectId, String>, Failure> {
    let doomed: BTreeSet<_> =
        deletions.replaced.iter().chain(&deletions.deleted).map(|(_, it)| &*it.head.uid).collect();
    let mut owners: BTreeMap<_, (&Value, Vec<&ObjectId>)> = BTreeMap::new();
    for object in &deletions.written {
        for owner in object.body.items("metadata.ownerReferences") {
            let key = (object.id.namespace.as_str(), owner.text("name"), owner.text("uid"));
            owners.entry(key).or_insert((owner, Vec::new())).1.push(&object.id);
        }
    }
    let mut checks = Vec::new();
    for (&(namespace, _, uid), (owner, _)) in &owners {
        checks.push(fault_of(survey, namespace, owner, doomed.contains(uid)));
    }
    let faults = try_join_all(checks).await?;
    let mut found = HashMap::new();
    for ((owner, dependents), fault) in owners.into_values().zip(faults) {
        let Some(fault) = fault else { continue };
        let text = format!("its owner {} {} {fault}", owner.text("kind"), owner.text("name"));
        found.extend(dependents.into_iter().map(|id| (id.clone(), text.clone())));
    }
    Ok(found)
}

async fn fault_of(
    survey: Survey<'_>,
    namespace: &str,
    owner: &Value,
    is_doomed: bool,
) -> Result<Option<&'static str>, Failure> {
    if is_doomed {
        return Ok(Some("is deleted by this plan"));
    }
    // The garbage collector leaves an object alone while it cannot look for its owner.
    let kind = survey.resource((split_api_version(owner.text("apiVersion")).0, owner.text("kind")));
    let Some(kind) = kind.filter(|kind| kind.scope == Scope::Cluster || !namespace.is_empty()) else { return Ok(None) };
    Ok(match survey.cluster.get(kind.named(namespace, owner.text("name"))).await {
        Ok(None) => Some("does not exist"),
        Ok(Some(live)) if live.uid() != owner.text("uid") => Some("has another uid"),
        Ok(Some(live)) => live.is_terminating().then_some("is being deleted"),
        Err(Failure::Refused(_)) => None,
        Err(failure) => return Err(failure),
    })
}
