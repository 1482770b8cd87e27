//! Whose field is it: ours, a person's, or a controller's?

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

fn patch(sandbox: &Sandbox, manager: &str, what: &str, patch: &str) {
    sandbox.kubectl(&format!("patch {what} -n $NAME --field-manager {manager} --type merge -p '{patch}'"));
}

fn autoscaler(kind: &str, name: &str) -> String {
    let target = format!("{{apiVersion: apps/v1, kind: {kind}, name: {name}}}");
    let spec = format!("spec: {{scaleTargetRef: {target}, minReplicas: 3, maxReplicas: 5}}");
    object("autoscaling/v2 HorizontalPodAutoscaler", name, &spec)
}

fn await_replicas(sandbox: &Sandbox, what: &str, replicas: u64) {
    eventually(|| sandbox.field(what, "/spec/replicas") == replicas);
}

#[test]
fn a_hand_edit_is_put_back_but_a_controllers_needs_force() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[
        &config_map("by-hand", "{a: ours}"),
        &config_map("by-robot", "{a: ours}"),
        &deployment("web", "web:1"),
    ]);
    patch(&sandbox, "kubectl-edit", "cm/by-hand", r#"{"data": {"a": "theirs"}}"#);
    patch(&sandbox, "robot", "cm/by-robot", r#"{"data": {"a": "theirs", "b": "added"}}"#);
    sandbox.kubectl("scale deploy/web -n $NAME --replicas 2");
    assert_snapshot!(sandbox.shown("drift", 2), @r#"
    ~ modified ConfigMap $NAME/by-hand
        data.a: expected "ours", actual "theirs"  (by kubectl-edit)
    ~ modified ConfigMap $NAME/by-robot
        data.a: expected "ours", actual "theirs"  (by robot)
    ~ modified Deployment $NAME/web
        spec.replicas: expected 1, actual 2  (by kubectl)

    Drift: 3 modified, 0 objects in sync.
    "#);
    assert_snapshot!(sandbox.shown("plan", 1), @r#"
    ~ update  ConfigMap $NAME/by-hand
        data.a: "theirs" -> "ours"  (set by kubectl-edit)
    ~ update  ConfigMap $NAME/by-robot
        data.a: "theirs" -> "ours"  (set by robot)
        blocked until --force-conflicts: data.a is managed by robot
    ~ update  Deployment $NAME/web
        spec.replicas: 2 -> 1  (set by kubectl)

    Plan: 3 to update, 1 blocked.
    error: 1 change blocked
    hint: to leave a field to its manager, name it in the annotation keelson/ignore
    hint: if that is what you want, pass --force-conflicts=ConfigMap/$NAME/by-robot
    "#);
    sandbox.stack("apply --yes").code(1);
    assert_eq!(sandbox.field("cm/by-hand", "/data/a"), "theirs");
    sandbox.converge("--force-conflicts");
    assert_eq!(sandbox.field("cm/by-robot", "/data"), json!({"a": "ours", "b": "added"}));
}

#[test]
fn a_manager_that_sends_the_same_values_is_no_conflict() {
    let sandbox = Sandbox::in_namespace();
    let pod = container(
        "resources: {limits: {cpu: 1000m}}, env: [{name: A, value: ''}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
    );
    let nightly = |spec| workload("CronJob", "nightly", spec, &pod);
    sandbox.apply(&[&nightly("")]);
    sandbox.kubectl_on("apply --server-side --force-conflicts --field-manager twin", &[&nightly("")]);
    sandbox.assert_converged();
    sandbox.declare(&[&nightly("suspend: true,")]);
    assert_snapshot!(sandbox.shown("plan", 0), @r"
    ~ update  CronJob $NAME/nightly
        spec.suspend: false -> true

    Plan: 1 to update.
    ");
    sandbox.converge("");
}

#[test]
fn fields_added_by_hand_are_drift_and_stay_until_they_are_pruned() {
    let sandbox = Sandbox::in_namespace();
    sandbox.install_typed_widgets();
    sandbox.apply(&[
        &workload("DaemonSet", "agent", "", &container("")),
        &config_map("settings", "{a: a}"),
        &object("Secret", "db", "stringData: {a: first-value}"),
        &widget("one", "{keyed: [{id: x}], nested: {}}"),
    ]);
    sandbox.kubectl("set env ds/agent -n $NAME DEBUG=1");
    sandbox.kubectl("set serviceaccount ds/agent -n $NAME default");
    sandbox.kubectl("rollout restart ds/agent -n $NAME");
    sandbox.kubectl("annotate cm/settings -n $NAME why=because");
    patch(&sandbox, "k9s", "cm/settings", r#"{"data": {"b": "b"}}"#);
    patch(&sandbox, "robot", "cm/settings", r#"{"data": {"c": "c"}}"#);
    patch(&sandbox, "kubectl-edit", "secret/db", r#"{"stringData": {"b": "second-value"}}"#);
    let items = r#"{"spec": {"map": {"a": "a"}, "nested": {"inner": {"a": "a"}}, "set": ["a"], "keyed": [{"id": "x"}, {"id": "z"}]}}"#;
    patch(&sandbox, "kubectl-edit", "widgets.$NAME.test/one", items);
    assert_snapshot!(sandbox.shown("drift", 2), @r#"
    ~ modified ConfigMap $NAME/settings
        data.b: expected (absent), actual "b"  (by k9s)
        metadata.annotations.why: expected (absent), actual "because"  (by kubectl-annotate)
    ~ modified Secret $NAME/db
        data.b: expected (absent), actual (sensitive)  (by kubectl-edit)
    ~ modified DaemonSet $NAME/agent
        spec.template.spec.containers[name=main].env[name=DEBUG]: expected (absent), actual {"name":"DEBUG","value":"1"}  (by kubectl-set)
        spec.template.spec.serviceAccountName: expected (absent), actual "default"  (by kubectl-set)
    ~ modified Widget $NAME/one
        spec.keyed[id=z,zone=a]: expected (absent), actual {"id":"z","weight":1,"zone":"a"}  (by kubectl-edit)
        spec.map.a: expected (absent), actual "a"  (by kubectl-edit)
        spec.nested.inner.a: expected (absent), actual "a"  (by kubectl-edit)
        spec.set[=a]: expected (absent), actual "a"  (by kubectl-edit)

    Drift: 4 modified, 0 objects in sync.
    "#);
    assert_snapshot!(sandbox.shown("plan --detailed-exitcode", 0), @r"
      note    DaemonSet $NAME/agent: spec.template.spec.containers[name=main].env[name=DEBUG] was added by kubectl-set, and stays unless fields are pruned
      note    DaemonSet $NAME/agent: spec.template.spec.serviceAccountName was added by kubectl-set, and stays unless fields are pruned
      note    ConfigMap $NAME/settings: data.b was added by k9s, and stays unless fields are pruned
      note    ConfigMap $NAME/settings: metadata.annotations.why was added by kubectl-annotate, and stays unless fields are pruned
      note    Secret $NAME/db: data.b was added by kubectl-edit, and stays unless fields are pruned
      note    Widget $NAME/one: spec.keyed[id=z,zone=a] was added by kubectl-edit, and stays unless fields are pruned
      note    Widget $NAME/one: spec.map.a was added by kubectl-edit, and stays unless fields are pruned
      note    Widget $NAME/one: spec.nested.inner.a was added by kubectl-edit, and stays unless fields are pruned
      note    Widget $NAME/one: spec.set[=a] was added by kubectl-edit, and stays unless fields are pruned

    No changes: 4 objects up to date.
    ");
    assert_snapshot!(sandbox.shown("plan --prune-fields", 0), @r#"
    ~ update  DaemonSet $NAME/agent
        spec.template.spec.containers[name=main].env[name=DEBUG]: {"name":"DEBUG","value":"1"} -> (absent)  (set by kubectl-set)
        spec.template.spec.serviceAccountName: "default" -> (absent)  (set by kubectl-set)
    ~ update  ConfigMap $NAME/settings
        data.b: "b" -> (absent)  (set by k9s)
        metadata.annotations.why: "because" -> (absent)  (set by kubectl-annotate)
    ~ update  Secret $NAME/db
        data.b: (sensitive) -> (absent)  (set by kubectl-edit)
    ~ update  Widget $NAME/one
        spec.keyed[id=z,zone=a]: {"id":"z","weight":1,"zone":"a"} -> (absent)  (set by kubectl-edit)
        spec.map.a: "a" -> (absent)  (set by kubectl-edit)
        spec.nested.inner.a: "a" -> (absent)  (set by kubectl-edit)
        spec.set[=a]: "a" -> (absent)  (set by kubectl-edit)

    Plan: 4 to update.
    "#);
    sandbox.converge("--prune-fields");
    assert_eq!(sandbox.field("cm/settings", "/data"), json!({"a": "a", "c": "c"}));
    assert_eq!(sandbox.field("secret/db", "/data/b"), json!(null));
    assert_eq!(
        sandbox.field("widgets.$NAME.test/one", "/spec"),
        json!({"keyed": [{"id": "x", "zone": "a", "weight": 1}], "nested": {}, "mode": "auto", "optional": "set"})
    );
    let template = sandbox.field("ds/agent", "/spec/template").to_string();
    assert!(template.contains("restartedAt") && !template.contains("DEBUG") && !template.contains("serviceAccount"));
}

#[test]
fn a_default_that_excludes_the_new_value_is_dropped_in_place() {
    let sandbox = Sandbox::in_namespace();
    let declare = |strategy: &str, update: &str, volume: &str| {
        sandbox.declare(&[
            &workload("Deployment", "web", strategy, &container("")),
            &workload("StatefulSet", "db", update, &container("")),
            &workload("CronJob", "nightly", "", &format!("{} volumes: [{{name: v, {volume}}}],", container(""))),
        ]);
    };
    declare("", "", "");
    sandbox.stack("apply --yes").success();
    let before = sandbox.declared_objects();
    declare("strategy: {type: Recreate},", "updateStrategy: {type: OnDelete},", "configMap: {name: settings}");
    assert_snapshot!(sandbox.shown("plan", 0), @r#"
    ~ update  Deployment $NAME/web
        spec.strategy.rollingUpdate.maxSurge: "25%" -> (absent)
        spec.strategy.rollingUpdate.maxUnavailable: "25%" -> (absent)
        spec.strategy.type: "RollingUpdate" -> "Recreate"
    ~ update  StatefulSet $NAME/db
        spec.updateStrategy.rollingUpdate.partition: 0 -> (absent)
        spec.updateStrategy.type: "RollingUpdate" -> "OnDelete"
    ~ update  CronJob $NAME/nightly
        spec.jobTemplate.spec.template.spec.volumes[name=v].configMap.defaultMode: (absent) -> 420
        spec.jobTemplate.spec.template.spec.volumes[name=v].configMap.name: (absent) -> "settings"
        spec.jobTemplate.spec.template.spec.volumes[name=v].emptyDir: {} -> (absent)

    Plan: 3 to update.
    "#);
    sandbox.converge("");
    for (name, object) in sandbox.declared_objects() {
        assert_eq!(object["metadata"]["uid"], before[&name]["metadata"]["uid"], "{name}");
    }
}

#[test]
fn a_hand_edit_that_stands_in_the_way_is_named_and_removed_with_consent() {
    let sandbox = Sandbox::in_namespace();
    sandbox.install_typed_widgets();
    let env = container("env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]");
    sandbox.apply(&[
        &object("Service", "web", "spec: {ports: [{name: h, port: 80}]}"),
        &workload("CronJob", "nightly", "", &env),
        &widget("one", "{source: {git: here}}"),
    ]);
    patch(&sandbox, "kubectl-edit", "svc/web", r#"{"spec": {"ports": [{"name": "h", "port": 81}]}}"#);
    sandbox.kubectl("set env cronjob/nightly -n $NAME A=literal");
    patch(&sandbox, "kubectl-edit", "widgets.$NAME.test/one", r#"{"spec": {"source": {"git": null, "oci": "there"}}}"#);
    sandbox.stack("drift").code(2);
    assert_snapshot!(sandbox.shown("plan --allow-replace", 1), @r#"
    ~ update  Service $NAME/web
        spec.ports[port=81,protocol=TCP]: {"name":"h","protocol":"TCP","port":81,"targetPort":81} -> (absent)  (set by kubectl-edit)
        spec.ports[port=80,protocol=TCP]: (absent) -> {"name":"h","protocol":"TCP","port":80,"targetPort":80}
        blocked until --prune-fields: spec.ports[port=81,protocol=TCP], added by kubectl-edit, stands in the way
    ~ update  CronJob $NAME/nightly
        spec.jobTemplate.spec.template.spec.containers[name=main].env[name=A].value: "literal" -> (absent)  (set by kubectl-set)
        spec.jobTemplate.spec.template.spec.containers[name=main].env[name=A].valueFrom.fieldRef.apiVersion: (absent) -> "v1"
        spec.jobTemplate.spec.template.spec.containers[name=main].env[name=A].valueFrom.fieldRef.fieldPath: (absent) -> "metadata.name"
        blocked until --prune-fields: spec.jobTemplate.spec.template.spec.containers[name=main].env[name=A].value, added by kubectl-set, stands in the way
    ~ update  Widget $NAME/one
        spec.source.git: (absent) -> "here"
        spec.source.oci: "there" -> (absent)  (set by kubectl-edit)
        blocked until --prune-fields: spec.source.oci, added by kubectl-edit, stands in the way

    Plan: 3 to update, 3 blocked.
    error: 3 changes blocked
    hint: to keep what was added by hand, make the manifest agree with it
    hint: if that is what you want, pass --prune-fields=CronJob/$NAME/nightly --prune-fields=Service/$NAME/web --prune-fields=Widget/$NAME/one
    "#);
    sandbox.converge("--prune-fields");
    assert_eq!(
        sandbox.field("svc/web", "/spec/ports"),
        json!([{"name": "h", "port": 80, "protocol": "TCP", "targetPort": 80}])
    );
}

#[test]
fn replicas_are_left_to_the_stacks_autoscaler_for_as_long_as_it_is_declared() {
    let sandbox = Sandbox::in_namespace();
    let db = |spec| workload("StatefulSet", "db", spec, &container(""));
    sandbox.apply(&[&deployment("web", "web:1"), &db("replicas: 3,")]);

    // Nothing has scaled `db`, so the stack is still the only owner of the line that it drops.
    let scalers = [autoscaler("Deployment", "web"), autoscaler("StatefulSet", "db")];
    sandbox.apply(&[&deployment("web", "web:1"), &db(""), &scalers[0], &scalers[1]]);
    assert_eq!(sandbox.field("sts/db", "/metadata/generation"), 1);
    await_replicas(&sandbox, "deploy/web", 3);
    sandbox.assert_converged();

    sandbox.declare(&[&deployment("web", "web:2"), &db(""), &scalers[0], &scalers[1]]);
    assert_snapshot!(sandbox.shown("plan", 0), @r#"
    ~ update  Deployment $NAME/web
        spec.template.spec.containers[name=main].image: "web:1" -> "web:2"

    Plan: 1 to update, 3 unchanged.
    "#);
    sandbox.converge("");

    sandbox.declare(&[&deployment("web", "web:2"), &db(""), &scalers[1]]);
    assert_snapshot!(sandbox.shown("plan", 0), @r"
    - delete  HorizontalPodAutoscaler $NAME/web
    ~ update  Deployment $NAME/web
        spec.replicas: 3 -> 1  (set by kube-controller-manager)

    Plan: 1 to update, 1 to delete, 2 unchanged.
    ");
    sandbox.converge("");
    assert_eq!(sandbox.field("deploy/web", "/spec/replicas"), 1);
}

#[test]
fn replicas_are_left_to_an_outside_autoscaler_for_as_long_as_it_exists() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&deployment("web", "web:1")]);
    sandbox.kubectl_on("create", &[&autoscaler("Deployment", "web")]);
    await_replicas(&sandbox, "deploy/web", 3);
    sandbox.assert_converged();
    sandbox.declare(&[&deployment("web", "web:2")]);
    assert_snapshot!(sandbox.shown("plan", 0), @r#"
    ~ update  Deployment $NAME/web
        spec.template.spec.containers[name=main].image: "web:1" -> "web:2"

    Plan: 1 to update.
    "#);
    sandbox.converge("");

    sandbox.kubectl("delete hpa/web -n $NAME");
    assert_snapshot!(sandbox.shown("drift", 2), @r"
    ~ modified Deployment $NAME/web
        spec.replicas: expected 1, actual 3  (by kube-controller-manager)

    Drift: 1 modified, 0 objects in sync.
    ");
    assert_snapshot!(sandbox.shown("plan", 1), @r"
    ~ update  Deployment $NAME/web
        spec.replicas: 3 -> 1  (set by kube-controller-manager)
        blocked until --force-conflicts: spec.replicas is managed by kube-controller-manager

    Plan: 1 to update, 1 blocked.
    error: 1 change blocked
    hint: to leave a field to its manager, name it in the annotation keelson/ignore
    hint: if that is what you want, pass --force-conflicts=Deployment/$NAME/web
    ");
    sandbox.converge("--force-conflicts");
}

#[test]
fn an_ignored_field_is_neither_drift_nor_written() {
    let sandbox = Sandbox::in_namespace();
    sandbox.install_typed_widgets();
    let ignoring = |paths: &str, manifest: String| {
        with_metadata(&manifest, &format!("annotations: {{keelson/ignore: '{paths}'}}"))
    };
    let declare = |value: &str| {
        sandbox.declare(&[
            &ignoring(
                "data.theirs, data.untouched",
                config_map("settings", &format!("{{theirs: a, untouched: {value}, ours: {value}}}")),
            ),
            &ignoring(
                "spec.template.spec.containers[*].image",
                workload("DaemonSet", "agent", "", &container(&format!("args: [{value}]"))),
            ),
            &ignoring("spec.atomic[*].weight", widget("one", &format!("{{atomic: [{{id: {value}, weight: 2}}]}}"))),
        ]);
    };
    declare("old");
    sandbox.stack("apply --yes").success();
    patch(&sandbox, "robot", "cm/settings", r#"{"data": {"theirs": "b"}}"#);
    sandbox.kubectl("set image ds/agent -n $NAME main=web:2");
    patch(&sandbox, "kubectl-edit", "widgets.$NAME.test/one", r#"{"spec": {"atomic": [{"id": "old", "weight": 7}]}}"#);
    sandbox.assert_converged();
    declare("new");
    assert_snapshot!(sandbox.shown("plan --prune-fields", 0), @r#"
    ~ update  ConfigMap $NAME/settings
        data.ours: "old" -> "new"
    ~ update  DaemonSet $NAME/agent
        spec.template.spec.containers[name=main].args: ["old"] -> ["new"]
    ~ update  Widget $NAME/one
        spec.atomic[0].id: "old" -> "new"  (set by kubectl-edit)

    Plan: 3 to update.
    "#);
    sandbox.converge("--prune-fields");
    assert_eq!(sandbox.field("cm/settings", "/data"), json!({"theirs": "b", "untouched": "old", "ours": "new"}));
    assert_eq!(sandbox.field("ds/agent", "/spec/template/spec/containers/0/image"), "web:2");
    assert_eq!(sandbox.field("widgets.$NAME.test/one", "/spec/atomic"), json!([{"id": "new", "weight": 7}]));
}

#[test]
fn what_a_controller_fills_in_is_left_to_it() {
    let sandbox = Sandbox::in_namespace();
    let role = |name, entries| object("rbac.authorization.k8s.io/v1 ClusterRole", name, entries);
    let objects = [
        object("Secret", "token", "data: {k: ''}"),
        object("ServiceAccount", "robot", "imagePullSecrets: []"),
        object(
            "PersistentVolumeClaim",
            "data",
            "spec: {volumeName: '', storageClassName: $NAME, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
        ),
        // It has no rules, so it is never called.
        object(
            "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration",
            "$NAME",
            "webhooks: [{name: a.$NAME.test, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {name: none, namespace: $NAME}}}]",
        ),
        role("$NAME-all", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: $NAME}}]}, rules: []"),
        role("$NAME-part", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]")
            .replace("-part}", "-part, labels: {part: $NAME}}"),
    ];
    sandbox.declare(&refs(&objects));
    sandbox.stack("apply --yes --no-wait").success();
    patch(&sandbox, "robot", "secret/token", r#"{"stringData": {"k": "filled-value"}}"#);
    patch(&sandbox, "robot", "sa/robot", r#"{"imagePullSecrets": [{"name": "registry"}]}"#);
    patch(&sandbox, "robot", "pvc/data", r#"{"spec": {"volumeName": "$NAME"}}"#);
    let bundle = r#"[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": "LS0tLS1CRUdJTg=="}]"#;
    sandbox.kubectl(&format!(
        "patch validatingwebhookconfiguration $NAME --field-manager robot --type json -p '{bundle}'"
    ));
    eventually(|| sandbox.field("clusterrole/$NAME-all", "/rules").is_array());
    sandbox.assert_converged();

    let before = sandbox.declared_objects();
    sandbox.declare(&refs(&objects.map(|it| with_metadata(&it, "annotations: {edition: second}"))));
    sandbox.converge("--no-wait --force-conflicts --allow-replace");
    for (name, object) in sandbox.declared_objects() {
        assert_eq!(object["metadata"]["annotations"]["edition"], "second");
        for part in ["data", "imagePullSecrets", "spec", "webhooks", "rules"] {
            assert_eq!(object[part], before[&name][part], "{name}");
        }
    }
}

#[test]
fn a_field_that_may_not_be_pruned_is_no_reason_to_replace_the_object() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("settings", "{a: a}")]);
    patch(&sandbox, "kubectl-edit", "cm/settings", r#"{"data": {"b": "b"}}"#);
    let webhook = Webhook::up(|request| match ["oldObject", "object"].map(|it| request[it]["data"]["b"].is_null()) {
        [false, true] => Admission::Deny("b has to stay".into()),
        _ => Admission::Allow,
    });
    sandbox.kubectl_on("create", &[&webhook.configuration("Validating", "configmaps")]);
    webhook.await_in_force(&sandbox, &config_map("probe", "{}"));
    assert_snapshot!(sandbox.shown("plan --prune-fields --allow-replace", 1), @r#"
    Plan: 1 in error.
    error: app.yaml:2: ConfigMap $NAME/settings: admission webhook "hook.$NAME.test" denied the request: b has to stay
    "#);
}
