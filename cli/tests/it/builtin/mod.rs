//! The built-in stacks. Every run mirrors upstream's addresses, so none is dialled.

mod datadog;
mod eks_distro;
mod etcdadm;
mod flux;

use serde_json::Value;

use crate::support::Output;

fn corpus(path: &str) -> String {
    format!("{}/{path}", option_env!("KEELSON_CORPUS_FOLDER").unwrap_or("<no corpus>"))
}

/// Each change of a JSON plan, as `action Kind/name`, sorted.
#[track_caller]
fn changes(output: Output) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |it: &Value| format!("{} {}/{}", text(&it["action"]), text(&it["id"]["kind"]), text(&it["id"]["name"]));
    let mut lines: Vec<_> = output.success().json()["changes"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
fn assert_converged(keelson: impl Fn(&str) -> Output) {
    for line in ["plan --detailed-exitcode", "plan --detailed-exitcode --full", "drift"] {
        keelson(line).success();
    }
}

#[track_caller]
fn assert_refused(output: Output, reason: &str) {
    assert!(output.code != 0 && format!("{}{}", output.stdout, output.stderr).contains(reason), "{output}");
}
