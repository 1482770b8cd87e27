use std::{collections::BTreeMap, fs};

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::*;
use crate::{offline::Secrets, stack::Computed};

/// A stack whose one object shows its inputs.
const ECHO: &str = "{apiVersion: keelson/v1, kind: Stack, name: echo,
  inputs: {host: {default: none}, size: {type: map, default: {}}},
  outputs: {address: a, port: 1},
  components: {app: {resources: [{apiVersion: a.test/v1, kind: Echo, metadata: {name: echo}, spec: '${ inputs }'}]}}}";

const THREE_CLUSTERS: &str = "
clusters: {us: {context: c}, eu: {context: b}, staging: {context: a}}
stages: [{name: test, clusters: [staging]}, {name: live, clusters: [eu, us], atOnce: 1}]";

/// `body` starts with a newline, so its first key is on line 2.
fn open(body: &str) -> Result<Project, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("echo.yaml"), ECHO).unwrap();
    fs::write(folder.path().join("keelson.yaml"), format!("kind: Project{body}\napiVersion: keelson/v1\nname: p"))
        .unwrap();
    assert!(Project::is_at(folder.path()) && !Project::is_at(&folder.path().join("echo.yaml")));
    let opened = Project::open(folder.path(), &OpenOptions::default());
    opened.map_err(|errors| errors.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

fn refusal(body: &str) -> String {
    open(body).err().expect("it is refused")
}

fn edges(project: &Project) -> String {
    let line = |member: &Member| {
        let needs: String = member.needs.iter().map(|need| format!(" <- {} {:?}", need.on, need.outputs)).collect();
        format!("{}{needs}\n", member.id)
    };
    project.members().iter().map(line).collect()
}

async fn inputs(project: &Project, cluster: &str, outputs: &BTreeMap<InstanceId, crate::stack::Outputs>) -> Value {
    let configuration = project.member(&InstanceId::new(cluster, "app")).unwrap().configuration(outputs).unwrap();
    configuration.compile_offline().await.unwrap().export(Secrets::Masked).unwrap().objects[0]["spec"].clone()
}

#[tokio::test]
async fn vars_are_merged_deeply_before_they_use_each_other() {
    let project = open(
        "
vars: {host: '${ cluster.name }.${ vars.domain }', domain: a.test, size: {replicas: 1, memory: 1Gi, cpu: 1}}
clusters: {dev: {context: a}, eu: {context: b, vars: {domain: b.test, size: {replicas: 3, cpu: null}}}}
stacks: {app: {source: echo.yaml, inputs: {host: '${ vars.host }', size: '${ vars.size }'}}}",
    );
    let (project, none) = (project.unwrap(), BTreeMap::new());
    let expected = json!({"host": "dev.a.test", "size": {"replicas": 1, "memory": "1Gi", "cpu": 1}});
    assert_eq!(inputs(&project, "dev", &none).await, expected);
    let expected = json!({"host": "eu.b.test", "size": {"replicas": 3, "memory": "1Gi"}});
    assert_eq!(inputs(&project, "eu", &none).await, expected);
    assert_eq!(project.stages().iter().map(|it| &*it.name).collect::<Vec<_>>(), ["dev", "eu"]);
}

#[tokio::test]
async fn an_output_is_an_edge_only_where_it_is_used() {
    let project = open(&format!(
        r#"{THREE_CLUSTERS}
stacks:
  app:
    source: echo.yaml
    dependsOn: [db]
    inputs:
      host: "${{ cluster.stage == 'test' ? 'mock' : clusters.eu.stacks.db.outputs.address }}"
      size: {{port: "${{ has(stacks.db) ? stacks.db.outputs.port : 0 }}"}}
  db: {{source: echo.yaml, when: cluster.name == 'eu'}}"#
    ));
    let project = project.unwrap();
    assert_snapshot!(edges(&project), @r#"
    staging/app
    eu/db
    eu/app <- eu/db {"address", "port"}
    us/app <- eu/db {"address"}
    "#);
    let of_db =
        [("address", json!("db.test")), ("port", json!(5432))].map(|(name, it)| (name.into(), Computed::known(it)));
    let outputs = BTreeMap::from([(InstanceId::new("eu", "db"), of_db.into())]);
    assert_eq!(inputs(&project, "staging", &outputs).await, json!({"host": "mock", "size": {"port": 0}}));
    assert_eq!(inputs(&project, "eu", &outputs).await, json!({"host": "db.test", "size": {"port": 5432}}));
    assert_eq!(inputs(&project, "us", &outputs).await, json!({"host": "db.test", "size": {"port": 0}}));

    let narrowing =
        Narrowing { clusters: vec!["us".into()], stacks: vec!["app".into(), "old".into()], stages: Vec::new() };
    let Selection { members, upstream, unknown_stacks, .. } = project.select(&narrowing).unwrap();
    assert_eq!((members, upstream), (vec![InstanceId::new("us", "app")], vec![InstanceId::new("eu", "db")]));
    assert_eq!(unknown_stacks, ["old"]);
    assert!(project.select(&Narrowing { stages: vec!["test".into()], ..narrowing }).is_err());
}

#[test]
fn a_cycle_is_refused_also_against_the_order_of_clusters() {
    let with = |stacks: &str| refusal(&format!("{THREE_CLUSTERS}\nstacks:\n{stacks}"));
    let among_stacks = with(
        "  a: {source: echo.yaml, dependsOn: [b]}
  b: {source: echo.yaml, dependsOn: [c]}
  c: {source: echo.yaml, inputs: {host: '${ stacks.b.outputs.address }'}}",
    );
    let against_stages = with("  a: {source: echo.yaml}\n  b: {source: echo.yaml, dependsOn: [us/a]}");
    assert_snapshot!([among_stacks, against_stages].join("\n"), @r"
    keelson.yaml:6: there is a cycle among the stacks:
      staging/b depends on staging/c (keelson.yaml:6)
      staging/c uses an output of staging/b (keelson.yaml:7)
      help: remove one of these, or move what both need into a third stack
    keelson.yaml:6: there is a cycle: staging/b needs us/a, but its stage `live` starts only after `test`
      help: put the cluster us first
    keelson.yaml:6: there is a cycle: eu/b needs us/a, but that cluster comes later in `live`, which has `atOnce: 1`
      help: put the cluster us first
    ");
}

#[test]
fn every_wrong_reference_is_reported_once_with_its_line() {
    assert_snapshot!(refusal("
clusters: {a: {context: a, vars: {x: y}}, b: {context: b}}
stacks:
  infra: {source: echo.yaml}
  my-db: {source: echo.yaml, when: false}
  one: {source: echo.yaml, dependsOn: [infr], inputs: {hots: a}}
  two: {source: echo.yaml, inputs: {host: '${ stacks.infra.outputs.adress }'}}
  three: {source: echo.yaml, inputs: {host: '${ clusters.c.stacks.infra.outputs.address }'}}
  four: {source: echo.yaml, inputs: {host: '${ stacks[vars.x].outputs.address }'}}
  five: {source: echo.yaml, inputs: {host: '${ stacks.my-db.outputs.address }'}}
  six: {source: echo.yaml, inputs: {host: '${ stacks[\"my-db\"].outputs.address }'}}
  seven: {source: echo.yaml, inputs: {host: '${ vars.x }'}}
  eight: {source: echo.yaml, inputs: {host: '${ stacks.infra.outputs.address + stacks[\"my-db\"].outputs.address }'}}"), @r"
    keelson.yaml:6: there is no stack `infr`
      help: did you mean `infra`?
    keelson.yaml:6: the stack `one` has no input `hots`
      help: did you mean `host`?
    keelson.yaml:7: the stack `infra` has no output `adress`
      help: did you mean `address`?
    keelson.yaml:8: there is no cluster `c`
      help: did you mean `a`?
    keelson.yaml:9: `stacks` names no output
      help: write stacks.NAME.outputs.NAME or clusters.NAME.stacks.NAME.outputs.NAME, with the names spelled out
    keelson.yaml:10: `stacks.my-db.outputs.address`: there is nothing called `db` here
      help: write a name with a hyphen as in stacks['my-db']
    keelson.yaml:11: the stack `my-db` is not on this cluster: its `when` is false
      help: give this stack that `when` too, or test for it with has()
    keelson.yaml:13: the stack `my-db` is not on this cluster: its `when` is false
      help: give this stack that `when` too, or test for it with has()
    keelson.yaml:12: for cluster b: `vars.x`: there is no key `x`
    ");
}

#[test]
fn mistakes_in_the_layout_and_the_entries_have_their_lines() {
    let bodies = [
        "\nclusters: {a: {}}\nstacks: {a: {source: {git: x, tag: y}, dependOn: []}}",
        "\nclusters: {a: {context: ''}, b/c: {context: b}}\nstacks: {A: {source: x}}
stages: [{name: s, clusters: [a, d], atOnce: 0}, {name: s, clusters: [a]}]",
        "\nclusters: {a: {context: a}}\nvars: {x: '${ vars.z }', z: '${ vars.x }'}\nstacks: {}",
        "\nclusters: {a: {context: a}}\nstacks:\n  a: {source: x, when: stacks.b.outputs.on}\n  b: {source: x, namespace: B}",
        "\nclusters: {a: {context: a}}\nstacks:\n  a: {source: gone}\n  b: {source: .}\n  c: {source: 'builtin:x'}",
        "\nclusters: {a: {context: a}, b: {context: b}}\nstate: '${ stack.name }.json'\nstacks: {x: {source: echo.yaml}}",
    ];
    assert_snapshot!(bodies.map(refusal).join("\n\n"), @r"
    keelson.yaml:2: `context` is missing
    keelson.yaml:3: unknown key `tag`
      help: there are: git, ref, path
    keelson.yaml:3: unknown key `dependOn`
      help: did you mean `dependsOn`?

    keelson.yaml:3: `A` cannot name a stack
      help: use up to 63 lower-case letters, digits and inner hyphens
    keelson.yaml:2: `b/c` cannot name a cluster
      help: start with a letter or digit, and use only those, `-`, `_` and `.`
    keelson.yaml:2: `context` is empty
      help: a project never uses the current context
    keelson.yaml:4: `atOnce` must be at least 1
    keelson.yaml:4: there is no cluster `d`
      help: did you mean `a`?
    keelson.yaml:4: there is a stage `s` already
    keelson.yaml:4: the cluster `a` is in the stage `s` already
    keelson.yaml:2: the cluster `b/c` is in no stage
      help: add it to one of `stages`

    keelson.yaml:3: these vars are in a cycle, or wait for one: `x`, `z`
      help: a var cannot use a part of itself; give that part a name of its own

    keelson.yaml:4: `stacks.b.outputs.on`: there is nothing called `stacks` here
      help: only a stack's `inputs` can refer to other stacks
    keelson.yaml:5: `B` cannot name a namespace

    keelson.yaml:4: there is no stack file at `gone`
      help: name a stack file or a folder with a keelson.yaml, starting at the project file
    keelson.yaml:5: `.` is a project, and a source must be a stack
    keelson.yaml:6: there is no built-in stack `x`
      help: there are none

    keelson.yaml:3: a/x and b/x would share the state x.json
      help: give each its own, as in `state: states/${ cluster.name }/${ stack.name }.json`
    ");
}

#[test]
fn the_nearest_state_wins_and_the_cluster_is_the_default() {
    let project = open(
        "
clusters: {a: {context: a}, b: {context: b, state: 'cluster:${ project.name }'}}
stacks: {one: {source: echo.yaml}, two: {source: echo.yaml, state: '/states/${ cluster.name }.json'}}",
    );
    let project = project.unwrap();
    let states: Vec<_> = project.members().iter().map(|it| it.state.to_string()).collect();
    assert_eq!(states, ["cluster:keelson-system", "/states/a.json", "cluster:p", "/states/b.json"]);
    assert_eq!(project.clusters().iter().map(|it| &*it.state_namespace).collect::<Vec<_>>(), ["keelson-system", "p"]);
}

#[test]
fn a_clusters_var_that_nearly_overrides_one_of_the_project_is_warned_of() {
    let project = open(
        "
vars: {domain: a, size: {replicas: 1, cpu: 1, limit: 1}}
clusters:
  eu: {context: a, vars: {domian: b, region: eu}}
  us: {context: b, vars: {size: {replica: 3, gpu: 1, limit: 2, limits: 3}}}
stacks: {echo: {source: echo.yaml}}",
    );
    let shown = |it: &Diagnostic| {
        format!("{}: {}; {}\n", it.origin.as_ref().unwrap().line, it.message, it.help.as_ref().unwrap())
    };
    assert_snapshot!(project.unwrap().warnings().iter().map(shown).collect::<String>(), @r"
    4: the project's vars have no `domian` here; did you mean `domain`? If not, give `domian` a default there
    5: the project's vars have no `replica` here; did you mean `replicas`? If not, give `replica` a default there
    ");
}
