//! Single requests to the API server as the administrator, for what no test needs kubectl for. Its start alone costs
//! as much as a hundred of these.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

/// Built-in kinds, each with its API, its plural, and the names that tests call it by.
const NAMESPACED: &[(&str, &str, &[&str])] = &[
    ("api/v1", "configmaps", &["cm", "configmap"]),
    ("api/v1", "endpoints", &[]),
    ("api/v1", "persistentvolumeclaims", &["pvc"]),
    ("api/v1", "pods", &["pod"]),
    ("api/v1", "secrets", &["secret"]),
    ("api/v1", "serviceaccounts", &["sa", "serviceaccount"]),
    ("api/v1", "services", &["svc", "service"]),
    ("apis/apps/v1", "daemonsets", &["ds", "daemonset"]),
    ("apis/apps/v1", "deployments", &["deploy", "deployment"]),
    ("apis/apps/v1", "statefulsets", &["sts", "statefulset"]),
    ("apis/batch/v1", "cronjobs", &["cronjob"]),
    ("apis/batch/v1", "jobs", &["job"]),
    ("apis/coordination.k8s.io/v1", "leases", &["lease"]),
];
const CLUSTER_SCOPED: &[(&str, &str, &[&str])] = &[
    ("api/v1", "namespaces", &["ns", "namespace"]),
    ("apis/apiextensions.k8s.io/v1", "customresourcedefinitions", &["crd"]),
    ("apis/rbac.authorization.k8s.io/v1", "clusterroles", &["clusterrole"]),
];

pub(super) struct Api {
    pub(super) address: SocketAddr,
    pub(super) token: String,
    authority: String,
    tls: Arc<ClientConfig>,
}

impl Api {
    /// From a local cluster's own kubeconfig.
    pub(super) fn new(kubeconfig: &Path) -> Self {
        let text = std::fs::read_to_string(kubeconfig).unwrap();
        let value = |key| text.lines().find_map(|line| line.trim().strip_prefix(key)).expect(key).trim_matches('"');
        let authority = value("certificate-authority-data: ").to_owned();
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&STANDARD.decode(&authority).unwrap()).unwrap()).unwrap();
        let tls = ClientConfig::builder_with_provider(super::webhook::tls_provider());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        Self {
            address: value("server: https://").parse().unwrap(),
            token: value("token: ").into(),
            authority,
            tls: tls.with_no_client_auth().into(),
        }
    }

    pub(super) fn kubeconfig(&self) -> Value {
        let (name, server) = ("keelson-local", format!("https://{}", self.address));
        json!({
            "kind": "Config",
            "apiVersion": "v1",
            "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority-data": self.authority}}],
            "users": [{"name": name, "user": {"token": self.token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        })
    }

    pub(super) fn connect(&self) -> io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        let tls = ClientConnection::new(self.tls.clone(), self.address.ip().into()).map_err(io::Error::other)?;
        Ok(StreamOwned::new(tls, socket))
    }

    /// The reply's status and body.
    pub(super) fn send(&self, token: &str, method: &str, path: &str, body: &str) -> io::Result<(u16, String)> {
        let (mut server, mut reply) = (self.connect()?, String::new());
        // In HTTP/1.0 the body is simply all that follows the head.
        let head =
            format!("{method} {path} HTTP/1.0\r\nauthorization: Bearer {token}\r\ncontent-type: application/json");
        server.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        server.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((head[9..12].parse().map_err(io::Error::other)?, body.into()))
    }

    /// `None` for a 404. Any other failure fails the test.
    #[track_caller]
    pub(super) fn get(&self, path: &str) -> Option<Value> {
        let (code, body) = self.send(&self.token, "GET", path, "").unwrap();
        assert!(matches!(code, 200 | 404), "GET {path}: {code} {body}");
        let mut found: Value = (code == 200).then(|| serde_json::from_str(&body).unwrap())?;
        // As kubectl prints it.
        found.sort_all_objects();
        Some(found)
    }

    #[track_caller]
    pub(super) fn post(&self, token: &str, path: &str, body: &Value) -> Value {
        let (code, reply) = self.send(token, "POST", path, &body.to_string()).unwrap();
        assert!(code == 201, "POST {path}: {code} {reply}");
        serde_json::from_str(&reply).unwrap()
    }
}

/// The path of one object of a common kind, given as `deploy/web -n shop`. `None` for all that takes discovery.
pub(super) fn path_of(what: &str) -> Option<String> {
    let (object, namespace) = match what.split(' ').collect::<Vec<_>>()[..] {
        [object] => (object, "default"),
        [object, "-n", namespace] => (object, namespace),
        _ => return None,
    };
    let (kind, name) = object.split_once('/')?;
    let kind = &*kind.to_lowercase();
    let is_meant = |(_, plural, names): &&(&str, &str, &[&str])| *plural == kind || names.contains(&kind);
    match NAMESPACED.iter().find(is_meant) {
        Some((api, plural, _)) => Some(format!("/{api}/namespaces/{namespace}/{plural}/{name}")),
        None => CLUSTER_SCOPED.iter().find(is_meant).map(|(api, plural, _)| format!("/{api}/{plural}/{name}")),
    }
}
