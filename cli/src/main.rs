//! The `keelson` command: it parses, renders and hints. Every decision is the engine's.

mod args;
mod commands;
mod error;
mod render;
mod setup;
mod terminal;

use std::process::ExitCode;

use clap::FromArgMatches;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use args::PlanFormat;
use commands::{Arguments, command};
use error::{CommandError, Exit};
use render::github::Moment;
use terminal::Ui;

/// A plan is mostly the making and dropping of small JSON values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Only keelson's own lines are let through: libraries log bodies and headers, which hold secrets.
fn start_logging(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let lines = lines.with_timer(tracing_subscriber::fmt::time::uptime());
    let subscriber = tracing_subscriber::registry().with(lines).with(Targets::new().with_target("keelson", level));
    let _ = tracing::subscriber::set_global_default(subscriber);
}

fn main() -> ExitCode {
    let (arguments, matches) =
        match command().try_get_matches().and_then(|it| Ok((Arguments::from_arg_matches(&it)?, it))) {
            Ok(parsed) => parsed,
            // clap exits with 2 on a usage error, which here means "drift found".
            Err(error) => {
                let _ = error.print();
                return if error.use_stderr() { Exit::Failure } else { Exit::Success }.into();
            }
        };
    start_logging(arguments.log);
    let format = arguments.command.format();
    let ui = Ui::new(format == PlanFormat::Github);
    let outcome = tokio::runtime::Runtime::new().map_err(CommandError::from).and_then(|runtime| {
        let outcome = runtime.block_on(arguments.command.run(&ui));
        // A prompt may still be reading stdin on another thread.
        runtime.shutdown_background();
        outcome
    });
    let exit = outcome.unwrap_or_else(|error| {
        ui.error(&error);
        // Whoever reads the comment may not see the log.
        if format == PlanFormat::Markdown && !ui.has_printed() {
            let _ = ui.data(&error.to_markdown(matches.subcommand_name().unwrap_or_default()));
        }
        error.exit
    });
    match ui.release_annotations(Moment::End) {
        Ok(()) => exit.into(),
        Err(error) => {
            ui.error(&error);
            error.exit.into()
        }
    }
}
