//! Objects that need one another within a run, and servers that are not there when they are needed.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

/// The CRD of `Widget`. Each version is given as its name, flags and the properties of its `spec`.
fn crd(versions: &[(&str, &str, &str)]) -> String {
    let version = |(name, flags, properties): &(&str, &str, &str)| {
        format!(
            "{{name: {name}, {flags}, schema: {{openAPIV3Schema: {{type: object,
      properties: {{spec: {{type: object, properties: {{{properties}}}}}}}}}}}}}"
        )
    };
    format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: widgets.$NAME.test}},
  spec: {{group: $NAME.test, scope: Namespaced, names: {{kind: Widget, plural: widgets}}, versions: [{}]}}}}",
        versions.iter().map(version).collect::<Vec<_>>().join(", ")
    )
}

const STORED: &str = "served: true, storage: true";
const SERVED: &str = "served: true, storage: false";
const UNSERVED: &str = "served: false, storage: false";
const SIZE: &str = "size: {type: integer}";

fn widget_v2(name: &str, spec: &str) -> String {
    widget(name, spec).replace("/v1", "/v2")
}

fn await_serving(sandbox: &Sandbox, version: &str, is_served: bool) {
    let wanted = sandbox.expand(&format!("$NAME.test/{version}"));
    eventually(|| {
        sandbox.kubectl("api-versions").contains(&wanted) == is_served
            && (sandbox.try_kubectl(&format!("get --raw /apis/{wanted}/widgets")).code == 0) == is_served
    });
}

fn pod(name: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{{spec}, containers: [{{name: main, image: 'web:1'}}]}}}}"
    )
}

fn account(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}}}}}")
}

#[test]
fn a_crd_changes_together_with_its_objects() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&widget("old", "{size: 1}"), &crd(&[("v1", STORED, "size: {type: integer, maximum: 1}")])]);
    sandbox.declare(&[
        &widget("old", "{size: 2}"),
        &widget("new", "{colour: red}"),
        &crd(&[("v1", STORED, "size: {type: integer}, colour: {type: string}")]),
    ]);
    assert_snapshot!(sandbox.stack("plan"), @r"
    exit code: 0
    --- stdout
    ~ update  Widget $NAME/old  (deferred)
        spec.size: 1 -> 2
    + create  Widget $NAME/new  (deferred)
    ~ update  CustomResourceDefinition widgets.$NAME.test
        v1: loosens spec.size (maximum 1 -> none)
        v1: adds spec.colour

    2 deferred: waits for CustomResourceDefinition widgets.$NAME.test
    Some changes are summed up; --verbose shows every field of every object.
    Plan: 1 to create, 2 to update, 2 deferred.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
    sandbox.stack("apply --yes").success();
    assert_eq!(sandbox.live("widgets.$NAME.test/new").unwrap()["spec"], json!({"colour": "red"}));
    sandbox.assert_converged();
}

#[test]
fn a_crd_whose_names_clash_fails_and_can_be_removed_again() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("create", &[WIDGET_CRD]);
    await_serving(&sandbox, "v1", true);
    sandbox.kubectl_on("create", &[&widget("theirs", "{}")]);
    sandbox.declare(&[&WIDGET_CRD.replace("widgets", "gadgets"), &widget("ours", "{}")]);
    for _ in 0..2 {
        let failed = sandbox.stack("apply --yes").code(1);
        assert!(failed.stdout.contains("NamesAccepted=False") && failed.stdout.contains("1 not tried"), "{failed}");
    }
    sandbox.stack("destroy --yes").success();
    assert!(sandbox.get("crd/gadgets.$NAME.test").is_none() && sandbox.live("widgets.$NAME.test/theirs").is_some());
}

#[test]
fn a_tenant_binds_a_role_that_is_new() {
    let sandbox = Sandbox::in_namespace();
    let rules = "[{apiGroups: ['', rbac.authorization.k8s.io], resources: [roles, rolebindings, serviceaccounts],
      verbs: [get, list, watch, create, patch, delete]}]";
    let tenant = sandbox.user_in("$NAME", rules);
    sandbox.declare(&[
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: app}]}",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
          rules: [{apiGroups: [''], resources: [serviceaccounts], verbs: [get]}]}",
        &account("app"),
    ]);
    assert_snapshot!(sandbox.stack(&format!("plan --kubeconfig {tenant}")), @r"
    exit code: 0
    --- stdout
    + create  Role $NAME/reader
        allows get on serviceaccounts
    + create  ServiceAccount $NAME/app
    + create  RoleBinding $NAME/reader  (deferred)
        grants Role reader to ServiceAccount $NAME/app

    1 deferred: waits for Role $NAME/reader
    Plan: 3 to create, 1 deferred.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
    for line in ["apply --yes", "plan --detailed-exitcode", "destroy --yes"] {
        sandbox.stack(&format!("{line} --kubeconfig {tenant}")).success();
    }
    assert!(sandbox.live("role/reader").is_none());
}

#[test]
fn pods_and_token_secrets_wait_for_their_account_and_class() {
    let sandbox = Sandbox::in_namespace();
    eventually(|| sandbox.live("sa/default").is_some());
    sandbox.declare(&[
        &pod("with-account", "serviceAccountName: app"),
        &pod("with-class", "priorityClassName: $NAME"),
        "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
          metadata: {name: token, annotations: {kubernetes.io/service-account.name: app}}}",
        &account("app"),
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NAME}, value: 1}",
    ]);
    assert_snapshot!(sandbox.stack("plan"), @r#"
    exit code: 0
    --- stdout
    + create  ServiceAccount $NAME/app
    + create  Pod $NAME/with-account  (deferred)
        image: "web:1"
    + create  Secret $NAME/token
    + create  PriorityClass $NAME
    + create  Pod $NAME/with-class  (deferred)
        image: "web:1"

    1 deferred: waits for ServiceAccount $NAME/app
    1 deferred: waits for PriorityClass $NAME
    Plan: 5 to create, 2 deferred.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);
    sandbox.stack("apply --yes").success();
    eventually(|| sandbox.live("secret/token").unwrap()["data"]["token"].is_string());
    sandbox.assert_converged();
}

#[test]
fn a_refusal_is_not_excused_by_a_dependency_that_cannot_be_its_cause() {
    let sandbox = Sandbox::in_namespace();
    let pod = pod("web", "serviceAccountName: missing, volumes: [{name: settings, configMap: {name: settings}}]");
    sandbox.declare(&[&pod, &config_map("settings", "{}")]);
    let plan = sandbox.stack("plan").code(1);
    assert!(plan.stderr.contains(r#"serviceaccount "missing" not found"#), "{plan}");
}

/// A stack of a webhook configuration and two ConfigMaps that it intercepts, whose webhook has then gone down.
fn with_dead_webhook(kind: &str) -> (Sandbox, Webhook) {
    let (sandbox, webhook) = (Sandbox::in_namespace(), Webhook::up(|_| Admission::Allow));
    sandbox.apply(&[&webhook.configuration(kind, "configmaps"), &config_map("a", "{k: old}"), &config_map("b", "{}")]);
    webhook.await_in_force(&sandbox, &config_map("probe", "{}"));
    webhook.go_down();
    (sandbox, webhook)
}

#[test]
fn a_plan_says_what_a_dead_webhook_kept_it_from_checking() {
    let (sandbox, webhook) = with_dead_webhook("Validating");
    let configuration = webhook.configuration("Validating", "configmaps");
    sandbox.declare(&[&configuration, &config_map("a", "{k: new}"), &config_map("b", "{}"), &config_map("c", "{}")]);
    let plan = sandbox.stack("plan").success();
    assert_snapshot!(plan.normalize(&plan.stdout), @r#"
    ~ update  ConfigMap $NAME/a  (unchecked: a webhook is down)
        data.k: "old" -> "new"
    + create  ConfigMap $NAME/c  (unchecked: a webhook is down)

    Plan: 1 to create, 1 to update, 2 unchanged.
    "#);
    assert!(plan.stderr.contains("not checked by the server") && plan.stderr.contains("failed calling webhook"));
    sandbox.stack("drift").success();
    let failed = sandbox.stack("apply --yes --timeout 1s").code(1);
    assert!(failed.stdout.contains("failed calling webhook"), "{failed}");
}

#[test]
fn the_plan_that_repairs_a_dead_webhook_can_be_applied() {
    let (sandbox, _dead) = with_dead_webhook("Validating");
    let successor = Webhook::up(|_| Admission::Allow);
    sandbox.apply(&[&successor.configuration("Validating", "configmaps"), &config_map("a", "{k: new}")]);
    assert!(sandbox.live("cm/b").is_none());
    sandbox.assert_converged();
}

#[test]
fn the_plan_that_removes_a_dead_webhook_can_be_applied() {
    let (sandbox, _dead) = with_dead_webhook("Mutating");
    sandbox.declare(&[&config_map("a", "{k: new}"), &config_map("c", "{}")]);
    let applied = sandbox.stack("apply --yes --timeout 20s").success();
    assert_eq!(applied.progress("deleted"), ["MutatingWebhookConfiguration $NAME", "ConfigMap b"]);
    sandbox.assert_converged();
}

#[test]
fn a_rollback_says_that_it_cannot_bring_back_a_dead_webhook() {
    let (sandbox, _dead) = with_dead_webhook("Validating");
    sandbox.declare(&[&config_map("a", "{k: new}"), &simulated_job("check", "fail", "")]);
    let failed = sandbox.stack("apply --yes --rollback-on-failure").code(1);
    assert!(failed.stdout.contains("its webhook was down, and a deletion cannot be undone"), "{failed}");
    assert_eq!(sandbox.live("cm/a").unwrap()["data"]["k"], "old");
}

#[test]
fn a_stack_with_a_dead_webhook_can_be_destroyed() {
    let (sandbox, _dead) = with_dead_webhook("Validating");
    sandbox.stack("destroy --yes --timeout 20s").success();
    assert!(sandbox.live("cm/a").is_none() && sandbox.get("validatingwebhookconfiguration/$NAME").is_none());
}

#[test]
fn a_webhook_that_locks_out_its_own_backend_can_be_repaired() {
    let sandbox = Sandbox::in_namespace();
    // On the local cluster a Service has no endpoints, so this webhook never answers.
    let configuration = |policy: &str| {
        format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: $NAME}},
  webhooks: [{{name: hook.$NAME.test, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: {policy},
    clientConfig: {{service: {{namespace: $NAME, name: hook}}}}, namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NAME}}}},
    rules: [{{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}}]}}]}}"
        )
    };
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443}]}}";
    sandbox.apply(&[&configuration("Ignore"), service, &deployment("hook", "hook:1")]);
    sandbox.apply(&[&configuration("Fail"), service, &deployment("hook", "hook:1")]);
    eventually(|| sandbox.try_kubectl("label deploy/hook a=b -n $NAME --dry-run=server").code != 0);
    sandbox.declare(&[&configuration("Ignore"), service, &deployment("hook", "hook:2")]);
    sandbox.stack("apply --yes --timeout 20s").success();
    sandbox.assert_converged();
}

#[test]
fn a_write_is_repeated_until_its_webhook_is_up() {
    let sandbox = Sandbox::in_namespace();
    let webhook = Webhook::down(|_| Admission::Patch(json!([{"op": "add", "path": "/data/seen", "value": "yes"}])));
    sandbox.apply(&[&webhook.configuration("Mutating", "configmaps")]);
    webhook.await_in_force(&sandbox, &config_map("probe", "{}"));
    sandbox.declare(&[&webhook.configuration("Mutating", "configmaps"), &config_map("a", "{k: v}")]);
    let before = webhook.calls();
    let late = || {
        eventually(|| webhook.calls() > before + 3);
        webhook.come_up();
    };
    sandbox.stack_while("apply --yes", late).success();
    assert_eq!(sandbox.live("cm/a").unwrap()["data"], json!({"k": "v", "seen": "yes"}));
    sandbox.assert_converged();
}

#[test]
fn a_denial_is_an_error_unless_the_plan_changes_the_webhook() {
    let (sandbox, webhook) = (Sandbox::in_namespace(), Webhook::up(|_| Admission::Deny("not today".into())));
    sandbox.apply(&[&webhook.configuration("Validating", "configmaps")]);
    webhook.await_in_force(&sandbox, &config_map("probe", "{}"));
    sandbox.declare(&[&webhook.configuration("Validating", "configmaps"), &config_map("a", "{}")]);
    assert!(sandbox.stack("plan").code(1).stderr.contains("not today"));
    let lenient = Webhook::up(|_| Admission::Allow);
    sandbox.apply(&[&lenient.configuration("Validating", "configmaps"), &config_map("a", "{}")]);
}

#[test]
fn a_broken_aggregated_api_concerns_only_its_own_group_and_never_means_gone() {
    let cluster = TestCluster::fresh();
    let (sandbox, bystander) = (Sandbox::on(&cluster), Sandbox::on(&cluster));
    sandbox.kubectl("create namespace $NAME");
    sandbox.kubectl_on("create", &[WIDGET_CRD]);
    await_serving(&sandbox, "v1", true);
    sandbox.apply(&[&widget("a", "{}"), &config_map("a", "{}")]);
    let api = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NAME.test}, spec: {group: $NAME.test,
      version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: default, name: none}}}";
    // The Widget is still stored, but its group now leads to a server that does not exist.
    sandbox.kubectl_on("replace", &[api]);
    eventually(|| sandbox.stack("plan").stderr.contains("is unavailable"));

    bystander.apply(&[NAMESPACE, &config_map("b", "{}")]);
    bystander.assert_converged();
    assert_snapshot!(sandbox.stack("drift"), @r"
    exit code: 1
    --- stdout
    ? unknown  Widget $NAME/a: the server of $NAME.test/v1 is unavailable

    Incomplete: 1 unknown, 1 object in sync.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: 1 object could not be checked
    hint: to leave a kind out on purpose, pass --skip KIND
    ");
    assert_snapshot!(sandbox.stack("plan"), @r"
    exit code: 1
    --- stdout
    Plan: 1 unchanged, 1 in error.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: app.yaml:2: Widget $NAME/a: cannot tell whether it exists or has changed: the server of $NAME.test/v1 is unavailable
    ");
    sandbox.declare(&[&config_map("a", "{}")]);
    assert_snapshot!(sandbox.stack("apply --yes"), @r"
    exit code: 1
    --- stdout
    Plan: 1 unchanged, 1 in error.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: Widget $NAME/a: cannot tell whether it still exists: the server of $NAME.test/v1 is unavailable
      help: if it is no longer this stack's concern, forget it in the state
    hint: nothing was written
    ");
    assert!(sandbox.read(sandbox.state_file()).contains("Widget"));

    let blocked = bystander.stack("destroy --yes").code(1);
    assert!(blocked.stdout.contains("cannot be listed") && blocked.stdout.contains("unavailable"), "{blocked}");

    // An API that goes with the stack is no obstacle.
    sandbox.kubectl("delete apiservice/v1.$NAME.test");
    bystander.apply(&[NAMESPACE, api]);
    eventually(|| bystander.get("apiservice/v1.$NAME.test").unwrap().to_string().contains("ServiceNotFound"));
    bystander.stack("destroy --yes").success();
    assert!(bystander.get("namespace/$NAME").is_none());
}

#[test]
fn an_object_moves_to_another_api_version_in_place() {
    let sandbox = Sandbox::in_namespace();
    let autoscaler = |version: &str| {
        format!(
            "{{apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{name: web}},
  spec: {{maxReplicas: 2, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}}}}}"
        )
    };
    let definition = crd(&[("v1", STORED, SIZE), ("v2", SERVED, SIZE)]);
    sandbox.apply(&[&definition, &widget("a", "{size: 1}"), &autoscaler("v1")]);
    let uids = || ["widgets.$NAME.test/a", "hpa/web"].map(|what| sandbox.uid_of(what));
    let before = uids();
    sandbox.declare(&[&definition, &widget_v2("a", "{size: 1}"), &autoscaler("v2")]);
    assert_snapshot!(sandbox.stack("plan"), @r#"
    exit code: 0
    --- stdout
    ~ update  Widget $NAME/a
        apiVersion: "$NAME.test/v1" -> "$NAME.test/v2"
    ~ update  HorizontalPodAutoscaler $NAME/web
        apiVersion: "autoscaling/v1" -> "autoscaling/v2"

    Plan: 2 to update, 1 unchanged.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);
    sandbox.stack("apply --yes").success();
    assert_eq!(uids(), before);
    sandbox.assert_converged();
}

#[test]
fn one_run_adds_a_version_retires_the_old_one_and_moves_or_prunes_the_objects() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&crd(&[("v1", STORED, SIZE)]), &widget("moved", "{size: 1}"), &widget("pruned", "{}")]);
    let uid = sandbox.uid_of("widgets.$NAME.test/moved");
    sandbox.apply(&[&crd(&[("v1", UNSERVED, SIZE), ("v2", STORED, SIZE)]), &widget_v2("moved", "{size: 2}")]);
    assert_eq!(sandbox.uid_of("widgets.v2.$NAME.test/moved"), uid);
    assert!(sandbox.live("widgets.v2.$NAME.test/pruned").is_none());
    sandbox.assert_converged();
}

#[test]
fn a_version_that_is_no_longer_served_does_not_mean_gone() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("apply", &[&crd(&[("v1", SERVED, SIZE), ("v2", STORED, SIZE)])]);
    await_serving(&sandbox, "v1", true);
    sandbox.apply(&[&widget("a", "{size: 1}")]);
    sandbox.kubectl_on("apply", &[&crd(&[("v1", UNSERVED, SIZE), ("v2", STORED, SIZE)])]);
    await_serving(&sandbox, "v1", false);
    assert_snapshot!(sandbox.stack("plan"), @r"
    exit code: 1
    --- stdout
    Plan: 1 in error.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: app.yaml:2: Widget $NAME/a: the cluster does not serve it as $NAME.test/v1
      help: use $NAME.test/v2
    ");

    sandbox.kubectl_on("apply", &[&crd(&[("v1", UNSERVED, SIZE), ("v2", "served: false, storage: true", SIZE)])]);
    await_serving(&sandbox, "v2", false);
    assert_snapshot!(sandbox.stack("destroy --yes"), @r"
    exit code: 1
    --- stdout
    Plan: 1 in error.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: Widget $NAME/a: cannot tell whether it still exists: its CRD widgets.$NAME.test exists, but serves no version
      help: if it is no longer this stack's concern, forget it in the state
    hint: nothing was written
    ");

    sandbox.kubectl_on("apply", &[&crd(&[("v1", UNSERVED, SIZE), ("v2", STORED, SIZE)])]);
    await_serving(&sandbox, "v2", true);
    sandbox.stack("destroy --yes").success();
    assert!(sandbox.live("widgets.v2.$NAME.test/a").is_none());
}

#[test]
fn managed_fields_at_a_removed_version_are_named() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl_on("apply", &[&crd(&[("v1", SERVED, SIZE), ("v2", STORED, SIZE)])]);
    await_serving(&sandbox, "v1", true);
    sandbox.apply(&[&widget_v2("a", "{size: 1}")]);
    sandbox.kubectl_on("apply --server-side --field-manager old-tool", &[&annotated(&widget("a", "{}"), "a: b")]);
    sandbox.kubectl_on("apply", &[&crd(&[("v2", STORED, SIZE)])]);
    await_serving(&sandbox, "v1", false);
    sandbox.declare(&[&widget_v2("a", "{size: 2}")]);
    assert_snapshot!(sandbox.stack("plan"), @r"
    exit code: 1
    --- stdout
    Plan: 1 in error.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: app.yaml:2: Widget $NAME/a: request to convert CR to an invalid group/version: $NAME.test/v1
      help: its managedFields name an API version that is gone: old-tool ($NAME.test/v1); serve that version again, or remove those entries
    ");
}

#[test]
fn each_warning_of_the_server_is_shown_once() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl("label namespace $NAME pod-security.kubernetes.io/warn=baseline");
    let definition =
        crd(&[("v1", "served: true, storage: true, deprecated: true, deprecationWarning: v1 is old", SIZE)]);
    let privileged = |name| deployment(name, "web:1").replace("containers:", "hostPID: true, containers:");
    let count = |output: &Output| ["v1 is old", "PodSecurity"].map(|text| output.stderr.matches(text).count());

    // The server sees these Widgets only during the apply.
    let first = sandbox.apply(&[&definition, &widget("a", "{}"), &widget("b", "{}"), &privileged("a")]);
    assert_eq!(count(&first), [1, 1], "{first}");
    sandbox.declare(&[&definition, &widget("a", "{size: 1}"), &widget("c", "{}"), &privileged("b"), &privileged("c")]);
    let plan = sandbox.stack("plan").success();
    assert_snapshot!(plan.normalize(&plan.stderr), @r#"
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    warning: Widget $NAME/a and 1 more: v1 is old
    warning: Deployment $NAME/b and 1 more: would violate PodSecurity "baseline:latest": host namespaces (hostPID=true)
    "#);
    assert_eq!(count(&sandbox.stack("apply --yes").success()), [1, 1]);
}

#[test]
fn odd_characters_reach_the_server_unchanged() {
    let sandbox = Sandbox::in_namespace();
    let text = "a\u{7f}b\u{85}c\u{90} \u{2028} \u{2029} \u{feff}\u{fffe}\u{ffff}\u{1f600}\u{1}\t\\/\"";
    let escaped: String = text.chars().map(|c| format!("\\U{:08x}", u32::from(c))).collect();
    let entry = format!("{{k: \"{escaped}\"}}");
    sandbox.apply(&[WIDGET_CRD, &config_map("a", &entry), &widget("a", &format!("{{\"{escaped}\": {entry}}}"))]);
    assert_eq!(sandbox.live("cm/a").unwrap()["data"]["k"], text);
    assert_eq!(sandbox.live("widgets.$NAME.test/a").unwrap()["spec"][text]["k"], text);
    sandbox.assert_converged();
}
