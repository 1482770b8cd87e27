//! `plan --out`, then `apply FILE`; and the time between a prompt and its answer.

use std::{
    fs::File,
    io::{Read, Write},
    process::Stdio,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use insta::assert_snapshot;

use crate::support::*;

fn secret(password: &str) -> String {
    format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {{password: {password}}}}}")
}

/// A stack with a saved plan that updates `web` and `db`, creates `new`, deletes `old` and leaves `same` alone.
fn planned() -> Sandbox {
    let sandbox = Sandbox::in_namespace();
    let same = config_map("same", "{k: v}");
    sandbox.apply(&[&deployment("web", "web:1"), &secret("first-canary"), &same, &config_map("old", "{k: v}")]);
    sandbox.declare(&[&deployment("web", "web:2"), &secret("second-canary"), &same, &config_map("new", "{}")]);
    sandbox.stack("plan --out plan.json").success();
    sandbox
}

fn image(sandbox: &Sandbox) -> String {
    sandbox.kubectl("get deploy/web -n $NAME -o jsonpath={.spec.template.spec.containers[0].image}")
}

#[test]
fn a_saved_plan_does_what_it_showed_whatever_has_become_of_the_files_and_of_untouched_objects() {
    let sandbox = planned();
    sandbox.declare(&[&deployment("web", "web:3"), &secret("second-canary")]);
    sandbox.kubectl(r#"patch cm/same -n $NAME -p '{"data": {"k": "edited"}}'"#);
    sandbox.kubectl(
        r#"patch deploy/web -n $NAME --subresource status --type merge -p '{"status": {"collisionCount": 7}}'"#,
    );
    let mut elsewhere = sandbox.command("apply $DIR/plan.json --yes");
    sandbox.run(elsewhere.current_dir(sandbox.home())).success();

    assert_eq!(image(&sandbox), "web:2");
    assert_eq!(sandbox.live("secret/db").unwrap()["data"]["password"], BASE64_STANDARD.encode("second-canary"));
    assert_eq!(sandbox.live("cm/same").unwrap()["data"]["k"], "edited");
    assert!(sandbox.live("cm/old").is_none() && sandbox.live("cm/new").is_some());
    assert_snapshot!(sandbox.keelson("apply plan.json --yes"), @r"
    exit code: 1
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: the plan is out of date; nothing was written:
      the state has been written since: its serial was 2 and is 4
    hint: plan again
    ");
}

#[test]
fn a_plan_file_holds_no_secret_old_or_new() {
    let file = planned().read("plan.json");
    assert!(file.contains("data.password"));
    for canary in ["first-canary", "second-canary"] {
        assert!(!file.contains(canary) && !file.contains(&BASE64_STANDARD.encode(canary)));
    }
}

#[test]
fn a_plan_file_leaves_out_a_plain_input_that_a_secret_holds() {
    let sandbox = Sandbox::in_namespace();
    let secret = object("Secret", "db", "stringData: {dsn: 'postgres://${ inputs.user }:${ inputs.password }@db'}");
    let stack = "apiVersion: keelson/v1\nkind: Stack\nname: $NAME\nnamespace: $NAME";
    let components = format!("components: {{db: {{resources: [{}]}}}}", secret.replace('\n', " "));
    sandbox.write("keelson.yaml", &format!("{stack}\ninputs: {{user: {{}}, password: {{}}}}\n{components}\n"));
    let planned = sandbox.keelson("plan --set user=app --set password=s3cr3t-canary --out plan.json").success();
    let warning = "a Secret holds the value of `--set password`, so the plan file does not; give it to the apply too";
    assert!(planned.stderr.contains(warning), "{planned}");
    assert!(!sandbox.read("plan.json").contains("canary"));
    sandbox.keelson("apply plan.json --yes").code(1);
    sandbox.keelson("apply plan.json --yes --set password=s3cr3t-canary").success();
    // postgres://app:s3cr3t-canary@db
    assert_eq!(sandbox.field("secret/db", "/data/dsn"), "cG9zdGdyZXM6Ly9hcHA6czNjcjN0LWNhbmFyeUBkYg==");

    // Now only the cluster knows that it is a secret.
    sandbox.write("keelson.yaml", &sandbox.read("keelson.yaml").replace("${ inputs.password }", "none"));
    let flags = "--set user=app --set password=s3cr3t-canary";
    sandbox.keelson(&format!("plan {flags} --out plan.json")).success();
    sandbox.keelson(&format!("apply {flags} --yes")).success();
    assert!(!(sandbox.read("plan.json") + &sandbox.read(sandbox.state_file())).contains("canary"));
}

#[test]
fn a_plan_to_adopt_from_another_stack_shows_none_of_its_values() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("a", "{dsn: 'pg://app:s3cr3t-canary@db'}")]);
    sandbox.declare(&[&config_map("a", "{mode: fast}")]);
    let planned = sandbox.keelson("plan -f app.yaml -n $NAME --stack heir --adopt --out plan.json").success();
    assert!(planned.stdout.contains("data.dsn: (sensitive) -> (absent)"), "{planned}");
    assert!(!sandbox.read("plan.json").contains("canary"));
}

#[test]
fn a_plan_whose_objects_have_moved_is_refused_before_the_first_write() {
    let sandbox = planned();
    sandbox.kubectl("set env deploy/web DEBUG=1 -n $NAME");
    sandbox.kubectl("create cm new -n $NAME");
    sandbox.kubectl("annotate cm/old note=mine -n $NAME");
    sandbox.kubectl(r#"patch secret/db -n $NAME -p '{"stringData": {"password": "by-hand"}}'"#);
    let state = sandbox.read(sandbox.state_file());
    assert_snapshot!(sandbox.keelson("apply plan.json --yes"), @r"
    exit code: 1
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: the plan is out of date; nothing was written:
      ConfigMap $NAME/new has been created
      ConfigMap $NAME/old has changed in the cluster: metadata.annotations.note
      Secret $NAME/db has been written to, and has sensitive fields
      Deployment $NAME/web has changed in the cluster: spec.template.spec.containers[name=main].env[name=DEBUG]
    hint: plan again
    ");
    assert_eq!((image(&sandbox), sandbox.read(sandbox.state_file())), ("web:1".into(), state));
}

#[test]
fn a_plan_is_refused_if_a_secret_input_or_the_cluster_is_another() {
    let sandbox = planned();
    sandbox.declare(&[&secret("third-canary")]);
    assert_snapshot!(sandbox.keelson("apply plan.json --yes"), @r"
    exit code: 1
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: the plan is out of date; nothing was written:
      a sensitive value has changed in the sources of Secret $NAME/db
    hint: give the apply the same sensitive inputs as the plan, or plan again
    ");

    let mut plan: serde_json::Value = serde_json::from_str(&sandbox.read("plan.json")).unwrap();
    plan["cluster"]["uid"] = "another".into();
    sandbox.write("plan.json", &plan.to_string());
    let refused = sandbox.keelson("apply plan.json --yes").code(1);
    assert!(refused.stderr.contains("it was made for the cluster"), "{refused}");
    assert_eq!(image(&sandbox), "web:1");
}

#[test]
fn a_first_install_can_be_planned_by_a_reader_and_applied_by_someone_else() {
    let sandbox = Sandbox::new();
    sandbox.declare(&[WIDGET_CRD, &widget("one", "{}"), &deployment("web", "web:1"), &secret("canary")]);
    sandbox
        .stack(&format!("plan --create-namespace --out plan.json --kubeconfig {}", sandbox.user(READ_ONLY)))
        .success();
    sandbox.keelson("apply plan.json --yes").success();
    sandbox.assert_converged();
}

#[test]
fn blocked_plans_are_not_saved_and_damaged_or_newer_ones_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.declare(&[&config_map("a", "{}")]);
    sandbox.stack("plan --out plan.json").code(1);
    assert!(!sandbox.path("plan.json").exists());
    sandbox.write("torn.json", r#"{"kind": "keelson-plan", "formatVersion": 1, "chan"#);
    assert_snapshot!(sandbox.keelson("apply torn.json --yes"), @r"
    exit code: 1
    --- stderr
    error: torn.json: this is no plan file, or it is damaged: EOF while parsing a string at line 1 column 50
      help: plan again
    ");
    sandbox.write("newer.json", r#"{"kind": "keelson-plan", "formatVersion": 99}"#);
    assert_snapshot!(sandbox.keelson("apply newer.json --yes"), @r"
    exit code: 1
    --- stderr
    error: newer.json: the plan has format version 99, and this keelson knows only 2
      help: use the newer keelson that wrote it
    ");
}

/// Runs the command on a terminal, does `meanwhile` once it asks, and answers.
fn answering(sandbox: &Sandbox, line: &str, meanwhile: impl FnOnce(), answer: &str) -> (Option<i32>, String) {
    let (terminal, stdin) = pseudo_terminal();
    let mut command = sandbox.command(&format!("{line} -f app.yaml --stack $NAME -n $NAME"));
    let mut child = command.stdin(stdin).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stderr, mut said) = (child.stderr.take().unwrap(), Vec::new());
    while !said.ends_with(b"goes on: ") {
        let mut byte = [0];
        stderr.read_exact(&mut byte).unwrap_or_else(|_| panic!("it never asked: {}", String::from_utf8_lossy(&said)));
        said.extend(byte);
    }
    meanwhile();
    let mut terminal = File::from(terminal);
    writeln!(terminal, "{answer}").unwrap();
    let rest = std::io::read_to_string(stderr).unwrap();
    (child.wait().unwrap().code(), rest)
}

#[test]
fn what_moves_between_the_prompt_and_its_yes_stops_the_apply() {
    let sandbox = planned();
    assert_eq!(answering(&sandbox, "apply", || {}, "y").0, Some(1));
    let (code, said) =
        answering(&sandbox, "apply", || drop(sandbox.kubectl("scale deploy/web --replicas 2 -n $NAME")), "yes");
    assert!(code == Some(1) && said.contains("/web has changed in the cluster: spec.replicas"), "{said}");
    assert!(image(&sandbox) == "web:1" && sandbox.live("cm/new").is_none());

    assert_eq!(answering(&sandbox, "apply", || {}, "yes").0, Some(0));
    sandbox.assert_converged();
    assert_eq!(answering(&sandbox, "destroy", || {}, "yes").0, Some(0));
    assert!(sandbox.live("deploy/web").is_none());
}

#[test]
fn saving_overwrites_only_an_earlier_plan_or_an_empty_file() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("a", "{k: v}")]);
    let state = sandbox.read(sandbox.state_file());
    let refused = sandbox.stack(&format!("plan --out {}", sandbox.state_file())).code(1);
    assert!(refused.stderr.contains("exists and is no plan file"), "{refused}");
    assert_eq!(sandbox.read(sandbox.state_file()), state);

    sandbox.write("plan.json", "");
    sandbox.stack("plan --out plan.json").success();
    sandbox.stack("plan --out plan.json").success();
}

#[test]
fn the_command_that_applies_a_saved_plan_can_be_pasted() {
    let sandbox = planned();
    let proxy = Proxy::passing(&sandbox);
    let saved = sandbox.stack(&format!("plan --out 'my plan' {}", proxy.flag())).success();
    assert!(saved.stderr.contains(&format!("with: keelson apply 'my plan' {}\n", proxy.flag())), "{saved}");
}

#[test]
fn a_saved_plan_counts_what_was_unchanged_when_it_was_made() {
    let sandbox = planned();
    assert_eq!(sandbox.keelson("apply plan.json --yes -o json").success().json()["unchanged"], 1);
    sandbox.stack("plan --out plan.json").success();
    let applied = sandbox.keelson("apply plan.json --yes").success();
    assert_eq!(applied.stdout, "No changes: 4 objects up to date when the plan was made.\n");
}

#[test]
fn a_saved_plan_that_fails_says_so_first_and_that_it_is_spent() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&[&deployment("web", "broken:1")]);
    sandbox.stack("plan --out plan.json").success();
    let failed = sandbox.keelson("apply plan.json --yes --timeout 1s -o markdown").code(1);
    let lead = "**Failed: 1 created, 1 failed, 0 not tried.** The causes are under Result, at the end.";
    assert_eq!(failed.stdout.lines().nth(2), Some(lead));
    assert!(failed.stderr.contains("hint: this plan is spent; fix the cause and plan again"), "{failed}");
}

#[test]
fn what_was_read_from_a_pipe_is_applied_after_the_prompt() {
    let sandbox = Sandbox::in_namespace();
    let pipe = sandbox.path("app.yaml");
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
    let (code, said) = std::thread::scope(|scope| {
        scope.spawn(|| std::fs::write(&pipe, format!("---\n{}\n", secret("piped"))).unwrap());
        answering(&sandbox, "apply", || std::fs::remove_file(&pipe).unwrap(), "yes")
    });
    assert_eq!(code, Some(0), "{said}");
    assert_eq!(sandbox.field("secret/db", "/data/password"), BASE64_STANDARD.encode("piped"));
}
