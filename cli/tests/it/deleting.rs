//! What is pruned, what never is, and what holds a deletion up.

use insta::assert_snapshot;

use crate::support::*;

const HELD: &str = "finalizers: [example.test/hold]";
const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
const VOLUME: &str = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAME},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, storageClassName: $NAME, hostPath: {path: /data}}}";
const SERVICE: &str =
    "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}";

fn stateful_set(when_deleted: &str) -> String {
    deployment("db", "db:1").replace("Deployment", "StatefulSet").replace(
        "replicas: 1,",
        &format!(
            "replicas: 1, persistentVolumeClaimRetentionPolicy: {{whenDeleted: {when_deleted}}}, volumeClaimTemplates: [
    {{metadata: {{name: data}}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}],"
        ),
    )
}

fn owned_by(sandbox: &Sandbox, object: &str, owner: &str) -> String {
    let owner = sandbox.live(owner).unwrap();
    let (version, kind, metadata) = (&owner["apiVersion"], &owner["kind"], &owner["metadata"]);
    let reference =
        format!("apiVersion: {version}, kind: {kind}, name: {}, uid: {}", metadata["name"], metadata["uid"]);
    with_metadata(object, &format!("ownerReferences: [{{{reference}}}]"))
}

fn shown(output: Output) -> String {
    output.normalize(&output.stdout)
}

#[test]
fn a_stateful_set_leaves_its_claims_and_they_guard_the_namespace() {
    let sandbox = Sandbox::new();
    sandbox.apply(&[NAMESPACE, &stateful_set("Retain")]);
    sandbox.apply(&[NAMESPACE]);
    assert!(sandbox.live("pvc/data-db-0").is_some());
    assert_snapshot!(shown(sandbox.stack("destroy --yes").code(1)), @r"
    - delete  Namespace $NAME
        blocked until --allow-delete Namespace/$NAME: it takes storage along: PersistentVolumeClaim $NAME/data-db-0

    Plan: 1 to delete, 1 blocked.
    ");
    sandbox.stack("destroy --yes --allow-delete pvc").success();
}

#[test]
fn a_stateful_set_that_takes_its_claims_along_is_neither_deleted_nor_replaced_unasked() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&stateful_set("Delete")]);
    eventually(|| sandbox.live("pvc/data-db-0").unwrap()["metadata"]["ownerReferences"].is_array());
    assert_snapshot!(shown(sandbox.stack("destroy --yes").code(1)), @r"
    - delete  StatefulSet $NAME/db
        blocked until --allow-delete StatefulSet/$NAME/db: it takes storage along: PersistentVolumeClaim $NAME/data-db-0

    Plan: 1 to delete, 1 blocked.
    ");
    sandbox.declare(&[&stateful_set("Delete").replace("1Gi", "2Gi")]);
    let replaced = sandbox.stack("apply --yes --allow-replace").code(1);
    assert!(replaced.stdout.contains("it takes storage along"), "{replaced}");
    sandbox.stack("destroy --yes --allow-delete pvc/data-db-0").success();
}

#[test]
fn storage_is_guarded_through_any_chain_of_owners() {
    let sandbox = Sandbox::in_namespace();
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NAME}}";
    sandbox.apply(&[&config_map("root", "{}"), &config_map("harmless", "{}"), role]);
    sandbox.kubectl_on("create", &[&owned_by(&sandbox, &config_map("middle", "{}"), "cm/root")]);
    sandbox.kubectl_on(
        "create",
        &[
            &owned_by(&sandbox, CLAIM, "cm/middle"),
            &owned_by(&sandbox, &CLAIM.replace("name: data", "name: other"), "clusterrole/$NAME"),
            &owned_by(&sandbox, VOLUME, "clusterrole/$NAME"),
        ],
    );
    assert_snapshot!(shown(sandbox.stack("destroy --yes").code(1)), @r"
    - delete  ConfigMap $NAME/harmless
    - delete  ConfigMap $NAME/root
        note: the cluster deletes ConfigMap $NAME/middle with it
        blocked until --allow-delete ConfigMap/$NAME/root: it takes storage along: PersistentVolumeClaim $NAME/data
    - delete  ClusterRole $NAME
        blocked until --allow-delete ClusterRole/$NAME: it takes storage along: PersistentVolumeClaim $NAME/other, PersistentVolume $NAME

    Plan: 3 to delete, 2 blocked.
    ");
}

#[test]
fn a_volume_is_deleted_only_with_consent() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[VOLUME]);
    sandbox.stack("destroy --yes --allow-delete pv/another").code(1);
    assert!(!sandbox.is_terminating("pv/$NAME"));
    sandbox.stack("destroy --yes --allow-delete pv/$NAME").success();
    assert!(sandbox.get("pv/$NAME").is_none());
}

#[test]
fn what_the_cluster_and_our_own_objects_made_does_not_guard_a_namespace() {
    let sandbox = Sandbox::new();
    let scratch = "volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce],
      resources: {requests: {storage: 1Gi}}}}}}], containers:";
    let web = deployment("web", "web:1").replace("containers:", scratch);
    sandbox.apply(&[NAMESPACE, &web, SERVICE, &simulated_job("once", "succeed", "")]);
    sandbox.kubectl_on("create", &["{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}}"]);
    eventually(|| !sandbox.kubectl("get pvc -n $NAME -o name").is_empty() && sandbox.live("endpoints/web").is_some());
    sandbox.stack("destroy --yes").success();
    assert!(sandbox.get("namespace/$NAME").is_none());
}

#[test]
fn contents_that_cannot_be_listed_guard_a_namespace_and_a_crd() {
    let sandbox = Sandbox::new();
    sandbox.apply(&[NAMESPACE, WIDGET_CRD]);
    let user = sandbox.user(
        "[{apiGroups: ['', apiextensions.k8s.io], resources: [namespaces, customresourcedefinitions], verbs: ['*']}]",
    );
    let blocked = sandbox.stack(&format!("destroy --yes --kubeconfig {user}")).code(1);
    assert_eq!(blocked.stdout.matches("it may hold objects that cannot be listed").count(), 2, "{blocked}");
}

#[test]
fn a_stranger_that_arrives_after_the_plan_stops_the_deletion() {
    let sandbox = Sandbox::new();
    sandbox.apply(&[NAMESPACE, WIDGET_CRD, &with_metadata(&widget("ours", "{}"), HELD)]);
    let arrive = || {
        eventually(|| sandbox.is_terminating("widgets.$NAME.test/ours"));
        sandbox.kubectl_on("create", &[&widget("theirs", "{}")]);
        sandbox.finalize("widgets.$NAME.test/ours");
    };
    let stopped = sandbox.stack_while("destroy --yes", arrive).code(1);
    assert_eq!(stopped.stdout.matches("not deleted, because by now it holds").count(), 2, "{stopped}");
    assert!(sandbox.live("widgets.$NAME.test/theirs").is_some() && !sandbox.is_terminating("namespace/$NAME"));
}

#[test]
fn an_object_that_is_marked_or_recreated_after_the_plan_stays() {
    let sandbox = Sandbox::in_namespace();
    let first = with_metadata(&annotated(&config_map("first", "{}"), "argocd.argoproj.io/sync-wave: '1'"), HELD);
    sandbox.apply(&[&first, &config_map("marked", "{}"), &config_map("recreated", "{}")]);
    let interfere = || {
        eventually(|| sandbox.is_terminating("cm/first"));
        sandbox.kubectl("annotate cm/marked keelson/keep=true -n $NAME");
        sandbox.kubectl_on("replace --force", &[&config_map("recreated", "{}")]);
        sandbox.finalize("cm/first");
    };
    let stopped = sandbox.stack_while("destroy --yes", interfere).code(1);
    assert!(stopped.stdout.contains("it has been marked keelson/keep since the plan"), "{stopped}");
    assert!(sandbox.live("cm/marked").is_some() && sandbox.live("cm/recreated").is_some());
}

#[test]
fn a_namespace_or_crd_stays_while_the_stack_has_objects_in_it() {
    let sandbox = Sandbox::new();
    sandbox.apply(&[NAMESPACE, WIDGET_CRD, &widget("a", "{}")]);
    assert_snapshot!(shown(sandbox.apply(&[&widget("a", "{}")])), @r"
    < forget  Namespace $NAME
        note: stays in the cluster: it holds objects that stay
    < forget  CustomResourceDefinition widgets.$NAME.test
        note: stays in the cluster: it holds objects that stay

    Plan: 2 to forget, 1 unchanged.
    Done: 2 forgotten.
    Readiness was not checked for 1 custom resource; see `keelson status`.
    ");
    sandbox.assert_converged();
}

#[test]
fn empty_input_deletes_nothing() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("a", "{}")]);
    let omitted = annotated(&config_map("b", "{}"), "config.kubernetes.io/local-config: 'true'");
    for input in ["# nothing", "{apiVersion: v1, kind: List, items: []}", &omitted] {
        sandbox.declare(&[input]);
        sandbox.stack("apply --yes").code(1);
    }
    assert!(sandbox.live("cm/a").is_some());
}

#[test]
fn a_copied_label_or_a_known_name_is_no_reason_to_prune() {
    let sandbox = Sandbox::in_namespace();
    let [stays, recreated, taken, adopted] =
        ["stays", "recreated", "taken", "adopted"].map(|it| config_map(it, "{k: v}"));
    sandbox.apply(&[&stays, &recreated, &taken, &adopted, SERVICE]);
    let labelled = |object: &str, stack: &str| with_metadata(object, &format!("labels: {{keelson/stack: {stack}}}"));
    sandbox.kubectl_on("create", &[&labelled(&config_map("copy", "{}"), "$NAME")]);
    sandbox.kubectl_on("replace --force", &[&labelled(&recreated, "$NAME")]);
    let theirs = labelled(&config_map("taken", "{k: theirs}"), "none");
    sandbox.kubectl_on("apply --server-side --force-conflicts --field-manager other-tool", &[&theirs]);
    sandbox.write("next.yaml", &format!("---\n{adopted}"));
    sandbox.keelson("apply -f next.yaml --stack $NAME-next -n $NAME --yes --adopt").success();
    eventually(|| sandbox.live("endpoints/web").is_some());

    assert_snapshot!(shown(sandbox.apply(&[&stays, SERVICE])), @r"
    < forget  ConfigMap $NAME/adopted
        note: stays in the cluster: it now belongs to the stack $NAME-next
    < forget  ConfigMap $NAME/recreated
        note: stays in the cluster: it now belongs to kubectl-replace
    < forget  ConfigMap $NAME/taken
        note: stays in the cluster: other-tool has taken over all its fields

    Plan: 3 to forget, 2 unchanged.
    Done: 3 forgotten.
    ");
    sandbox.stack("destroy --yes").success();
    let present =
        ["stays", "copy", "recreated", "taken", "adopted"].map(|it| sandbox.live(&format!("cm/{it}")).is_some());
    assert_eq!(present, [false, true, true, true, true]);
}

#[test]
fn a_custom_resource_is_gone_before_its_operator_goes_and_its_finalizer_is_only_named() {
    let sandbox = Sandbox::new();
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NAME}}";
    let held = with_metadata(&widget("a", "{}"), HELD);
    sandbox.apply(&[NAMESPACE, WIDGET_CRD, role, &deployment("operator", "operator:1"), &held]);
    assert_snapshot!(shown(sandbox.stack("destroy --yes --timeout 1s").code(1)), @r"
    - delete  Deployment $NAME/operator
    - delete  ClusterRole $NAME
    - delete  Widget $NAME/a
    - delete  CustomResourceDefinition widgets.$NAME.test
    - delete  Namespace $NAME

    Plan: 5 to delete.
    Not tried:
      delete Deployment $NAME/operator
      delete ClusterRole $NAME
      delete CustomResourceDefinition widgets.$NAME.test
      delete Namespace $NAME
    Failed:
      Widget $NAME/a: not gone after $TIME: held by the finalizer example.test/hold
    Failed: 1 failed, 4 not tried.
    ");
    assert!(sandbox.is_terminating("widgets.$NAME.test/a") && sandbox.live("deploy/operator").is_some());
    sandbox.finalize("widgets.$NAME.test/a");
    sandbox.stack("destroy --yes").success();
    assert!(sandbox.get("namespace/$NAME").is_none());
}

#[test]
fn a_terminating_object_is_created_anew_once_it_is_gone() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("a", "{k: v}")]);
    sandbox.kubectl_on("apply --server-side", &[&with_metadata(&config_map("a", "{}"), HELD)]);
    sandbox.kubectl("delete cm/a -n $NAME --wait=false");
    let old = sandbox.uid_of("cm/a");
    sandbox.stack("drift").code(2);
    assert_snapshot!(shown(sandbox.stack("apply --yes --timeout 1s").code(1)), @r"
    + create  ConfigMap $NAME/a
        note: the old one is being deleted (held by example.test/hold); it is created once that is gone

    Plan: 1 to create.
    Failed:
      ConfigMap $NAME/a: not gone after $TIME: held by the finalizer example.test/hold
    Failed: 1 failed, 0 not tried.
    ");
    sandbox.stack_while("apply --yes", || sandbox.finalize("cm/a")).success();
    assert_ne!(sandbox.uid_of("cm/a"), old);
    sandbox.assert_converged();
}

#[test]
fn a_terminating_namespace_and_crd_are_created_anew_with_their_contents() {
    let sandbox = Sandbox::new();
    sandbox.apply(&[NAMESPACE, WIDGET_CRD, &widget("a", "{}"), &config_map("a", "{}")]);
    sandbox.kubectl_on("create", &[&with_metadata(&widget("held", "{}"), HELD)]);
    sandbox.kubectl("delete namespace/$NAME crd/widgets.$NAME.test --wait=false");
    eventually(|| sandbox.get("namespace/$NAME").unwrap()["status"].to_string().contains("example.test/hold"));
    let stuck = sandbox.stack("apply --yes --timeout 1s").code(1);
    assert!(stuck.stdout.contains("example.test/hold"), "{stuck}");
    sandbox.finalize("widgets.$NAME.test/held");
    sandbox.stack("apply --yes").success();
    assert!(sandbox.live("widgets.$NAME.test/a").is_some() && sandbox.live("cm/a").is_some());
    sandbox.assert_converged();
}

#[test]
fn jobs_that_delete_themselves_are_no_drift_and_run_once() {
    let sandbox = Sandbox::in_namespace();
    let jobs = ["a", "b", "c", "d", "e", "f"].map(|name| simulated_job(name, "succeed", "ttlSecondsAfterFinished: 0,"));
    sandbox.apply(&jobs.each_ref().map(String::as_str));
    eventually(|| sandbox.kubectl("get jobs -n $NAME -o name").is_empty());
    sandbox.assert_converged();
    assert_eq!(sandbox.apply(&[&jobs[0].replace("job:1", "job:2")]).progress("created"), ["Job a"]);
}

#[test]
fn a_job_that_failed_and_deleted_itself_runs_again() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&[&simulated_job("a", "fail", "ttlSecondsAfterFinished: 0,")]);
    for _ in 0..2 {
        let failed = sandbox.stack("apply --yes").code(1);
        assert!(failed.progress("created") == ["Job a"] && failed.stdout.contains("BackoffLimitExceeded"), "{failed}");
        eventually(|| sandbox.live("job/a").is_none());
    }
}

#[test]
fn scaling_down_needs_consent_where_it_deletes_claims() {
    let sandbox = Sandbox::in_namespace();
    let set = |when_scaled: &str, size: &str| {
        stateful_set(&format!("Retain, whenScaled: {when_scaled}")).replace("replicas: 1", size)
    };
    sandbox.apply(&[&set("Delete", "replicas: 3")]);
    for (when_scaled, size, code) in
        [("Retain", "replicas: 1", 0), ("Delete", "replicas: 4", 0), ("Delete", "replicas: 3, ordinals: {start: 1}", 1)]
    {
        sandbox.declare(&[&set(when_scaled, size)]);
        sandbox.stack("plan").code(code);
    }
    sandbox.declare(&[&set("Delete", "replicas: 1")]);
    assert_snapshot!(sandbox.shown("apply --yes", 1), @r"
    ~ update  StatefulSet $NAME/db
        spec.replicas: 3 -> 1
        blocked until --allow-delete PersistentVolumeClaim: its retention policy deletes the claims of the pods that go: data-db-1, data-db-2

    Plan: 1 to update, 1 blocked.
    error: 1 change blocked
    hint: if that is what you want, pass --allow-delete PersistentVolumeClaim
    hint: nothing was written
    ");
    sandbox.stack("plan --allow-delete PersistentVolumeClaim/data-db-1").code(1);
    sandbox.stack("plan --allow-delete PersistentVolumeClaim/data-db-1,PersistentVolumeClaim/data-db-2").success();
    sandbox.converge("--allow-delete PersistentVolumeClaim");
    eventually(|| sandbox.live("pvc/data-db-2").is_none());
    assert!(sandbox.live("pvc/data-db-0").is_some());
}

#[test]
fn a_rollback_does_not_scale_claims_away() {
    let sandbox = Sandbox::in_namespace();
    let set = stateful_set("Retain, whenScaled: Delete");
    sandbox.apply(&[&set]);
    let failing = simulated_job("check", "fail", "");
    sandbox.declare(&[&set.replace("replicas: 1", "replicas: 2"), &failing]);
    let output = sandbox.stack("apply --yes --rollback-on-failure").code(1);
    assert!(output.stdout.contains("deletes the claims of the pods that go: data-db-1"), "{output}");
    assert_eq!(sandbox.field("sts/db", "/spec/replicas"), 2);
}
