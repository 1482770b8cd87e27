//! The `keelson` command: it parses, renders and hints. Every decision is the engine's.

mod args;
mod builtin;
mod commands;
mod environment;
mod error;
mod render;
mod signals;
mod target;
mod ui;

use std::process::ExitCode;

use clap::Parser;

use commands::{Command, Exit};
use error::CommandError;
use ui::Ui;

/// Plan, apply and detect drift on Kubernetes.
#[derive(Parser)]
#[command(name = "keelson", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // clap exits with 2 on a usage error, which here means "drift found".
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { Exit::Failure } else { Exit::Success }.into();
        }
    };
    let ui = Ui::new();
    let outcome = tokio::runtime::Runtime::new().map_err(CommandError::from).and_then(|runtime| {
        let outcome = runtime.block_on(arguments.command.run(&ui));
        // A prompt may still be reading stdin on another thread.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(exit) => exit.into(),
        Err(error) => {
            ui.error(&error);
            error.exit.into()
        }
    }
}
