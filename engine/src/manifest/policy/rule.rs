//! A user's own definition of ready.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::annotations::split_outside_brackets;
use crate::manifest::{FieldPath, PathError};

/// As text: `Ready`, `condition=Synced`, `condition=Degraded=False` or `status.phase=Running`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) enum ReadyRule {
    Condition { kind: String, status: String },
    Field { path: FieldPath, value: String },
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum ReadyRuleError {
    #[error("`{0}` is not a readiness rule such as Ready, condition=Degraded=False or status.phase=Running")]
    Shape(String),
    #[error(transparent)]
    Path(#[from] PathError),
}

impl FromStr for ReadyRule {
    type Err = ReadyRuleError;

    fn from_str(text: &str) -> Result<Self, ReadyRuleError> {
        let head = split_outside_brackets(text, '=').next().unwrap_or_default();
        let (kind, status) = match (head.trim(), text.get(head.len() + 1..).map(str::trim)) {
            ("condition", Some(rest)) => rest.split_once('=').unwrap_or((rest, "True")),
            (path, Some(value)) if !value.is_empty() => {
                return Ok(Self::Field { path: path.parse()?, value: value.into() });
            }
            (kind, None) if kind.chars().all(char::is_alphanumeric) => (kind, "True"),
            _ => ("", ""),
        };
        match ["True", "False", "Unknown"].into_iter().find(|known| known.eq_ignore_ascii_case(status)) {
            Some(status) if !kind.is_empty() => Ok(Self::Condition { kind: kind.into(), status: status.into() }),
            _ => Err(ReadyRuleError::Shape(text.into())),
        }
    }
}

impl fmt::Display for ReadyRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition { kind, status } if status == "True" => write!(f, "condition={kind}"),
            Self::Condition { kind, status } => write!(f, "condition={kind}={status}"),
            Self::Field { path, value } => write!(f, "{path}={value}"),
        }
    }
}

impl From<ReadyRule> for String {
    fn from(rule: ReadyRule) -> Self {
        rule.to_string()
    }
}

impl TryFrom<String> for ReadyRule {
    type Error = ReadyRuleError;

    fn try_from(text: String) -> Result<Self, ReadyRuleError> {
        text.parse()
    }
}
