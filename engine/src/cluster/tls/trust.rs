//! Whether a server is who it should be, by Go's rules.

use std::{
    cell::Cell,
    fs,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use kube::Config;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use webpki::{
    EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeId, KeyPurposeIdIter, VerifiedPath, anchor_from_trusted_cert,
};

use super::{
    PROVIDER,
    certificate::{Certificate, Objection, SERVER_USAGES},
    certificates,
};

static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer>> = LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

#[derive(Debug)]
pub(super) enum Verifier {
    /// `insecure-skip-tls-verify`.
    Anyone,
    /// A pod's authority is rotated in its `file`, which counts for as long as it can be read.
    Roots {
        roots: Vec<CertificateDer<'static>>,
        file: Option<PathBuf>,
    },
    System,
}

impl Verifier {
    pub(super) fn of(config: &Config) -> Self {
        match (&config.root_cert, &config.root_cert_file) {
            _ if config.accept_invalid_certs => Self::Anyone,
            (None, None) => Self::System,
            (roots, file) => {
                Self::Roots { roots: roots.iter().flatten().cloned().map(Into::into).collect(), file: file.clone() }
            }
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let rotated;
        let roots = match self {
            Self::Anyone => return Ok(ServerCertVerified::assertion()),
            // The keychain has rules of its own, and Go leaves the verdict to it too.
            Self::System if cfg!(target_os = "macos") => {
                let platform = rustls_platform_verifier::Verifier::new(PROVIDER.clone())?;
                return platform.verify_server_cert(leaf, intermediates, name, ocsp, now);
            }
            Self::System => &*SYSTEM_ROOTS,
            Self::Roots { roots, file } => {
                rotated = file.iter().flat_map(fs::read).flat_map(|pem| certificates(&pem)).collect::<Vec<_>>();
                if rotated.is_empty() { roots } else { &rotated }
            }
        };
        verify_chain(leaf, intermediates, roots, now)
            .map_err(|objection| CertificateError::Other(OtherError(Arc::new(objection))))?;
        verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls12_signature(message, leaf, signature, &PROVIDER.signature_verification_algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls13_signature(message, leaf, signature, &PROVIDER.signature_verification_algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

fn verify_chain(
    leaf: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    roots: &[CertificateDer<'_>],
    now: UnixTime,
) -> Result<(), Objection> {
    let Some(parsed) = Certificate::parse(leaf) else { return find_path(leaf, intermediates, roots, now) };
    parsed.check(now)?;
    if roots.contains(leaf) {
        return Ok(());
    }
    match find_path(leaf, intermediates, roots, now) {
        // Go lets a server's certificate call itself an authority, as those of `openssl req -x509` do. Only webpki
        // can check name constraints, so a root that has some does not count here.
        Err(Objection::Other(webpki::Error::CaUsedAsEndEntity)) => {
            let roots = roots.iter().filter_map(|root| Certificate::parse(root));
            let issuers = roots.filter(|root| !root.constrains_names() && parsed.is_signed_by(root));
            any_passes(issuers.map(|root| root.check_as_issuer(0, now)))
        }
        verdict => verdict,
    }
}

fn find_path(
    leaf: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    roots: &[CertificateDer<'_>],
    now: UnixTime,
) -> Result<(), Objection> {
    let (anchors, roots): (Vec<_>, Vec<_>) =
        roots.iter().filter_map(|root| Some((anchor_from_trusted_cert(root).ok()?, root))).unzip();
    let check_issuers = |path: &VerifiedPath<'_>| {
        let check =
            |issuer: &[u8], below| Certificate::parse(issuer).map_or(Ok(()), |it| it.check_as_issuer(below, now));
        path.intermediate_certificates().enumerate().try_for_each(|(below, it)| check(&it.der(), below))?;
        // A renewed authority may stand beside its old certificate, with the same name and key.
        let same = anchors.iter().zip(&roots).filter(|(anchor, _)| *anchor == path.anchor());
        any_passes(same.map(|(_, root)| check(root, path.intermediate_certificates().count())))
    };
    let objection = Cell::new(None);
    let accept = |path: &VerifiedPath<'_>| {
        check_issuers(path).map_err(|found| {
            objection.set(Some(found));
            webpki::Error::UnknownIssuer
        })
    };
    let leaf = EndEntityCert::try_from(leaf).map_err(Objection::Other)?;
    let algorithms = PROVIDER.signature_verification_algorithms.all;
    match leaf.verify_for_usage(algorithms, &anchors, intermediates, now, ForServers, None, Some(&accept)) {
        Ok(_) => Ok(()),
        Err(error) => Err(objection.take().unwrap_or(match error {
            webpki::Error::UnknownIssuer | webpki::Error::InvalidSignatureForPublicKey => Objection::UnknownIssuer,
            other => Objection::Other(other),
        })),
    }
}

fn any_passes(issuers: impl Iterator<Item = Result<(), Objection>>) -> Result<(), Objection> {
    issuers.reduce(Result::or).unwrap_or(Err(Objection::UnknownIssuer))
}

/// webpki's own rule does not know the usage "any".
struct ForServers;

impl ExtendedKeyUsageValidator for ForServers {
    fn validate(&self, usages: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        let usages = usages.collect::<Result<Vec<_>, _>>()?;
        let allows = |usage: &KeyPurposeId| SERVER_USAGES.iter().any(|it| *usage == KeyPurposeId::new(it.as_bytes()));
        if usages.is_empty() || usages.iter().any(allows) { Ok(()) } else { Err(webpki::Error::UnknownIssuer) }
    }
}
