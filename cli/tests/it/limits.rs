//! Input that is huge, deep, endless or odd: it works, or is refused with its cause.

use std::{ffi::OsStr, fs, io, os::unix::ffi::OsStrExt, path::Path};

use insta::assert_snapshot;
use serde_json::Value;

use crate::support::*;

const STATE: &str = include_str!("../../../testdata/formats/state-v1.json");
const PLAN: &str = include_str!("../../../testdata/formats/plan-v1.json");

/// The rest is a hole, which takes no room.
fn write_padded(sandbox: &Sandbox, name: &str, start: &str, length: u64) {
    fs::File::options().write(true).open(sandbox.write(name, start)).unwrap().set_len(length).unwrap();
}

fn make_pipe(sandbox: &Sandbox, name: &str) {
    sandbox.run(&mut sandbox.command_for(Path::new("mkfifo"), name)).success();
}

fn refusals(sandbox: &Sandbox, lines: &[&str]) -> String {
    lines.iter().map(|line| sandbox.keelson(line).code(1).stderr).collect()
}

fn nested(levels: usize, leaf: &str) -> String {
    format!("{}{leaf}{}", "{\"a\": ".repeat(levels), "}".repeat(levels))
}

#[test]
fn files_beyond_their_size_limit_are_refused() {
    let sandbox = Sandbox::offline();
    write_padded(&sandbox, "app.yaml", NAMESPACE, (256 << 20) + 1);
    write_padded(&sandbox, "plan.json", PLAN, (1 << 30) + 1);
    write_padded(&sandbox, "state.json", STATE, (1 << 30) + 1);
    let lines = ["validate -f app.yaml", "apply plan.json", "state list --stack shop --state state.json"];
    assert_snapshot!(refusals(&sandbox, &lines), @r"
    error: app.yaml: the file is larger than 256 MiB
      help: check that it is a manifest; if so, split it into several files
    error: cannot read the plan plan.json: it is larger than 1 GiB
    error: cannot read the state state.json: it is larger than 1 GiB
    ");
}

#[test]
fn devices_and_pipes_are_neither_read_for_ever_nor_waited_for() {
    let sandbox = Sandbox::offline();
    make_pipe(&sandbox, "pipe");
    let lines = [
        "apply /dev/zero",
        "state list --stack shop --state /dev/zero",
        "state list --stack shop --state pipe",
        "state unlock --stack shop --state pipe",
    ];
    assert_snapshot!(refusals(&sandbox, &lines), @r"
    error: cannot read the plan /dev/zero: it is no plan file
    error: cannot read the state /dev/zero: it is not a regular file
    error: cannot read the state pipe: it is not a regular file
    error: cannot write the state pipe: it is not a regular file
    ");
    assert!(!sandbox.path("pipe.lock").exists());
}

#[test]
fn deep_nesting_and_alias_expansion_are_refused() {
    let sandbox = Sandbox::offline();
    sandbox.write("in/block.yaml", &"- ".repeat(100_000));
    sandbox.write("in/flow.yaml", &"[".repeat(100_000));
    sandbox.write("in/maps.json", &nested(100_000, "1"));
    let level = |n: usize| format!("l{}: &l{0} [{}]\n", n + 1, format!("*l{n}, ").repeat(10));
    sandbox.write(
        "in/aliases.yaml",
        &format!("l0: &l0 {}\n{}", "x".repeat(10_000), String::from_iter((0..20).map(level))),
    );
    assert_snapshot!(refusals(&sandbox, &["validate -f in"]), @r"
    error: in/aliases.yaml:5: the file's aliases expand to more than 128 MiB
      help: look for anchors that repeat other aliases many times
    error: in/block.yaml:1: maps and lists are nested more than 100 deep
    error: in/flow.yaml:1: maps and lists are nested more than 100 deep
    error: in/maps.json:1: maps and lists are nested more than 100 deep
    ");
}

#[test]
fn a_manifest_of_50_mb_loads() {
    let sandbox = Sandbox::offline();
    let data = format!("\ndata:\n  text: |\n{}", format!("    {}\n", "x".repeat(95)).repeat(500));
    let object = |n| format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{n}}}{data}");
    let file = sandbox.write("app.yaml", &String::from_iter((0..1000).map(object)));
    assert!(file.metadata().unwrap().len() > 50_000_000);
    assert_eq!(sandbox.stack("validate -o json").success().json()["objects"], 1000);
}

#[test]
fn a_closed_stdout_ends_quietly() {
    let sandbox = Sandbox::offline();
    sandbox.declare(&[NAMESPACE]);
    sandbox.write("state.json", STATE);
    for line in
        ["export -f app.yaml", "validate -f app.yaml -o json", "state show --stack shop --state state.json", "--help"]
    {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        assert_eq!(sandbox.run(sandbox.command(line).stdout(writer)).success().stderr, "", "{line}");
    }
}

#[test]
fn a_plan_or_a_state_among_the_manifests_is_named_as_such() {
    let sandbox = Sandbox::offline();
    sandbox.write("in/plan.json", PLAN);
    sandbox.write("in/state.json", STATE);
    assert_snapshot!(refusals(&sandbox, &["validate -f in"]), @r"
    error: in/plan.json:1: this is a keelson plan file, not a manifest
      help: apply it without `-f`, as in `keelson apply FILE`, and keep it out of the folders that hold manifests
    error: in/state.json:1: this is a keelson state file, not a manifest
      help: keep it out of the folders that hold manifests
    ");
}

#[test]
fn the_largest_serial_is_followed_by_another() {
    let sandbox = Sandbox::offline();
    let mut state: Value = serde_json::from_str(STATE).unwrap();
    state["serial"] = u64::MAX.into();
    sandbox.write("state.json", &state.to_string());
    sandbox.keelson("state forget secret/db --stack shop --state state.json").success();
    assert_eq!(sandbox.keelson("state list --stack shop --state state.json -o json").json()["serial"], 1);
}

#[test]
fn an_entry_that_could_only_be_sought_in_the_wrong_group_is_damage_and_not_absence() {
    let sandbox = Sandbox::offline();
    sandbox.write("state.json", &STATE.replace(r#""apiVersion": "apps/v1""#, r#""apiVersion": "aps/v1""#));
    let stderr = sandbox.keelson("state list --stack shop --state state.json").code(1).stderr;
    assert!(
        stderr.contains("is damaged: the entry `Deployment shop/web` has the apiVersion of another group"),
        "{stderr}"
    );
}

#[test]
fn a_path_that_is_not_utf8_is_named_in_its_error() {
    let sandbox = Sandbox::offline();
    let name = OsStr::from_bytes(b"caf\xe9.yaml");
    assert_snapshot!(sandbox.run(sandbox.command("validate -f").arg(name)).code(1).stderr, @r"error: caf�.yaml: there is no such file or folder");
}

#[test]
fn the_deepest_object_and_the_longest_durations_survive_a_saved_plan() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[WIDGET_CRD, &widget("deep", &nested(99, "1"))]);
    sandbox.declare(&[WIDGET_CRD, &widget("deep", &nested(99, "2")), &deployment("web", "web:1")]);
    sandbox.stack("plan --out plan.json").success();
    let waits = format!("--timeout 999999999999h --lock-timeout {0} --request-timeout {0}", u64::MAX);
    sandbox.keelson(&format!("apply plan.json --yes {waits}")).success();
    sandbox.assert_converged();

    sandbox.declare(&[WIDGET_CRD, &widget("deep", &nested(100, "2"))]);
    assert!(sandbox.stack("plan").code(1).stderr.contains("nested more than 100 deep"));
}

#[test]
fn a_plan_is_not_written_over_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.declare(&[NAMESPACE]);
    make_pipe(&sandbox, "pipe");
    assert!(sandbox.stack("plan --out pipe").code(1).stderr.contains("pipe exists and is no plan file"));
}

#[test]
fn a_null_node_port_keeps_the_one_that_was_allocated() {
    let sandbox = Sandbox::in_namespace();
    let ports = ["a", "b"].map(|app| {
        sandbox.apply(&[&format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: web}},
  spec: {{type: NodePort, clusterIP: null, selector: {{app: {app}}}, ports: [{{port: 80, nodePort: null}}]}}}}"
        )]);
        sandbox.live("svc/web").unwrap()["spec"]["ports"][0]["nodePort"].as_u64().unwrap()
    });
    assert_eq!(ports[0], ports[1]);
    sandbox.assert_converged();
}
