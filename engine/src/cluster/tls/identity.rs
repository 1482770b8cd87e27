//! A client certificate and its key. Whether the certificate is any good is for the server to say.

use std::sync::Arc;

use rustls::{
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SigningKey},
};

use super::{PROVIDER, certificate::Certificate, certificates, p521};
use crate::host::decode;

/// Both in PEM.
#[derive(Clone, PartialEq)]
pub(in crate::cluster) struct Identity {
    pub(in crate::cluster) certificate: Vec<u8>,
    pub(in crate::cluster) key: Vec<u8>,
}

impl Identity {
    pub(super) fn load(&self) -> Result<CertifiedKey, String> {
        let chain = certificates(&self.certificate);
        let leaf = chain.first().ok_or("the client certificate is not a certificate in PEM")?;
        let key = self.signing_key().ok_or(
            "the client key is not an unencrypted key in PEM: RSA of 2048 to 4096 bits, P-256, P-384, P-521 or Ed25519",
        )?;
        // rustls would compare them too, but cannot read a certificate of version 1.
        if let Some((certified, own)) = Certificate::parse(leaf).and_then(|it| it.public_key()).zip(key.public_key())
            && certified != own
        {
            return Err("the client key does not belong to the client certificate".into());
        }
        Ok(CertifiedKey::new(chain, key))
    }

    fn signing_key(&self) -> Option<Arc<dyn SigningKey>> {
        let labelled = PrivateKeyDer::from_pem_slice(decode(&self.key).ok()?.as_bytes()).ok()?;
        // Like Go, go by the content: some tools put the label of one format on another.
        let der = labelled.secret_der();
        let key = PrivateKeyDer::try_from(der).map_or_else(|_| labelled.clone_key(), |key| key.clone_key());
        PROVIDER.key_provider.load_private_key(key).ok().or_else(|| Some(Arc::new(p521::Key::parse(der)?)))
    }
}
