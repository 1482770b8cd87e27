//! `keelson local`: the cluster on this machine.

use std::{fs, io::ErrorKind};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use keelson_engine::local::{KubernetesVersion, LocalCluster, Program, Programs, RunState, Status, Switch, UpOptions};
use serde::Serialize;

use crate::{
    args::Format,
    error::{CommandError, Exit},
    setup::local::{kubernetes_from_env, reporter, up},
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Start the local cluster, unless it runs already
    Up {
        /// Call admission webhooks; one behind a Service can never answer [default: as before, or off]
        #[arg(long, value_parser = switch(), value_name = "SWITCH")]
        webhooks: Option<Switch>,
        /// Run the controller manager [default: as before, or on]
        #[arg(long, value_parser = switch(), value_name = "SWITCH")]
        controllers: Option<Switch>,
        /// Make a throwaway cluster, which is stopped and removed when this process is gone
        #[arg(long, value_name = "PID")]
        owner: Option<u32>,
        /// Such as 1.29 [default: $KEELSON_KUBERNETES_VERSION, then as before, or the newest]
        #[arg(long, value_name = "VERSION")]
        kubernetes_version: Option<KubernetesVersion>,
    },
    /// Stop the local cluster and remove its data
    Down,
    /// Say whether the local cluster runs; exits 1 if it does not
    Status {
        #[arg(short, long, value_enum, default_value_t)]
        output: Format,
    },
    /// Print the local cluster's kubeconfig
    Kubeconfig {
        /// Print the file's path instead
        #[arg(long)]
        path: bool,
    },
    /// Print the path of a pinned program, fetching it if need be
    #[command(hide = true)]
    Program { name: String },
    /// Supervise the local cluster; `up` runs this
    #[command(hide = true)]
    Serve,
}

fn switch() -> impl TypedValueParser<Value = Switch> {
    PossibleValuesParser::new(["on", "off"]).map(|word| if word == "on" { Switch::On } else { Switch::Off })
}

pub(crate) async fn run(arguments: Arguments, ui: &Ui) -> Result<Exit, CommandError> {
    match arguments.action {
        Action::Up { webhooks, controllers, owner, kubernetes_version } => {
            let mut options = UpOptions::default();
            (options.webhooks, options.controllers, options.owner) = (webhooks, controllers, owner);
            options.kubernetes = kubernetes_version;
            up(options, ui).await?;
            ui.progress("The local cluster is running. Use it with --local, or from other tools with:");
            ui.progress("  export KUBECONFIG=\"$(keelson local kubeconfig --path)\"");
        }
        Action::Down => ui.progress(match LocalCluster::from_env()?.down(&reporter(ui)).await? {
            true => "The local cluster is stopped, and its data removed.",
            false => "There is no local cluster.",
        }),
        Action::Status { output } => return status(output, ui),
        Action::Kubeconfig { path } => kubeconfig(path, ui)?,
        Action::Program { name } => {
            // As `helm`, or with its major version as `helm3`.
            let is_named =
                |it: &&Program| name.strip_prefix(it.name()).is_some_and(|major| it.version().starts_with(major));
            let program = Program::ALL.iter().find(is_named).ok_or_else(|| {
                let mut names: Vec<_> = Program::ALL.iter().map(|program| program.name()).collect();
                names.dedup();
                CommandError::new(format!("there is no program `{name}`; there are: {}", names.join(", ")))
            })?;
            let programs = Programs::from_env()?.with_kubernetes(kubernetes_from_env()?.unwrap_or_default());
            ui.result(&format!("{}\n", programs.get(*program, &reporter(ui)).await?.display()))?;
        }
        Action::Serve => LocalCluster::from_env()?.serve().await?,
    }
    Ok(Exit::Success)
}

fn kubeconfig(path_only: bool, ui: &Ui) -> Result<(), CommandError> {
    let path = LocalCluster::from_env()?.kubeconfig();
    match fs::read_to_string(&path) {
        Ok(_) if path_only => ui.result(&format!("{}\n", path.display())),
        Ok(content) => ui.result(&content),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(CommandError::new("there is no local cluster").hint("start one with `keelson local up`"))
        }
        Err(error) => Err(CommandError::new(format!("cannot read {}: {error}", path.display()))),
    }
}

fn status(format: Format, ui: &Ui) -> Result<Exit, CommandError> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Document<'a> {
        format_version: u32,
        #[serde(flatten)]
        status: &'a Status,
    }

    let status = LocalCluster::from_env()?.status()?;
    match format {
        Format::Json => ui.json(&Document { format_version: 1, status: &status })?,
        _ => ui.result(&describe(&status))?,
    }
    Ok(if status.condition == RunState::Running { Exit::Success } else { Exit::Failure })
}

fn describe(status: &Status) -> String {
    let mut text = String::from(match status.condition {
        RunState::Running => "The local cluster is running.\n",
        RunState::Stopped => "The local cluster is stopped. `keelson local up` starts it with the same data.\n",
        RunState::Absent => "There is no local cluster. `keelson local up` starts one.\n",
        _ => "The local cluster is not ready. `keelson local up` waits for it or restarts it.\n",
    });
    if let Some(setup) = &status.setup {
        let word = |switch| if switch == Switch::On { "on" } else { "off" };
        text += &format!("  server:      {}\n  kubeconfig:  {}\n", setup.server, setup.kubeconfig.display());
        text += &format!("  webhooks:    {}\n  controllers: {}\n", word(setup.webhooks), word(setup.controllers));
        text += &format!("  kubernetes:  {}\n", setup.kubernetes);
    }
    text
}
