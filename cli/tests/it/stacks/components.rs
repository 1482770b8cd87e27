//! Layers, providers, guards and rules.

use insta::assert_snapshot;
use serde_json::json;

use super::{exported, names};
use crate::support::*;

#[test]
fn layers_apply_in_order() {
    let sandbox = Sandbox::offline().with_stack(
        "
settings: {labels: {trail: settings}}
components:
  app:
    features:
      first: {patches: [{merge: {metadata: {labels: {trail: '${ object.metadata.labels.trail }.first'}}}}]}
      unused: {when: false, patches: [{merge: {metadata: {labels: {trail: wrong}}}}]}
      second: {patches: [{merge: {metadata: {labels: {trail: '${ object.metadata.labels.trail }.second'}}}}]}
    patches: [{merge: {metadata: {labels: {trail: '${ object.metadata.labels.trail }.patch'}}}}]
    resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {trail: source}}}]",
    );
    sandbox.write(
        "v.yaml",
        "overrides: {app: {patches: [{json: [{op: add, path: /metadata/labels/trail, value: '${ object.metadata.labels.trail }.user'}]}]}}",
    );
    let labels = &exported(sandbox.keelson("export -o json --values v.yaml"), "c")["metadata"]["labels"];
    assert_eq!(labels["trail"], "settings.patch.first.second.user");
}

#[test]
fn the_errors_of_all_features_come_together() {
    let sandbox = Sandbox::offline().with_stack(
        "
components:
  app:
    resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: config}}]
    features:
      a: {patches: [{target: {kind: ConfigMap, name: confg}, merge: {}}]}
      b: {patches: [{json: [{op: remove, path: /data/x}]}]}
      c: {sources: [{path: missing.yaml}]}
      d: {requires: [ap]}",
    );
    assert_snapshot!(sandbox.keelson("validate"), @r"
    exit code: 1
    --- stderr
    error: keelson.yaml:9: the patch's target matches nothing
        9 |       a: {patches: [{target: {kind: ConfigMap, name: confg}, merge: {}}]}
      help: did you mean `config`?
    error: keelson.yaml:10: ConfigMap config: path is invalid, at /data/x
    error: keelson.yaml:11: there is no file or folder `missing.yaml`
       11 |       c: {sources: [{path: missing.yaml}]}
    error: keelson.yaml:12: there is no component `ap`
       12 |       d: {requires: [ap]}
      help: did you mean `app`?
    ");
}

const AGENT: &str = "
inputs:
  tracing: {type: bool, default: true}
  frozen: {type: bool, default: false}
  level: {default: a}
components:
  app:
    skip: inputs.frozen
    resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {level: '${ inputs.level }'}}]
    features:
      tracing: {when: inputs.tracing, requires: [agent]}
  agent:
    when: false
    resources:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: agent}}
      - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NAME}}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: $NAME}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NAME}
        subjects: [{kind: ServiceAccount, name: agent, namespace: $NAME}]";

#[test]
fn an_override_wins_over_a_feature_that_requires_a_component() {
    let sandbox = Sandbox::in_namespace().with_stack(AGENT);
    assert_eq!(names(sandbox.keelson("export -o json --set tracing=false")), ["app"]);
    sandbox.keelson("apply --yes").success();
    sandbox.write("v.yaml", "overrides: {agent: {disabled: true}}");
    assert_snapshot!(sandbox.keelson("plan --values v.yaml"), @r"
    exit code: 0
    --- stdout
    Component agent:
    - delete  ServiceAccount $NAME/agent
    - delete  ClusterRole $NAME
    - delete  ClusterRoleBinding $NAME
      note    component agent: OverrideConflict: an override disables it, although it is required by: tracing

    Plan: 3 to delete, 1 unchanged.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");
    sandbox.keelson("apply --yes --values v.yaml").success();
    assert!(sandbox.get("clusterrole/$NAME").is_none() && sandbox.get("clusterrolebinding/$NAME").is_none());
    let status = sandbox.keelson("status -o json").success().json();
    assert_eq!(status["components"][0]["conditions"][0]["reason"], "OverrideConflict");
}

#[test]
fn a_skipped_component_is_left_alone_and_stays_in_the_state() {
    let sandbox = Sandbox::in_namespace().with_stack(AGENT);
    sandbox.keelson("apply --yes").success();
    sandbox.keelson("apply --yes --set frozen=true --set level=b --set tracing=false").success();
    assert_eq!(sandbox.live("cm/app").unwrap()["data"]["level"], "a");
    assert!(sandbox.live("sa/agent").is_none());
    assert_snapshot!(sandbox.keelson("plan --set level=b --set tracing=false"), @r#"
    exit code: 0
    --- stdout
    Since the last apply:
      input frozen: true -> false

    Component app:
    ~ update  ConfigMap $NAME/app
        data.level: "a" -> "b"

    Plan: 1 to update.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);
}

const PROVIDER: &str = "
lookups:
  issuer: {apiVersion: v1, kind: ConfigMap, name: issuer}
  widgets: {apiVersion: $NAME.test/v1, kind: Widget}
components:
  provider:
    unlessPresent: lookups.issuer
    resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: issuer}, data: {by: us}}]
  app:
    dependsOn: [provider]
    resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {widgets: '${ string(size(lookups.widgets)) }'}}]";

#[test]
fn a_foreign_provider_is_left_alone_and_satisfies_its_dependents() {
    let sandbox = Sandbox::in_namespace().with_stack(PROVIDER);
    sandbox.kubectl_on("create", &[&config_map("issuer", "{by: them}")]);
    let applied = sandbox.keelson("apply --yes").success();
    assert_snapshot!(applied.normalize(&applied.stdout), @r"
    Component app:
    + create  ConfigMap $NAME/app
      note    component provider: Present: someone else has installed it, so it is left alone

    Plan: 1 to create.
    Done: 1 created.
    ");
    assert_eq!(sandbox.live("cm/app").unwrap()["data"]["widgets"], "0");
    sandbox.keelson("destroy --yes").success();
    assert_eq!(sandbox.live("cm/issuer").unwrap()["data"]["by"], "them");
}

#[test]
fn our_own_provider_stays_ours_even_without_the_state() {
    let sandbox = Sandbox::in_namespace().with_stack(PROVIDER);
    sandbox.keelson("apply --yes").success();
    sandbox.keelson("plan --detailed-exitcode").success();
    std::fs::remove_file(sandbox.path(sandbox.state_file())).unwrap();
    sandbox.stack_file(&PROVIDER.replace("by: us", "by: still-us"));
    sandbox.keelson("apply --yes").success();
    assert_eq!(sandbox.live("cm/issuer").unwrap()["data"]["by"], "still-us");
}

#[test]
fn without_a_cluster_lookups_are_absent_and_export_says_so() {
    assert_snapshot!(Sandbox::offline().with_stack(PROVIDER).keelson("export"), @r#"
    exit code: 0
    --- stdout
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: issuer
      namespace: $NAME
    data:
      by: us
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: app
      namespace: $NAME
    data:
      widgets: "0"
    --- stderr
    warning: there is no cluster, so lookups are taken as absent, and checks on them are skipped
    "#);
}

#[test]
fn unmet_versions_are_refused() {
    let sandbox = Sandbox::new().with_stack(&format!("\nrequires: {{kubernetes: '<1.20', keelson: '>=99'}}{AGENT}"));
    let said = sandbox.keelson("plan").to_string().replace(env!("CARGO_PKG_VERSION"), "$VERSION");
    assert_snapshot!(said.replace(&sandbox.cluster().version(), "$KUBERNETES"), @r"
    exit code: 1
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: keelson.yaml:5: the stack needs keelson >=99, and this is $VERSION
        5 | requires: {kubernetes: '<1.20', keelson: '>=99'}
    error: keelson.yaml:5: the stack needs kubernetes <1.20, and the cluster has $KUBERNETES
        5 | requires: {kubernetes: '<1.20', keelson: '>=99'}
    ");
}

#[test]
fn a_workload_rolls_when_what_it_reads_changes_and_the_plan_says_why() {
    let sandbox = Sandbox::in_namespace().with_stack(
        "
rollOnChange: true
inputs: {level: {default: a}, token: {sensitive: true, default: first}}
components:
  app:
    sources: [{path: app.yaml}]
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {level: '${ inputs.level }'}}
      - {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {token: '${ inputs.token }'}}
    patches:
      - target: {name: web}
        merge: {spec: {template: {spec: {containers: [{name: main, envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s}}]}]}}}}",
    );
    sandbox.declare(&[&deployment("web", "web:1"), &deployment("other", "web:1")]);
    sandbox.keelson("apply --yes").success();
    sandbox.keelson("plan --detailed-exitcode --full").success();
    assert_snapshot!(sandbox.run(sandbox.command("plan --set level=b").env("KEELSON_INPUT_TOKEN", "second")), @r#"
    exit code: 0
    --- stdout
    Since the last apply:
      input level: "a" -> "b"

    Component app:
    ~ update  ConfigMap $NAME/c
        data.level: "a" -> "b"
    ~ update  Secret $NAME/s
        data.token: (sensitive) -> (sensitive)
    ~ update  Deployment $NAME/web
        spec.template.metadata.annotations["roll.keelson/ConfigMap.c"]: "34ee16ae6109136c66d93eed62fe94f4" -> "ae9d2413b1c17021d774db92b9a32d01"
        spec.template.metadata.annotations["roll.keelson/Secret.s"]: (sensitive) -> (sensitive)
        note: its pods restart because ConfigMap c changes
        note: its pods restart because Secret s changes

    Plan: 3 to update, 1 unchanged.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    "#);
}

#[test]
fn rules_ignore_fields_and_define_readiness_and_status_reports_it() {
    let sandbox = Sandbox::in_namespace().with_stack(
        "
state: cluster:$NAME
ignore: [{target: {name: tuned}, paths: [data.level]}]
ready: [{target: {name: gate}, condition: data.open=yes}]
components:
  tuned: {resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: tuned}, data: {level: a}}]}
  gate: {resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: gate}}]}",
    );
    sandbox.keelson("apply --yes --timeout 1s").code(1);
    assert!(!sandbox.path(".keelson").exists());
    let text = sandbox.keelson("status").success().to_string();
    let timeless = text.split_inclusive([' ', '\n']).map(|word| match word.trim_end().trim_end_matches([',', '.']) {
        time if time.parse::<jiff::Timestamp>().is_ok() => word.replace(time, "$WHEN"),
        _ => word.into(),
    });
    assert_snapshot!(timeless.collect::<String>(), @r"
    exit code: 0
    --- stdout
    gate   not ready    1 object, last changed $WHEN
        ConfigMap $NAME/gate: data.open is not yes yet
    tuned  ready        1 object, last changed $WHEN

    Last apply: failed at $WHEN.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    ");

    sandbox.kubectl(r#"patch cm/tuned cm/gate -n $NAME -p '{"data": {"level": "b", "open": "yes"}}'"#);
    sandbox.keelson("apply --yes").success();
    assert_eq!(sandbox.live("cm/tuned").unwrap()["data"]["level"], "b");
    let status = sandbox.keelson("status -o json").success().json();
    assert_eq!(json!([status["components"][0]["ready"], status["components"][1]["ready"]]), json!([true, true]));
}

#[test]
fn a_state_file_is_found_from_the_stack_file() {
    let sandbox = Sandbox::in_namespace().with_stack(&format!("\nstate: here.json{AGENT}"));
    sandbox.run(sandbox.command("apply $DIR --yes --set tracing=false").current_dir(sandbox.home())).success();
    assert!(sandbox.read("here.json").contains("ConfigMap"));
}

#[test]
fn a_source_is_filtered_moved_and_given_the_settings() {
    let sandbox = Sandbox::offline().with_stack(
        "
data: {release: release.yaml}
settings:
  images: {web: '${ data.release.registry }/web'}
  podLabels: {tier: front}
  imagePullSecrets: [pull]
  nodeSelector: {pool: a}
  tolerations: [{operator: Exists}]
  requests: {cpu: 10m}
components:
  app:
    sources:
      - {path: app.yaml, namespace: moved, include: [{group: apps}, {kind: '${ data.release.kind }'}, {name: web}], exclude: [{name: 'old-*'}]}",
    );
    sandbox.write("release.yaml", "{registry: mirror.test, kind: ClusterRoleBinding}");
    sandbox.declare(&[
        &with_metadata(&deployment("web", "web:1"), "namespace: upstream"),
        &deployment("old-web", "web:0"),
        &config_map("unwanted", "{}"),
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web, namespace: upstream}}",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: view},
          subjects: [{kind: ServiceAccount, name: web, namespace: upstream}, {kind: ServiceAccount, name: theirs, namespace: elsewhere}]}",
    ]);
    assert_snapshot!(sandbox.keelson("export"), @r"
    exit code: 0
    --- stdout
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      namespace: moved
      name: web
    spec:
      replicas: 1
      selector:
        matchLabels:
          app: web
      template:
        metadata:
          labels:
            app: web
            tier: front
        spec:
          containers:
          - name: main
            image: mirror.test/web:1
            resources:
              requests:
                cpu: 10m
          nodeSelector:
            pool: a
          imagePullSecrets:
          - name: pull
          tolerations:
          - operator: Exists
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: web
      namespace: moved
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: b
    roleRef:
      kind: ClusterRole
      name: view
    subjects:
    - kind: ServiceAccount
      name: web
      namespace: moved
    - kind: ServiceAccount
      name: theirs
      namespace: elsewhere
    ");
}

#[test]
fn a_lookup_that_is_forbidden_is_not_taken_as_absent() {
    let sandbox = Sandbox::in_namespace().with_stack(PROVIDER);
    let output = sandbox.keelson("plan --as $NAME").code(1);
    assert!(output.stderr.contains("cannot tell what `lookups.issuer` is"), "{output}");
}
