//! `--rollback-on-failure`, and what a failed apply ends with.

use insta::assert_snapshot;
use serde_json::Value;

use crate::support::*;

const FAILING: &str = "apply --yes --rollback-on-failure --timeout 8s";

/// Its content and who owns which field, without what every write moves.
fn essence(sandbox: &Sandbox, what: &str) -> Value {
    let live = sandbox.live(what).unwrap();
    let entries =
        live["metadata"]["managedFields"].as_array().unwrap().iter().filter(|it| it["subresource"] != "status");
    let mut owners: Vec<_> =
        entries.map(|it| format!("{} {} {}", it["manager"], it["operation"], it["fieldsV1"])).collect();
    owners.sort();
    serde_json::json!([live["metadata"]["uid"], live["metadata"]["labels"], live["spec"], live["data"], owners])
}

#[test]
fn a_rollback_restores_what_was_overwritten_and_deletes_what_was_created() {
    let sandbox = Sandbox::in_namespace();
    let secret = |data| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {data}}}");
    let before = [
        &*deployment("web", "web:1"),
        &config_map("a", "{k: v, gone: x}"),
        &secret("{p: one}"),
        &config_map("old", "{}"),
    ];
    sandbox.apply(&before);
    sandbox.kubectl("create cm theirs --from-literal k=theirs --from-literal extra=1 -n $NAME");
    let essences = || ["deploy/web", "cm/a", "secret/db", "cm/theirs", "cm/old"].map(|what| essence(&sandbox, what));
    let expected = essences();

    sandbox.declare(&[
        &deployment("web", "broken:1"),
        &config_map("a", "{k: changed, new: x}"),
        &secret("{p: two, q: three}"),
        &config_map("theirs", "{k: ours}"),
        "{apiVersion: v1, kind: Namespace, metadata: {name: $NAME-new}}",
        &deployment("new, namespace: $NAME-new", "web:1").replace("app: new, namespace: $NAME-new", "app: new"),
        WIDGET_CRD,
        &widget("one", "{}"),
    ]);
    let failed = sandbox.stack(&format!("{} --adopt", FAILING.replace("8s", "25s"))).code(1);
    assert!(
        failed.stdout.contains("Rollback is armed") && failed.stdout.contains("Failed, and rolled back"),
        "{failed}"
    );
    assert_eq!(essences(), expected);
    assert!(sandbox.get("namespace/$NAME-new").is_none() && sandbox.get("crd/widgets.$NAME.test").is_none());
    sandbox.declare(&before);
    sandbox.assert_converged();
}

#[test]
fn a_replacement_and_a_new_claim_are_not_undone_and_stay_in_the_state() {
    let sandbox = Sandbox::in_namespace();
    let frozen = |value| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: frozen}}, immutable: true, data: {{k: {value}}}}}"
        )
    };
    sandbox.apply(&[&frozen("one")]);
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    sandbox.declare(&[&frozen("two"), claim, &deployment("web", "broken:1")]);
    let failed = sandbox.stack(&format!("{FAILING} --allow-replace")).code(1);
    assert!(
        failed.stdout.contains(&sandbox.expand("The replacement of ConfigMap $NAME/frozen cannot be undone")),
        "{failed}"
    );
    assert_snapshot!(sandbox.stack("state list"), @r"
    exit code: 0
    --- stdout
    ConfigMap $NAME/frozen
    PersistentVolumeClaim $NAME/data
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
}

#[test]
fn a_failed_apply_ends_with_what_was_done_what_failed_and_what_was_not_tried() {
    let sandbox = Sandbox::in_namespace();
    let after =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: after, annotations: {argocd.argoproj.io/sync-wave: '1'}}}";
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {automountServiceAccountToken: false, containers: [{name: main, image: 'broken:1'}]}}";
    eventually(|| sandbox.live("serviceaccount/default").is_some());
    sandbox.declare(&[pod, after]);
    let failed = sandbox.stack("apply --yes --timeout 8s").code(1);
    assert_snapshot!(failed.normalize(&failed.stdout), @r#"
    + create  Pod $NAME/web
        image: "broken:1"
    + create  ConfigMap $NAME/after

    Plan: 2 to create.
    Done:
      created Pod $NAME/web
    Not tried:
      create ConfigMap $NAME/after
    Failed:
      Pod $NAME/web: not ready after $TIME: container main: ImagePullBackOff: Back-off pulling image "broken:1"; last warning: Failed: Failed to pull image "broken:1": not found
    Failed: 1 created, 1 failed, 1 not tried.
    "#);
}
