//! The programs' command lines. Paths are relative to their working folder.

use std::ffi::OsString;

use super::Switch;
use super::credentials::{
    ACCOUNT_KEY, ACCOUNT_PUBLIC_KEY, CA_CERT, NODE_CERT, NODE_KEY, SERVER_CERT, SERVER_KEY, TOKENS,
};
use super::folder::StartSettings;

/// Sockets in the private folder, since etcd asks for no credentials. It insists that they look like `host:port`.
pub(super) const ETCD_CLIENTS: &str = "unix://etcd-clients:0";
const ETCD_PEERS: &str = "unix://etcd-peers:0";

pub(super) fn etcd(settings: &StartSettings) -> Vec<OsString> {
    render(&[
        ("data-dir", "etcd-data"),
        ("listen-client-urls", ETCD_CLIENTS),
        ("advertise-client-urls", ETCD_CLIENTS),
        ("listen-peer-urls", ETCD_PEERS),
        ("initial-advertise-peer-urls", ETCD_PEERS),
        ("initial-cluster", &format!("default={ETCD_PEERS}")),
        ("enable-grpc-gateway", "false"),
        // A lone member still waits out an election before it serves, and wakes up for each heartbeat.
        ("heartbeat-interval", "50"),
        ("election-timeout", "250"),
        // A throwaway cluster need not survive a power cut, so it can skip fsync.
        ("unsafe-no-fsync", &settings.owner.is_some().to_string()),
    ])
}

pub(super) fn api_server(settings: &StartSettings) -> Vec<OsString> {
    // No controller would take the "not ready" taint off the node.
    let mut disabled_plugins = vec!["TaintNodesByCondition"];
    if settings.webhooks == Switch::Off {
        disabled_plugins.extend(["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"]);
    }
    if settings.controllers == Switch::Off {
        // Every pod would be refused for want of a default ServiceAccount.
        disabled_plugins.push("ServiceAccount");
    }
    render(&[
        ("etcd-servers", ETCD_CLIENTS),
        ("bind-address", "127.0.0.1"),
        ("advertise-address", "127.0.0.1"),
        ("secure-port", &settings.port.to_string()),
        // With these three, calling a Service never leaves the machine.
        ("endpoint-reconciler-type", "none"),
        ("service-cluster-ip-range", "127.96.0.0/16"),
        ("enable-aggregator-routing", "true"),
        ("authorization-mode", "RBAC"),
        ("allow-privileged", "true"),
        ("disable-admission-plugins", &disabled_plugins.join(",")),
        ("tls-cert-file", SERVER_CERT),
        ("tls-private-key-file", SERVER_KEY),
        ("kubelet-client-certificate", NODE_CERT),
        ("kubelet-client-key", NODE_KEY),
        ("token-auth-file", TOKENS),
        ("service-account-key-file", ACCOUNT_PUBLIC_KEY),
        ("service-account-signing-key-file", ACCOUNT_KEY),
        ("service-account-issuer", "https://kubernetes.default.svc"),
        ("profiling", "false"),
    ])
}

pub(super) fn controller_manager() -> Vec<OsString> {
    render(&[
        ("kubeconfig", "../kubeconfig"),
        ("secure-port", "0"),
        ("leader-elect", "false"),
        // The stand-in node sends no heartbeats, and attaches no volumes, which would be looked for ten times a second.
        ("controllers", "*,-node-lifecycle-controller,-persistentvolume-attach-detach-controller"),
        ("kube-api-qps", "500"),
        ("kube-api-burst", "500"),
        ("service-account-private-key-file", ACCOUNT_KEY),
        ("root-ca-file", CA_CERT),
        // It creates this folder, by default under /usr.
        ("flex-volume-plugin-dir", "volume-plugins"),
    ])
}

fn render(flags: &[(&str, &str)]) -> Vec<OsString> {
    flags.iter().map(|(name, value)| format!("--{name}={value}").into()).collect()
}
