//! One file per command: its arguments, and a function that runs it. `run` is what `apply` and `destroy` share.

mod apply;
mod bootstrap;
mod destroy;
mod drift;
mod drift_accept;
mod drift_all;
mod drift_watch;
mod env;
mod export;
mod graph;
mod help;
mod history;
mod import;
mod local;
mod output;
mod plan;
mod project;
mod rehearse;
mod rollback;
mod run;
mod show;
mod stacks;
mod state;
mod status;
mod validate;

use clap::{ArgAction, CommandFactory, Parser, Subcommand};

use crate::{
    args::PlanFormat,
    error::{CommandError, Exit},
    terminal::{Ui, signals},
};

/// Plan, apply and detect drift on Kubernetes.
#[derive(Parser)]
#[command(name = "keelson", version, max_term_width = 100)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// Log each request to stderr; twice, also when each one starts
    #[arg(short = 'v', global = true, action = ArgAction::Count, help_heading = "Logging")]
    pub(crate) log: u8,
}

pub(crate) fn command() -> clap::Command {
    help::with_examples(Arguments::command())
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show what an apply would change
    Plan(plan::PlanArgs),
    /// Show a saved plan again; it needs no cluster
    Show(show::ShowArgs),
    /// Make the cluster match the files, or carry out a plan file given as TARGET
    Apply(apply::ApplyCommand),
    /// Report what has changed in the cluster since the last apply
    Drift(drift::DriftArgs),
    /// Delete everything that the stack has applied
    Destroy(destroy::DestroyArgs),
    /// Show how each component is doing
    Status(status::StatusArgs),
    /// List the revisions that applies have left, or show what one changed
    History(history::HistoryArgs),
    /// Go back to an earlier revision; it needs no files
    Rollback(rollback::RollbackArgs),
    /// Print the outputs that the last apply recorded
    Output(output::OutputArgs),
    /// Print the stack's objects in the order of an apply
    Export(export::ExportArgs),
    /// Show what waits for what, and why
    Graph(graph::GraphArgs),
    /// Apply and destroy the stack on a throwaway local cluster
    Rehearse(rehearse::RehearseArgs),
    /// Check the files without a cluster
    Validate(validate::ValidateArgs),
    /// Write a stack for what runs already
    Import(import::ImportArgs),
    /// List the built-in stacks, or the inputs of one
    Stacks(stacks::StacksArgs),
    /// Look at the state, and repair or move it
    State(state::StateArgs),
    /// Go from nothing to a named, working environment, or back to nothing
    Bootstrap(bootstrap::BootstrapArgs),
    /// List, choose and remove environments
    Env(env::EnvArgs),
    /// Run a real Kubernetes control plane on this machine
    Local(local::Arguments),
    /// Print the completion script of a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// Its `-o`, as far as that decides where errors go.
    pub(crate) fn format(&self) -> PlanFormat {
        match self {
            Self::Plan(args) => args.output.format,
            Self::Show(args) => args.output.format,
            Self::Apply(command) => command.args.run.output.format,
            Self::Destroy(args) => args.run.output.format,
            Self::Rollback(args) => args.apply.run.output.format,
            Self::Drift(args) if matches!(args.format, drift::Format::Github) => PlanFormat::Github,
            Self::Drift(args) if matches!(args.format, drift::Format::Markdown) => PlanFormat::Markdown,
            Self::Validate(args) if args.format == validate::Format::Github => PlanFormat::Github,
            _ => PlanFormat::Text,
        }
    }

    pub(crate) async fn run(self, ui: &Ui) -> Result<Exit, CommandError> {
        match self {
            Self::Plan(args) => signals::reading(ui, plan::run(args, ui)).await,
            Self::Show(args) => show::run(&args, ui),
            Self::Apply(args) => apply::run(args, ui).await,
            Self::Drift(args) => signals::reading(ui, drift::run(args, ui)).await,
            Self::Destroy(args) => destroy::run(args, ui).await,
            Self::Export(args) => signals::reading(ui, export::run(&args, ui)).await,
            Self::Graph(args) => signals::reading(ui, graph::run(&args, ui)).await,
            Self::Rehearse(args) => rehearse::run(args, ui).await,
            Self::Status(args) => signals::reading(ui, status::run(args, ui)).await,
            Self::History(args) => signals::reading(ui, history::run(args, ui)).await,
            Self::Rollback(args) => rollback::run(args, ui).await,
            Self::Output(args) => signals::reading(ui, output::run(args, ui)).await,
            Self::Import(args) => signals::reading(ui, import::run(args, ui)).await,
            Self::Stacks(args) => stacks::run(&args, ui),
            Self::Validate(args) => signals::reading(ui, validate::run(&args, ui)).await,
            Self::State(args) => signals::reading(ui, state::run(args, ui)).await,
            Self::Bootstrap(args) => bootstrap::run(args, ui).await,
            Self::Env(args) => signals::reading(ui, env::run(args, ui)).await,
            Self::Local(arguments) => local::run(arguments, ui).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut command(), "keelson", &mut script);
                ui.data(&String::from_utf8_lossy(&script)).map(|()| Exit::Success)
            }
        }
    }
}
