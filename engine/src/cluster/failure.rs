//! Why a request failed, and what that does and does not prove.

use std::fmt;

use serde_json::Value;

use crate::manifest::Json;

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    #[error("cannot reach {server}: {cause}")]
    #[non_exhaustive]
    Unreachable { server: String, cause: String },
    #[error("cannot get credentials: {0}")]
    Credentials(String),
    #[error("{0}")]
    Refused(Box<Refusal>),
    #[error("the server's reply makes no sense: {0}")]
    Malformed(String),
}

/// An answer of the server that is not a success.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(crate) code: u16,
    pub(crate) reason: String,
    pub(crate) message: String,
    /// The name of the object that the refusal is about. Plain-text answers have none.
    pub(crate) name: String,
    /// That object's resource, such as `namespaces`.
    pub(crate) resource: String,
    pub(crate) causes: Vec<Cause>,
}

/// One of the faults that a refusal lists. What the server leaves out is empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cause {
    /// Such as `FieldValueInvalid`.
    pub reason: String,
    /// In the server's spelling, such as `spec.ports[1].name`.
    pub field: String,
    pub message: String,
}

impl Refusal {
    /// The HTTP status code.
    pub fn code(&self) -> u16 {
        self.code
    }

    /// Such as `NotFound` or `Invalid`. Empty if the answer is no Kubernetes `Status`.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    pub(super) fn parse(code: u16, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let cause = |cause: &Value| Cause {
            reason: cause.text("reason").into(),
            field: cause.text("field").into(),
            message: cause.text("message").into(),
        };
        let message = match status.text("message") {
            "" => format!("HTTP {code} {}", String::from_utf8_lossy(body).chars().take(200).collect::<String>().trim()),
            message => message.into(),
        };
        Self {
            code,
            reason: status.text("reason").into(),
            message,
            name: status.text("details.name").into(),
            resource: status.text("details.kind").into(),
            causes: status.items("details.causes").iter().map(cause).collect(),
        }
    }

    /// Most 500s are permanent: the server uses that code for unknown fields and oversized objects too.
    pub(super) fn is_transient(&self) -> bool {
        const STORAGE_TROUBLE: [&str; 5] = [
            "etcdserver: request timed out",
            "etcdserver: leader",
            "etcdserver: no leader",
            "too many requests",
            "code = Unavailable",
        ];
        match self.code {
            408 | 429 | 502..=504 => true,
            // The admission plugins of a server that has just started.
            403 => self.message.ends_with("not yet ready to handle request"),
            500 => self.reason == "ServerTimeout" || STORAGE_TROUBLE.iter().any(|text| self.message.contains(text)),
            _ => false,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            401 => write!(f, "the server does not accept the credentials ({})", self.message),
            _ => f.write_str(&self.message),
        }
    }
}

/// Turns a refusal into `None`: another kind of request may yet be allowed, and the last one tried gives the reason.
pub(crate) fn unless_refused<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(failure) if failure.code().is_some_and(|code| code != 401) => Ok(None),
        other => other.map(Some),
    }
}

impl Failure {
    /// Passes what a server or a program has said through `clean`.
    pub(crate) fn clean(&mut self, clean: impl Fn(&str) -> String) {
        let texts = match self {
            Self::Unreachable { cause, .. } | Self::Credentials(cause) | Self::Malformed(cause) => vec![cause],
            Self::Refused(refusal) => {
                let Refusal { message, causes, .. } = &mut **refusal;
                causes.iter_mut().flat_map(|it| [&mut it.field, &mut it.message]).chain([message]).collect()
            }
        };
        texts.into_iter().for_each(|text| *text = clean(text));
    }

    /// The server's answer, if it gave one.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub(crate) fn code(&self) -> Option<u16> {
        self.refusal().map(|refusal| refusal.code)
    }

    fn says(&self, text: &str) -> bool {
        self.refusal().is_some_and(|refusal| refusal.message.contains(text))
    }

    /// Whether this proves that the named object does not exist. An API version that is not served gives a 404 too, but
    /// that one names no object.
    pub(crate) fn proves_absence_of(&self, name: &str) -> bool {
        self.refusal()
            .is_some_and(|refusal| refusal.code == 404 && refusal.reason == "NotFound" && refusal.name == name)
    }

    /// The server has no such kind at that version, or not yet.
    pub(crate) fn is_unserved(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == 404 && refusal.name.is_empty())
    }

    pub(crate) fn is_missing_namespace(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == 404 && refusal.resource == crate::kinds::NAMESPACES.plural)
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// The authorizer said no, as opposed to an admission plugin, which uses 403 too.
    pub(crate) fn is_missing_right(&self) -> bool {
        self.is_forbidden()
            && ["create", "patch", "update"].iter().any(|verb| self.says(&format!("cannot {verb} resource")))
    }

    pub(crate) fn is_webhook_denial(&self) -> bool {
        self.says("admission webhook") && self.says("denied the request")
    }

    /// Whether an admission policy refused. The status code does not tell: the policy chooses it, and by default it is
    /// that of a failed validation.
    pub(crate) fn is_policy_denial(&self) -> bool {
        self.says("ValidatingAdmissionPolicy '") && self.says("denied request")
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// An apply without force would have changed a field of another manager.
    pub(crate) fn is_field_manager_conflict(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.causes.iter().any(|it| it.reason == "FieldManagerConflict"))
    }

    /// Whether an admission or conversion webhook could not be reached, as opposed to one that denied the request.
    pub(crate) fn is_webhook_down(&self) -> bool {
        self.code() == Some(500) && (self.says("failed calling webhook") || self.says("conversion webhook"))
    }

    /// The object does not fit the schema that the server has at the moment.
    pub(crate) fn is_schema_mismatch(&self) -> bool {
        self.code() == Some(500) && self.says("failed to create typed patch object")
    }
}
