//! Plans that are worked out without a dry run.

use insta::assert_snapshot;
use serde_json::Value;

use crate::support::*;

fn edited_stack() -> Sandbox {
    let sandbox = Sandbox::in_namespace();
    sandbox.install_typed_widgets();
    let declare = |edition: &str, env: &str, extra: &str, last: &str| {
        let pod = container(&format!("args: [{edition}], env: [{env}], resources: {{limits: {{cpu: 0.5}}}}"))
            + "hostNetwork: false, tolerations: [], volumes: [{name: t, projected: {sources: [{serviceAccountToken: {path: t}}]}}],";
        sandbox.declare(&[
            &workload("CronJob", "nightly", "", &pod),
            &config_map("settings", &format!("{{a: {edition}, {extra}}}")),
            &object("Secret", "db", &format!("stringData: {{a: {edition}-value, b: same-value}}")),
            &widget(
                "one",
                &format!(
                    "{{text: {edition}, atomic: [{{id: x}}], whole: {{a: x}}, keyed: [{{id: x, note: {edition}}}]}}"
                ),
            ),
            &config_map("edited", "{a: ours}"),
            &config_map(last, "{}"),
        ]);
    };
    declare("old", "{name: A, value: a}, {name: B, value: b}", "gone: soon", "leaving");
    sandbox.stack("apply --yes").success();
    sandbox.kubectl(r#"patch cm/edited -n $NAME -p '{"data": {"a": "theirs"}}'"#);
    declare("new", "{name: B, value: b}, {name: C, value: c}", "empty: ''", "coming");
    sandbox
}

fn changes(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    sandbox.stack(&format!("plan -o json {flags}")).success().json()["changes"].as_array().unwrap().clone()
}

#[test]
fn a_read_only_plan_has_the_changes_of_a_checked_one_and_says_that_it_is_unchecked() {
    let sandbox = edited_stack();
    let (checked, unchecked) = (changes(&sandbox, ""), changes(&sandbox, "--read-only"));
    assert_eq!(checked.len(), unchecked.len());
    for (checked, unchecked) in checked.iter().zip(&unchecked) {
        assert_eq!(unchecked["check"], "none");
        ["id", "action", "fields"].iter().for_each(|part| assert_eq!(unchecked[part], checked[part]));
    }
    assert_snapshot!(sandbox.shown("plan --read-only", 0), @r#"
    - delete  ConfigMap $NAME/leaving
    ~ update  CronJob $NAME/nightly  (unchecked: the plan is read-only)
        spec.jobTemplate.spec.template.spec.containers[name=main].args: ["old"] -> ["new"]
        spec.jobTemplate.spec.template.spec.containers[name=main].env[name=A]: {"name":"A","value":"a"} -> (absent)
        spec.jobTemplate.spec.template.spec.containers[name=main].env[name=C]: (absent) -> {"name":"C","value":"c"}
    ~ update  ConfigMap $NAME/settings  (unchecked: the plan is read-only)
        data.a: "old" -> "new"
        data.empty: (absent) -> ""
        data.gone: "soon" -> (absent)
    ~ update  Secret $NAME/db  (unchecked: the plan is read-only)
        data.a: (sensitive) -> (sensitive)
    ~ update  Widget $NAME/one  (unchecked: the plan is read-only)
        spec.keyed[id=x,zone=a].note: "old" -> "new"
        spec.text: "old" -> "new"
    ~ update  ConfigMap $NAME/edited  (unchecked: the plan is read-only)
        data.a: "theirs" -> "ours"  (set by kubectl-patch)
    + create  ConfigMap $NAME/coming  (unchecked: the plan is read-only)

    Plan: 1 to create, 5 to update, 1 to delete.
    "#);
}

#[test]
fn a_user_who_may_not_dry_run_gets_the_read_only_plan_without_asking() {
    let sandbox = edited_stack();
    let reader = format!("--kubeconfig {}", sandbox.user_in("$NAME", READ_ONLY));
    let (asked, unasked) = (changes(&sandbox, "--read-only"), changes(&sandbox, &reader));
    assert_eq!(asked.len(), unasked.len());
    for (asked, unasked) in asked.iter().zip(&unasked) {
        ["id", "action", "fields", "check"].iter().for_each(|part| assert_eq!(unasked[part], asked[part]));
    }
    sandbox.stack("apply --yes").success();
    assert_snapshot!(sandbox.shown(&format!("plan --full {reader}"), 0), @r"No changes: 6 objects up to date.");
}

#[test]
fn what_cannot_be_read_is_never_taken_to_be_in_sync() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("settings", "{a: a}"), &object("Secret", "db", "stringData: {a: first-value}")]);
    let reader = sandbox.user_in("$NAME", "[{apiGroups: [''], resources: [configmaps], verbs: [get, list]}]");
    assert_snapshot!(sandbox.shown(&format!("plan --kubeconfig {reader}"), 1), @r#"
    Plan: 1 unchanged, 1 in error.
    error: app.yaml:4: Secret $NAME/db: cannot tell whether it exists or has changed: secrets "db" is forbidden: User "system:serviceaccount:kube-system:$NAME-user-1" cannot get resource "secrets" in API group "" in the namespace "$NAME"
    "#);
    sandbox.stack(&format!("drift --kubeconfig {reader}")).code(1);
}

#[test]
fn without_a_state_what_the_server_completes_is_no_drift_but_an_edit_by_hand_is() {
    let sandbox = Sandbox::in_namespace();
    eventually(|| sandbox.live("sa/default").is_some());
    let pod = format!("spec: {{tolerations: [{{key: a, operator: Exists}}], {}}}", container(""));
    let others = [
        object("Service", "web", "spec: {type: NodePort, clusterIP: '', ports: [{port: 80, nodePort: 0}]}"),
        object(
            "rbac.authorization.k8s.io/v1 RoleBinding",
            "readers",
            "roleRef: {apiGroup: '', kind: ClusterRole, name: view}",
        ),
        deployment("web", "web:1").replace("{labels:", "{annotations: {}, labels:"),
        object("Pod", "bare", &pod),
    ];
    let declare = |data: &str| sandbox.declare(&[refs(&others), vec![&config_map("settings", data)]].concat());
    declare("{a: a, b: b, c: c}");
    sandbox.stack("apply --yes").success();
    std::fs::remove_file(sandbox.path(sandbox.state_file())).unwrap();
    assert_snapshot!(sandbox.shown("drift", 0), @r"
    No drift: 5 objects in sync.
    There is no state, so the cluster was compared with the files.
    ");

    declare("{a: a, b: b, c: edited}");
    sandbox.kubectl(r#"patch cm/settings -n $NAME -p '{"data": {"a": "theirs", "b": null}}'"#);
    assert_snapshot!(sandbox.shown("drift", 2), @r#"
    ~ modified ConfigMap $NAME/settings
        data.a: expected "a", actual "theirs"  (by kubectl-patch)
        data.b: expected "b", actual (absent)

    Drift: 1 modified, 4 objects in sync.
    There is no state, so the cluster was compared with the files.
    The files have edits that are not applied yet, which is no drift: ConfigMap $NAME/settings.
    "#);
}
