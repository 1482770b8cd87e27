//! `keelson graph`.

use insta::assert_snapshot;

use crate::support::{NAMESPACE, Sandbox, config_map};

fn waves() -> Sandbox {
    let sandbox = Sandbox::offline();
    let late = |name| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: {name}, annotations: {{argocd.argoproj.io/sync-wave: '1'}}}}}}"
        )
    };
    sandbox.declare(&[NAMESPACE, &config_map("settings", "{}"), &late("a"), &late("b")]);
    sandbox
}

#[test]
fn each_edge_has_its_reason_and_a_subtree_is_drawn_once() {
    let sandbox = waves();
    assert_snapshot!(sandbox.stack("graph"), @r"
    exit code: 0
    --- stdout
    Namespace $NAME
    ConfigMap $NAME/settings
      waits for Namespace $NAME (its namespace)
    [sync wave 0]
      waits for Namespace $NAME (wave order, until ready)
      waits for ConfigMap $NAME/settings (wave order, until ready)
    Secret $NAME/a
      waits for Namespace $NAME (its namespace)
      waits for [sync wave 0] (wave order, until ready)
    Secret $NAME/b
      waits for Namespace $NAME (its namespace)
      waits for [sync wave 0] (wave order, until ready)
    ");
    assert_snapshot!(sandbox.stack("graph -o tree"), @r"
    exit code: 0
    --- stdout
    Secret $NAME/a
    ├─ Namespace $NAME (its namespace)
    └─ [sync wave 0] (wave order, until ready)
       ├─ Namespace $NAME (wave order, until ready)
       └─ ConfigMap $NAME/settings (wave order, until ready)
          └─ Namespace $NAME (its namespace)
    Secret $NAME/b
    ├─ Namespace $NAME (its namespace)
    └─ [sync wave 0] (wave order, until ready), see above
    ");
}

#[test]
fn why_looks_both_ways_from_one_object() {
    let sandbox = waves();
    assert_snapshot!(sandbox.stack("graph --why cm/settings"), @r"
    exit code: 0
    --- stdout
    ConfigMap $NAME/settings waits for:
    └─ Namespace $NAME (its namespace)

    ConfigMap $NAME/settings is awaited by:
    └─ [sync wave 0] (wave order, until ready)
       ├─ Secret $NAME/a (wave order, until ready)
       └─ Secret $NAME/b (wave order, until ready)
    ");
    assert_snapshot!(sandbox.stack("graph --why Secret/a -o dot"), @r#"
    exit code: 0
    --- stdout
    digraph keelson {
      rankdir=RL;
      node [shape=box];
      n0 [label="Namespace $NAME"];
      n1 [label="ConfigMap $NAME/settings"];
      n2 [label="[sync wave 0]", shape=hexagon];
      n3 [label="Secret $NAME/a"];
      n1 -> n0 [label="its namespace", style=dashed];
      n2 -> n0 [label="wave order, until ready"];
      n2 -> n1 [label="wave order, until ready"];
      n3 -> n0 [label="its namespace", style=dashed];
      n3 -> n2 [label="wave order, until ready"];
    }
    "#);
    assert_snapshot!(sandbox.stack("graph --why ConfigMap/setings"), @r"
    exit code: 1
    --- stderr
    error: the stack has no object `ConfigMap/setings`
      help: did you mean `ConfigMap/settings`?
    ");
    let graph = sandbox.stack("graph --why Secret/b -o json").success().json();
    assert_eq!(graph["nodes"].as_array().unwrap().len(), 4);
    assert_eq!(graph["nodes"][3]["id"]["name"], "b");
}

#[test]
fn a_name_cannot_end_its_label() {
    let sandbox = Sandbox::offline();
    sandbox.declare(&[r#"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'a"]<b>\'}}"#]);
    assert_snapshot!(sandbox.stack("graph -o dot"), @r#"
    exit code: 0
    --- stdout
    digraph keelson {
      rankdir=RL;
      node [shape=box];
      n0 [label="ClusterRole a\"]<b>\\"];
    }
    "#);
    assert_snapshot!(sandbox.stack("graph -o mermaid"), @r#"
    exit code: 0
    --- stdout
    flowchart RL
      n0["ClusterRole a#34;#93;#60;b#62;#92;"]
    "#);
}

#[test]
fn a_graph_needs_no_secrets() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {pin: '${ inputs.pin }'}}";
    let stack = format!("\ninputs: {{pin: {{sensitive: true}}}}\ncomponents: {{app: {{resources: [{secret}]}}}}");
    let output = Sandbox::offline().with_stack(&stack).keelson("graph").success();
    assert!(output.stdout.contains("Secret"), "{output}");
}
