//! Following a run, and files and kubeconfigs as people have them.

use base64::prelude::{BASE64_STANDARD, Engine};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_event_stream_has_the_plan_each_step_and_the_result_on_a_line_each() {
    let sandbox = Sandbox::new();
    sandbox.declare(&[NAMESPACE, &config_map("a", "{}")]);
    let stdout = sandbox.stack("apply --yes --events").success().stdout;
    let events: Vec<Value> = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let told: Vec<_> =
        events.iter().map(|it| format!("{} {}", it["event"], it["id"]["kind"]).replace('"', "")).collect();
    let steps = ["started Namespace", "queued ConfigMap", "done Namespace", "started ConfigMap", "done ConfigMap"];
    assert_eq!(told, [&["plan null"], &steps[..], &["result null"]].concat());
    assert_eq!(events[6]["outcome"], "succeeded");
}

#[test]
fn the_log_has_every_request_and_no_secret() {
    let sandbox = Sandbox::in_namespace();
    sandbox.declare(&["{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: log-canary}}"]);
    let said = sandbox.stack("apply --yes -vv --verbose").success().to_string();
    assert!(
        said.contains("PATCH /api/v1/namespaces/$NAME/secrets/db?force=true&fieldManager=keelson%2F$NAME: 201 in"),
        "{said}"
    );
    assert!(
        !said.contains("log-canary")
            && !said.contains(&BASE64_STANDARD.encode("log-canary"))
            && !said.contains("Bearer")
    );
}

#[test]
fn colour_is_for_those_who_want_it() {
    let sandbox = Sandbox::offline();
    let is_coloured = |variables: &[&str]| {
        let mut command = sandbox.command("validate");
        sandbox.run(command.envs(variables.iter().map(|name| (name, "1")))).code(1).stderr.contains('\u{1b}')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}

#[test]
fn an_error_quotes_its_line_and_says_what_to_do() {
    let sandbox = Sandbox::offline();
    let stack = "apiVersion: keelson/v1\nkind: Stack\nname: a\ninputs: {metrics: {type: bool, default: true}}\ncomponents:\n  web:\n    when: inputs.metric\n";
    sandbox.write("keelson.yaml", stack);
    assert_snapshot!(sandbox.keelson("validate"), @r"
    exit code: 1
    --- stderr
    error: keelson.yaml:7: there is no `inputs.metric`
        7 |     when: inputs.metric
      help: did you mean `metrics`?
    ");
}

#[test]
fn completions_and_the_version_are_printed() {
    let sandbox = Sandbox::offline();
    assert!(sandbox.keelson("completions bash").success().stdout.contains("--allow-replace"));
    assert_eq!(sandbox.keelson("--version").success().stdout, concat!("keelson ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn a_kubeconfig_may_be_several_files_with_certificates_beside_them() {
    let sandbox = Sandbox::in_namespace();
    let mut whole = sandbox.try_kubectl("config view --raw --flatten -o json").success().json();
    let cluster = whole["clusters"][0]["cluster"].as_object_mut().unwrap();
    let authority = BASE64_STANDARD.decode(cluster.remove("certificate-authority-data").unwrap().as_str().unwrap());
    cluster.insert("certificate-authority".into(), "certs/ca.pem".into());
    sandbox.write("clusters/certs/ca.pem", &String::from_utf8(authority.unwrap()).unwrap());
    sandbox.write("clusters/config", &json!({"clusters": whole["clusters"].take()}).to_string());
    whole["clusters"] = json!([]);
    sandbox.write("rest", &whole.to_string());
    sandbox.declare(&[&config_map("a", "{}")]);
    let mut plan = sandbox.command("plan -f app.yaml --stack $NAME -n $NAME --detailed-exitcode");
    sandbox.run(plan.env("KUBECONFIG", "missing:rest:clusters/config")).code(2);
}

#[test]
fn manifests_as_people_save_them_give_the_same_objects() {
    let sandbox = Sandbox::offline();
    let text = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  note: |\n    caf\u{e9}\n";
    sandbox.write("clean/a.yaml", text);
    let expected = sandbox.keelson("export -f clean").success().stdout;
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        ("a.yml", format!("\u{feff}{text}").into_bytes()),
        ("A.YAML", text.replace('\n', "\r\n").into()),
        ("a.yaml", utf16),
    ];
    for (number, (name, bytes)) in variants.into_iter().enumerate() {
        sandbox.write(&format!("{number}/README.md"), "# Not a manifest");
        std::fs::write(sandbox.path(&format!("{number}/{name}")), bytes).unwrap();
        assert_eq!(sandbox.keelson(&format!("export -f {number}")).success().stdout, expected);
    }
    sandbox.write("clean/values.yaml", "replicas: 2\n");
    assert_snapshot!(sandbox.keelson("export -f clean"), @r"
    exit code: 1
    --- stderr
    error: clean/values.yaml:1: this is not a manifest: it has neither `apiVersion` nor `kind`
      help: add them, or keep the file out of the input: move it, start its name with a dot, or name the manifests one by one
    ");
}
