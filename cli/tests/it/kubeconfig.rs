//! Kubeconfigs as people and tools write them.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::*;

/// Plans one ConfigMap without a namespace, with an edited copy of the cluster's kubeconfig.
fn plan_with(edit: impl FnOnce(&Sandbox, &mut Value)) -> Output {
    let sandbox = Sandbox::new();
    let mut kubeconfig = serde_json::from_str(&sandbox.kubectl("config view --raw -o json")).unwrap();
    edit(&sandbox, &mut kubeconfig);
    sandbox.write("kube/config", &kubeconfig.to_string());
    sandbox.write("map.yaml", &config_map("$NAME", "{k: v}"));
    sandbox.keelson("plan -f map.yaml --stack $NAME --kubeconfig kube/config -o json")
}

#[test]
fn an_empty_namespace_means_default() {
    let plan = plan_with(|_, config| config["contexts"][0]["context"]["namespace"] = json!("")).success();
    assert_eq!(plan.json()["changes"][0]["id"]["namespace"], "default");
}

#[test]
fn a_token_file_may_end_in_a_newline() {
    let plan = plan_with(|sandbox, config| {
        let user = &mut config["users"][0]["user"];
        sandbox.write("kube/token", &format!("{}\n", user["token"].as_str().unwrap()));
        *user = json!({"tokenFile": "token"});
    });
    assert_eq!(plan.success().json()["changes"][0]["check"], "server");
}

#[test]
fn a_server_without_a_scheme_is_refused() {
    let plan = plan_with(|_, config| config["clusters"][0]["cluster"]["server"] = json!("localhost"));
    assert_snapshot!(plan, @r"
    exit code: 1
    --- stderr
    error: cannot use the kubeconfig: the server `localhost` must start with https:// or http://
    ");
}
