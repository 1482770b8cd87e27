use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Leaving, ProposedRemovals,
    guard::{Content, Inquiry, Losses, classify, inquiry, objection_to_owner},
    owners::{Owners, Trace},
    scale_down_objection,
};
use crate::{
    cluster::Discovery,
    manifest::Json,
    observe::Observed,
    plan::{Consent, Coverage, Goal, inputs::Inputs, testing::*},
    state::Entry,
};

fn allowing(selectors: &[&str]) -> Consent {
    Consent { allow_delete: selectors.iter().map(|it| it.parse().unwrap()).collect(), ..Consent::default() }
}

/// A stack with nothing in the namespace `ns`.
fn elsewhere() -> Inputs {
    inputs(&[manifest("v1", "Namespace", "other")])
}

/// What becomes of each of `objects`, all of which have `entry`.
fn fates(inputs: &Inputs, entry: &Entry, objects: &[Value]) -> Vec<String> {
    let ids: Vec<_> = objects.iter().map(|live| listed(live).id()).collect();
    let leaving = ids
        .iter()
        .zip(objects)
        .map(|(id, live)| (Leaving { id, entry, manifest: None }, Observed::Present(listed(live))));
    let removals = ProposedRemovals::decide(leaving.collect(), inputs).unwrap().keep_what_is_needed(inputs);
    let fates = removals.decided.into_iter().map(|(removal, change)| match (removal.delete, change) {
        (Some(_), _) => "deleted".into(),
        (None, Some(change)) => change.notes.concat().replace("stays in the cluster: ", ""),
        (None, None) => "not shown".into(),
    });
    fates.collect()
}

#[test]
fn only_what_is_provably_ours_and_unmarked_is_deleted() {
    let (plain, other_uid) = (config_map("1"), entry(json!({"uid": "older"})));
    for (manifest, manager, entry, expected) in [
        (plain.clone(), OURS, recorded(), "deleted"),
        (plain.clone(), OURS, other_uid.clone(), "it is not the object that the state recorded: it has another uid"),
        (plain.clone(), "helm", other_uid, "it now belongs to helm"),
        (plain.clone(), "helm", recorded(), "helm has taken over all its fields"),
        (plain.clone(), "helm", entry(json!({"pending": true})), "not shown"),
        (annotated(plain, "keelson/keep", "true"), OURS, recorded(), "it is marked keelson/keep"),
        (manifest("v1", "Namespace", "kube-public"), OURS, recorded(), "it is part of the cluster; it loses data.a"),
    ] {
        assert_eq!(fates(&elsewhere(), &entry, &[live(manifest, &[(manager, "a")])]), [expected]);
    }
}

#[test]
fn which_keep_markers_count_depends_on_why_the_object_leaves() {
    const ARGO: &str = "argocd.argoproj.io/sync-options";
    let destroy = || Inputs { goal: Goal::Destroy { files: elsewhere().resolved.into() }, ..elsewhere() };
    let undo = || Inputs { coverage: Coverage::Undo(Default::default()), ..destroy() };
    for (inputs, key, value, is_deleted) in [
        (elsewhere(), ARGO, "Prune=false", false),
        (elsewhere(), ARGO, "Delete=false", true),
        (destroy(), ARGO, "Prune=false", true),
        (destroy(), ARGO, "Delete=false", false),
        (destroy(), "keelson/keep", "true", false),
        (undo(), "keelson/keep", "true", true),
    ] {
        let live = live(annotated(config_map("1"), key, value), &[(OURS, "a")]);
        assert_eq!(fates(&inputs, &recorded(), &[live]) == ["deleted"], is_deleted, "{key}: {value}");
    }
}

#[test]
fn a_namespace_stays_for_what_stays_in_it() {
    const STAYS: &str = "it holds objects that stay";
    let kept = annotated(config_map("1"), "keelson/keep", "true");
    for (inputs, content, expected) in [
        (elsewhere(), config_map("1"), "deleted"),
        (elsewhere(), kept, STAYS),
        (inputs(&[manifest("v1", "ServiceAccount", "declared")]), config_map("1"), STAYS),
        (Inputs { state_namespace: Some("ns".into()), ..elsewhere() }, config_map("1"), STAYS),
    ] {
        let objects = [manifest("v1", "Namespace", "ns"), content].map(|it| live(it, &[(OURS, "a")]));
        assert_eq!(fates(&inputs, &recorded(), &objects)[0], expected);
    }
}

#[test]
fn the_guard_reads_only_what_the_deletion_could_take_along() {
    let claim = manifest("v1", "PersistentVolumeClaim", "data");
    let crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com");
    let established = with(crd.clone(), "status.conditions", json!([{"type": "Established", "status": "True"}]));
    let contents = |namespace: &str, unlisted: &[&str]| Inquiry::Contents {
        kinds: Vec::new(),
        namespace: namespace.into(),
        unlisted: unlisted.iter().map(ToString::to_string).collect(),
    };
    for (doomed, consent, expected) in [
        (claim.clone(), allowing(&[]), Inquiry::Decided(Some("deleting it can destroy the data on the volume".into()))),
        (claim, allowing(&["PersistentVolumeClaim/data"]), Inquiry::Decided(None)),
        (config_map("1"), allowing(&[]), Inquiry::OwnedStorage),
        (manifest("v1", "Namespace", "ns"), allowing(&[]), contents("ns", &[])),
        (crd, allowing(&[]), contents("", &[])),
        (established, allowing(&[]), contents("", &["widgets.example.com (no version is served)"])),
    ] {
        assert_eq!(inquiry(&listed(&doomed), &consent, &Discovery::default(), &HashSet::new()).unwrap(), expected);
    }
}

#[test]
fn a_crd_that_is_newer_than_discovery_is_listed_by_a_version_that_it_serves() {
    let crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com");
    let versions = json!([{"name": "v1", "served": false}, {"name": "v2", "served": true}]);
    let spec = json!({"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions});
    let crd = with(with(crd, "spec", spec), "status.conditions", json!([{"type": "Established", "status": "True"}]));
    let asked = inquiry(&listed(&crd), &allowing(&[]), &Discovery::default(), &HashSet::new()).unwrap();
    let Inquiry::Contents { kinds, unlisted, .. } = asked else { panic!("{asked:?}") };
    assert_eq!(Vec::from_iter(kinds.iter().map(|it| it.api_version())), ["example.com/v2"]);
    assert_eq!(unlisted, [""; 0]);
}

#[test]
fn storage_is_a_loss_even_if_it_is_ours() {
    let ours = HashSet::from(["u1".to_owned()]);
    let claim = manifest("v1", "PersistentVolumeClaim", "data");
    let of_a_pod = json!([{"kind": "Pod", "controller": true}]);
    for (object, expected) in [
        (live(claim.clone(), &[]), Content::Storage),
        (with(claim.clone(), "metadata.deletionTimestamp", "2026-01-01T00:00:00Z".into()), Content::NoLoss),
        (with(claim, "metadata.ownerReferences", of_a_pod), Content::DependsOnOwners),
        (live(config_map("1"), &[]), Content::NoLoss),
        (config_map("1"), Content::DependsOnOwners),
        (manifest("v1", "ServiceAccount", "default"), Content::NoLoss),
        (annotated(manifest("v1", "Secret", "token"), "kubernetes.io/service-account.uid", "u1"), Content::NoLoss),
    ] {
        assert_eq!(classify(&listed(&object).id(), &object, &ours), expected, "{object}");
    }
}

#[test]
fn an_object_is_someone_elses_if_any_chain_of_owners_ends_outside_the_stack() {
    let owned_by = |uids: &[&str]| {
        with(config_map("1"), "metadata.ownerReferences", uids.iter().map(|uid| json!({"uid": uid})).collect())
    };
    let mut owners = Owners::default();
    owners.record("our child", Some(&owned_by(&["ours"])));
    owners.record("foreign", Some(&owned_by(&[])));
    owners.record("its own owner", Some(&owned_by(&["its own owner"])));
    owners.record("child of unread", Some(&owned_by(&["unread"])));
    owners.record("gone", None);
    owners.record_unreadable("forbidden");
    for (uids, expected) in [
        (&[][..], "foreign"),
        (&["our child"], "no loss"),
        (&["gone"], "no loss"),
        (&["its own owner"], "no loss"),
        (&["ours", "foreign"], "foreign"),
        (&["forbidden"], "foreign"),
        (&["child of unread"], "read unread"),
    ] {
        let found = match owners.trace(&owned_by(uids), &HashSet::from(["ours".to_owned()])) {
            Trace::Done(ancestry) => if ancestry.has_foreign_root { "foreign" } else { "no loss" }.to_owned(),
            Trace::Read(owner) => format!("read {}", owner.text("uid")),
        };
        assert_eq!(found, expected, "{uids:?}");
    }
}

#[test]
fn an_objection_names_the_losses_that_consent_does_not_cover() {
    let [claim, foreign] =
        [manifest("v1", "PersistentVolumeClaim", "data"), config_map("1")].map(|it| listed(&it).id());
    let losses = || Losses { storage: vec![claim.clone()], foreign: vec![foreign.clone()], unlisted: Vec::new() };
    for (allowed, expected) in [
        (&["ConfigMap"][..], Some("it takes storage along: PersistentVolumeClaim ns/data")),
        (&["PersistentVolumeClaim"], Some("it holds objects that are not this stack's: ConfigMap ns/settings")),
        (&["ConfigMap", "PersistentVolumeClaim/data"], None),
    ] {
        assert_eq!(losses().objection(&allowing(allowed)).as_deref(), expected);
    }
}

fn stateful_set(start: u64, replicas: u64, policy: &str) -> Value {
    let spec = json!({
        "replicas": replicas,
        "ordinals": {"start": start},
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy, "whenDeleted": policy},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
    });
    with(manifest("apps/v1", "StatefulSet", "db"), "spec", spec)
}

#[test]
fn a_stateful_set_that_deletes_its_claims_is_guarded_before_it_has_any() {
    for (policy, allowed, is_blocked) in
        [("Delete", &[][..], true), ("Delete", &["PersistentVolumeClaim"], false), ("Retain", &[], false)]
    {
        let objection = objection_to_owner(&listed(&stateful_set(0, 1, policy)), Vec::new(), &allowing(allowed));
        assert_eq!(objection.unwrap().is_some(), is_blocked, "{policy} {allowed:?}");
    }
}

#[test]
fn a_scale_down_is_blocked_for_the_claims_that_it_deletes() {
    let live = stateful_set(0, 3, "Retain");
    for (after, allowed, expected) in [
        (stateful_set(0, 1, "Delete"), &[][..], Some("data-db-1, data-db-2")),
        (stateful_set(1, 3, "Delete"), &[], Some("data-db-0")),
        (stateful_set(0, 1, "Delete"), &["PersistentVolumeClaim/data-db-2"], Some("data-db-1")),
        (stateful_set(0, 1, "Delete"), &["PersistentVolumeClaim"], None),
        (stateful_set(0, 1, "Retain"), &[], None),
        (stateful_set(0, 4, "Delete"), &[], None),
    ] {
        let objection = scale_down_objection(&listed(&live).id(), &live, &after, &allowing(allowed));
        assert_eq!(objection.as_deref().and_then(|it| Some(it.split_once(": ")?.1)), expected, "{after}");
    }
}
