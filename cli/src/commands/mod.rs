//! One file per command: its arguments, and a function that runs it.

mod local;

use std::process::ExitCode;

use clap::{Subcommand, ValueEnum};

use crate::{error::CommandError, ui::Ui};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a real Kubernetes control plane on this machine
    Local(local::Arguments),
}

impl Command {
    pub(crate) async fn run(self, ui: &Ui) -> Result<Exit, CommandError> {
        match self {
            Self::Local(arguments) => local::run(arguments, ui).await,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    /// Drift was found, or changes are pending.
    Differences = 2,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
