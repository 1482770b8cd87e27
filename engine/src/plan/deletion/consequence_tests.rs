use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Consequence, Consequences, Deletion, Handling, Scene,
    access::{Caller, in_groups, needed},
    dependents::{self, Bystander},
    owners::Owners,
    share, users,
};
use crate::{
    fields::FieldManagers,
    manifest::{Json, Object, ObjectId, Origin, RemovalCause},
    plan::{Consent, inputs::Inputs, testing::*},
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn object(body: &Value) -> Object {
    Object::new(body.clone(), Origin::new("test", 0))
}

/// Its uid is its name.
fn owned(manifest: Value, owners: &[&str]) -> Value {
    let uid = manifest["metadata"]["name"].clone();
    let owners = owners.iter().map(|uid| json!({"uid": uid})).collect();
    with(with(manifest, "metadata.uid", uid), "metadata.ownerReferences", owners)
}

fn owners_of(objects: &[Value]) -> Owners {
    let mut owners = Owners::default();
    objects.iter().for_each(|it| owners.record(it.uid(), Some(it)));
    owners.record("gone", None);
    owners
}

fn scene<'a>(doomed: &'a [ObjectId], inputs: &'a Inputs) -> Scene<'a> {
    Scene::new(doomed.iter().map(|id| (id, &*id.name)), &inputs.resolved, &inputs.state, RemovalCause::Prune)
}

fn said(found: Consequences) -> String {
    let lines = found.iter().flat_map(|(id, all)| all.iter().map(|it| format!("{}: {it}", id.name)));
    lines.collect::<Vec<_>>().join("; ").replace("ns/", "")
}

#[test]
fn the_response_depends_on_the_consequence_the_occasion_and_the_consent() {
    use Handling::{Block, Forget, Postpone, Show};
    let [secret, claim, other] =
        ["Secret", "PersistentVolumeClaim", "Pod"].map(|kind| ObjectId::new("", kind, "ns", "a"));
    let (used, locked) = (Consequence::Breaks(other.clone()), Consequence::LocksOut(None));
    let deprived = Consequence::Deprives { user: other.clone(), needed: claim.clone() };
    for (consequence, id, allowed, expected) in [
        (&Consequence::TakesAlong(other.clone()), &secret, None, [Show, Show, Show, Show]),
        (&Consequence::Destroys(other.clone()), &secret, None, [Postpone, Block, Block, Block]),
        (&Consequence::Destroys(other.clone()), &secret, Some("Pod/a"), [Show, Show, Show, Show]),
        (&used, &secret, Some("Pod/a"), [Postpone, Block, Block, Block]),
        (&used, &secret, Some("Secret/a"), [Show, Show, Show, Show]),
        (&used, &claim, Some("pvc"), [Postpone, Show, Show, Show]),
        (&deprived, &secret, None, [Postpone, Block, Show, Show]),
        (&deprived, &secret, Some("pvc/a"), [Show, Show, Show, Show]),
        (&locked, &secret, None, [Postpone, Forget, Block, Block]),
        (&Consequence::EndsAccess, &secret, None, [Show, Show, Block, Show]),
    ] {
        let consent =
            Consent { allow_delete: allowed.iter().map(|it| it.parse().unwrap()).collect(), ..Consent::default() };
        let deletions = [Deletion::Prune, Deletion::Destroy, Deletion::Replace, Deletion::Rollback];
        assert_eq!(deletions.map(|it| consequence.response(id, it, &consent)), expected, "{consequence} {allowed:?}");
    }
}

#[test]
fn an_object_goes_along_once_all_its_owners_do() {
    let secret = |name, owners| owned(manifest("v1", "Secret", name), owners);
    let widget = |name, owners| owned(manifest("example.com/v1", "Widget", name), owners);
    let endpoints = manifest("v1", "Endpoints", "a");
    let managed = |body, manager| with(body, "metadata.managedFields", json!([{"manager": manager}]));
    let theirs = with(managed(secret("theirs", &["a"]), "keelson/b"), "metadata.labels", json!({"keelson/stack": "b"}));
    let inputs = inputs(&[manifest("v1", "Secret", "ours")]);
    let doomed = [ObjectId::new("", "Service", "ns", "a")];
    const DETACHED: &str = "a: Secret ours stays, and first loses its ownerReference";
    let chain = format!("{DETACHED}; a: the cluster deletes Widget x with it; a: the cluster deletes Widget y with it");
    for (objects, expected) in [
        (vec![secret("ours", &["a"])], DETACHED),
        (vec![secret("ours", &["a", "gone"])], DETACHED),
        (vec![secret("ours", &["a", "alive"])], ""),
        (vec![secret("ours", &["x"]), widget("x", &["y"]), widget("y", &["a"])], &chain),
        (vec![secret("ours", &["x"]), widget("x", &["y"]), widget("y", &["a", "x"])], ""),
        (vec![secret("ours", &["a"]), secret("below", &["ours"])], DETACHED),
        (vec![secret("made", &["a"])], "a: the cluster deletes Secret made with it"),
        (vec![widget("made", &["a"])], "a: the cluster deletes Widget made with it"),
        (vec![theirs], "a: the cluster would delete Secret theirs with it"),
        (vec![endpoints.clone()], "a: the cluster deletes Endpoints a with it"),
        (vec![annotated(endpoints.clone(), "keelson/keep", "true")], "a: the cluster would delete Endpoints a with it"),
        (vec![managed(endpoints, "kube-controller-manager")], ""),
    ] {
        let bystander = |it| Bystander { object: object(it), resource: listed(it).resource().clone() };
        let bystanders: Vec<_> = objects.iter().map(bystander).collect();
        let found = dependents::consequences(&scene(&doomed, &inputs), &bystanders, &owners_of(&objects));
        assert_eq!(said(found), expected, "{objects:?}");
    }
}

#[test]
fn a_pod_counts_as_a_user_unless_it_ends_or_is_replaced_first() {
    let pod =
        |owners| with(owned(manifest("v1", "Pod", "p"), owners), "spec.volumes", json!([{"configMap": {"name": "a"}}]));
    let inputs = inputs(&[config_map("1")]);
    let doomed = [ObjectId::new("", "ConfigMap", "ns", "a"), ObjectId::new("apps", "Deployment", "ns", "doomed")];
    for (pod, is_user) in [
        (pod(&[]), true),
        (pod(&["partitioned"]), true),
        (pod(&["rolling"]), false),
        (pod(&["doomed"]), false),
        (pod(&["gone"]), false),
        (with(pod(&[]), "status.phase", "Succeeded".into()), false),
        (with(pod(&[]), "metadata.deletionTimestamp", "2026-01-01T00:00:00Z".into()), false),
        (with(pod(&[]), "spec.volumes", json!([{"configMap": {"name": "a", "optional": true}}])), false),
    ] {
        let mut scene = scene(&doomed, &inputs);
        scene.rolled_out.insert("rolling");
        let ancestors = pod.items("metadata.ownerReferences").iter().map(|it| it.text("uid").into()).collect();
        let user = users::User { needs: users::needs(&object(&pod), &scene), object: object(&pod), ancestors };
        let found = users::consequences(&scene, &[user], &owners_of(&[]), &BTreeSet::new());
        assert_eq!(said(found), if is_user { "a: Pod p still uses it" } else { "" }, "{pod}");
    }
}

#[test]
fn pods_that_cannot_be_listed_count_where_a_workload_keeps_old_ones() {
    let doomed = [ObjectId::new("", "ConfigMap", "ns", "a")];
    for (strategy, expected) in [
        ("OnDelete", "a: old pods of StatefulSet db may still use it, and pods cannot be listed"),
        ("RollingUpdate", ""),
    ] {
        let inputs =
            inputs(&[with(manifest("apps/v1", "StatefulSet", "db"), "spec.updateStrategy.type", strategy.into())]);
        assert_eq!(
            said(users::consequences(&scene(&doomed, &inputs), &[], &Owners::default(), &["ns"].into())),
            expected
        );
    }
}

#[test]
fn access_depends_on_the_callers_bindings_their_roles_and_their_account() {
    let user = json!({"username": "system:serviceaccount:ns:ci", "groups": ["deployers", "system:authenticated"]});
    let caller = Caller::of(&user).unwrap();
    let binding = |kind: &str, name: &str| {
        let binding = with(manifest(RBAC, "RoleBinding", "b"), "subjects", json!([{"kind": kind, "name": name}]));
        object(&with(binding, "roleRef", json!({"kind": "Role", "name": "r"})))
    };
    let [role, account, namespace] =
        [manifest(RBAC, "Role", "r"), manifest("v1", "ServiceAccount", "ci"), manifest("v1", "Namespace", "ns")]
            .map(|it| object(&it));
    for (doomed, others, expected) in [
        (vec![role.clone(), account, binding("ServiceAccount", "ci")], vec![], "b ci r"),
        (vec![role.clone(), binding("Group", "deployers")], vec![], "b r"),
        (vec![role.clone(), binding("Group", "system:authenticated")], vec![], ""),
        (vec![role.clone(), binding("User", "someone")], vec![], ""),
        (vec![role], vec![binding("User", "system:serviceaccount:ns:ci")], "r"),
        (vec![binding("ServiceAccount", "ci"), namespace], vec![], "ns b"),
    ] {
        let groups = in_groups(&caller, needed(&caller, &doomed, &others));
        assert_eq!(groups.concat().iter().map(|id| &*id.name).collect::<Vec<_>>().join(" "), expected);
    }
    assert!(Caller::of(&json!({"username": "root", "groups": ["system:masters"]})).is_none());
}

#[test]
fn without_a_record_the_times_show_whose_object_it_was() {
    let (early, late) = ("2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z");
    let (label, key) = (json!({"f:metadata": {"f:labels": {"f:a": {}}}}), json!({"f:data": {"f:k": {}}}));
    for (kind, ours, our_time, other, other_time, is_anothers) in [
        ("ConfigMap", &label, late, "operator", early, true),
        ("ConfigMap", &label, early, "operator", late, false),
        ("ConfigMap", &label, late, "kubectl-edit", early, false),
        ("ConfigMap", &key, late, "operator", early, false),
        ("Node", &label, late, "kubelet", late, true),
        ("Node", &label, early, "kubelet", late, false),
    ] {
        let managers = json!([
            {"manager": OURS, "operation": "Apply", "time": our_time, "fieldsV1": ours},
            {"manager": other, "operation": "Update", "time": other_time, "fieldsV1": {"f:data": {"f:theirs": {}}}},
        ]);
        let live = with(manifest("v1", kind, "a"), "metadata.creationTimestamp", early.into());
        let live = with(live, "metadata.managedFields", managers);
        let found = share::is_anothers(&object(&live).id, &recorded(), &live, &FieldManagers::of(&live), OURS);
        assert_eq!(found, is_anothers, "{live}");
    }
}
