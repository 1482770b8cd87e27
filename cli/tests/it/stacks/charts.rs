//! Sources that Helm and Kustomize render.

use insta::assert_snapshot;

use super::names;
use crate::support::*;

fn with_chart(sandbox: Sandbox, templates: &[&str]) -> Sandbox {
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    for (index, template) in templates.iter().enumerate() {
        sandbox.write(&format!("chart/templates/{index}.yaml"), template);
    }
    sandbox.with_stack(
        "
inputs: {size: {default: small}, note: {default: a}}
components:
  app: {sources: [{helm: {chart: ./chart, values: {size: '${ inputs.size }'}}}]}
  other: {resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: other}, data: {note: '${ inputs.note }'}}]}",
    )
}

fn hook(name: &str, events: &str) -> String {
    annotated(&simulated_job(name, "succeed", ""), &format!("helm.sh/hook: '{events}'"))
}

#[test]
fn a_chart_brings_its_crds_and_runs_hooks_only_when_its_component_changes() {
    let data = "{size: '{{ .Values.size }}', version: '{{ .Capabilities.KubeVersion.Version }}',
      seen: '{{ .Capabilities.APIVersions.Has \"apps/v1/Deployment\" }}'}";
    let hooks = [hook("migrate", "pre-install,pre-upgrade"), hook("smoke", "test"), hook("farewell", "pre-delete")];
    let sandbox = with_chart(
        Sandbox::in_namespace(),
        &[&config_map("app", data), &widget("w", "{}"), &hooks[0], &hooks[1], &hooks[2]],
    );
    sandbox.write("chart/crds/widgets.yaml", WIDGET_CRD);
    let run = |line| sandbox.keelson_with(&["helm"], line).success();
    assert_snapshot!(run("plan"), @r#"
    exit code: 0
    --- stdout
    Component app:
    + create  Job $NAME/migrate
        image: "job:1"
        note: pre-install hook
    + create  ConfigMap $NAME/app
    + create  Widget $NAME/w  (deferred)

    Component other:
    + create  ConfigMap $NAME/other

    Component app:
    + create  CustomResourceDefinition widgets.$NAME.test

    1 deferred: waits for CustomResourceDefinition widgets.$NAME.test
    Plan: 5 to create, 1 deferred.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);
    run("apply --yes");
    let (data, first) = (&sandbox.live("cm/app").unwrap()["data"], sandbox.uid_of("job/migrate"));
    let version: serde_json::Value = serde_json::from_str(&sandbox.kubectl("get --raw /version")).unwrap();
    assert_eq!((&data["version"], data["seen"].as_str()), (&version["gitVersion"], Some("true")));
    assert!(sandbox.live("job/smoke").is_none() && sandbox.live("job/farewell").is_none());

    run("apply --yes --set note=b");
    assert_eq!(sandbox.uid_of("job/migrate"), first);
    sandbox.write(
        "chart/crds/widgets.yaml",
        &WIDGET_CRD.replace("plural: widgets", "plural: widgets, categories: [$NAME]"),
    );
    let upgrade = run("apply --yes --set note=b --set size=large");
    assert_snapshot!(upgrade.normalize(&upgrade.stdout), @r#"
    Since the last apply:
      input size: "small" -> "large"

    Component app:
    ! replace Job $NAME/migrate
        note: pre-upgrade hook
        note: the last run's object is deleted first
    ~ update  ConfigMap $NAME/app
        data.size: "small" -> "large"
    ~ update  CustomResourceDefinition widgets.$NAME.test
        spec.names.categories: (absent) -> ["$NAME"]

    Plan: 2 to update, 1 to replace, 2 unchanged.
    Done: 2 updated, 1 replaced.
    Readiness was not checked for 1 custom resource; see `keelson status`.
    "#);
    assert_ne!(sandbox.uid_of("job/migrate"), first);
}

#[test]
fn a_field_that_renders_differently_each_time_is_named() {
    let sandbox = with_chart(Sandbox::offline(), &[&config_map("app", "{id: '{{ randAlpha 20 }}', same: x}")]);
    assert_snapshot!(sandbox.keelson_with(&["helm"], "validate"), @r"
    exit code: 0
    --- stdout
    Valid: 2 objects. Schemas are checked by the server, in a plan.
    --- stderr
    warning: chart/templates/0.yaml: the chart renders ConfigMap $NAME/app differently each time: `data.id`
      help: an apply keeps the live value; an export cannot
    ");
}

#[test]
fn either_program_renders_a_kustomization() {
    for program in ["kustomize", "kubectl"] {
        let sandbox = Sandbox::offline().with_stack("\ncomponents: {app: {sources: [{kustomize: overlay}]}}");
        sandbox.write("overlay/kustomization.yaml", "{namePrefix: prod-, resources: [c.yaml]}");
        sandbox.write("overlay/c.yaml", &config_map("c", "{}"));
        for line in ["export -o json", "export -o json -k overlay"] {
            assert_eq!(names(sandbox.keelson_with(&[program], line)), ["prod-c"]);
        }
    }
}

#[test]
fn a_missing_program_is_named() {
    let sandbox = with_chart(Sandbox::offline(), &[]);
    sandbox.stack_file("\ncomponents:\n  a: {sources: [{helm: {chart: ./chart}}]}\n  b: {sources: [{kustomize: .}]}");
    sandbox.write("kustomization.yaml", "resources: []");
    assert_snapshot!(sandbox.keelson_with(&[], "validate"), @r"
    exit code: 1
    --- stderr
    error: keelson.yaml:6: `helm` is needed to render the chart `./chart`, but is not on PATH
        6 |   a: {sources: [{helm: {chart: ./chart}}]}
      help: install helm, or add its folder to PATH
    error: keelson.yaml:7: `kustomize` or `kubectl` is needed to build `.`, but neither is on PATH
        7 |   b: {sources: [{kustomize: .}]}
      help: install one of them, or add its folder to PATH
    ");
}
