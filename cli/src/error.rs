//! Errors as the user sees them.

use std::fmt::Display;

use keelson_engine::{
    Error,
    cluster::{ConnectError, Failure},
    manifest::{Diagnostic, Diagnostics},
    state::StateError,
};
use serde_json::{Value, json};

use crate::commands::Exit;

/// What went wrong, with hints on what to do next.
pub(crate) struct CommandError {
    /// Errors in the input, which have a place.
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) messages: Vec<String>,
    pub(crate) hints: Vec<String>,
    pub(crate) exit: Exit,
}

impl CommandError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::all([message])
    }

    pub(crate) fn all(messages: impl IntoIterator<Item = impl Display>) -> Self {
        let messages = messages.into_iter().map(|message| message.to_string()).collect();
        Self { diagnostics: Vec::new(), messages, hints: Vec::new(), exit: Exit::Failure }
    }

    pub(crate) fn of(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, ..Self::all([""; 0]) }
    }

    pub(crate) fn interrupted() -> Self {
        Self { exit: Exit::Interrupted, ..Self::new("interrupted") }
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub(crate) fn to_json(&self) -> Value {
        let messages = self.messages.iter().map(|message| json!({ "message": message }));
        self.diagnostics.iter().map(|diagnostic| json!(diagnostic)).chain(messages).collect()
    }
}

impl From<std::io::Error> for CommandError {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

impl From<Diagnostics> for CommandError {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::of(diagnostics.errors)
    }
}

impl From<ConnectError> for CommandError {
    fn from(error: ConnectError) -> Self {
        let shown = Self::new(&error);
        match error {
            ConnectError::NoKubeconfig { .. } => {
                shown.hint("pass --kubeconfig FILE, or try the local cluster with --local")
            }
            ConnectError::NoContext { .. } | ConnectError::UnknownContext { .. } => {
                shown.hint("choose one with --context")
            }
            _ => shown,
        }
    }
}

impl From<Failure> for CommandError {
    fn from(failure: Failure) -> Self {
        Self::new(failure)
    }
}

impl From<StateError> for CommandError {
    fn from(error: StateError) -> Self {
        let shown = Self::new(&error);
        match error {
            StateError::Torn { .. } => shown.hint(
                "it was left untouched; restore it from its backup, or move it away and run `keelson state recover`",
            ),
            StateError::NewerFormat { .. } => shown.hint("use the newer keelson that wrote it"),
            StateError::OtherStack { .. } => shown.hint("check --stack and --state"),
            StateError::OtherCluster { .. } => {
                shown.hint("check --context and --state; if that cluster is gone, move the state away")
            }
            StateError::Missing { .. } => shown.hint("check --state; `keelson state recover` rebuilds a lost one"),
            StateError::Locked { .. } => {
                shown.hint("wait for it with --lock-timeout 5m; a dead run's lock lapses by itself")
            }
            _ => shown,
        }
    }
}

impl From<Error> for CommandError {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(diagnostics) => diagnostics.into(),
            Error::State(error) => error.into(),
            Error::Stale(_) => Self::new(error).hint("plan again"),
            Error::SensitiveValueChanged(_) => {
                Self::new(error).hint("give the apply the same sensitive inputs as the plan, or plan again")
            }
            other => Self::new(other),
        }
    }
}
