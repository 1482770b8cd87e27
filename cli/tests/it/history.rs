//! Revisions, and going back to one.

use std::{fs, path::Path};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::*;

const IN_CLUSTER: &str = "--state cluster:$NAME";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn column(history: &Value, field: &str) -> Value {
    history["revisions"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

fn history(sandbox: &Sandbox, field: &str) -> Value {
    column(&sandbox.keelson("history --stack $NAME -o json").success().json(), field)
}

/// The texts of the packs beside the default state file.
fn packs(sandbox: &Sandbox) -> Vec<String> {
    let files = fs::read_dir(sandbox.path(&format!("{}.history", sandbox.state_file()))).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

fn idle(image: &str) -> String {
    deployment("web", image).replace("replicas: 1", "replicas: 0")
}

fn said(output: Output) -> String {
    output.normalize(&output.stdout)
}

#[test]
fn without_the_files_a_rollback_restores_an_image_and_a_pruned_object_and_keeps_a_rotated_password() {
    let sandbox = Sandbox::in_namespace();
    let apply = |extra: &str, tag: u32, password: &str| {
        let pod = "containers: [{name: main, image: 'web:${ inputs.tag }', envFrom: [{secretRef: {name: db}}]}],";
        let web = workload("Deployment", "web", "replicas: 0,", pod);
        let secret = object("Secret", "db", "stringData: {password: '${ inputs.password }'}");
        let head = "\nstate: cluster:$NAME\nrollOnChange: true\ninputs: {tag: {}, password: {sensitive: true}}";
        sandbox.stack_file(&format!("{head}\ncomponents: {{app: {{resources: [{web}, {secret}, {extra}]}}}}"));
        let mut apply = sandbox.command(&format!("apply --yes --set tag={tag} --message 'release {tag}'"));
        sandbox.run(apply.env("KEELSON_INPUT_PASSWORD", password)).success();
    };
    let flags = config_map("flags", "{checkout: old}");
    apply(&flags, 1, "canary-one");
    apply(&config_map("later", "{}"), 2, "canary-two");
    let files = sandbox.read("keelson.yaml");
    fs::remove_file(sandbox.path("keelson.yaml")).unwrap();

    let reader = sandbox.user("[{apiGroups: [''], resources: [configmaps, namespaces], verbs: [get, list]}]");
    let listed = sandbox.keelson(&format!("history --stack $NAME -o json --kubeconfig {reader}")).success().json();
    assert_eq!(column(&listed, "message"), json!(["release 1", "release 2"]));
    assert_eq!(column(&listed, "inputs"), json!([{"tag": "1"}, {"tag": "2"}]));
    let shown = said(sandbox.keelson(&format!("history --stack $NAME --revision 2 --kubeconfig {reader}")).success());
    assert_snapshot!(shown[shown.find("  message").unwrap()..], @r#"
      message: release 2
      input tag: "2"

    - delete  ConfigMap $NAME/flags
    ~ update  Secret $NAME/db
        data.password: (sensitive) -> (sensitive)
    ~ update  Deployment $NAME/web
        spec.template.metadata.annotations["roll.keelson/Secret.db"]: (sensitive) -> (sensitive)
        spec.template.spec.containers[name=main].image: "web:1" -> "web:2"
        note: its pods restart because Secret db changes
    + create  ConfigMap $NAME/later
    "#);

    sandbox.keelson("plan --stack $NAME --revision 1 --detailed-exitcode").code(2);
    assert_snapshot!(sandbox.keelson("rollback --stack $NAME --yes --parallelism 1"), @r#"
    exit code: 0
    --- stdout
    Since the last apply:
      input tag: "2" -> "1"

    Going back to revision 1:

    Component app:
    - delete  ConfigMap $NAME/later
    ~ update  Deployment $NAME/web
        spec.template.spec.containers[name=main].image: "web:2" -> "web:1"
    + create  ConfigMap $NAME/flags
      note    Secret $NAME/db: keeps its live value in data.password

    Plan: 1 to create, 1 to update, 1 to delete, 1 unchanged.
    Done: 1 created, 1 updated, 1 deleted.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    State: cluster:$NAME
    updated   Deployment $NAME/web
    created   ConfigMap $NAME/flags
    ready     Deployment $NAME/web
    deleted   ConfigMap $NAME/later
    Revision 3 restores revision 1. Mend the files before they are applied again.
    "#);
    assert_eq!(sandbox.field("deploy/web", IMAGE), "web:1");
    assert_eq!(sandbox.field("cm/flags", "/data/checkout"), "old");
    assert_eq!(sandbox.field("secret/db", "/data/password"), "Y2FuYXJ5LXR3bw==");
    assert_eq!(history(&sandbox, "restores"), json!([null, null, 1]));
    sandbox.keelson("plan --stack $NAME --revision 1 --detailed-exitcode --full").success();

    let is_ahead = |flags: &str| {
        let outputs = ["status", "drift"].map(|line| sandbox.keelson(&format!("{line} {flags}")).success().stdout);
        outputs.map(|text| text.contains("The files are ahead of the cluster, which was rolled back to revision 1."))
    };
    assert_eq!(is_ahead("--stack $NAME"), [true; 2]);
    for (line, hint) in [
        ("destroy --stack $NAME --yes", "if it is this one, pass --state cluster:$NAME"),
        ("rollback --stack $NAME 2", "pass --to 2"),
        ("history shop", "pass --stack shop"),
    ] {
        let refused = sandbox.keelson(line).code(1);
        assert!(refused.stderr.contains(&sandbox.expand(hint)), "{refused}");
    }
    sandbox.write("keelson.yaml", &files);
    assert_eq!(is_ahead("--set tag=2"), [true; 2]);
    apply(&flags, 1, "canary-two");
    assert_eq!(history(&sandbox, "revision"), json!([1, 2, 3]), "the reverted files changed something");
    fs::remove_file(sandbox.path("keelson.yaml")).unwrap();
    assert_eq!(is_ahead("--stack $NAME --state cluster:$NAME"), [false; 2]);

    let roll = sandbox.field("deploy/web", "/spec/template/metadata/annotations/roll.keelson~1Secret.db");
    sandbox.keelson(&format!("state move --stack $NAME {IN_CLUSTER} --to {}", sandbox.state_file())).success();
    assert_eq!(sandbox.kubectl("get cm -n $NAME -l keelson/history -o name"), "");
    let stored = packs(&sandbox).concat() + &sandbox.read(sandbox.state_file());
    assert!(["canary", "Y2FuYXJ5", roll.as_str().unwrap()].iter().all(|secret| !stored.contains(secret)), "{stored}");
    sandbox.keelson("plan --stack $NAME --revision 2 --out back.plan").success();
    sandbox.keelson("apply back.plan --yes").success();
    assert_eq!((sandbox.field("deploy/web", IMAGE), sandbox.live("cm/flags")), (json!("web:2"), None));
}

#[test]
fn twelve_failed_applies_leave_the_good_revision_to_go_back_to() {
    let sandbox = Sandbox::in_namespace();
    let never_ready = "keelson/ready: 'Never'";
    sandbox.apply(&[&config_map("a", "{k: good}")]);
    for attempt in 1..=12 {
        sandbox.declare(&[&annotated(&config_map("a", &format!("{{k: bad-{attempt}}}")), never_ready)]);
        sandbox.stack("apply --yes --timeout 0s").code(1);
    }
    assert_eq!(history(&sandbox, "revision"), json!([1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]));
    assert_eq!(packs(&sandbox).len(), 11);
    assert_snapshot!(sandbox.shown("rollback --yes --to 2", 1), @"
    error: there is no revision 2; those that are kept are 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
    hint: `keelson history` lists the revisions
    ");
    sandbox.keelson("rollback --stack $NAME --yes").success();
    assert_eq!(sandbox.field("cm/a", "/data/k"), "good");
}

#[test]
fn a_killed_run_leaves_a_whole_revision_and_the_same_command_finishes_it() {
    let sandbox = Sandbox::in_namespace();
    let proxy = Proxy::passing(&sandbox);
    let line = |command: &str| format!("{command} --stack $NAME {IN_CLUSTER} {}", proxy.flag());
    let kill_at = |command: &str, method: &'static str| {
        let is_fatal = move |it: &Request| it.is_write() && it.method == method && it.path.contains("/configmaps/");
        proxy.start_over(move |it| if is_fatal(it) { Fault::Hang } else { Fault::Pass });
        let mut run = sandbox.command(&line(command));
        let mut run = run.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
        eventually(|| proxy.count(is_fatal) > 0);
        run.kill().and_then(|()| run.wait()).unwrap();
        proxy.start_over(|_| Fault::Pass);
    };
    let apply = "apply --yes -f app.yaml -n $NAME";
    sandbox.declare(&[&config_map("a", "{k: one}")]);
    sandbox.keelson(&line(apply)).success();
    sandbox.declare(&[&config_map("a", "{k: two}")]);
    // The pack is stored, and the state is not.
    kill_at(apply, "PUT");
    assert_eq!(history(&sandbox, "outcome"), json!(["succeeded"]));
    sandbox.keelson(&line(apply)).success();
    assert_eq!(sandbox.kubectl("get cm -n $NAME -l keelson/history -o name").lines().count(), 2);

    kill_at("rollback --yes", "PATCH");
    assert_eq!(history(&sandbox, "outcome"), json!(["succeeded", "succeeded", "unfinished"]));
    sandbox.keelson(&line("rollback --yes")).success();
    assert_eq!(sandbox.field("cm/a", "/data/k"), "one");

    proxy.start_over(|_| Fault::Pass);
    sandbox.keelson(&line("plan -f app.yaml -n $NAME")).success();
    assert_eq!(proxy.count(|it| format!("{}{}", it.path, it.query).contains("history")), 0);
}

#[test]
fn a_hole_without_a_live_value_blocks_and_a_crd_goes_back_only_with_consent() {
    let sandbox = Sandbox::in_namespace();
    let later = WIDGET_CRD.replace("plural: widgets", "plural: widgets, categories: [$NAME]");
    sandbox.apply(&[WIDGET_CRD, &object("Secret", "db", "stringData: {password: canary}"), &idle("web:1")]);
    sandbox.apply(&[&later, &idle("web:2")]);
    assert_snapshot!(sandbox.shown("rollback --yes", 1), @r#"
    Going back to revision 1:
    + create  Secret $NAME/db
        blocked until its value is back in the cluster: revision 1 holds no sensitive values, and the cluster has none for data.password
    ~ update  Deployment $NAME/web
        spec.template.spec.containers[name=main].image: "web:2" -> "web:1"
    ~ update  CustomResourceDefinition widgets.$NAME.test
        spec.names.categories: ["$NAME"] -> (absent)
        blocked until --allow-delete CustomResourceDefinition/widgets.$NAME.test: it would be downgraded to revision 1; --keep-crds goes back without that

    Plan: 1 to create, 2 to update, 2 blocked.
    error: 2 changes blocked
    hint: put the value back into the cluster, leave the object out with --target, or apply the files of that revision
    hint: if that is what you want, pass --allow-delete CustomResourceDefinition/widgets.$NAME.test
    hint: nothing was written
    "#);
    assert!(sandbox.live("secret/db").is_none() && sandbox.field("deploy/web", IMAGE) == "web:2");

    sandbox.kubectl("create secret generic db -n $NAME --from-literal password=restored");
    let categories = || sandbox.field("crd/widgets.$NAME.test", "/spec/names/categories");
    sandbox.stack("rollback --yes --adopt --keep-crds").success();
    assert!(categories().is_array() && sandbox.field("deploy/web", IMAGE) == "web:1");
    sandbox.stack("rollback --yes --to 1 --allow-delete CustomResourceDefinition/widgets.$NAME.test").success();
    assert!(categories().is_null() && sandbox.field("secret/db", "/data/password") == "cmVzdG9yZWQ=");
}

#[test]
fn a_revision_is_what_an_apply_for_targets_left_and_outlives_a_destroy() {
    let sandbox = Sandbox::in_namespace();
    let declare =
        |value: &str| sandbox.declare(&refs(&["a", "b"].map(|name| config_map(name, &format!("{{k: {value}}}")))));
    let live = || ["cm/a", "cm/b"].map(|what| sandbox.field(what, "/data/k"));
    for (value, flags) in [("one", ""), ("two", "--target cm/a"), ("three", "")] {
        declare(value);
        sandbox.stack(&format!("apply --yes {flags}")).success();
    }
    assert!(sandbox.keelson("destroy --stack $NAME --yes").success().stderr.contains("The history stays"));
    assert_eq!(history(&sandbox, "operation"), json!(["apply", "apply", "apply", "destroy"]));
    sandbox.keelson("rollback --stack $NAME --yes --to 4").code(1);
    sandbox.keelson("rollback --stack $NAME --yes --to 2").success();
    assert_eq!(live(), ["two", "one"]);
}

#[test]
fn a_state_of_the_first_release_has_no_history_and_a_damaged_one_stops_no_apply() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("a", "{k: one}"), &config_map("b", "{k: one}")]);
    let mut state: Value = serde_json::from_str(&sandbox.read(sandbox.state_file())).unwrap();
    state.as_object_mut().unwrap().remove("history");
    sandbox.write(sandbox.state_file(), &state.to_string());
    assert_eq!(history(&sandbox, "revision"), json!([]));
    assert!(sandbox.stack("rollback --yes").code(1).stderr.contains("has no history yet"));

    // Nothing says what `b` was, so going back must not take it for an object to delete.
    sandbox.declare(&[&config_map("a", "{k: two}"), &config_map("b", "{k: two}")]);
    sandbox.stack("apply --yes --target cm/a").success();
    sandbox.apply(&[&config_map("a", "{k: three}"), &config_map("b", "{k: two}")]);
    assert_snapshot!(sandbox.shown("plan --revision 1", 0), @r#"
    Going back to revision 1:
    ~ update  ConfigMap $NAME/a
        data.k: "three" -> "two"
      note    ConfigMap $NAME/b: left as it is: revision 1 was for targets, and has no manifest of it

    Plan: 1 to update.
    "#);

    for file in fs::read_dir(sandbox.path(&format!("{}.history", sandbox.state_file()))).unwrap() {
        fs::write(file.unwrap().path(), "{").unwrap();
    }
    assert!(sandbox.stack("rollback --yes").code(1).stderr.contains("its content does not match its name"));
    sandbox.apply(&[&config_map("a", "{k: four}"), &config_map("b", "{k: two}")]);
    sandbox.stack("plan --revision 3 --detailed-exitcode").success();
}

#[test]
fn a_value_that_becomes_sensitive_leaves_the_earlier_revisions() {
    let sandbox = Sandbox::in_namespace();
    let apply = |declaration: &str, mode: &str, password: &str| {
        let settings = config_map("settings", &format!("{{mode: {mode}, dsn: 'db://app:${{ inputs.pw }}'}}"));
        sandbox
            .stack_file(&format!("\ninputs: {{pw: {declaration}}}\ncomponents: {{app: {{resources: [{settings}]}}}}"));
        sandbox.run(sandbox.command("apply --yes").env("KEELSON_INPUT_PW", password)).success();
    };
    apply("{}", "slow", "none");
    apply("{}", "slow", "canary-one");
    assert!(packs(&sandbox).concat().contains("canary"));
    apply("{sensitive: true}", "fast", "canary-one");
    assert!(!(packs(&sandbox).concat() + &sandbox.read(sandbox.state_file())).contains("canary"));
    apply("{sensitive: true}", "fast", "canary-two");
    sandbox.keelson("rollback --yes --to 2").success();
    assert_eq!(sandbox.field("cm/settings", "/data"), json!({"mode": "slow", "dsn": "db://app:canary-two"}));
}

#[test]
fn the_digest_of_a_password_is_kept_nowhere_and_a_rollback_says_which_secrets_it_loses() {
    let sandbox = Sandbox::in_namespace();
    // That of `password123`.
    let digest = "ef92b778bafe771e89245b89ecbc08a44a4e166c06659911881f383d4473e94f";
    let secret = |name: &str, more: &str| object("Secret", name, &format!("stringData: {{a: password123, {more}}}"));
    let stamped = config_map("stamped", &format!("{{sum: {digest}}}"));
    sandbox.apply(&[&stamped, &secret("db", "")]);
    sandbox.apply(&[&stamped, &secret("db", "b: second-one"), &secret("later", "")]);
    let stored = packs(&sandbox).concat() + &sandbox.read(sandbox.state_file());
    assert!(!stored.contains(digest), "{stored}");
    let planned = sandbox.keelson("plan --stack $NAME --revision 1").success();
    assert_eq!(planned.stdout.matches("another rollback cannot bring that back").count(), 2, "{planned}");
}

#[test]
fn revisions_share_their_manifests_and_name_their_commit_and_user() {
    let sandbox = Sandbox::in_namespace();
    let git = |line: &str| sandbox.run(&mut sandbox.command_for(Path::new("git"), line)).success().stdout;
    let large = config_map("large", &format!("{{k: {}}}", "x".repeat(100_000)));
    sandbox.declare(&[&large, &idle("web:1")]);
    git("init");
    git("add app.yaml");
    git("-c user.name=a -c user.email=a@example.test commit -m first");
    let user = sandbox.user("[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    sandbox.stack(&format!("apply --yes --kubeconfig {user}")).success();
    let one = packs(&sandbox).concat().len();
    sandbox.apply(&[&large, &idle("web:2")]);
    assert_eq!(packs(&sandbox).iter().filter(|pack| pack.len() > 5000).count(), 1);
    let commit = git("rev-parse HEAD");
    assert_eq!(history(&sandbox, "commit"), json!([commit.trim(), format!("{}-dirty", commit.trim())]));
    assert_eq!(history(&sandbox, "user")[0], sandbox.expand("system:serviceaccount:kube-system:$NAME-user-1"));

    for tag in 3..=10 {
        sandbox.declare(&[&large, &idle(&format!("web:{tag}"))]);
        sandbox.stack("apply --yes --no-wait").success();
    }
    let ten = packs(&sandbox).concat().len();
    assert!(packs(&sandbox).len() == 10 && ten * 10 <= one * 13, "one revision takes {one} bytes, and ten {ten}");

    assert_eq!(history(&sandbox, "unawaited")[8], true);
    let warned = sandbox.keelson("plan --stack $NAME --revision 9").success();
    let expected = "revision 9 was not awaited, so it may never have been ready\n  help: the last that was seen to be ready is revision 2";
    assert!(warned.stderr.contains(expected), "{warned}");
}
