//! The engine as a library, in a program that has its own way to a cluster.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_engine::cluster::{Cluster, Config, ConnectOptions, Failure};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

/// The administrator's, made field by field.
fn config(sandbox: &Sandbox) -> Config {
    let kubeconfig = sandbox.cluster().config();
    let text = |pointer| kubeconfig.pointer(pointer).unwrap().as_str().unwrap();
    let authority = BASE64_STANDARD.decode(text("/clusters/0/cluster/certificate-authority-data")).unwrap();
    let mut config = Config::new(text("/clusters/0/cluster/server").parse().unwrap());
    config.root_cert = Some(vec![CertificateDer::from_pem_slice(&authority).unwrap().to_vec()]);
    config.auth_info.token = Some(text("/users/0/user/token").into());
    config.default_namespace.clone_from(&sandbox.name);
    config
}

#[tokio::test]
async fn a_program_connects_from_a_kube_config() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl("create serviceaccount robot -n $NAME");
    let mut options = ConnectOptions::default();
    let cluster = Cluster::from_config(config(&sandbox), &options).await.unwrap();
    assert_eq!((cluster.context(), cluster.namespace()), (&*sandbox.cluster().server(), &*sandbox.name));
    let credential = cluster.credential(&sandbox.name, "robot", HOUR, "test").await.unwrap();
    sandbox.write("robot", &credential.kubeconfig.to_string());
    assert!(sandbox.kubectl("auth whoami --kubeconfig robot").contains(":robot"));

    (options.context, options.impersonate) = (Some("prod".into()), Some("nobody".into()));
    let cluster = Cluster::from_config(config(&sandbox), &options).await.unwrap();
    let failure = cluster.credential(&sandbox.name, "robot", HOUR, "test").await.err().unwrap();
    assert_eq!((cluster.context(), failure.refusal().unwrap().code()), ("prod", 403));
}

#[tokio::test]
async fn a_refusal_tells_its_code_reason_and_causes() {
    let sandbox = Sandbox::in_namespace();
    sandbox.kubectl("create serviceaccount robot -n $NAME");
    let cluster = Cluster::from_config(config(&sandbox), &ConnectOptions::default()).await.unwrap();
    let too_short = cluster.credential(&sandbox.name, "robot", Duration::from_secs(1), "test").await;
    let Err(Failure::Refused(refusal)) = too_short else { panic!("the server did not refuse") };
    assert_eq!((refusal.code(), refusal.reason()), (422, "Invalid"));
    let [cause] = refusal.causes() else { panic!("{refusal:?}") };
    assert_eq!((&*cause.reason, &*cause.field), ("FieldValueInvalid", "spec.expirationSeconds"));
    assert!(cause.message.contains("10 minutes"), "{cause:?}");
}
