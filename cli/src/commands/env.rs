use std::time::Duration;

use clap::{Args, Subcommand};
use keelson_engine::{
    cluster::{Cluster, ConnectOptions},
    manifest::to_yaml,
};
use serde_json::{Value, json};

use crate::{
    args::{self, Format},
    error::{CommandError, Exit},
    render::{escape::printable, versioned},
    setup::{
        builtin::DRIFT_ACCOUNT,
        environment::{Environment, Environments},
    },
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct EnvArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the environments
    List {
        /// The format of the result
        #[arg(short = 'o', long = "output", value_enum, default_value_t)]
        format: Format,
    },
    /// Make an environment the current one
    Use { name: String },
    /// Pin an environment to the cluster that its context leads to now
    Pin { name: String },
    /// Drop an environment from the list; its cluster is not touched
    Remove { name: String },
    /// Print a kubeconfig with a time-limited credential, for drift checks in CI
    Kubeconfig {
        /// [default: the current environment]
        name: Option<String>,
        /// The same as NAME
        #[arg(long, value_name = "NAME", conflicts_with = "name")]
        env: Option<String>,
        /// It may only read; no other kind is handed out
        #[arg(long, required = true)]
        read_only: bool,
        /// How long it is valid, at least 10m
        #[arg(long, default_value = "1h", value_parser = args::duration)]
        duration: Duration,
    },
}

pub(crate) async fn run(args: EnvArgs, ui: &Ui) -> Result<Exit, CommandError> {
    match args.action {
        Action::List { format } => list(format, ui)?,
        Action::Use { name } => {
            Environments::update(|all| all.get(&name).map(drop).map(|()| all.current = Some(name.clone())))?;
            ui.note(format_args!("The current environment is {name}."));
        }
        Action::Pin { name } => pin(&name, ui).await?,
        Action::Remove { name } => {
            Environments::update(|all| {
                all.get(&name)?;
                all.environments.remove(&name);
                all.current.take_if(|current| *current == name);
                Ok(())
            })?;
            ui.note(format_args!("Removed {name} from the list. Its cluster and stacks are as they were."));
        }
        Action::Kubeconfig { name, env, duration, .. } => kubeconfig(name.or(env).as_deref(), duration, ui).await?,
    }
    Ok(Exit::Success)
}

async fn connect(environment: &Environment, ui: &Ui) -> Result<Cluster, CommandError> {
    let mut options = ConnectOptions::default();
    environment.aim(&mut options, ui).await?;
    Ok(Cluster::connect(&options).await?)
}

async fn pin(name: &str, ui: &Ui) -> Result<(), CommandError> {
    let mut environment = Environments::read()?.get(name)?.clone();
    let cluster = connect(&environment, ui).await?;
    environment.pin(&cluster).await?;
    Environments::update(|all| {
        all.get(name).map(drop).map(|()| drop(all.environments.insert(name.into(), environment)))
    })?;
    ui.note(format_args!("The environment {name} is pinned to the cluster at {}.", cluster.server()));
    Ok(())
}

fn list(format: Format, ui: &Ui) -> Result<(), CommandError> {
    let Environments { current, environments, .. } = Environments::read()?;
    let is_current = |name: &String| current.as_ref() == Some(name);
    if format == Format::Json {
        let described = environments.iter().map(|(name, environment)| {
            let mut json = json!(environment);
            (json["name"], json["current"]) = (json!(name), is_current(name).into());
            json
        });
        return ui.json(&versioned(json!({"current": current, "environments": described.collect::<Value>()})));
    }
    if environments.is_empty() {
        ui.note("There are no environments. `keelson bootstrap` makes one.");
    }
    let width = environments.keys().map(String::len).max().unwrap_or_default();
    let lines = environments.iter().map(|(name, it)| {
        let (mark, remark) = (if is_current(name) { '*' } else { ' ' }, if it.broken { "  (broken)" } else { "" });
        format!("{mark} {name:width$}  {}/{}  {}{remark}\n", it.cloud, it.region, it.server)
    });
    ui.result(&printable(&lines.collect::<String>()))
}

async fn kubeconfig(name: Option<&str>, lifetime: Duration, ui: &Ui) -> Result<(), CommandError> {
    let none =
        || CommandError::new("there is no current environment").hint("name one, or make one with `keelson bootstrap`");
    let (name, environment) = Environments::read()?.choose(name)?.ok_or_else(none)?;
    let cluster = connect(&environment, ui).await?;
    if !environment.is_local() {
        environment.refuse_another(&name, &cluster).await?;
    }
    let credential = cluster.credential(&environment.state_namespace, DRIFT_ACCOUNT, lifetime, &name).await?;
    ui.note(format_args!("Valid until {}. Use it as: keelson drift --state cluster --skip Secret", credential.expires));
    if credential.lacks_proxy_login {
        ui.note("The proxy's user and password are left out of `proxy-url`. Add those that its holder should use.");
    }
    ui.data(&to_yaml(&credential.kubeconfig))
}
