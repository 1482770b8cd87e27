//! TLS as kubectl has it. rustls follows the rules of the public web, which the certificates of clusters often break.

mod certificate;
mod identity;
mod p521;
mod sha512;
mod trust;

use std::sync::{Arc, LazyLock};

use kube::Config;
use rustls::{
    CertificateError, ClientConfig, SignatureScheme,
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, SignatureVerificationAlgorithm, pem::PemObject},
    sign::SingleCertAndKey,
};

pub(super) use identity::Identity;
use trust::Verifier;

/// ring's algorithms, and those of Go's that it lacks.
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    #[expect(deprecated, reason = "ring is the one provider that the engine is built with")]
    let ring = rustls::crypto::ring::default_provider();
    let WebPkiSupportedAlgorithms { all, mapping } = ring.signature_verification_algorithms;
    let for_handshakes: &[&dyn SignatureVerificationAlgorithm] = &[&p521::Verification::Sha512];
    let signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: [all, p521::VERIFICATIONS, sha512::VERIFICATIONS].concat().leak(),
        mapping: [mapping, &[(SignatureScheme::ECDSA_NISTP521_SHA512, for_handshakes)]].concat().leak(),
    };
    Arc::new(CryptoProvider { signature_verification_algorithms, ..ring })
});

pub(super) fn client(config: &Config, identity: Option<&Identity>) -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?.dangerous();
    let builder = builder.with_custom_certificate_verifier(Arc::new(Verifier::of(config)));
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.load()?))),
        None => builder.with_no_client_auth(),
    })
}

/// The certificates in PEM text. Like Go, it passes over everything else.
pub(super) fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    let text = crate::host::decode(pem).unwrap_or_else(|_| String::from_utf8_lossy(pem));
    CertificateDer::pem_slice_iter(text.as_bytes()).flatten().collect()
}

pub(super) fn explain(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::Other(cause)) => {
            format!("invalid peer certificate: {cause}")
        }
        other => other.to_string(),
    }
}
