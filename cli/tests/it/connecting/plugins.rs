use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::pki::Clients;
use super::*;

const VERSION: &str = "client.authentication.k8s.io/v1";

impl Site {
    /// An `exec` entry whose plugin prints `status`, and appends what it was told to the file `runs`.
    fn plugin(&self, status: Value) -> Value {
        let credential = json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status});
        self.sandbox.write("credential", &credential.to_string());
        let script = r#"printf '%s\n' "$KUBERNETES_EXEC_INFO" >> runs; [ "$#,${EMPTY-unset}" = 1, ] && cat credential"#;
        json!({
            "apiVersion": VERSION, "command": "sh", "args": ["-c", script, "plugin", ""],
            "env": [{"name": "EMPTY", "value": ""}], "interactiveMode": "IfAvailable",
        })
    }

    /// The `spec` of each run since the last call.
    fn runs(&self) -> Vec<Value> {
        let runs = std::fs::read_to_string(self.sandbox.path("runs")).unwrap_or_default();
        self.sandbox.write("runs", "");
        serde_json::Deserializer::from_str(&runs).into_iter::<Value>().map(|it| it.unwrap()["spec"].clone()).collect()
    }
}

#[test]
fn a_plugin_runs_once_for_a_short_lived_token_and_is_told_the_truth() {
    let site = Site::new();
    let soon = Timestamp::now() + SignedDuration::from_secs(55);
    let exec =
        with(site.plugin(json!({"token": "t", "expirationTimestamp": soon})), json!({"provideClusterInfo": true}));
    let extension = json!({"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}});
    site.configure(&with(site.cluster(), json!({"extensions": [extension]})), &json!({"token": "", "exec": exec}));
    let told = json!({"interactive": false, "cluster": with(site.cluster(), json!({"config": {"audience": "a"}}))});
    assert_eq!(site.both("once", &[], || site.runs()), [told]);
    assert_eq!(site.proxy.count(|it| it.token != "t"), 0);
}

#[test]
fn a_plugin_may_give_a_client_certificate_beside_its_token() {
    let (mut site, clients, client) = (Site::new(), Arc::new(Clients::default()), Issued::fixture("v1"));
    site.front = site.proxy.front(site.identity.tls_for(clients.clone(), rustls::DEFAULT_VERSIONS));
    let exec =
        site.plugin(json!({"token": "t", "clientCertificateData": client.certificate, "clientKeyData": client.key}));
    site.configure(&site.cluster(), &json!({"exec": exec}));
    let evidence = || (clients.seen(), site.runs().len(), site.proxy.count(|it| it.token != "t"));
    assert_eq!(site.both("certificate", &[], evidence), (vec![client.der()], 1, 0));
}

#[test]
fn a_plugin_is_not_run_beside_other_credentials_or_without_the_terminal_that_it_needs() {
    let site = Site::new();
    let exec = site.plugin(json!({"token": "of-plugin"}));
    site.configure(&site.cluster(), &json!({"token": "own", "exec": exec}));
    site.assert_connects("token", &[], "own");
    let Issued { certificate, key, .. } = &site.identity;
    let user = json!({"client-certificate-data": base64(certificate), "client-key-data": base64(key), "exec": exec});
    site.configure(&site.cluster(), &user);
    site.assert_connects("certificate", &[], "");
    site.configure(&site.cluster(), &json!({"exec": with(exec, json!({"interactiveMode": "Always"}))}));
    site.assert_refused(&[], "needs a terminal");
    assert!(site.runs().is_empty());

    site.configure(&site.cluster(), &json!({"exec": site.plugin(json!({"clientKeyData": "canary"}))}));
    site.assert_refused(&[], "printed only one of a client certificate and its key");
}

#[test]
fn a_plugin_is_interactive_on_a_terminal_unless_it_says_never() {
    let site = Site::new();
    for (mode, is_interactive) in [("IfAvailable", true), ("Never", false)] {
        let exec = with(site.plugin(json!({"token": "t"})), json!({"interactiveMode": mode}));
        site.configure(&site.cluster(), &json!({"exec": exec}));
        for mut command in site.commands() {
            let (_terminal, stdin) = pseudo_terminal();
            site.run(command.stdin(stdin), &[]).success();
            assert_eq!(site.runs(), [json!({"interactive": is_interactive})]);
        }
    }
}

#[test]
fn an_oidc_provider_sends_its_id_token() {
    let site = Site::new();
    let token = format!("e30.{}.c2ln", base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 4102444800}"#));
    let config = json!({"idp-issuer-url": site.cluster()["server"], "client-id": "c", "id-token": token});
    site.configure(&site.cluster(), &json!({"token": "", "auth-provider": {"name": "oidc", "config": config}}));
    site.assert_connects("oidc", &[], &token);
}
