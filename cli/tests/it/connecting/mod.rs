//! Wherever kubectl connects, keelson connects. Each case is put to both.

mod discovery;
mod kubeconfigs;
mod pki;
mod plugins;
mod proxies;
mod tls;

use std::collections::BTreeSet;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::*;
use pki::Issued;

/// A TLS front before the shared cluster, which takes any credentials and records them.
struct Site {
    sandbox: Sandbox,
    proxy: Proxy,
    front: Front,
    identity: Issued,
}

type Variables<'a> = &'a [(&'a str, &'a str)];

fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn kubeconfig(cluster: &Value, user: &Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "here",
        "clusters": [{"name": "here", "cluster": cluster}],
        "users": [{"name": "me", "user": user}],
        "contexts": [{"name": "here", "context": {"cluster": "here", "user": "me"}}],
    })
}

/// `base` with the fields of `more`.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

impl Site {
    fn new() -> Self {
        let sandbox = Sandbox::new().in_modes("ShortFirstContact");
        sandbox.declare(&[&config_map("$NAME", "{}")]);
        let (proxy, identity) = (Proxy::passing(&sandbox), Issued::server(None, |_| {}));
        Self { front: proxy.front(identity.tls()), sandbox, proxy, identity }
    }

    /// The `cluster` entry that leads to the front.
    fn cluster(&self) -> Value {
        let server = format!("https://{}", self.front.address);
        json!({"server": server, "certificate-authority-data": base64(&self.identity.certificate)})
    }

    fn configure(&self, cluster: &Value, user: &Value) {
        self.sandbox.write("kube/config", &kubeconfig(cluster, user).to_string());
    }

    /// kubectl's, and keelson's.
    fn commands(&self) -> [Command; 2] {
        let control = self.sandbox.command_for(&program("kubectl"), "get --raw /version");
        [control, self.sandbox.command("plan -f app.yaml --stack $NAME")]
    }

    fn run(&self, command: &mut Command, variables: Variables) -> Output {
        self.sandbox.run(command.env("KUBECONFIG", "kube/config").envs(variables.iter().copied()))
    }

    /// Both connect. For each, `evidence` is then taken, and it must be the same.
    #[track_caller]
    fn both<T: PartialEq + std::fmt::Debug>(&self, case: &str, variables: Variables, evidence: impl Fn() -> T) -> T {
        let [control, ours] = self.commands().map(|mut command| {
            self.proxy.start_over(|_| Fault::Pass);
            let output = self.run(&mut command, variables);
            assert!(output.code == 0 && !self.proxy.requests().is_empty(), "{case}\n{output}");
            evidence()
        });
        assert_eq!(ours, control, "{case}");
        ours
    }

    /// Both connect, and send this bearer token.
    #[track_caller]
    fn assert_connects(&self, case: &str, variables: Variables, token: &str) {
        let tokens = || self.proxy.requests().into_iter().map(|it| it.token).collect::<BTreeSet<_>>();
        assert_eq!(self.both(case, variables, tokens), [token.to_owned()].into(), "{case}");
    }

    /// Neither sends a request, and keelson gives this reason.
    #[track_caller]
    fn assert_refused(&self, variables: Variables, reason: &str) {
        self.proxy.start_over(|_| Fault::Pass);
        let [control, ours] = self.commands().map(|mut command| self.run(&mut command, variables));
        assert!(control.code == 1 && self.proxy.requests().is_empty(), "{reason}\n{control}\n{ours}");
        assert!(ours.code == 1 && ours.stderr.contains(reason) && !ours.stderr.contains("canary"), "{reason}\n{ours}");
    }
}
