//! Certificates, and servers that present them.

use std::sync::{Arc, Mutex};

use p521::ecdsa::signature::{Signer as _, Verifier};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::{CertifiedKey, Signer, SigningKey, SingleCertAndKey};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use x509_cert::der::{Decode, Encode};

use crate::support::tls_provider;

const P521: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;
pub(super) const AUTHORITY: IsCa = IsCa::Ca(BasicConstraints::Unconstrained);

/// Both in PEM.
#[derive(Clone)]
pub(super) struct Issued {
    pub(super) certificate: String,
    pub(super) key: String,
    params: CertificateParams,
}

impl Issued {
    /// For this machine. Without an issuer it is self-signed.
    pub(super) fn server(issuer: Option<&Self>, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, fastrand::u64(..).to_string());
        edit(&mut params);
        Self::sign(params, &KeyPair::generate().unwrap(), issuer)
    }

    pub(super) fn authority(issuer: Option<&Self>, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        Self::server(issuer, |params| {
            (params.is_ca, params.subject_alt_names) = (AUTHORITY, Vec::new());
            edit(params);
        })
    }

    /// The same name and key, self-signed.
    pub(super) fn reissued(&self, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = self.params.clone();
        edit(&mut params);
        Self::sign(params, &KeyPair::from_pem(&self.key).unwrap(), None)
    }

    /// The same name, with another key.
    pub(super) fn namesake(&self) -> Self {
        Self::sign(self.params.clone(), &KeyPair::generate().unwrap(), None)
    }

    fn sign(params: CertificateParams, key: &KeyPair, issuer: Option<&Self>) -> Self {
        let certificate = match issuer {
            Some(it) => params.signed_by(key, &Issuer::from_params(&it.params, KeyPair::from_pem(&it.key).unwrap())),
            None => params.self_signed(key),
        };
        Self { certificate: certificate.unwrap().pem(), key: key.serialize_pem(), params }
    }

    /// From `testdata/tls`.
    pub(super) fn fixture(name: &str) -> Self {
        let read =
            |ending| std::fs::read_to_string(format!("{}/../testdata/tls/{name}.{ending}", env!("CARGO_MANIFEST_DIR")));
        Self { certificate: read("crt").unwrap(), key: read("key").unwrap_or_default(), params: Default::default() }
    }

    pub(super) fn followed_by(self, issuer: &Self) -> Self {
        Self { certificate: self.certificate + &issuer.certificate, ..self }
    }

    pub(super) fn der(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_slice(self.certificate.as_bytes()).unwrap()
    }

    pub(super) fn tls(&self) -> ServerConfig {
        self.tls_for(Arc::new(rustls::server::NoClientAuth), rustls::DEFAULT_VERSIONS)
    }

    pub(super) fn tls_for(
        &self,
        clients: Arc<dyn ClientCertVerifier>,
        versions: &[&'static rustls::SupportedProtocolVersion],
    ) -> ServerConfig {
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        let key: Arc<dyn SigningKey> = match p521::SecretKey::from_sec1_der(key.secret_der()) {
            Ok(key) => Arc::new(P521Key(key.into())),
            Err(_) => tls_provider().key_provider.load_private_key(key).unwrap(),
        };
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).map(Result::unwrap).collect();
        let tls = ServerConfig::builder_with_provider(tls_provider()).with_protocol_versions(versions).unwrap();
        let identity = SingleCertAndKey::from(CertifiedKey::new(chain, key));
        tls.with_client_cert_verifier(clients).with_cert_resolver(Arc::new(identity))
    }
}

#[derive(Clone, Debug)]
struct P521Key(p521::ecdsa::SigningKey);

impl SigningKey for P521Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&P521).then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> rustls::SignatureAlgorithm {
        rustls::SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature: p521::ecdsa::DerSignature = self.0.sign(message);
        Ok(signature.as_bytes().into())
    }

    fn scheme(&self) -> SignatureScheme {
        P521
    }
}

/// Demands a client certificate, and records each whose key the client has proved to hold.
#[derive(Debug, Default)]
pub(super) struct Clients(Mutex<Vec<CertificateDer<'static>>>);

impl Clients {
    /// Since the last call.
    pub(super) fn seen(&self) -> Vec<CertificateDer<'static>> {
        let mut seen = std::mem::take(&mut *self.0.lock().unwrap());
        seen.dedup();
        seen
    }
}

impl ClientCertVerifier for Clients {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_tls13_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let parsed = x509_cert::Certificate::from_der(leaf).unwrap();
        let key = parsed.tbs_certificate().subject_public_key_info();
        if signed.scheme == P521 {
            let key = p521::ecdsa::VerifyingKey::from_sec1_bytes(key.subject_public_key.raw_bytes()).unwrap();
            let signature = p521::ecdsa::Signature::from_der(signed.signature()).unwrap();
            key.verify(message, &signature).map_err(|_| CertificateError::BadSignature)?;
        } else {
            let (key, algorithms) = (key.to_der().unwrap().into(), tls_provider().signature_verification_algorithms);
            rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &algorithms)?;
        }
        self.0.lock().unwrap().push(leaf.clone().into_owned());
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![P521, SignatureScheme::ECDSA_NISTP256_SHA256, SignatureScheme::RSA_PSS_SHA256]
    }
}
