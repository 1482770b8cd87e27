//! `keelson rehearse`. Each run starts a cluster, so there are few.

use std::fs;

use insta::assert_snapshot;

use crate::support::{Output, Sandbox, widget};

const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NAME.test},
  spec: {group: $NAME.test, scope: Namespaced, names: {kind: Widget, plural: widgets},
    conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: none, namespace: $NAME}}}},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
      properties: {size: {type: integer}}, x-kubernetes-validations: [{rule: self.size < 10, message: too large}]}}}}}]}}";

/// Also checks that nothing is left behind.
fn rehearse(sandbox: &Sandbox, line: &str) -> Output {
    let temp = tempfile::tempdir().unwrap();
    let programs = sandbox.programs(&["etcd", "kube-apiserver", "kube-controller-manager"]);
    let mut command = sandbox.command(&format!("rehearse {line}"));
    let output = sandbox.run(command.env("KEELSON_PROGRAMS", programs).env("TMPDIR", temp.path()));
    assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 0, "{output}");
    assert!(!sandbox.path(".keelson").exists() && !sandbox.home().join(".local").exists());
    output
}

#[test]
fn the_server_checks_a_resource_against_a_crd_of_the_same_stack() {
    let sandbox = Sandbox::offline();
    sandbox.declare(&[CRD, &widget("big", "{size: 11}")]);
    let report = rehearse(&sandbox, "-f app.yaml -n $NAME -o json").code(1).json();
    let changes = report["steps"][0]["plan"]["changes"].as_array().unwrap();
    assert_eq!(changes.iter().find(|change| change["id"]["name"] == "big").unwrap()["check"], "deferred");
    assert_eq!(report["passed"], false);
    assert!(report["errors"][0]["message"].as_str().unwrap().contains("too large"), "{report}");
}

#[test]
fn an_upgrade_that_needs_a_replacement_fails() {
    let sandbox = Sandbox::offline();
    let frozen = |value| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: frozen}}, immutable: true, data: {{a: {value}}}}}"
        )
    };
    sandbox.write("old.yaml", &frozen("old"));
    sandbox.write("new.yaml", &frozen("new"));
    let output = rehearse(&sandbox, "-f new.yaml --from old.yaml").code(1);
    assert!(output.stdout.contains("upgrade: the plan is") && output.stdout.contains("frozen"), "{output}");
    assert!(output.stderr.contains("pass --allow-replace"), "{output}");
}

#[test]
fn it_needs_neither_secrets_nor_operators() {
    let sandbox = Sandbox::offline();
    sandbox.declare(&[
        CRD,
        "{apiVersion: $NAME.test/v1, kind: Widget, spec: {size: 1}, metadata: {name: small, finalizers: [$NAME.test/hold]}}",
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.api.test},
  spec: {group: api.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: none, namespace: $NAME}}}",
    ]);
    sandbox.write(
        "keelson.yaml",
        "apiVersion: keelson/v1
kind: Stack
name: $NAME
namespace: $NAME
inputs: {password: {sensitive: true}}
ready: [{target: {kind: Widget}, condition: Ready}]
components:
  app:
    sources: [{path: app.yaml}]
    resources: [{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: '${ inputs.password }'}}]
",
    );
    assert_snapshot!(rehearse(&sandbox, ""), @r"
    exit code: 0
    --- stdout
    install: 4 changes made
    replan: the second plan is empty
    destroy: 4 changes made

    The rehearsal passed. What it cannot prove:
      - no container runs, so neither images nor the work of Jobs and operators are tried
      - no webhook runs, and a real cluster may have other policies, versions and objects
      - sensitive inputs that were not given had stand-ins
      - CustomResourceDefinition widgets.$NAME.test: applied without its conversion webhook
      - Widget small: applied without its finalizers
      - Widget small: its readiness rule is not awaited
      - APIService v1.api.test: left out, since an aggregated API has no backend
    --- stderr
    Starting the local cluster
    Rehearsing the install: 4 changes
    Rehearsing the destroy: 4 changes
    ");
}

#[test]
fn each_version_passes_over_the_inputs_of_the_other() {
    let sandbox = Sandbox::offline();
    let stack =
        "{apiVersion: keelson/v1, kind: Stack, name: app, inputs: {VERSION: {}}, components: {app: {resources: [
      {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: '${ inputs.VERSION }'}}]}}}";
    for version in ["old", "new"] {
        sandbox.write(&format!("{version}/keelson.yaml"), &stack.replace("VERSION", version));
    }
    let output = rehearse(&sandbox, "new --from old --set old=1 --set new=2").success();
    assert!(output.stdout.contains(r#"data.a: "1" -> "2""#), "{output}");
}
