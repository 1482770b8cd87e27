//! What needs no cluster: reading input, `export`, `validate`, and usage.

use std::fs::File;

use insta::assert_snapshot;

use crate::support::*;

#[test]
fn export_orders_the_objects_and_masks_secrets_unless_asked() {
    let sandbox = Sandbox::offline();
    sandbox
        .declare(&["{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}", NAMESPACE]);
    assert_snapshot!(sandbox.stack("export"), @r"
    exit code: 0
    --- stdout
    ---
    apiVersion: v1
    kind: Namespace
    metadata:
      name: $NAME
    ---
    apiVersion: v1
    kind: Secret
    metadata:
      name: db
      namespace: $NAME
    data:
      password: (sensitive)
    --- stderr
    warning: sensitive values are masked in 1 object; --show-secrets prints them
    ");
    assert_eq!(sandbox.stack("export --show-secrets -o json").json()["items"][1]["data"]["password"], "aHVudGVyMg==");
}

#[test]
fn all_errors_of_all_files_come_in_one_run() {
    let sandbox = Sandbox::offline();
    sandbox.write("in/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\napiVersion: v1\n");
    sandbox.write("in/b.yml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n---\nkind: [\n");
    sandbox.write("in/deep/c.json", r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}"#);
    assert_snapshot!(sandbox.keelson("validate -f in"), @r"
    exit code: 1
    --- stderr
    error: in/a.yaml:4: the key `apiVersion` appears twice in one document
      help: if another object starts here, put a `---` line before it; otherwise remove one
    error: in/b.yml:5: invalid YAML or JSON at column 7: unclosed bracket
    error: in/deep/c.json:1: ConfigMap b is defined twice; it is also at in/b.yml:1
      help: keep one of the two
    ");
    assert_eq!(sandbox.keelson("validate -f in -o json").code(1).json()["errors"][0]["origin"]["line"], 4);
}

#[test]
fn manifests_come_from_stdin_too() {
    let sandbox = Sandbox::offline();
    sandbox.declare(&[NAMESPACE]);
    let mut validate = sandbox.command("validate -f -");
    assert_snapshot!(sandbox.run(validate.stdin(File::open(sandbox.path("app.yaml")).unwrap())), @r"
    exit code: 0
    --- stdout
    Valid: 1 object. Schemas are checked by the server, in a plan.
    ");
}

#[test]
fn empty_input_is_an_error_and_never_an_order_to_delete_everything() {
    let sandbox = Sandbox::offline();
    sandbox.write("app.yaml", "# nothing\n");
    assert_snapshot!(sandbox.stack("apply --yes"), @r"
    exit code: 1
    --- stderr
    error: the input holds no objects
      help: check the path; to remove a whole stack, destroy it
    ");
}

#[test]
fn usage_errors_exit_with_1_since_2_means_differences() {
    let sandbox = Sandbox::offline();
    for line in ["", "plan --no-such-flag", "apply --timeout soon", "drift"] {
        sandbox.keelson(line).code(1);
    }
    for command in ["", "plan", "apply", "drift", "destroy", "export", "validate", "local"] {
        sandbox.keelson(&format!("{command} --help")).success();
    }
}

#[test]
fn without_a_kubeconfig_the_error_points_to_the_local_cluster() {
    let sandbox = Sandbox::offline();
    sandbox.declare(&[NAMESPACE]);
    assert_snapshot!(sandbox.stack("plan"), @r"
    exit code: 1
    --- stderr
    error: no cluster is configured: there is no kubeconfig at $HOME/.kube/config, and this is not a pod
    hint: pass --kubeconfig FILE, or try the local cluster with --local
    ");
}

#[test]
fn export_masks_a_secret_with_a_slip_in_its_group_or_kind() {
    let sandbox = Sandbox::offline();
    for kind in ["core/v1 Secret", "apps/v1 Secret", "core.k8s.io/v1 Secret", "v1 secret"] {
        sandbox.declare(&[&object(kind, "db", "stringData: {a: hunter2}, data: {b: hunter22}, password: hunter2")]);
        let shown = sandbox.stack("export").success().stdout;
        assert!(shown.contains("(sensitive)") && !shown.contains("hunter2"), "{shown}");
    }
}
