//! ECDSA on the curve P-521, which ring lacks.

use p521::{
    SecretKey,
    ecdsa::{
        self, Signature, VerifyingKey,
        signature::{Signer as _, hazmat::PrehashVerifier},
    },
    pkcs8::EncodePublicKey,
};
use rustls::{
    SignatureAlgorithm, SignatureScheme,
    pki_types::{
        AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, alg_id,
    },
    sign::{Signer, SigningKey},
};
use sha2::{Digest, Sha256, Sha384, Sha512};

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

pub(super) const VERIFICATIONS: &[&dyn SignatureVerificationAlgorithm] =
    &[&Verification::Sha256, &Verification::Sha384, &Verification::Sha512];

/// A certificate may be signed with any of these hashes, whatever the curve.
#[derive(Debug)]
pub(super) enum Verification {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for Verification {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let hash = match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        };
        // The same number, at a length that the library does not take for too short for the curve.
        let hash = [vec![0; Sha512::output_size() - hash.len()], hash].concat();
        let verify =
            || VerifyingKey::from_sec1_bytes(public_key)?.verify_prehash(&hash, &Signature::from_der(signature)?);
        verify().map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::Sha256 => alg_id::ECDSA_SHA256,
            Self::Sha384 => alg_id::ECDSA_SHA384,
            Self::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Key(ecdsa::SigningKey);

impl Key {
    /// From PKCS #8 or SEC 1.
    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        SecretKey::from_der(der).ok().map(|key| Self(key.into()))
    }
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(p521::PublicKey::from(self.0.verifying_key()).to_public_key_der().ok()?.into_vec().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Signature =
            self.0.try_sign(message).map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.to_der().as_bytes().into())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}
