//! Which of a user's credentials are sent, by kubectl's precedence, and for how long they hold.

mod plugin;

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use secrecy::ExposeSecret;

use super::{kubeconfig::data_or_file, tls::Identity};
use crate::host::decode;

/// A kubelet rotates the file long before the token in it expires.
const TOKEN_FILE_LIFETIME: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct Login {
    pub(super) authorization: Option<HeaderValue>,
    pub(super) identity: Option<Identity>,
    expires: Option<Timestamp>,
}

impl Login {
    /// It blocks while a plugin runs. An `auth-provider` is left to the HTTP stack.
    pub(super) fn obtain(user: &AuthInfo, previous: Option<&Self>) -> Result<Self, String> {
        let identity = identity(user)?;
        let token = user.token.as_ref().map(|token| bearer(token.expose_secret()));
        if let Some(path) = &user.token_file {
            // Some programs remove the file once it has been read.
            let fallback = previous.and_then(|it| it.authorization.clone()).or(token.and_then(Result::ok));
            let authorization = read_token(path).or_else(|error| fallback.ok_or(error))?;
            let expires = Timestamp::now().checked_add(TOKEN_FILE_LIFETIME).ok();
            return Ok(Self { authorization: Some(authorization), identity, expires });
        }
        let basic = user.username.as_ref().map(|name| {
            let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
            header(format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))))
        });
        let authorization = token.or(basic).transpose()?;
        match &user.exec {
            Some(exec) if authorization.is_none() && identity.is_none() => plugin::run(exec),
            _ => Ok(Self { authorization, identity, expires: None }),
        }
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| Timestamp::now() >= expires)
    }
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>, String> {
    let (data, file) = (user.client_certificate_data.as_deref(), user.client_certificate.as_deref());
    let Some(certificate) = data_or_file("client-certificate", data, file)? else { return Ok(None) };
    let data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = data_or_file("client-key", data, user.client_key.as_deref())?;
    Ok(Some(Identity { certificate, key: key.ok_or("the user has a client certificate, but no client key")? }))
}

fn read_token(path: &str) -> Result<HeaderValue, String> {
    let read = || {
        let bytes = fs::read(path).map_err(|error| error.to_string())?;
        match decode(&bytes).map_err(|error| error.to_string())?.trim() {
            "" => Err("it is empty".into()),
            token => bearer(token),
        }
    };
    read().map_err(|cause| format!("cannot read the token file {path}: {cause}"))
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    header(format!("Bearer {}", token.trim()))
}

fn header(text: String) -> Result<HeaderValue, String> {
    let mut value =
        HeaderValue::try_from(text).map_err(|_| "the token has a line break or a control character in it")?;
    value.set_sensitive(true);
    Ok(value)
}
