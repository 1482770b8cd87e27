use std::path::Path;

use clap::{Args, Subcommand};
use keelson_engine::{
    instance::{Backend, Configuration, Instance, StateManager},
    manifest::{ObjectId, ObjectSelector, to_yaml},
    project::Project,
    stack::Desired,
    state::Entry,
};
use serde_json::{Value, json};

use crate::{
    args::{BUILTIN_PREFIX, Format, InstanceArgs, LockArgs, TargetArgs, TargetFlags},
    error::{CommandError, Exit},
    render::{counted, escape::printable, versioned},
    setup::{
        configuration::{self, Need},
        instance,
    },
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct StateArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the objects that the state has
    List(Plain),
    /// Show what the state has about one object, or about all
    Show(WithObjects),
    /// Drop objects from the state, and leave them in the cluster
    Forget(WithObjects),
    /// Rebuild a lost state from the objects in the cluster
    Recover(Plain),
    /// Move the state between a file and the cluster
    Move {
        /// Its new place: a file, or cluster[:NAMESPACE]
        #[arg(long, value_name = "PLACE")]
        to: Backend,
        #[command(flatten)]
        plain: Plain,
    },
    /// Take the lock from a run that holds it; that run stops writing
    Unlock(Plain),
}

#[derive(Args)]
struct Plain {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct WithObjects {
    /// The target, unless it is the default, and then the objects
    #[arg(value_name = "[TARGET] KIND/NAME")]
    words: Vec<String>,

    #[command(flatten)]
    flags: TargetFlags,
    #[command(flatten)]
    common: Common,
}

impl WithObjects {
    async fn split(&self) -> Result<(Configuration, Vec<ObjectSelector>), CommandError> {
        let is_target = |word: &&String| word.starts_with(BUILTIN_PREFIX) || Path::new(word).exists();
        let target = self.words.iter().find(is_target);
        let parse = |word: &String| word.parse().map_err(|error| CommandError::new(format!("`{word}`: {error}")));
        let objects = self.words.iter().filter(|word| Some(*word) != target).map(parse).collect::<Result<_, _>>()?;
        let args = TargetArgs { target: target.map(Into::into), flags: self.flags.clone() };
        Ok((self.common.open(&args, Need::Name).await?, objects))
    }
}

#[derive(Args)]
struct Common {
    /// The format of the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,

    /// Accepted for scripts; these commands never ask
    #[arg(short, long, hide = true)]
    yes: bool,

    #[command(flatten)]
    instance: InstanceArgs,
    #[command(flatten)]
    lock: LockArgs,
}

impl Common {
    /// Beside a project file, a stack's name is enough once its cluster and its state are named too.
    async fn open(&self, args: &TargetArgs, need: Need) -> Result<Configuration, CommandError> {
        let has_source = args.target.is_some() || !args.flags.files.is_empty() || args.flags.kustomize.is_some();
        let is_aimed = self.instance.state.is_some() && self.instance.cluster.is_chosen();
        match args.flags.stack()? {
            Some(name) if !has_source && is_aimed && Project::is_at(Path::new(".")) => {
                let named = Desired::named(name)?;
                let named = if let Some(it) = &args.flags.namespace { named.with_namespace(it)? } else { named };
                Ok(Configuration::of_manifests(named).with_hand_tools(&args.flags.hand_tools))
            }
            _ => configuration::open(args, need).await,
        }
    }

    async fn state(&self, configuration: Configuration, ui: &Ui) -> Result<StateManager, CommandError> {
        instance::open_state(&self.instance, &self.lock, configuration, ui).await
    }

    async fn instance(&self, configuration: Configuration, ui: &Ui) -> Result<Instance, CommandError> {
        Ok(instance::open_with(&self.instance, Some(&self.lock), None, configuration, ui).await?.instance)
    }

    fn print(&self, ui: &Ui, text: &str, json: Value) -> Result<Exit, CommandError> {
        match self.format {
            Format::Text => ui.result(&printable(text))?,
            Format::Json => ui.json(&versioned(json))?,
        }
        Ok(Exit::Success)
    }
}

pub(crate) async fn run(args: StateArgs, ui: &Ui) -> Result<Exit, CommandError> {
    match args.action {
        Action::List(it) => list(it.common.open(&it.target, Need::Name).await?, &it.common, ui).await,
        Action::Show(it) => match it.split().await? {
            (configuration, objects) if objects.len() < 2 => show(configuration, objects.first(), &it.common, ui).await,
            _ => Err(CommandError::new("name one object, or none to see all")),
        },
        Action::Forget(it) => match it.split().await? {
            (_, objects) if objects.is_empty() => Err(CommandError::new("name the objects to forget, as KIND/NAME")),
            (configuration, objects) => forget(configuration, &objects, &it.common, ui).await,
        },
        Action::Recover(it) => {
            recover(it.common.open(&it.target, Need::NameAndAnyObjects).await?, &it.common, ui).await
        }
        Action::Move { to, plain } => {
            move_to(plain.common.open(&plain.target, Need::Name).await?, &to, &plain.common, ui).await
        }
        Action::Unlock(it) => unlock(it.common.open(&it.target, Need::Name).await?, &it.common, ui).await,
    }
}

fn lines(prefix: &str, ids: &[ObjectId]) -> String {
    ids.iter().map(|id| format!("{prefix} {id}\n")).collect()
}

async fn list(configuration: Configuration, common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = configuration.name().to_owned();
    let state = common.state(configuration, ui).await?.read().await?;
    let line =
        |(id, entry): (&ObjectId, &Entry)| format!("{id}{}\n", if entry.is_pending() { "  (pending)" } else { "" });
    let objects: Value = state.entries().map(|(id, entry)| json!({"id": id, "pending": entry.is_pending()})).collect();
    let json = json!({"stack": stack, "serial": state.serial(), "lastRun": state.last_run(), "objects": objects});
    common.print(ui, &state.entries().map(line).collect::<String>(), json)
}

async fn show(
    configuration: Configuration,
    object: Option<&ObjectSelector>,
    common: &Common,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let stack = configuration.name().to_owned();
    let state = common.state(configuration, ui).await?.read().await?;
    let only = object.map(|object| state.find(object)).transpose()?;
    let entries = state.entries().filter(|(id, _)| only.is_none_or(|only| only == *id));
    let objects: Vec<_> = entries.map(|(id, entry)| json!({"id": id, "entry": entry})).collect();
    let text: String = objects.iter().map(|object| format!("---\n{}", to_yaml(object))).collect();
    common.print(ui, &text, json!({"stack": stack, "objects": objects}))
}

async fn forget(
    configuration: Configuration,
    objects: &[ObjectSelector],
    common: &Common,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let stack = configuration.name().to_owned();
    let ids = common.state(configuration, ui).await?.forget(objects).await?;
    common.print(ui, &lines("forgotten", &ids), json!({"stack": stack, "forgotten": ids}))
}

async fn recover(configuration: Configuration, common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = configuration.name().to_owned();
    let recovery = common.instance(configuration, ui).await?.recover().await?;
    if let Some(first) = recovery.unseen.first() {
        let kinds = counted(recovery.unseen.len(), "kind");
        ui.warn(format_args!(
            "{kinds}, such as {first}, could not be listed in the whole cluster, so objects may be missing"
        ));
    }
    if !recovery.doubtful.is_empty() {
        ui.warn(format_args!(
            "these have the stack's name, but may be another instance's, so they are left out:\n{}  \
             help: if they are this one's, recover again with -n for each of their namespaces",
            lines(" ", &recovery.doubtful)
        ));
    }
    let text =
        lines("recovered", &recovery.found) + &format!("Recovered {}.\n", counted(recovery.found.len(), "object"));
    common.print(
        ui,
        &text,
        json!({"stack": stack, "recovered": recovery.found, "doubtful": recovery.doubtful, "unseen": recovery.unseen}),
    )
}

async fn move_to(configuration: Configuration, to: &Backend, common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = configuration.name().to_owned();
    let instance = common.instance(configuration, ui).await?;
    let source = instance.state().store();
    if *to == instance.state().backend() {
        return Err(CommandError::new(format!("the state is at {source} already")).hint("--state says where it is now"));
    }
    let destination = instance.state().move_to(instance.cluster(), to).await?;
    let text =
        format!("Moved the state and its history from {source} to {destination}. Point --state there from now on.\n");
    common.print(ui, &text, json!({"stack": stack, "from": source.to_string(), "to": destination.to_string()}))
}

async fn unlock(configuration: Configuration, common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = configuration.name().to_owned();
    let holder = common.state(configuration, ui).await?.unlock().await?;
    let text =
        holder.as_ref().map_or("The state is not locked.\n".into(), |holder| format!("Took the lock from {holder}.\n"));
    common.print(ui, &text, json!({"stack": stack, "holder": holder}))
}
