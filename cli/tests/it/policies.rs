//! Policies hold for every kind of run, until they are waived.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

const MANUAL: &str = include_str!("../../../docs/policies.md");
const EXAMPLES: [&str; 6] =
    ["no-deletes", "pinned-images", "required-labels", "no-privileged-pods", "small-steps", "right-cluster"];

/// Writes each block of the manual that starts with `# FILE`.
fn with_the_manuals_files(sandbox: Sandbox) -> Sandbox {
    for block in MANUAL.split("```yaml\n# ").skip(1) {
        let (file, text) = block.split("```").next().unwrap().split_once('\n').unwrap();
        sandbox.write(file, text);
    }
    sandbox
}

fn imposing(names: &[&str]) -> String {
    names.iter().map(|name| format!(" --policy {name}.yaml")).collect()
}

/// Each as `POLICY NAME EFFECT`.
fn violations(output: &Output) -> Vec<String> {
    let describe = |it: &serde_json::Value| {
        [&it["policy"], &it["id"]["name"], &it["effect"]].map(|word| word.as_str().unwrap_or("-")).join(" ")
    };
    output.json()["violations"].as_array().into_iter().flatten().map(describe).collect()
}

#[test]
fn the_examples_of_the_manual_pass_what_is_right_and_report_all_that_is_wrong_at_once() {
    let sandbox = with_the_manuals_files(Sandbox::in_namespace());
    let (all, right_cluster) = (imposing(&EXAMPLES), sandbox.read("right-cluster.yaml"));
    let uid = sandbox.get("namespace/kube-system").unwrap()["metadata"]["uid"].as_str().unwrap().to_owned();
    sandbox.write("right-cluster.yaml", &right_cluster.replace(right_cluster.split('\'').nth(1).unwrap(), &uid));
    let web = with_metadata(&deployment("web", "registry.test:5000/web:1"), "labels: {team: a, tier: b}");
    let maps = |value: u8| (0..5).map(|at| config_map(&format!("m{at}"), &format!("{{k: '{value}'}}"))).collect();
    let declare = |others: &[&str], maps: Vec<String>| sandbox.declare(&[others, &refs(&maps)].concat());
    declare(&[&web, &config_map("old", "{}")], maps(1));
    sandbox.converge(&all);
    sandbox.stack(&format!("plan --detailed-exitcode {all}")).success();

    sandbox.write("right-cluster.yaml", &right_cluster);
    let root = workload("CronJob", "root", "", &container("securityContext: {privileged: true}"));
    declare(&[&web, &deployment("api", "registry.test:5000/api"), &root], maps(2));
    assert_snapshot!(sandbox.shown(&format!("apply --yes {all}"), 1), @r#"
    - delete  ConfigMap $NAME/old
        blocked until --waive no-deletes: nothing is deleted in production
    + create  Deployment $NAME/api
        image: "registry.test:5000/api"
        blocked until --waive pinned-images: pin every image of registry.test:5000/api
        blocked until --waive required-labels: give it the labels team and tier
    + create  CronJob $NAME/root
        image: "web:1"
        privileged: true
        blocked until --waive no-privileged-pods: it has the privileges of its node
    ~ update  each of 5 objects
        data.k: "1" -> "2"
        in ConfigMap $NAME/{m0, m1, m2, m3, m4}

    Plan: 2 to create, 5 to update, 1 to delete, 1 unchanged, 3 blocked, 2 in error.
    error: small-steps.yaml:2: policy `small-steps`: the plan has 8 changes, and at most 5 may be to what exists
      help: to go on all the same, pass --waive small-steps
    error: right-cluster.yaml:2: policy `right-cluster`: $NAME does not belong on keelson-local
      help: to go on all the same, pass --waive right-cluster
    error: 3 changes blocked
    hint: if that is what you want, pass --waive no-deletes --waive no-privileged-pods --waive pinned-images --waive required-labels
    hint: nothing was written
    "#);
    assert!(sandbox.live("deploy/api").is_none() && sandbox.live("cm/old").is_some());
    assert_eq!(
        violations(&sandbox.stack(&format!("plan -o json --waive no-deletes {all}")).code(1)),
        [
            "small-steps - blocks",
            "right-cluster - blocks",
            "pinned-images api blocks",
            "required-labels api blocks",
            "no-privileged-pods root blocks",
            "no-deletes old waived"
        ]
    );
    let markdown = sandbox.stack(&format!("plan -o markdown {all}")).code(1).stdout;
    assert!(EXAMPLES.iter().all(|name| markdown.contains(&format!("--waive {name}"))), "{markdown}");
}

#[test]
fn a_policy_stops_an_apply_a_saved_plan_a_rollback_and_a_destroy_until_it_is_waived() {
    let sandbox = with_the_manuals_files(Sandbox::in_namespace());
    let run = |line: &str| sandbox.keelson(&format!("{line} --stack $NAME -n $NAME --state state.json"));
    let declare = |replicas: &str, more: &[&str]| {
        let web = deployment("web", "web:1").replace("replicas: 1", replicas);
        sandbox.write("shop/app.yaml", &[&[&*web], more].concat().join("\n---\n"));
    };
    declare("replicas: 4", &[&config_map("old", "{}")]);
    run("apply shop --yes --no-wait").success();

    declare("replicas: 1", &[]);
    let refused = run("apply shop --yes").code(1);
    let shown = MANUAL.split("```").nth(3).unwrap().trim().replace("shop/web", "$NAME/web");
    assert!(refused.stdout.contains(&sandbox.expand(&shown)), "{refused}");
    run("plan shop --out p.json").code(1);
    run("plan shop --out p.json --waive halve-at-most").success();

    // The stack's own policy of that name takes nothing away from the one that is imposed.
    let stack = sandbox.read("shop/keelson.yaml");
    let with = |policy: &str| {
        sandbox.write("shop/keelson.yaml", &stack.replace("policies:", &format!("policies:\n  - {policy}")))
    };
    with("{name: no-deletes, assert: true}");
    let refused = run("apply p.json --yes -o json --policy no-deletes.yaml").code(1);
    assert_eq!(violations(&refused), ["halve-at-most web waived", "no-deletes old blocks"]);
    assert_eq!(refused.json()["changes"][1]["blocked"][0]["flag"], "--waive no-deletes");
    with("{name: no-deletes, assert: change.action != 'delete'}");
    assert!(run("apply p.json --yes").code(1).stderr.contains("pass --waive no-deletes"));
    assert!(sandbox.live("cm/old").is_some() && sandbox.field("deploy/web", "/spec/replicas") == 4);
    let applied = run("apply p.json --yes -o json --waive no-deletes").success();
    assert_eq!(applied.json()["waivers"], json!(["halve-at-most", "no-deletes"]));
    assert!(sandbox.live("cm/old").is_none());

    // Only the stack file has it so far. An apply without changes records it for the runs that have no files.
    assert_eq!(violations(&run("destroy shop --yes -o json").code(1)), ["no-deletes web blocks"]);
    run("rollback --yes --no-wait").success();
    assert_eq!(
        violations(&run("rollback shop --to 2 --yes -o json --waive halve-at-most").code(1))[1],
        "no-deletes old blocks"
    );
    declare("replicas: 4", &[&config_map("old", "{}")]);
    run("apply shop --yes --no-wait").success();
    let refused = run("rollback --to 2 --yes -o json").code(1);
    assert_eq!(violations(&refused), ["halve-at-most web blocks", "no-deletes old blocks"]);
    assert!(sandbox.live("cm/old").is_some());
    run("rollback --to 2 --yes --no-wait --waive halve-at-most,no-deletes").success();
    let (history, both) = (run("history -o json").success().json(), ["halve-at-most", "no-deletes"]);
    let waivers: Vec<_> = history["revisions"].as_array().unwrap().iter().map(|it| it["waivers"].clone()).collect();
    assert_eq!(waivers, [json!([]), json!(both), json!([]), json!(both)]);

    // Neither plain manifests nor the files of another day get round what is recorded. Only an apply of those ends it.
    sandbox.write("other.yaml", &config_map("other", "{}"));
    assert_eq!(violations(&run("apply -f other.yaml --yes -o json").code(1)), ["no-deletes web blocks"]);
    sandbox.write("shop/keelson.yaml", &stack);
    assert_eq!(violations(&run("destroy shop --yes -o json").code(1)), ["no-deletes web blocks"]);
    let planned = run("plan shop").success();
    assert!(planned.stderr.contains("policy `no-deletes` has been removed since the last apply"), "{planned}");

    assert_eq!(violations(&run("destroy -f shop/app.yaml --yes -o json").code(1)), ["no-deletes web blocks"]);
    assert_snapshot!(run("destroy --yes --waive no-delete"), @r"
    exit code: 1
    --- stdout
    Component app:
    - delete  Deployment $NAME/web
        blocked until --waive no-deletes: this does not hold: change.action != 'delete'

    Plan: 1 to delete, 1 blocked.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    warning: `no-delete` is waived, but there is no such policy
      help: did you mean `no-deletes`?
    error: 1 change blocked
    hint: if that is what you want, pass --waive no-deletes
    hint: nothing was written
    ");
    run("destroy --yes --waive no-deletes").success();
    assert!(sandbox.live("deploy/web").is_none());
}

#[test]
fn an_unchanged_object_is_judged_as_the_server_has_it_at_no_further_request() {
    let sandbox = Sandbox::in_namespace();
    let mut objects: Vec<_> = (0..12).map(|at| config_map(&format!("m{at}"), "{}")).collect();
    objects.push(object("Secret", "db", "stringData: {password: hunter2-canary}"));
    sandbox.apply(&refs(&objects));
    sandbox.write(
        "policies.yaml",
        "policies:
  - {name: stored, assert: has(object.metadata.uid) && object == oldObject && cluster.version != ''}
  - {name: defaulted, target: {kind: Secret}, assert: object.type == 'Opaque', severity: warning}
  - name: long
    target: {kind: Secret}
    assert: size(base64.decode(object.data.password)) > 20
    message: ${ object.data.password } is too short
  - {name: numeric, target: {name: db}, assert: 'int(string(base64.decode(object.data.password))) > 0'}
  - {name: slip, target: {kind: Secrets}, assert: false}",
    );
    let proxy = Proxy::passing(&sandbox);
    sandbox.stack(&format!("plan --out p.json {}", proxy.flag())).success();
    let without = proxy.requests().len();
    assert_snapshot!(sandbox.shown(&format!("plan --policy policies.yaml {}", proxy.flag()), 1), @r"
    Plan: 13 unchanged, 2 in error.
    warning: policies.yaml:9: policy `slip` is for the kind `Secrets`, which is unknown here
      help: did you mean `Secret`?
    error: app.yaml:26: Secret $NAME/db: policy `long`: (sensitive) is too short
      help: to go on all the same, pass --waive long
    error: app.yaml:26: Secret $NAME/db: policy `numeric`: it cannot be evaluated: `int` failed
      help: to go on all the same, pass --waive numeric
    ");
    // The one more is for `cluster.version`.
    assert_eq!(proxy.requests().len(), 2 * without + 1);
    let refused = sandbox.keelson("apply p.json --yes -o json --policy policies.yaml").code(1);
    assert_eq!(violations(&refused), ["long db blocks", "numeric db blocks"]);
    assert!(!refused.to_string().contains("hunter2") && !refused.to_string().contains("aHVudGVy"), "{refused}");
}

#[test]
fn validate_asks_the_policies_that_need_no_cluster() {
    let sandbox = with_the_manuals_files(Sandbox::offline());
    sandbox.write("shop/app.yaml", &deployment("web", "web:latest"));
    let line = format!("validate shop {}", imposing(&EXAMPLES));
    assert_snapshot!(sandbox.keelson(&line), @r"
    exit code: 1
    --- stderr
    error: shop/app.yaml:1: Deployment web: policy `pinned-images`: pin every image of web:latest
      help: to go on all the same, pass --waive pinned-images
    error: shop/app.yaml:1: Deployment web: policy `required-labels`: give it the labels team and tier
      help: to go on all the same, pass --waive required-labels
    ");
    let valid = sandbox.keelson(&format!("{line} -o json --waive pinned-images,required-labels")).success().json();
    assert_eq!(valid["uncheckedPolicies"], json!(["halve-at-most", "no-deletes", "right-cluster", "small-steps"]));
}

#[test]
fn every_mistake_in_a_policy_is_reported_with_its_line() {
    let sandbox = Sandbox::offline();
    sandbox.write("app.yaml", &config_map("a", "{}"));
    sandbox.write("empty.yaml", "");
    sandbox.write(
        "bad.yaml",
        "policies:
  - {name: a, assert: change.acton != 'delete'}
  - {name: a, assert: 'oldObjet == null', message: '${ object.'}
  - {name: 'b c', assert: 'image(object) == []', target: {name: '${ inputs.name }', labels: {n: 1}}}
  - name: d
    assert: object.kind == '${ inputs.kind }'",
    );
    assert_snapshot!(sandbox.keelson("validate -f app.yaml --policy bad.yaml --policy empty.yaml --policy gone.yaml"), @r"
    exit code: 1
    --- stderr
    error: bad.yaml:2: this is no valid expression: there is no `change.acton`
      help: did you mean `action`?
    error: bad.yaml:3: there are two policies called `a`
      help: a waiver goes by the name, so give each its own
    error: bad.yaml:3: this is no valid expression: there is nothing called `oldObjet`
      help: did you mean `oldObject`?
    error: bad.yaml:3: a `${` is never closed
      help: write $${ for a literal ${
    error: bad.yaml:4: `b c` cannot name a policy
      help: use letters, digits and hyphens, as in pinned-images
    error: bad.yaml:4: a policy's target has no `${ }`
      help: write that condition under `where`
    error: bad.yaml:4: `labels` must be a map of strings
      help: put a value in quotes
    error: bad.yaml:4: this is no valid expression: there is nothing called `image`
      help: besides CEL's own functions there are: images, containers, podSpecs, toJson, toYaml, sha256, satisfies, merge, mergeDeep, quantity, isQuantity
    error: bad.yaml:6: nothing is filled into the expression of a policy
      help: write `inputs.kind` without `${ }`
    error: empty.yaml: `policies` is missing
    error: gone.yaml: there is no such file or folder
    ");
}

#[test]
fn a_policy_over_an_unknown_value_is_asked_again_before_its_write() {
    let sandbox = Sandbox::in_namespace().with_stack(
        "
lookups: {release: {apiVersion: v1, kind: Secret, name: release, until: has(object.data)}}
let: {tag: '${ string(base64.decode(lookups.release.data.tag)) }'}
policies:
  - name: pinned
    target: {name: user}
    assert: object.data.image != 'web:latest-canary'
    message: ${ object.data.image.upperAscii() } floats
  - {name: short, target: {name: user}, assert: size(object.data.image) < 9, severity: warning, message: it is long}
  - {name: fast, target: {name: user}, assert: object.data.mode == 'fast'}
components:
  app:
    resources:
      - {apiVersion: v1, kind: Secret, metadata: {name: release}, stringData: {tag: latest-canary}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: user}, data: {image: 'web:${ tag }', mode: fast}}",
    );
    assert_eq!(sandbox.keelson("validate -o json").success().json()["uncheckedPolicies"], json!(["pinned", "short"]));
    let plan = sandbox.keelson("plan -o json --out p.json").success();
    assert_eq!(violations(&plan), ["pinned user deferred", "short user deferred"]);

    let failed = sandbox.keelson("apply p.json --yes").code(1);
    let said = failed.stderr.lines().filter(|line| line.starts_with("error") || line.starts_with("warning"));
    assert_snapshot!(failed.normalize(&Vec::from_iter(said).join("\n")), @r"
    warning: ConfigMap $NAME/user: policy `short`: it is long
    error: ConfigMap $NAME/user: with its values filled in, it goes against policy `pinned`: (SENSITIVE) floats
    ");
    assert!(!failed.to_string().to_lowercase().contains("latest-canary"), "{failed}");
    assert!(sandbox.live("secret/release").is_some() && sandbox.live("cm/user").is_none());

    // Now the value is known, so the plan itself is blocked.
    assert_eq!(violations(&sandbox.keelson("plan -o json").code(1)), ["pinned user blocks", "short user warns"]);
    sandbox.kubectl("delete secret release -n $NAME");
    sandbox.keelson("apply --yes --waive pinned").success();
    assert_eq!(sandbox.field("cm/user", "/data/image"), "web:latest-canary");
}

#[test]
fn validate_warns_of_a_target_that_can_only_be_a_slip() {
    let sandbox = Sandbox::offline();
    sandbox.declare(&[&config_map("a", "{}")]);
    let policy = |(at, kind)| format!("- {{name: p{at}, target: {{kind: {kind}}}, assert: false}}\n");
    let policies: String = ["configmap", "Ｓｅｃｒｅｔ", "ConfigMop"].into_iter().enumerate().map(policy).collect();
    sandbox.write("policies.yaml", &format!("policies:\n{policies}"));
    assert_snapshot!(sandbox.keelson("validate -f app.yaml --stack a --policy policies.yaml").success().stderr, @r"
    warning: policies.yaml:2: policy `p0` is for the kind `configmap`, which is unknown here
      help: did you mean `ConfigMap`?
    warning: policies.yaml:3: policy `p1` is for the kind `Ｓｅｃｒｅｔ`, which is unknown here
      help: write a name such as `ConfigMap`, without spaces or a group
    ");
}
