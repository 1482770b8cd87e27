//! Refusals that another change of the same plan lifts.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use insta::assert_snapshot;

use crate::support::*;

#[test]
fn a_claim_grows_in_place_once_its_class_allows_that() {
    let sandbox = Sandbox::in_namespace();
    let class = |entries: &str| {
        object("storage.k8s.io/v1 StorageClass", "$NAME", &format!("provisioner: none.test, {entries}"))
    };
    let claim = |size: &str| {
        let spec = "storageClassName: $NAME, accessModes: [ReadWriteOnce]";
        object(
            "PersistentVolumeClaim",
            "data",
            &format!("spec: {{{spec}, resources: {{requests: {{storage: {size}}}}}}}"),
        )
    };
    let volume = "spec: {storageClassName: $NAME, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: none.test, volumeHandle: a}}";
    sandbox.kubectl_on("create", &[&object("PersistentVolume", "$NAME", volume)]);
    sandbox.apply(&[&claim("1Gi"), &class("")]);
    eventually(|| sandbox.field("pvc/data", "/status/phase") == "Bound");
    let uid = sandbox.field("pvc/data", "/metadata/uid");
    sandbox.declare(&[&claim("2Gi"), &class("allowVolumeExpansion: true")]);
    assert_snapshot!(sandbox.shown("plan", 0), @r#"
    ~ update  StorageClass $NAME
        allowVolumeExpansion: (absent) -> true
    ~ update  PersistentVolumeClaim $NAME/data  (deferred)
        spec.resources.requests.storage: "1Gi" -> "2Gi"

    1 deferred: waits for StorageClass $NAME
    Plan: 2 to update, 1 deferred.
    "#);
    sandbox.converge("--allow-replace --allow-delete PersistentVolumeClaim");
    assert_eq!(sandbox.field("pvc/data", "/metadata/uid"), uid);
}

fn exposed(name: &str, node_port: &str) -> String {
    object("Service", name, &format!("spec: {{type: NodePort, ports: [{{port: 80, {node_port}}}]}}"))
}

/// Applies a Service, and returns the entry that claims its node port.
fn with_node_port(sandbox: &Sandbox, name: &str) -> String {
    sandbox.apply(&[&exposed(name, "")]);
    format!("nodePort: {}", sandbox.field(&format!("svc/{name}"), "/spec/ports/0/nodePort"))
}

#[test]
fn a_renamed_service_gets_its_node_port_after_a_consented_outage() {
    let sandbox = Sandbox::in_namespace();
    let port = with_node_port(&sandbox, "old");
    sandbox.declare(&[&exposed("new", &port)]);
    assert_snapshot!(sandbox.shown("apply --yes", 1), @r"
    - delete  Service $NAME/old
        note: deleted first, to free its node port for Service $NAME/new
        blocked until --allow-delete Service/$NAME/old: it is gone before its successor exists, which is an outage
    + create  Service $NAME/new  (deferred)

    1 deferred: waits for Service $NAME/old
    Plan: 1 to create, 1 to delete, 1 deferred, 1 blocked.
    error: 1 change blocked
    hint: to leave an object in the cluster, run `keelson state forget Service/$NAME/old`
    hint: if that is what you want, pass --allow-delete Service/$NAME/old
    hint: nothing was written
    ");

    // Nothing makes way for an object that has another fault.
    sandbox.declare(&[&exposed("new", &format!("{port}, protocol: NONE"))]);
    let refused = sandbox.shown("apply --yes --allow-delete Service/old", 1);
    assert!(refused.contains("protocol: Unsupported value") && sandbox.live("svc/old").is_some(), "{refused}");

    sandbox.declare(&[&exposed("new", &port)]);
    sandbox.stack("plan --read-only --allow-delete Service/old --out plan.json").success();
    sandbox.keelson("apply plan.json --yes").success();
    assert!(sandbox.live("svc/old").is_none());
    sandbox.assert_converged();
}

#[test]
fn a_renamed_service_gets_its_address_although_no_dry_run_minds_it() {
    let sandbox = Sandbox::in_namespace();
    let service = |name, address: &str| object("Service", name, &format!("spec: {{{address} ports: [{{port: 80}}]}}"));
    sandbox.apply(&[&service("old", "")]);
    let address = sandbox.field("svc/old", "/spec/clusterIP");
    sandbox.declare(&[&service("new", &format!("clusterIP: {address},"))]);
    assert!(sandbox.shown("plan", 1).contains("deleted first, to free its cluster IP for Service $NAME/new"));
    sandbox.converge("--allow-delete Service/old");
    assert_eq!(sandbox.field("svc/new", "/spec/clusterIP"), address);
}

#[test]
fn a_node_port_moves_between_services_that_stay() {
    let sandbox = Sandbox::in_namespace();
    let port = with_node_port(&sandbox, "b");
    let internal = |name| object("Service", name, "spec: {ports: [{port: 80}]}");
    sandbox.apply(&[&internal("a"), &exposed("b", &port)]);
    sandbox.declare(&[&exposed("a", &port), &internal("b")]);
    sandbox.converge("");
}

#[test]
fn a_host_moves_between_ingresses_under_a_webhook_that_allows_it_once() {
    let sandbox = Sandbox::in_namespace();
    let ingress = |name, host: &str| {
        object("networking.k8s.io/v1 Ingress", name, &format!("spec: {{rules: [{{host: {host}}}]}}"))
    };
    let hosts = Arc::new(Mutex::new(HashMap::new()));
    let webhook = Webhook::up(move |request| {
        let (mut hosts, name) = (hosts.lock().unwrap(), request["name"].to_string());
        let host = request["object"]["spec"]["rules"][0]["host"].clone();
        if !host.is_null() && hosts.iter().any(|(other, taken)| *other != name && *taken == host) {
            return Admission::Deny("that host is taken".into());
        }
        if request["dryRun"] != true {
            hosts.insert(name, host);
        }
        Admission::Allow
    });
    sandbox.kubectl_on("create", &[&webhook.configuration("Validating", "ingresses")]);
    webhook.await_in_force(&sandbox, &ingress("probe", "probe.test"));
    sandbox.apply(&[&ingress("a", "a.test"), &ingress("b", "shop.test")]);
    sandbox.declare(&[&ingress("a", "shop.test"), &ingress("b", "b.test")]);
    assert_snapshot!(sandbox.shown("plan", 0), @r#"
    ~ update  Ingress $NAME/b
        spec.rules[0].host: "shop.test" -> "b.test"
    ~ update  Ingress $NAME/a  (deferred)
        spec.rules[0].host: "a.test" -> "shop.test"

    1 deferred: waits for Ingress $NAME/b
    Plan: 2 to update, 1 deferred.
    "#);
    sandbox.converge("");

    sandbox.declare(&[&ingress("a", "b.test"), &ingress("b", "shop.test")]);
    assert!(sandbox.shown("apply --yes --allow-replace", 1).contains("free the host in an apply of its own"));

    sandbox.declare(&[&ingress("renamed", "shop.test"), &ingress("b", "b.test")]);
    assert!(sandbox.shown("plan", 1).contains("blocked until --allow-delete Ingress/$NAME/a"));
    sandbox.converge("--allow-replace");
}

#[test]
fn a_quota_that_the_plan_raises_or_makes_room_in_refuses_nothing() {
    let sandbox = Sandbox::in_namespace();
    let quota = |count| object("ResourceQuota", "few", &format!("spec: {{hard: {{secrets: {count}}}}}"));
    let secret = |name| object("Secret", name, "type: Opaque");
    let await_usage = |count: &str| eventually(|| sandbox.field("quota/few", "/status/used/secrets") == count);
    sandbox.apply(&[&secret("a")]);
    sandbox.apply(&[&secret("a"), &quota(1)]);
    await_usage("1");
    sandbox.declare(&[&secret("a"), &secret("b"), &quota(2)]);
    assert!(sandbox.shown("plan", 0).contains("1 deferred: waits for ResourceQuota $NAME/few"));
    sandbox.converge("");
    await_usage("2");
    sandbox.declare(&[&secret("a"), &secret("c"), &quota(2)]);
    assert!(sandbox.shown("plan", 1).contains("deleted first, to free its place in the quota for Secret $NAME/c"));
    sandbox.converge("--allow-delete Secret/b");
}

#[test]
fn a_policy_that_the_plan_relaxes_or_deletes_refuses_nothing() {
    if TestCluster::shared().lacks_admission_policies() {
        return;
    }
    let sandbox = Sandbox::in_namespace();
    let policy = |allowed: &str| {
        let spec = format!(
            "spec: {{matchConstraints: {{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NAME}}}},
              resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}}]}},
            validations: [{{expression: \"object.data.k in {allowed}\"}}]}}"
        );
        object("admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy", "$NAME", &spec)
    };
    let binding = "spec: {policyName: $NAME, validationActions: [Deny]}";
    let binding = object("admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding", "$NAME", binding);
    let settings = |value: &str| config_map("settings", &format!("{{k: {value}}}"));
    sandbox.apply(&[&settings("a"), &policy("['a']"), &binding]);
    eventually(|| {
        sandbox.try_kubectl(r#"patch cm/settings -n $NAME --dry-run=server -p '{"data": {"k": "z"}}'"#).code != 0
    });

    sandbox.declare(&[&settings("b"), &policy("['a', 'b']"), &binding]);
    assert!(sandbox.shown("plan", 0).contains("1 deferred: waits for ValidatingAdmissionPolicy $NAME"));
    sandbox.converge("");
    sandbox.declare(&[&settings("c")]);
    assert!(sandbox.shown("plan", 0).contains("deleted first, since it refuses ConfigMap $NAME/settings"));
    sandbox.converge("");
}

#[test]
fn the_denial_of_a_webhook_that_the_plan_deletes_is_no_reason_to_replace() {
    let sandbox = Sandbox::in_namespace();
    let webhook = Webhook::up(|request| match request["operation"] == "UPDATE" {
        true => Admission::Deny("frozen".into()),
        false => Admission::Allow,
    });
    sandbox.apply(&[&config_map("settings", "{k: a}"), &webhook.configuration("Validating", "configmaps")]);
    webhook.await_in_force(&sandbox, &config_map("probe", "{}"));
    let uid = sandbox.field("cm/settings", "/metadata/uid");
    sandbox.declare(&[&config_map("settings", "{k: b}")]);
    sandbox.converge("--allow-replace");
    assert_eq!(sandbox.field("cm/settings", "/metadata/uid"), uid);
}
