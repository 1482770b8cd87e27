//! Instances of one stack name are told apart, and a plan says how its run differs from the last.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}";

fn role(name: &str, verb: &str) -> String {
    let rules = format!("rules: [{{apiGroups: [''], resources: [pods], verbs: [{verb}]}}]");
    object("rbac.authorization.k8s.io/v1 ClusterRole", name, &rules)
}

/// With the namespaces `$NAME-a` and `$NAME-b`.
fn two_namespaces() -> Sandbox {
    let sandbox = Sandbox::new();
    for team in ["a", "b"] {
        sandbox.kubectl(&format!("create namespace $NAME-{team}"));
    }
    sandbox
}

/// Runs as a team that has its own namespace and state.
fn team(sandbox: &Sandbox, team: &str, line: &str, objects: &[&str]) -> Output {
    sandbox.declare(objects);
    let files = if objects.is_empty() { "" } else { "-f app.yaml" };
    sandbox.keelson(&format!("{line} {files} --stack $NAME -n $NAME-{team} --state {team}.json"))
}

#[test]
fn a_recovery_leaves_out_the_objects_of_another_team_with_the_same_stack_name() {
    let sandbox = two_namespaces();
    team(&sandbox, "a", "apply --yes", &[SECRET]).success();
    team(&sandbox, "b", "apply --yes", &[SECRET, &role("$NAME", "get")]).success();
    std::fs::remove_file(sandbox.path("a.json")).unwrap();
    assert_snapshot!(team(&sandbox, "a", "state recover", &[]), @r"
    exit code: 0
    --- stdout
    recovered Secret $NAME-a/db
    Recovered 1 object.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    warning: these have the stack's name, but may be another instance's, so they are left out:
      Secret $NAME-b/db
      ClusterRole $NAME
      help: if they are this one's, recover again with -n for each of their namespaces
    ");
    team(&sandbox, "a", "apply --yes", &[SECRET]).success();

    // With no namespace to go by, a recovery takes everything, and the deletions are blocked.
    std::fs::remove_file(sandbox.path("a.json")).unwrap();
    sandbox.keelson("state recover --stack $NAME --state a.json").success();
    let refused = team(&sandbox, "a", "apply --yes", &[SECRET]).code(1);
    assert!(refused.stderr.contains("2 changes blocked"), "{refused}");
    assert!(sandbox.get("secret/db -n $NAME-b").is_some() && sandbox.get("clusterrole/$NAME").is_some());
}

#[test]
fn an_object_that_another_instance_has_applied_takes_an_adoption() {
    let sandbox = two_namespaces();
    team(&sandbox, "a", "apply --yes", &[SECRET, &role("$NAME", "get")]).success();
    let theirs = || sandbox.get("clusterrole/$NAME").unwrap()["rules"][0]["verbs"][0].clone();
    // First as a new instance, and then with a state.
    for _ in 0..2 {
        for verb in ["get", "list"] {
            let refused = team(&sandbox, "b", "apply --yes", &[SECRET, &role("$NAME", verb)]).code(1);
            assert!(
                refused.stdout.contains("until --adopt: it exists and belongs to a stack of the same"),
                "{refused}"
            );
        }
        team(&sandbox, "b", "apply --yes", &[SECRET]).success();
    }
    assert_eq!(theirs(), "get");
    team(&sandbox, "b", "apply --yes --adopt", &[SECRET, &role("$NAME", "list")]).success();
    assert_eq!(theirs(), "list");
}

#[test]
fn an_object_that_the_instance_itself_has_kept_comes_back_without_an_adoption() {
    let sandbox = Sandbox::in_namespace();
    let kept = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {keelson/keep: 'true'}}}";
    sandbox.apply(&[kept, SECRET]);
    sandbox.stack("destroy --yes").success();
    sandbox.converge("");
}

#[test]
fn a_run_in_another_namespace_than_the_states_is_blocked() {
    let sandbox = two_namespaces();
    sandbox.declare(&[SECRET]);
    let keelson = |line: &str| sandbox.keelson(&format!("{line} --stack $NAME --state state.json"));
    keelson("apply --yes -f app.yaml -n $NAME-a").success();
    assert_snapshot!(keelson("apply --yes -f app.yaml -n $NAME-b"), @r"
    exit code: 1
    --- stdout
    Since the last apply:
      namespace: $NAME-a -> $NAME-b

    - delete  Secret $NAME-a/db
        blocked until --allow-namespace-change: the state was made with the namespace $NAME-a, and this run has $NAME-b
    + create  Secret $NAME-b/db
        blocked until --allow-namespace-change: the state was made with the namespace $NAME-a, and this run has $NAME-b

    Plan: 1 to create, 1 to delete, 2 blocked.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: 2 changes blocked
    hint: to work on the stack where it is, pass -n $NAME-a
    hint: if that is what you want, pass --allow-namespace-change
    hint: nothing was written
    ");
    let recorded = sandbox.read("state.json");
    let mut of_first_release: serde_json::Value = serde_json::from_str(&recorded).unwrap();
    of_first_release.as_object_mut().unwrap().remove("parameters").unwrap();
    for state in [of_first_release.to_string(), recorded] {
        sandbox.write("state.json", &state);
        for line in ["destroy --yes -n $NAME-b", "destroy --yes -f app.yaml -n $NAME-b", "apply --yes -f app.yaml"] {
            let refused = keelson(line).code(1);
            assert!(refused.stdout.contains("blocked until --allow-namespace-change"), "{refused}");
        }
        keelson("apply --yes -f app.yaml -n $NAME-a").success();
        assert_eq!(sandbox.read("state.json"), state);
    }

    keelson("plan --out plan.json -f app.yaml -n $NAME-b --allow-namespace-change").success();
    keelson("apply plan.json --yes").success();
    assert!(sandbox.get("secret/db -n $NAME-a").is_none());
    keelson("destroy --yes").success();
    assert!(sandbox.get("secret/db -n $NAME-b").is_none());
}

#[test]
fn a_plan_begins_with_the_inputs_that_differ_from_the_last_apply() {
    let sandbox = Sandbox::in_namespace();
    sandbox.write(
        "keelson.yaml",
        "{apiVersion: keelson/v1, kind: Stack, name: $NAME, namespace: $NAME,
  inputs: {size: {type: int, default: 1}, name: {type: string}, pw: {sensitive: true, default: none}, token: {default: none}},
  components: {app: {resources: [
    {apiVersion: v1, kind: ConfigMap, metadata: {name: '${ inputs.name }'}, data: {size: '${ string(inputs.size) }'}},
    {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {pw: '${ inputs.pw }', token: '${ inputs.token }'}}]}}}",
    );
    let secrets = "--set name=app --set pw=canary-1 --set token=canary-2";
    sandbox.keelson(&format!("apply --yes --set size=3 {secrets}")).success();
    assert!(!sandbox.read(sandbox.state_file()).contains("canary"));

    let plan = |flags: &str| sandbox.keelson(&format!("plan {secrets} {flags}")).success();
    assert_snapshot!(plan("").normalize(&plan("").stdout), @r#"
    Since the last apply:
      input size: 3 -> 1

    Component app:
    ~ update  ConfigMap $NAME/app
        data.size: "3" -> "1"

    Plan: 1 to update, 1 unchanged.
    "#);
    let expected = json!({"namespace": null, "inputs": [{"name": "size", "before": 3, "after": 1}]});
    assert_eq!(plan("-o json").json()["sinceLastApply"], expected);
    assert!(plan("-o markdown").stdout.contains("#### Since the last apply"), "{}", plan("-o markdown"));
    sandbox.keelson(&format!("apply --yes {secrets}")).success();
    assert_eq!(plan("").stdout, "No changes: 2 objects up to date.\n");

    // A destroy takes a required input from the state, and so finds what a new keep marker is for.
    let marked = "name: '${ inputs.name }', annotations: {keelson/keep: 'true'}";
    sandbox.write("keelson.yaml", &sandbox.read("keelson.yaml").replace("name: '${ inputs.name }'", marked));
    sandbox.keelson("destroy --yes").success();
    assert!(sandbox.live("cm/app").is_some() && sandbox.live("secret/db").is_none());
}

#[test]
fn a_renamed_stack_says_why_its_pods_restart() {
    let sandbox = Sandbox::in_namespace();
    let web = workload("Deployment", "web", "", &container("envFrom: [{secretRef: {name: db}}],"));
    let head = "apiVersion: keelson/v1, kind: Stack, name: $NAME, namespace: $NAME, rollOnChange: true";
    sandbox.write("keelson.yaml", &format!("{{{head}, components: {{app: {{resources: [{SECRET}, {web}]}}}}}}"));
    sandbox.keelson("apply --yes --no-wait").success();
    let plan = sandbox.keelson("plan --stack $NAME-new --adopt").success();
    assert!(plan.stdout.contains("its pods restart because the stack has another name"), "{plan}");
    assert!(!plan.stdout.contains("Secret db changes"), "{plan}");
}

#[test]
fn a_namespace_that_was_made_for_a_state_is_any_stacks_to_declare() {
    let sandbox = Sandbox::new();
    sandbox.declare(&[SECRET]);
    sandbox.stack("apply --yes --state cluster:$NAME").success();
    sandbox.declare(&[NAMESPACE]);
    sandbox.keelson("apply --yes -f app.yaml --stack $NAME-other").success();
}
