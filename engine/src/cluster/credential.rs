//! A kubeconfig for a service account, to hand to someone else.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use pem::{EncodeConfig, LineEnding, Pem};
use serde_json::{Value, json};

use super::{
    Address, Cluster, Failure, Resource,
    proxy_rules::shown_proxy,
    request::{JSON, Request},
};
use crate::{kinds, manifest::Json};

#[non_exhaustive]
pub struct Credential {
    pub kubeconfig: Value,
    /// The server may grant less time than was asked for.
    pub expires: String,
    /// The `proxy-url` had a user or a password. Those are the caller's own, and are left out.
    pub lacks_proxy_login: bool,
}

/// How to reach a cluster and whom to trust there, without any credentials.
pub(super) struct Route {
    cluster: Value,
    lacks_proxy_login: bool,
}

impl Route {
    pub(super) fn of(config: &kube::Config, server: &str) -> Self {
        let lacks_proxy_login = config.proxy_url.as_ref().is_some_and(|url| url.to_string().contains('@'));
        Self { cluster: cluster_entry(config, server), lacks_proxy_login }
    }
}

fn cluster_entry(config: &kube::Config, server: &str) -> Value {
    let pem = |der: &Vec<u8>| {
        pem::encode_config(&Pem::new("CERTIFICATE", der.clone()), EncodeConfig::new().set_line_ending(LineEnding::LF))
    };
    let authority =
        config.root_cert.as_ref().map(|all| BASE64_STANDARD.encode(all.iter().map(pem).collect::<String>()));
    let entries = [
        ("server", json!(server)),
        ("certificate-authority-data", json!(authority)),
        ("proxy-url", json!(config.proxy_url.as_ref().map(shown_proxy))),
        ("tls-server-name", json!(config.tls_server_name)),
        ("insecure-skip-tls-verify", json!(config.accept_invalid_certs.then_some(true))),
    ];
    entries.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

impl Cluster {
    /// `name` is what the kubeconfig calls its cluster and context. Its user is `ACCOUNT@NAME`, so that it can be
    /// merged with those of other clusters.
    pub async fn credential(
        &self,
        namespace: &str,
        account: &str,
        lifetime: Duration,
        name: &str,
    ) -> Result<Credential, Failure> {
        let accounts = Resource::of(kinds::SERVICE_ACCOUNTS);
        let request = Request::to(Method::POST, Address { subresource: "token", ..accounts.named(namespace, account) });
        let body = json!({"spec": {"expirationSeconds": lifetime.as_secs()}});
        let granted: Value = self.transport.send(&request.body(JSON, &body)).await?.json()?;
        let (user, Route { cluster, lacks_proxy_login }) = (format!("{account}@{name}"), &self.endpoint.route);
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": user, "user": {"token": granted.at("status.token")}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": user, "namespace": self.namespace()}}],
        });
        Ok(Credential {
            kubeconfig,
            expires: granted.text("status.expirationTimestamp").into(),
            lacks_proxy_login: *lacks_proxy_login,
        })
    }
}
