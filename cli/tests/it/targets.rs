//! `--target`: a run on part of a stack.

use insta::assert_snapshot;

use crate::support::{Sandbox, config_map};

const STACK: &str = "apiVersion: keelson/v1
kind: Stack
name: $NAME
namespace: $NAME
components:
  base: {sources: [{path: base.yaml}]}
  web: {dependsOn: [base], sources: [{path: web.yaml}]}
  other: {sources: [{path: other.yaml}]}
";

fn declare(sandbox: &Sandbox, version: u32) {
    sandbox.write("keelson.yaml", STACK);
    for component in ["base", "web", "other"] {
        sandbox.write(&format!("{component}.yaml"), &config_map(&format!("{component}-{version}"), "{}"));
    }
}

fn names(sandbox: &Sandbox) -> String {
    sandbox.kubectl(
        "get cm -n $NAME --field-selector metadata.name!=kube-root-ca.crt -o jsonpath={.items[*].metadata.name}",
    )
}

#[test]
fn a_target_brings_what_it_needs_and_prunes_only_its_own() {
    let sandbox = Sandbox::new();
    declare(&sandbox, 1);
    sandbox.keelson("apply --yes --create-namespace --target web").success();
    assert_eq!(names(&sandbox), "base-1 web-1");
    sandbox.keelson("apply --yes").success();

    declare(&sandbox, 2);
    assert_snapshot!(sandbox.keelson("plan --target wbe --target ConfigMap/web-3"), @r"
    exit code: 1
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: the stack has no component `wbe`
      help: did you mean `web`?
    error: the stack has no object `ConfigMap/web-3`
      help: did you mean `ConfigMap/web-1`?
    ");
    let plan = sandbox.keelson("plan --target web --out web.plan").success();
    assert!(plan.stderr.contains("this plan is partial"), "{plan}");
    sandbox.keelson("apply web.plan --yes --target base").code(1);
    sandbox.keelson("apply web.plan --yes").success();
    assert_eq!(names(&sandbox), "base-1 base-2 other-1 web-2");

    sandbox.keelson("apply --yes --target cm/other-1").success();
    assert_eq!(names(&sandbox), "base-1 base-2 web-2");
    sandbox.keelson("apply --yes").success();
    assert_eq!(names(&sandbox), "base-2 other-2 web-2");
}

#[test]
fn a_targeted_hook_runs_only_when_it_is_due() {
    let sandbox = Sandbox::in_namespace();
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations:
  {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded}}}";
    sandbox.apply(&[hook, &config_map("settings", "{a: '1'}")]);
    sandbox.stack("plan --detailed-exitcode --target cm/settings").success();
    sandbox.declare(&[hook, &config_map("settings", "{a: '2'}")]);
    let plan = sandbox.stack("plan -o json --target cm/settings").success().json();
    assert_eq!(plan["changes"][0]["id"]["name"], "hook");
}
