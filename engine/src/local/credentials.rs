//! The local cluster's keys, certificates and kubeconfig.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use super::error::{IoContext, LocalError};
use super::folder::{Folder, StartSettings};
use super::{CONTEXT, files};

pub(super) const CA_CERT: &str = "ca.crt";
pub(super) const SERVER_CERT: &str = "server.crt";
pub(super) const SERVER_KEY: &str = "server.key";
pub(super) const ACCOUNT_KEY: &str = "service-account.key";
pub(super) const ACCOUNT_PUBLIC_KEY: &str = "service-account.pub";
pub(super) const NODE_CERT: &str = "node.crt";
pub(super) const NODE_KEY: &str = "node.key";
pub(super) const TOKENS: &str = "tokens.csv";

/// Makes the credentials unless they exist, and writes a kubeconfig for the current port.
pub(super) fn provide(folder: &Folder, settings: &StartSettings) -> Result<(), LocalError> {
    if !folder.file(TOKENS).exists() {
        for (name, content) in generate().map_err(|error| LocalError::Credentials(error.to_string()))? {
            files::write_private(&folder.file(name), &content)?;
        }
    }
    // The API server and the node show each other this one certificate.
    if !folder.file(NODE_KEY).exists() {
        let node = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])
            .map_err(|error| LocalError::Credentials(error.to_string()))?;
        files::write_private(&folder.file(NODE_CERT), &node.cert.pem())?;
        files::write_private(&folder.file(NODE_KEY), &node.signing_key.serialize_pem())?;
    }
    let read = |name| fs::read_to_string(folder.file(name)).cannot("read", &folder.file(name));
    let tokens = read(TOKENS)?;
    let token = tokens.split(',').next().unwrap_or_default();
    let kubeconfig = kubeconfig(&settings.server(), &read(CA_CERT)?, token);
    if fs::read_to_string(folder.kubeconfig()).is_ok_and(|current| current == kubeconfig) {
        return Ok(());
    }
    files::write_private(&folder.kubeconfig(), &kubeconfig)
}

/// Not the library's default, P-384, which makes each handshake and each token several times as slow to check.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// Each file with its content. The tokens come last, so that their file proves the set complete.
fn generate() -> Result<[(&'static str, String); 6], Box<dyn std::error::Error>> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, format!("{CONTEXT}-ca"));
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

    let mut server = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    server.distinguished_name.push(DnType::CommonName, CONTEXT);
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let server_key = new_key()?;

    let account_key = new_key()?;
    let mut token = [0; 32];
    getrandom::fill(&mut token).map_err(|error| error.to_string())?;
    Ok([
        (CA_CERT, authority.pem()),
        (SERVER_CERT, server.signed_by(&server_key, &authority)?.pem()),
        (SERVER_KEY, server_key.serialize_pem()),
        (ACCOUNT_KEY, account_key.serialize_pem()),
        (ACCOUNT_PUBLIC_KEY, account_key.public_key_pem()),
        (TOKENS, format!("{},admin,admin,system:masters\n", hex::encode(token))),
    ])
}

fn kubeconfig(server: &str, ca_cert: &str, token: &str) -> String {
    let ca_cert = STANDARD.encode(ca_cert);
    format!(
        "\
apiVersion: v1
kind: Config
current-context: {CONTEXT}
contexts:
- name: {CONTEXT}
  context:
    cluster: {CONTEXT}
    user: {CONTEXT}
clusters:
- name: {CONTEXT}
  cluster:
    server: {server}
    certificate-authority-data: {ca_cert}
users:
- name: {CONTEXT}
  user:
    token: \"{token}\"
"
    )
}
