//! Certificates that an issuer on P-256 or P-384 has signed with SHA-512, which ring does not pair with those curves.

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::{Digest, Sha512};

pub(super) const VERIFICATIONS: &[&dyn SignatureVerificationAlgorithm] = &[&Curve::P256, &Curve::P384];

#[derive(Debug)]
enum Curve {
    P256,
    P384,
}

impl SignatureVerificationAlgorithm for Curve {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let hash = Sha512::digest(message);
        let verify = || match self {
            Self::P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(public_key)?
                .verify_prehash(&hash, &p256::ecdsa::Signature::from_der(signature)?),
            Self::P384 => p384::ecdsa::VerifyingKey::from_sec1_bytes(public_key)?
                .verify_prehash(&hash, &p384::ecdsa::Signature::from_der(signature)?),
        };
        verify().map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::P256 => alg_id::ECDSA_P256,
            Self::P384 => alg_id::ECDSA_P384,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_SHA512
    }
}
