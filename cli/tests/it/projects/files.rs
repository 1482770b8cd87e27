//! What a project's files say, without a cluster.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../plans/platform");

fn project(rest: &str) -> Sandbox {
    let sandbox = Sandbox::offline();
    sandbox.write("keelson.yaml", &format!("apiVersion: keelson/v1\nkind: Project\nname: p\n{rest}\n"));
    sandbox
}

fn source(sandbox: &Sandbox, name: &str, rest: &str, objects: &[&str]) {
    let components = format!("components: {{main: {{resources: [{}]}}}}", objects.join(", "));
    let text = format!("apiVersion: keelson/v1\nkind: Stack\nname: {name}\n{rest}\n{components}\n");
    sandbox.write(&format!("{name}.yaml"), &text);
}

#[test]
fn the_example_is_checked_exported_and_drawn_without_a_cluster() {
    let run = |line: &str| Sandbox::offline().keelson(&format!("{line} '{EXAMPLE}'"));
    assert_snapshot!(run("validate"), @r"
    exit code: 0
    --- stdout
    Valid: 14 objects, in 4 stacks on 1 cluster. Schemas are checked by the server, in a plan.
    ");
    assert_snapshot!(run("graph"), @r"
    exit code: 0
    --- stdout
    dev/crds
    dev/infra
    dev/acme
      waits for dev/crds (its CRD or Namespace, until ready)
      waits for dev/infra (output address, until ready)
    dev/globex
      waits for dev/crds (its CRD or Namespace, until ready)
      waits for dev/infra (output address, until ready)

    Stack crds on dev:
      CustomResourceDefinition routes.platform.example.com

    Stack infra on dev:
      Namespace gateway
      Service gateway/gateway
        waits for Namespace gateway (its namespace)
      Deployment gateway/gateway
        waits for Namespace gateway (its namespace)

    Stack acme on dev:
      Namespace acme
      ConfigMap acme/web
        waits for Namespace acme (its namespace)
      Deployment acme/web
        waits for Namespace acme (its namespace)
        waits for ConfigMap acme/web (it refers to this)
      Service acme/web
        waits for Namespace acme (its namespace)
      Route acme/web
        waits for Namespace acme (its namespace)

    Stack globex on dev:
      Namespace globex
      ConfigMap globex/web
        waits for Namespace globex (its namespace)
      Deployment globex/web
        waits for Namespace globex (its namespace)
        waits for ConfigMap globex/web (it refers to this)
      Service globex/web
        waits for Namespace globex (its namespace)
      Route globex/web
        waits for Namespace globex (its namespace)
    ");
    assert_snapshot!(run("graph --why Route/web --stack globex"), @r"
    exit code: 0
    --- stdout
    Stack globex on dev:
      Route globex/web waits for:
      └─ Namespace globex (its namespace)

      Route globex/web is awaited by nothing.
    ");
    assert_snapshot!(run("graph --why Route/web -o dot"), @r"
    exit code: 1
    --- stderr
    error: several stacks have that object: dev/acme, dev/globex
    hint: choose one with --cluster and --stack
    ");
    assert_eq!(run("graph -o json").success().json()["nodes"][3]["waitsFor"].as_array().unwrap().len(), 2);

    let export = run("export --stack acme -o json").success().json();
    let [acme] = &export["clusters"][0]["stacks"].as_array().unwrap()[..] else { panic!("{export}") };
    let of_kind = |kind: &str| acme["items"].as_array().unwrap().iter().find(|it| it["kind"] == kind).unwrap();
    assert_eq!(of_kind("ConfigMap")["data"], json!({"TRUSTED_PROXY": "(known after apply)"}));
    assert_eq!(of_kind("Route")["spec"]["host"], "acme.dev.example.com");
    let spec = &of_kind("Deployment")["spec"];
    let memory = &spec["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"];
    assert_eq!((&spec["replicas"], memory), (&json!(2), &json!("64Mi")));
}

#[test]
fn a_sensitive_output_stays_sensitive_across_clusters_and_through_expressions() {
    let sandbox = project(
        "clusters: {a: {context: a}, b: {context: b}}
stacks:
  db: {source: db.yaml, when: cluster.name == 'a'}
  app:
    source: app.yaml
    inputs: {dsn: 'db://${ clusters.a.stacks.db.outputs.password }@${ clusters.a.stacks.db.outputs.host }'}",
    );
    let outputs = "inputs: {password: {sensitive: true}}\noutputs: {password: '${ inputs.password }', host: db}";
    source(&sandbox, "db", outputs, &[&config_map("db", "{}")]);
    source(&sandbox, "app", "inputs: {dsn: {}}", &[&config_map("app", "{dsn: '${ inputs.dsn }'}")]);
    let run = |line: &str| sandbox.run(sandbox.command(line).env("KEELSON_INPUT_PASSWORD", "hunter2"));
    assert_snapshot!(run("export --stack app"), @r"
    exit code: 0
    --- stdout
    ---
    # a/app
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: app
    data:
      dsn: (sensitive)
    ---
    # b/app
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: app
    data:
      dsn: (sensitive)
    --- stderr
    warning: sensitive values are masked in 2 objects; --show-secrets prints them
    warning: these are the objects of several clusters; choose one with --cluster to pass them to kubectl
    ");
    assert!(run("export --cluster b --show-secrets").success().stdout.contains("dsn: db://hunter2@db"));
    assert_snapshot!(sandbox.keelson("graph -o mermaid"), @r#"
    exit code: 0
    --- stdout
    flowchart RL
      n0["a/db"]
      n1["a/app"]
      n2{{"stage a"}}
      n3["b/app"]
      n1 -->|"output host, output password, until ready"| n0
      n2 -->|"stage, until ready"| n0
      n2 -->|"stage, until ready"| n1
      n3 -->|"output host, output password, until ready"| n0
      n3 -->|"earlier stage, until ready"| n2
    "#);
}

#[test]
fn validate_names_the_instances_that_have_an_error_and_an_object_that_two_declare() {
    let sandbox = project(
        "vars: {count: 1}
clusters: {a: {context: a}, b: {context: b, vars: {count: many}}}
stacks:
  one: {source: app.yaml, inputs: {count: '${ vars.count }'}}
  two: {source: app.yaml, values: ['${ cluster.name }.yaml']}
  here: {source: custom.yaml, namespace: here}
  there: {source: custom.yaml, namespace: there}",
    );
    source(&sandbox, "custom", "", &["{apiVersion: a.test/v1, kind: OfUnknownScope, metadata: {name: same}}"]);
    source(&sandbox, "app", "inputs: {count: {type: int, default: 1}}", &[&config_map("app", "{}")]);
    sandbox.write("a.yaml", "inputs: {count: 2}");
    assert_snapshot!(sandbox.keelson("validate"), @r"
    exit code: 1
    --- stderr
    error: app.yaml:5: the stacks one and two both declare ConfigMap app on a; one has it at app.yaml:5
      help: keep it in one of them, or give each its own name
    error: keelson.yaml:7: b/one: input `count` must be a whole number, not a string
        7 |   one: {source: app.yaml, inputs: {count: '${ vars.count }'}}
    error: keelson.yaml:8: b/two: there is no values file `b.yaml`
    ");
    assert_eq!(sandbox.keelson("export").code(1).stdout, "");
    let json = sandbox.keelson("validate -o json").code(1).json();
    assert_eq!((&json["valid"], json["errors"].as_array().unwrap().len()), (&json!(false), 3));
    assert_eq!(json["clusters"][1]["stacks"][0]["errors"][0]["origin"], json!({"file": "keelson.yaml", "line": 7}));

    // As an editor on Windows may save it.
    let text = sandbox.read("keelson.yaml");
    sandbox.write("keelson.yaml", &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(sandbox.keelson("validate -o json").code(1).json(), json);
    sandbox.keelson("validate --cluster a --stack two").success();
    let refusals = ["--stack tow", "--cluster c", "--context a", "--values a.yaml", "--set cuont=1"];
    assert_snapshot!(refusals.map(|flags| sandbox.keelson(&format!("validate {flags}")).code(1).stderr).concat(), @r"
    error: the project has no stack `tow`
      help: did you mean `two`?
    error: the project has no cluster `c`
      help: did you mean `a`?
    error: a project takes no --context
    hint: its file names each cluster's context; choose one with --cluster
    error: a values file is for one stack, and this is a project
      help: write it under that stack's `values` in the project file
    error: no stack of the project has an input `cuont`
      help: did you mean `count`?
    ");
}

const MANUAL: &str = include_str!("../../../../docs/project-files.md");

#[test]
fn the_manual_names_every_key_of_the_schema_and_its_examples_print_what_it_shows() {
    let sandbox = Sandbox::offline();
    let schema = sandbox.keelson("stacks --schema project").success().json();
    assert_eq!(schema["required"], json!(["apiVersion", "kind", "name", "clusters", "stacks"]));
    // Policies, and their targets, are as in a stack file.
    let shared = [include_str!("../../../../docs/policies.md"), include_str!("../../../../docs/patches.md")];
    assert_names_every_key(&[MANUAL, &shared.concat()].concat(), &schema);
    sandbox.run_examples(MANUAL);
}
