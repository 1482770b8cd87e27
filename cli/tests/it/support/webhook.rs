//! An admission webhook on loopback.
//!
//! ```ignore
//! let webhook = Webhook::up(|request| Admission::Deny(format!("no {}", request["name"])));
//! sandbox.kubectl_on("create", &[&webhook.configuration("Validating", "configmaps")]);
//! webhook.await_in_force(&sandbox, &config_map("probe", "{}"));
//! ```

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{Sandbox, eventually};

pub enum Admission {
    Allow,
    /// Allows, with a warning for the client.
    Warn(String),
    Deny(String),
    /// A denial with the code of a failed validation.
    Invalid(String),
    /// Allows, with the operations of a JSON patch.
    Patch(Value),
}

/// It holds its port from start to end. While it is down, it hangs up on every caller.
pub struct Webhook {
    address: SocketAddr,
    certificate: String,
    shared: Arc<Shared>,
}

struct Shared {
    tls: Arc<ServerConfig>,
    decide: Box<dyn Fn(&Value) -> Admission + Send + Sync>,
    is_up: AtomicBool,
    is_dropped: AtomicBool,
    calls: AtomicUsize,
}

pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    #[expect(deprecated, reason = "ring is the one provider that the engine is built with")]
    let provider = rustls::crypto::ring::default_provider();
    provider.into()
}

impl Webhook {
    /// `decide` gets the `request` of each AdmissionReview.
    pub fn up(decide: impl Fn(&Value) -> Admission + Send + Sync + 'static) -> Self {
        let webhook = Self::down(decide);
        webhook.come_up();
        webhook
    }

    pub fn down(decide: impl Fn(&Value) -> Admission + Send + Sync + 'static) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let tls = ServerConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into());
        let shared = Arc::new(Shared {
            tls: tls.unwrap().into(),
            decide: Box::new(decide),
            is_up: false.into(),
            is_dropped: false.into(),
            calls: 0.into(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let webhook =
            Self { address: listener.local_addr().unwrap(), certificate: identity.cert.pem(), shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.is_dropped.load(SeqCst)) {
                let is_up = shared.is_up.load(SeqCst);
                shared.calls.fetch_add(1, SeqCst);
                if is_up {
                    let shared = shared.clone();
                    thread::spawn(move || shared.answer(stream));
                }
            }
        });
        webhook
    }

    pub fn come_up(&self) {
        self.shared.is_up.store(true, SeqCst);
    }

    pub fn go_down(&self) {
        self.shared.is_up.store(false, SeqCst);
    }

    /// How often it has been called, up or down.
    pub fn calls(&self) -> usize {
        self.shared.calls.load(SeqCst)
    }

    /// The value of `clientConfig`, as a YAML flow mapping.
    pub fn client_config(&self) -> String {
        format!("{{url: 'https://{}/', caBundle: {}}}", self.address, STANDARD.encode(&self.certificate))
    }

    /// A `Validating` or `Mutating` configuration named `$NAME`, for every write to `resources` (such as
    /// `configmaps, deployments`) in the namespace `$NAME`.
    pub fn configuration(&self, kind: &str, resources: &str) -> String {
        format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: {kind}WebhookConfiguration, metadata: {{name: $NAME}},
  webhooks: [{{name: hook.$NAME.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {},
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NAME}}}},
    rules: [{{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE, UPDATE, DELETE], resources: [{resources}], scope: Namespaced}}]}}]}}",
            self.client_config()
        )
    }

    /// Waits until a dry run of creating `object` reaches the webhook: the server takes in configurations with a delay.
    pub fn await_in_force(&self, sandbox: &Sandbox, object: &str) {
        sandbox.write("webhook-probe.yaml", &format!("---\n{object}\n"));
        let before = self.calls();
        eventually(|| {
            sandbox.try_kubectl("create -f webhook-probe.yaml -n $NAME --dry-run=server");
            self.calls() > before
        });
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.shared.is_dropped.store(true, SeqCst);
        // Wakes the listener, so that it ends.
        TcpStream::connect(self.address).ok();
    }
}

impl Shared {
    fn answer(&self, stream: TcpStream) -> io::Result<()> {
        let connection = ServerConnection::new(self.tls.clone()).map_err(io::Error::other)?;
        let mut stream = BufReader::new(StreamOwned::new(connection, stream));
        let mut length = 0;
        for line in stream.by_ref().lines() {
            match line?.to_ascii_lowercase().split_once(": ") {
                Some(("content-length", value)) => length = value.parse().map_err(io::Error::other)?,
                Some(_) => {}
                None if length > 0 => break,
                None => {}
            }
        }
        let review: Value = serde_json::from_reader(stream.by_ref().take(length))?;
        let mut response = match (self.decide)(&review["request"]) {
            Admission::Allow => json!({"allowed": true}),
            Admission::Warn(warning) => json!({"allowed": true, "warnings": [warning]}),
            Admission::Deny(message) => json!({"allowed": false, "status": {"code": 403, "message": message}}),
            Admission::Invalid(message) => json!({"allowed": false, "status": {"code": 422, "message": message}}),
            Admission::Patch(patch) => {
                json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())})
            }
        };
        response["uid"] = review["request"]["uid"].clone();
        let body =
            json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string();
        let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
        let stream = stream.get_mut();
        stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        stream.conn.send_close_notify();
        stream.flush()
    }
}

#[test]
fn the_api_server_follows_the_webhook() {
    let sandbox = Sandbox::in_namespace();
    let webhook = Webhook::up(|request| match request["name"].as_str() {
        Some("denied") => Admission::Deny("not this one".into()),
        _ => Admission::Patch(json!([{"op": "add", "path": "/data", "value": {"by": "webhook"}}])),
    });
    sandbox.kubectl_on("create", &[&webhook.configuration("Mutating", "configmaps")]);
    webhook.await_in_force(&sandbox, &super::config_map("probe", "{}"));
    let create = |name| sandbox.try_kubectl(&format!("create configmap {name} -n $NAME -o json"));

    assert_eq!(create("patched").success().json()["data"]["by"], "webhook");
    assert!(create("denied").code(1).stderr.contains("not this one"));
    webhook.go_down();
    assert!(create("unchecked").code(1).stderr.contains("failed calling webhook"));
}
