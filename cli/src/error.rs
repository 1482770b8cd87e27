//! Errors as the user sees them.

use std::fmt::Display;

/// What went wrong, with hints that name the flags which the engine does not know.
#[derive(Debug)]
pub(crate) struct CommandError {
    pub(crate) messages: Vec<String>,
    pub(crate) hints: Vec<String>,
}

impl CommandError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { messages: vec![message.to_string()], hints: Vec::new() }
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

impl From<std::io::Error> for CommandError {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}
