//! Objects that move between stacks, and stacks that leave.

use insta::assert_snapshot;

use super::*;

const ONE_CLUSTER: &str = "clusters: {one: {context: first}}";

#[test]
fn an_object_that_moves_between_stacks_is_never_deleted_and_never_in_both() {
    let platform = Platform::new();
    let (moving, anchor) = (|data| config_map("moving", data), config_map("anchor", "{}"));
    let token = "inputs: {token: {sensitive: true, generate: {length: 24}}}";
    let holder = object("Secret", "token", "stringData: {token: '${ inputs.token }'}");
    platform.source("a", token, &[NAMESPACE, &holder, &moving("{old: '${ inputs.token }'}")]);
    platform.source("b", "", &[&anchor]);
    platform.project(&format!("{CLUSTERS}\nstacks: {{a: {{source: ./a}}, b: {{source: ./b}}}}"));
    platform.keelson("apply --yes").success();
    let uid = platform.field("configmap/moving", "/metadata/uid");

    platform.source("b", "", &[&anchor, &moving("{new: '2'}")]);
    for flags in ["--adopt", "--adopt --stack b"] {
        let output = platform.keelson(&format!("apply --yes {flags}")).code(1);
        assert!(output.stderr.contains("the stacks a and b both declare ConfigMap"), "{output}");
    }

    // The generated value moves with its Secret, and what was sensitive in one stack is masked in the other.
    let secret = platform.field("secret/token", "/data");
    platform.source("a", "", &[NAMESPACE]);
    platform.source("b", token, &[&anchor, &holder, &moving("{new: '2'}")]);
    assert_snapshot!(platform.keelson("plan"), @r#"
    exit code: 0
    --- stdout
    Stack a on one, two:
      Component main:
      < forget  ConfigMap $NAME/moving
          note: stays in the cluster: it is handed over to the stack b
      < forget  Secret $NAME/token
          note: stays in the cluster: it is handed over to the stack b

    Stack b on one, two:
      Component main:
      > adopt   Secret $NAME/token
          metadata.labels["keelson/stack"]: "a" -> "b"
          note: handed over by the stack a
      > adopt   ConfigMap $NAME/moving
          data.new: (absent) -> "2"
          data.old: (sensitive) -> (absent)
          metadata.labels["keelson/stack"]: "a" -> "b"
          note: handed over by the stack a

    a on one, two: 2 to forget, 1 unchanged
    b on one, two: 2 to adopt, 1 unchanged
    Plan: 4 to adopt, 4 to forget, 4 unchanged, in 4 stacks on 2 clusters.
    --- stderr
    Cluster one: first (https://127.0.0.1:$PORT)
    Cluster two: second (https://127.0.0.1:$PORT)
    "#);
    platform.keelson("apply --yes").success();
    let moved = platform.live("configmap/moving").unwrap();
    assert_eq!((&moved["metadata"]["uid"], &moved["data"]), (&uid, &json!({"new": "2"})));
    assert_eq!(moved["metadata"]["managedFields"].as_array().unwrap().len(), 1);
    assert_eq!(platform.field("secret/token", "/data"), secret);
    platform.assert_converged();

    // Back again, a stack at a time. While its heir cannot be read, the giver does not delete it.
    platform.source("b", token, &[&anchor, &holder]);
    platform.source("a", "checks: [{assert: 'false', message: broken}]", &[NAMESPACE, &moving("{}")]);
    assert!(platform.keelson("apply --yes --stack b").code(1).stderr.contains("has moved to one/a"));
    platform.source("a", "", &[NAMESPACE, &moving("{}")]);
    for (stack, change) in [("b", "one/b forget ConfigMap/moving"), ("a", "one/a adopt ConfigMap/moving")] {
        let line = format!("apply --yes --cluster one --stack {stack} -o json");
        assert_eq!(changes(&platform.keelson(&line).success().json()), [change]);
    }
    assert_eq!(platform.field("configmap/moving", "/metadata/uid"), uid);
}

#[test]
fn a_stack_that_leaves_is_removed_only_with_consent_and_takes_nothing_of_the_others() {
    let platform = Platform::new();
    let tenants = object("Namespace", "$NAME-tenant", "");
    platform.source("base", "", &[NAMESPACE, &tenants]);
    platform.source("app", "", &[&config_map("app", "{}")]);
    let project = |stacks: &str| platform.project(&format!("{ONE_CLUSTER}\nstacks: {{{stacks}}}"));
    let (base, app) = ("base: {source: ./base}", "app: {source: ./app}");
    project(&format!("{base}, {app}, tenant: {{source: ./app, namespace: $NAME-tenant, state: tenant.json}}"));
    platform.keelson("apply --yes").success();

    platform.source("base", "", &[NAMESPACE]);
    let held = platform.keelson("plan").success().stdout;
    assert!(held.contains("not pruned yet: it holds objects of the stack tenant"), "{held}");

    project(&format!("{base}, {app}"));
    assert_snapshot!(platform.keelson("apply --yes --allow-delete Stack/app"), @r"
    exit code: 1
    --- stdout
    Stack base on one:
      Component main:
      - delete  Namespace $NAME-tenant

    Stack tenant on one:
      Component main:
      - delete  ConfigMap $NAME-tenant/app
          blocked until --allow-delete Stack/tenant: the project no longer has this stack here

    base on one: 1 to delete, 1 unchanged
    tenant on one: leaves the project; 1 to delete, 1 blocked
    Plan: 2 to delete, 2 unchanged, 1 blocked, in 3 stacks on 1 cluster.
    --- stderr
    Cluster one: first (https://127.0.0.1:$PORT)
    error: one/tenant: 1 change blocked
    hint: if that is what you want, pass --allow-delete Stack/tenant
    hint: nothing was written
    ");
    platform.keelson("plan --stack app --detailed-exitcode").success();
    let summary = platform.keelson("drift --fail-on-unapplied --stack tenant -o markdown").code(2);
    assert!(summary.stdout.contains(". The check fails: the files are ahead of "), "{summary}");
    let drift = platform.keelson("drift --fail-on-unapplied --stack tenant").code(2);
    assert!(drift.stdout.contains("edits that are not applied yet") && !drift.stderr.contains("error"), "{drift}");
    let removed = platform.keelson("apply --yes --allow-delete Stack/tenant").success();
    assert!(!removed.stderr.contains("warning") && platform.get("namespace/$NAME-tenant").is_none(), "{removed}");
    assert!(platform.keelson("plan --stack tenant").code(1).stderr.contains("has no stack `tenant`"));

    project(app);
    let plan = platform.keelson("apply --yes --allow-delete Stack/base -o json").success().json();
    assert_eq!(changes(&plan), [platform.expand("one/base forget Namespace/$NAME")]);
    assert!(platform.live("configmap/app").is_some());

    // A renamed stack hands its objects over, also if it goes before its successor has run.
    project("web: {source: ./app}");
    platform.keelson("apply --yes --stack app --allow-delete Stack/app").success();
    let plan = platform.keelson("apply --yes -o json").success().json();
    assert_eq!(changes(&plan), ["one/web adopt ConfigMap/app"]);
    assert!(platform.keelson("plan --stack app").code(1).stderr.contains("has no stack `app`"));

    // Even without a change, another project would take the stack from this one's roster.
    platform.write("keelson.yaml", &platform.read("keelson.yaml").replace("name: platform", "name: other"));
    let refused = platform.keelson("apply --yes").code(1).stderr;
    assert!(refused.contains("one/web: the project platform has applied this stack here"), "{refused}");

    // Another project's stack of the same name would have the same state, and so prune this one's objects.
    platform.source("app", "", &[&config_map("other", "{}")]);
    assert!(platform.keelson("plan").code(1).stdout.contains("the project platform has applied this stack here"));
    platform.keelson("apply --yes --adopt").success();
    platform.assert_converged();
}
