//! When an apply counts an object as ready, and what it says when one is not.

use crate::support::*;

fn workload(kind: &str, image: &str, spec: &str) -> String {
    let replicas = if kind == "DaemonSet" { "" } else { "replicas: 1," };
    deployment("web", image).replace("Deployment", kind).replace("replicas: 1,", &format!("{replicas} {spec}"))
}

fn await_broken_pod(sandbox: &Sandbox) {
    eventually(|| sandbox.kubectl("get pods -n $NAME -o json").contains("ImagePullBackOff"));
}

#[track_caller]
fn assert_fails_with(sandbox: &Sandbox, line: &str, reasons: &[&str]) {
    let failed = sandbox.stack(line).code(1);
    assert!(reasons.iter().all(|reason| failed.stdout.contains(reason)), "{failed}");
}

/// Neither the apply that breaks it nor the next one succeeds.
fn broken_rollout(kind: &str, spec: &str) -> Sandbox {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&workload(kind, "web:1", spec)]);
    sandbox.declare(&[&workload(kind, "broken:1", spec)]);
    sandbox.stack("apply --yes --timeout 2s").code(1);
    await_broken_pod(&sandbox);
    assert_fails_with(&sandbox, "apply --yes --timeout 1s", &["; pod web-", "ImagePullBackOff"]);
    sandbox.declare(&[&workload(kind, "web:2", spec)]);
    sandbox
}

#[test]
fn a_broken_deployment_fails_although_its_old_pod_is_available() {
    broken_rollout("Deployment", "").stack("apply --yes").success();
}

#[test]
fn a_broken_daemon_set_fails_although_its_old_pod_is_available() {
    let surge = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},";
    broken_rollout("DaemonSet", surge).stack("apply --yes").success();
}

#[test]
fn a_broken_stateful_set_names_the_pod_that_outlives_the_fix() {
    let sandbox = broken_rollout("StatefulSet", "");
    assert_fails_with(&sandbox, "apply --yes --timeout 2s", &["; pod web-0", "ImagePullBackOff"]);
    // kubectl can mistake the successor for the pod that it has deleted, and then waits for ever.
    sandbox.kubectl("delete pod/web-0 -n $NAME --wait=false");
    sandbox.stack("apply --yes").success();
}

#[test]
fn every_other_kind_that_runs_pods_is_awaited() {
    let sandbox = Sandbox::in_namespace();
    let controller = deployment("controller", "broken:1")
        .replace("apps/v1, kind: Deployment", "v1, kind: ReplicationController")
        .replace("{matchLabels: {app: controller}}", "{app: controller}");
    eventually(|| sandbox.live("sa/default").is_some());
    sandbox.declare(&[
        &workload("ReplicaSet", "broken:1", ""),
        &controller,
        &simulated_job("job", "keep-running", ""),
        "{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: main, image: 'broken:1'}]}}",
    ]);
    let mut failed = sandbox.stack("apply --yes --timeout 2s").code(1).progress("failed");
    failed.sort();
    assert_eq!(failed, ["Job job", "Pod pod", "ReplicaSet web", "ReplicationController controller"]);
}

#[test]
fn a_passed_progress_deadline_fails_the_rollout_but_not_its_fix() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&[&workload("Deployment", "broken:1", "progressDeadlineSeconds: 1,")]);
    assert_fails_with(&sandbox, "apply --yes", &["its progress deadline passed"]);
    sandbox.apply(&[&workload("Deployment", "web:1", "")]);
}

#[test]
fn a_rollout_that_was_not_awaited_is_awaited_by_the_next_apply() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&[&deployment("web", "broken:1")]);
    sandbox.stack("apply --yes --no-wait").success();
    await_broken_pod(&sandbox);
    assert_fails_with(&sandbox, "apply --yes --timeout 1s", &["ImagePullBackOff"]);
}

#[test]
fn a_workload_that_gets_no_pods_says_why() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&[&deployment("web", "web:1").replace("containers:", "serviceAccountName: missing, containers:")]);
    sandbox.stack("apply --yes --no-wait").success();
    eventually(|| sandbox.live("deploy/web").unwrap().to_string().contains("ReplicaFailure"));
    assert_fails_with(&sandbox, "apply --yes --timeout 1s", &[r#"serviceaccount "missing" not found"#]);
}

#[test]
fn a_rollout_that_is_held_back_on_purpose_counts_as_done() {
    let sandbox = Sandbox::in_namespace();
    let apply = |image, paused| {
        let named = |name, object: String| object.replace(": web}", &format!(": {name}}}"));
        let on_delete = "updateStrategy: {type: OnDelete},";
        sandbox.apply(&[
            &named("paused", workload("Deployment", image, &format!("paused: {paused},"))),
            &named("set", workload("StatefulSet", image, on_delete)),
            &named("daemon", workload("DaemonSet", image, on_delete)),
            &named("canary", workload("StatefulSet", image, "updateStrategy: {rollingUpdate: {partition: 1}},")),
            &simulated_job("suspended", "fail", "suspend: true,"),
        ])
    };
    apply("web:1", false);
    apply("broken:1", true);
    sandbox.assert_converged();
}

#[test]
fn claims_and_addresses_are_awaited_only_by_what_asks_for_them() {
    let sandbox = Sandbox::in_namespace();
    let objects = [
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NAME}, provisioner: example.test/none,
          volumeBindingMode: WaitForFirstConsumer}",
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
          spec: {storageClassName: $NAME, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}",
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
          spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}",
        &deployment("web", "web:1")
            .replace("containers:", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers:"),
    ];
    sandbox.apply(&objects);
    sandbox.assert_converged();

    let after = annotated(&config_map("after", "{}"), "config.kubernetes.io/depends-on: /namespaces/$NAME/Service/web");
    sandbox.declare(&[&objects[..], &[&after]].concat());
    assert_fails_with(&sandbox, "apply --yes --timeout 2s", &["it has no address yet"]);
    let address = r#"{"status": {"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}}"#;
    sandbox.kubectl(&format!("patch service/web -n $NAME --subresource status --type merge -p '{address}'"));
    sandbox.stack("apply --yes").success();
}

#[test]
fn a_custom_resource_is_awaited_by_the_users_own_rule() {
    let sandbox = Sandbox::in_namespace();
    let crd = WIDGET_CRD.replace("storage: true,", "storage: true, subresources: {status: {}},");
    let report = |name: &str, status: &str| {
        let patch = format!(r#"--subresource status --type merge -p '{{"status": {status}}}'"#);
        sandbox.kubectl(&format!("patch widgets.$NAME.test/{name} -n $NAME {patch}"));
    };
    let unchecked = sandbox.apply(&[&crd, &widget("plain", "{}")]);
    assert!(unchecked.stdout.contains("Readiness was not checked for 1 custom resource"), "{unchecked}");

    let declare = |spec| {
        sandbox.declare(&[
            &crd,
            &annotated(&widget("a", spec), "keelson/ready: condition=Synced"),
            &annotated(&widget("b", "{}"), "keelson/ready: status.phase=Running"),
        ]);
    };
    declare("{size: 1}");
    let reasons = ["it has no Synced condition yet", "status.phase is not Running yet"];
    assert_fails_with(&sandbox, "apply --yes --timeout 1s", &reasons);
    let operate = || {
        report("a", r#"{"conditions": [{"type": "Synced", "status": "True", "observedGeneration": 1}]}"#);
        report("b", r#"{"phase": "Running"}"#);
    };
    sandbox.stack_while("apply --yes", operate).success();

    declare("{size: 2}");
    assert_fails_with(&sandbox, "apply --yes --timeout 1s", &["its Synced condition predates this change"]);
    report("a", r#"{"conditions": [{"type": "Stalled", "status": "True", "message": "no such size"}]}"#);
    assert_fails_with(&sandbox, "apply --yes", &["no such size"]);
}
