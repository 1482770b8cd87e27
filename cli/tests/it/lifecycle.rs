//! Plan, apply, drift and destroy, as a user sees them.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

#[test]
fn the_shop_applies_in_one_command_and_is_destroyed_in_one() {
    let sandbox = Sandbox::new();
    let shop = |line: &str| {
        sandbox.keelson(&format!("{line} '{}/../plans/shop' --local --state shop.json", env!("CARGO_MANIFEST_DIR")))
    };
    assert_snapshot!(shop("plan"), @r#"
    exit code: 0
    --- stdout
    Component base:
    + create  Namespace shop
    + create  Catalog shop/chandlery  (deferred)

    Component worker:
    + create  ServiceAccount shop/worker  (deferred)
    + create  Role shop/read-catalogs  (deferred)
        allows get, list, watch on catalogs in shop.example.com
    + create  RoleBinding shop/worker  (deferred)
        grants Role read-catalogs to ServiceAccount shop/worker
    + create  Secret shop/db  (deferred)
    + create  Deployment shop/worker  (deferred)
        image: "busybox:1.37"

    Component web:
    + create  ConfigMap shop/web  (deferred)
    + create  Deployment shop/web  (deferred)
        image: "nginx:1.27"
    + create  Service shop/web  (deferred)

    Component base:
    + create  CustomResourceDefinition catalogs.shop.example.com

    1 deferred: waits for CustomResourceDefinition catalogs.shop.example.com
    8 deferred: waits for Namespace shop
    Plan: 11 to create, 9 deferred.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);
    shop("apply --yes").success();
    assert_eq!(sandbox.get("deploy/web -n shop").unwrap()["status"]["availableReplicas"], 2);
    assert_snapshot!(shop("plan --detailed-exitcode"), @r"
    exit code: 0
    --- stdout
    No changes: 11 objects up to date.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
    shop("destroy --yes").success();
    assert_eq!((sandbox.get("namespace/shop"), sandbox.get("crd/catalogs.shop.example.com")), (None, None));
}

#[test]
fn a_plan_shows_changed_fields_and_the_apply_prunes_what_left_the_files() {
    let sandbox = Sandbox::in_namespace();
    let secret = |value| {
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {{user: me, password: {value}}}}}")
    };
    let settings = |colour| config_map("settings", &format!(r#"{{app.ini: "a=1\nb=2\ncolour={colour}\n"}}"#));
    sandbox.apply(&[&deployment("web", "web:1"), &settings("red"), &secret("first-secret"), &config_map("old", "{}")]);
    sandbox.declare(&[
        &deployment("web", "web:2"),
        &settings("blue"),
        &secret("second-secret"),
        &config_map("new", "{}"),
    ]);
    assert_snapshot!(sandbox.stack("plan --detailed-exitcode"), @r#"
    exit code: 2
    --- stdout
    - delete  ConfigMap $NAME/old
    ~ update  Deployment $NAME/web
        spec.template.spec.containers[name=main].image: "web:1" -> "web:2"
    ~ update  ConfigMap $NAME/settings
        data["app.ini"]:
            a=1
            b=2
          - colour=red
          + colour=blue
    ~ update  Secret $NAME/db
        data.password: (sensitive) -> (sensitive)
    + create  ConfigMap $NAME/new

    Plan: 1 to create, 3 to update, 1 to delete.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);

    let plan = sandbox.stack("plan -o json").success().json();
    assert_eq!((&plan["formatVersion"], &plan["stack"]), (&json!(1), &json!(sandbox.name)));
    assert_eq!(
        plan["changes"][0],
        json!({"id": {"group": "apps", "kind": "Deployment", "namespace": sandbox.name, "name": "web"},
               "action": "update", "check": "server",
               "fields": [{"path": "spec.template.spec.containers[name=main].image", "before": "web:1", "after": "web:2"}]})
    );
    sandbox.stack("apply --yes").success();
    assert!(sandbox.live("cm/old").is_none() && sandbox.live("cm/new").is_some());
    sandbox.assert_converged();
}

#[test]
fn drift_names_field_values_and_manager_with_read_rights_alone() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&deployment("web", "web:1"), &config_map("a", "{}"), &config_map("b", "{k: v}")]);
    let drift = format!("drift --kubeconfig {}", sandbox.user(READ_ONLY));
    sandbox.declare(&[&deployment("web", "web:1"), &config_map("a", "{}"), &config_map("b", "{k: edited}")]);
    sandbox.stack(&drift).success();
    sandbox.kubectl("scale deploy/web --replicas 3 -n $NAME");
    sandbox.kubectl("delete cm/a -n $NAME");
    assert_snapshot!(sandbox.stack(&drift), @r"
    exit code: 2
    --- stdout
    - deleted  ConfigMap $NAME/a
    ~ modified Deployment $NAME/web
        spec.replicas: expected 1, actual 3  (by kubectl)

    Drift: 1 modified, 1 deleted, 1 object in sync.
    The files have edits that are not applied yet, which is no drift: ConfigMap $NAME/b.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
}

#[test]
fn without_a_state_drift_compares_the_files_and_destroy_deletes_nothing() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&deployment("web", "web:1")]);
    std::fs::remove_dir_all(sandbox.path(".keelson")).unwrap();
    assert_snapshot!(sandbox.stack("drift"), @r"
    exit code: 0
    --- stdout
    No drift: 1 object in sync.
    There is no state, so the cluster was compared with the files.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
    sandbox.kubectl("scale deploy/web --replicas 3 -n $NAME");
    assert_eq!(sandbox.stack("drift -o json").code(2).json()["drift"][0]["fields"][0]["path"], "spec.replicas");
    sandbox.stack("destroy --yes").code(1);
    assert!(sandbox.live("deploy/web").is_some());
}

#[test]
fn an_apply_without_changes_leaves_objects_and_state_alone() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&deployment("web", "web:1"), &config_map("a", "{k: v}")]);
    let before = (sandbox.read(sandbox.state_file()), sandbox.live("cm/a"));
    sandbox.stack("apply --yes").success();
    assert_eq!((sandbox.read(sandbox.state_file()), sandbox.live("cm/a")), before);
}

#[test]
fn without_a_terminal_or_yes_nothing_is_written() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&[&config_map("a", "{}")]);
    assert_snapshot!(sandbox.stack("apply"), @r"
    exit code: 1
    --- stdout
    + create  ConfigMap $NAME/a

    Plan: 1 to create.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: there is no terminal to confirm on; nothing was written
    hint: pass --yes
    ");
    assert!(sandbox.live("cm/a").is_none());
}

#[test]
fn every_mistake_is_found_before_any_write_even_in_a_namespace_that_does_not_exist_yet() {
    let sandbox = Sandbox::new();
    let typo = deployment("typo", "web:1").replace("replicas", "replica");
    let port =
        "{apiVersion: v1, kind: Service, metadata: {name: port}, spec: {ports: [{port: 70000, targetPort: 80}]}}";
    sandbox.declare(&[NAMESPACE, &typo, port, &widget("unknown", "{}")]);
    assert_snapshot!(sandbox.stack("apply --yes"), @r#"
    exit code: 1
    --- stdout
    + create  Namespace $NAME

    Plan: 1 to create, 3 in error.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: app.yaml:4: Deployment $NAME/typo: failed to create typed patch object ($NAME/typo; apps/v1, Kind=Deployment): .spec.replica: field not declared in schema
    error: app.yaml:7: Service $NAME/port: Service "port" is invalid: spec.ports[0].port: Invalid value: 70000: must be between 1 and 65535, inclusive
    error: app.yaml:9: Widget unknown: the cluster has no kind Widget in $NAME.test/v1
      help: check the spelling, add its CRD to the stack, or make it depend on whatever installs that
    hint: nothing was written
    "#);
    assert!(sandbox.get("namespace/$NAME").is_none());
}

#[test]
fn a_missing_namespace_is_created_on_request_and_then_belongs_to_the_stack() {
    let sandbox = Sandbox::new();
    sandbox.declare(&[&config_map("a", "{}")]);
    assert_snapshot!(sandbox.stack("plan"), @r"
    exit code: 1
    --- stdout
    + create  Namespace $NAME
        blocked until --create-namespace: the stack has objects in it, but does not declare it
    + create  ConfigMap $NAME/a  (deferred)

    1 deferred: waits for Namespace $NAME
    Plan: 2 to create, 1 deferred, 1 blocked.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: 1 change blocked
    hint: if that is what you want, pass --create-namespace
    ");
    sandbox.stack("apply --yes --create-namespace").success();
    sandbox.assert_converged();
    sandbox.keelson("destroy --stack $NAME --yes").success();
    assert!(sandbox.get("namespace/$NAME").is_none());
}

#[test]
fn a_failed_wait_names_the_pod_stops_only_its_dependents_and_prunes_nothing() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("old", "{}")]);
    let after = "{apiVersion: v1, kind: ConfigMap, metadata: {name: after,
      annotations: {config.kubernetes.io/depends-on: apps/namespaces/$NAME/Deployment/web}}}";
    sandbox.declare(&[&deployment("web", "broken:1"), after, &config_map("beside", "{}")]);
    let failed = sandbox.stack("apply --yes --timeout 6s").code(1);
    assert!(failed.stdout.contains("; pod web-") && failed.stdout.contains("ImagePullBackOff"), "{failed}");
    let present = |name| sandbox.live(&format!("cm/{name}")).is_some();
    assert_eq!(["after", "beside", "old"].map(present), [false, true, true]);

    sandbox.apply(&[&deployment("web", "web:1"), after, &config_map("beside", "{}")]);
    assert_eq!(["after", "beside", "old"].map(present), [true, true, false]);
}

#[test]
fn an_object_of_someone_else_is_blocked_until_adopted() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl("create cm theirs --from-literal k=theirs -n $NAME");
    sandbox.declare(&[&config_map("theirs", "{k: ours}"), &config_map("new", "{}")]);
    assert_snapshot!(sandbox.stack("apply --yes"), @r#"
    exit code: 1
    --- stdout
    > adopt   ConfigMap $NAME/theirs
        data.k: "theirs" -> "ours"
        metadata.labels["keelson/stack"]: (absent) -> "$NAME"
        blocked until --adopt: it exists and belongs to kubectl-create
    + create  ConfigMap $NAME/new

    Plan: 1 to create, 1 to adopt, 1 blocked.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: 1 change blocked
    hint: if that is what you want, pass --adopt=ConfigMap/$NAME/theirs
    hint: nothing was written
    "#);
    assert_eq!(sandbox.live("cm/theirs").unwrap()["data"]["k"], "theirs");
    assert!(sandbox.live("cm/new").is_none());
    sandbox.stack("apply --yes --adopt").success();
    assert_eq!(sandbox.live("cm/theirs").unwrap()["data"]["k"], "ours");
    sandbox.assert_converged();
}

#[test]
fn deleting_storage_or_other_peoples_objects_takes_consent_by_name() {
    let sandbox = Sandbox::new();
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    sandbox.apply(&[NAMESPACE, WIDGET_CRD, &widget("ours", "{}"), claim, &deployment("web", "web:1")]);
    sandbox.kubectl_on("create", &[&widget("theirs", "{}")]);
    assert_snapshot!(sandbox.stack("destroy --yes"), @r"
    exit code: 1
    --- stdout
    - delete  PersistentVolumeClaim $NAME/data
        blocked until --allow-delete PersistentVolumeClaim/$NAME/data: deleting it can destroy the data on the volume
    - delete  Deployment $NAME/web
    - delete  Widget $NAME/ours
    - delete  CustomResourceDefinition widgets.$NAME.test
        blocked until --allow-delete CustomResourceDefinition/widgets.$NAME.test: it holds objects that are not this stack's: Widget $NAME/theirs
    - delete  Namespace $NAME
        blocked until --allow-delete Namespace/$NAME: it takes storage along: PersistentVolumeClaim $NAME/data; it holds objects that are not this stack's: Widget $NAME/theirs

    Plan: 5 to delete, 3 blocked.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: 3 changes blocked
    hint: to leave an object in the cluster, run `keelson state forget PersistentVolumeClaim/$NAME/data`
    hint: if that is what you want, pass --allow-delete CustomResourceDefinition/widgets.$NAME.test --allow-delete Namespace/$NAME --allow-delete PersistentVolumeClaim/$NAME/data
    hint: nothing was written
    ");
    assert!(sandbox.live("deploy/web").is_some());
    sandbox.stack("destroy --yes --allow-delete pvc/data --allow-delete Namespace/$NAME --allow-delete crd").success();
    assert!(sandbox.get("namespace/$NAME").is_none());
}
