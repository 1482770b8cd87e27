//! What Go asks of a single certificate. webpki asks none of it of a trusted one.

use rustls::pki_types::{SubjectPublicKeyInfoDer, UnixTime};
use webpki::RawPublicKeyEntity;
use x509_cert::{
    Version,
    certificate::{CertificateInner, Raw, TbsCertificateInner},
    der::{
        AnyRef, DateTime, Decode, Encode, Reader, SliceReader,
        oid::{AssociatedOid, ObjectIdentifier, db::rfc5280},
    },
    ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints},
};

use super::PROVIDER;

/// Each of these extended key usages allows a server.
pub(super) const SERVER_USAGES: [ObjectIdentifier; 2] = [rfc5280::ID_KP_SERVER_AUTH, rfc5280::ANY_EXTENDED_KEY_USAGE];

const MAY_BE_CRITICAL: [ObjectIdentifier; 10] = [
    rfc5280::ID_CE_BASIC_CONSTRAINTS,
    rfc5280::ID_CE_CERTIFICATE_POLICIES,
    rfc5280::ID_CE_CRL_DISTRIBUTION_POINTS,
    rfc5280::ID_CE_EXT_KEY_USAGE,
    rfc5280::ID_CE_INHIBIT_ANY_POLICY,
    rfc5280::ID_CE_KEY_USAGE,
    rfc5280::ID_CE_NAME_CONSTRAINTS,
    rfc5280::ID_CE_POLICY_CONSTRAINTS,
    rfc5280::ID_CE_POLICY_MAPPINGS,
    rfc5280::ID_CE_SUBJECT_ALT_NAME,
];

/// Why a certificate is refused.
#[derive(Debug, thiserror::Error)]
pub(super) enum Objection {
    #[error("it expired at {0}")]
    Expired(DateTime),
    #[error("it is not valid before {0}")]
    NotYetValid(DateTime),
    #[error("its extended key usage does not allow a server")]
    WrongUsage,
    #[error("it may not sign certificates")]
    NoAuthority,
    #[error("it allows fewer intermediate certificates than there are")]
    ChainTooLong,
    #[error("its extension {0} is not understood")]
    Extension(ObjectIdentifier),
    #[error("its issuer is unknown; check the kubeconfig's certificate-authority")]
    UnknownIssuer,
    #[error("its issuer is refused: {0}")]
    Issuer(Box<Self>),
    #[error("{0}")]
    Other(webpki::Error),
}

pub(super) struct Certificate<'a> {
    der: &'a [u8],
    parsed: CertificateInner<Raw>,
}

impl<'a> Certificate<'a> {
    pub(super) fn parse(der: &'a [u8]) -> Option<Self> {
        Some(Self { der, parsed: CertificateInner::from_der(der).ok()? })
    }

    fn content(&self) -> &TbsCertificateInner<Raw> {
        self.parsed.tbs_certificate()
    }

    fn extension<T: for<'d> Decode<'d> + AssociatedOid>(&self) -> Result<Option<T>, Objection> {
        let found = self.content().get_extension::<T>().map_err(|_| Objection::Extension(T::OID))?;
        Ok(found.map(|(_, extension)| extension))
    }

    pub(super) fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'static>> {
        self.content().subject_public_key_info().to_der().ok().map(Into::into)
    }

    /// What holds at any place in a server's chain.
    pub(super) fn check(&self, now: UnixTime) -> Result<(), Objection> {
        let validity = self.content().validity();
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(Objection::NotYetValid(validity.not_before.to_date_time()));
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(Objection::Expired(validity.not_after.to_date_time()));
        }
        let mut extensions = self.content().extensions().into_iter().flatten();
        if let Some(unknown) = extensions.find(|it| it.critical && !MAY_BE_CRITICAL.contains(&it.extn_id)) {
            return Err(Objection::Extension(unknown.extn_id));
        }
        match self.extension::<ExtendedKeyUsage>()? {
            Some(usages) if !usages.0.iter().any(|usage| SERVER_USAGES.contains(usage)) => Err(Objection::WrongUsage),
            _ => Ok(()),
        }
    }

    /// Whether it may stand above a server's certificate, with so many `intermediates` between the two.
    pub(super) fn check_as_issuer(&self, intermediates: usize, now: UnixTime) -> Result<(), Objection> {
        let check = || {
            self.check(now)?;
            let constraints = self.extension::<BasicConstraints>()?;
            // Older versions have no way to say that they are an authority.
            let is_authority = constraints.as_ref().map_or(self.content().version() != Version::V3, |it| it.ca);
            if !is_authority || self.extension::<KeyUsage>()?.is_some_and(|usage| !usage.key_cert_sign()) {
                return Err(Objection::NoAuthority);
            }
            match constraints.and_then(|it| it.path_len_constraint) {
                Some(most) if intermediates > most.into() => Err(Objection::ChainTooLong),
                _ => Ok(()),
            }
        };
        check().map_err(|objection| Objection::Issuer(objection.into()))
    }

    pub(super) fn constrains_names(&self) -> bool {
        !matches!(self.extension::<NameConstraints>(), Ok(None))
    }

    pub(super) fn is_signed_by(&self, issuer: &Self) -> bool {
        let verify = || {
            let signed = SliceReader::new(AnyRef::from_der(self.der).ok()?.value()).ok()?.tlv_bytes().ok()?;
            let (signature, named) = (self.parsed.signature().as_bytes()?, self.content().signature().to_der().ok()?);
            let (named, key) = (AnyRef::from_der(&named).ok()?.value(), issuer.public_key()?);
            let key = RawPublicKeyEntity::try_from(&key).ok()?;
            let all = PROVIDER.signature_verification_algorithms.all.iter();
            let mut algorithms = all.filter(|it| it.signature_alg_id().as_ref() == named);
            Some(algorithms.any(|algorithm| key.verify_signature(*algorithm, signed, signature).is_ok()))
        };
        self.content().issuer() == issuer.content().subject() && verify() == Some(true)
    }
}
