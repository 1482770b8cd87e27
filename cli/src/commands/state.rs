use clap::{Args, Subcommand};
use keelson_engine::{
    manifest::{ObjectId, ObjectSelector, to_yaml},
    state::{self, Entry, Lock},
};
use serde_json::{Value, json};

use super::{Exit, Format};
use crate::{
    args::{LockArgs, Place, SessionArgs, TargetArgs},
    error::CommandError,
    render::{counted, versioned},
    ui::{Ui, printable},
};

#[derive(Args)]
pub(crate) struct StateArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the objects that the state has
    List(Common),
    /// Show what the state has about one object, or about all
    Show {
        #[arg(value_name = "KIND/NAME")]
        object: Option<ObjectSelector>,
        #[command(flatten)]
        common: Common,
    },
    /// Drop objects from the state, and leave them in the cluster
    Forget {
        #[arg(value_name = "KIND/NAME", required = true)]
        objects: Vec<ObjectSelector>,
        #[command(flatten)]
        common: Common,
    },
    /// Rebuild a lost state from the objects in the cluster
    Recover(Common),
    /// Move the state between a file and the cluster
    Move {
        /// Its new place: a file, or cluster[:NAMESPACE]
        #[arg(long, value_name = "PLACE")]
        to: Place,
        #[command(flatten)]
        common: Common,
    },
    /// Take the lock from a run that holds it; that run stops writing
    Unlock(Common),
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
    target: TargetArgs,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    lock: LockArgs,
}

impl Common {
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
        Action::List(common) => list(&common, ui).await,
        Action::Show { object, common } => show(object.as_ref(), &common, ui).await,
        Action::Forget { objects, common } => forget(&objects, &common, ui).await,
        Action::Recover(common) => recover(&common, ui).await,
        Action::Move { to, common } => move_to(&to, &common, ui).await,
        Action::Unlock(common) => unlock(&common, ui).await,
    }
}

fn lines(prefix: &str, ids: &[ObjectId]) -> String {
    ids.iter().map(|id| format!("{prefix} {id}\n")).collect()
}

async fn holding<T>(lock: Lock, work: impl AsyncFnOnce(&Lock) -> Result<T, CommandError>) -> Result<T, CommandError> {
    let result = work(&lock).await;
    lock.release().await;
    result
}

async fn list(common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = common.target.stack_name()?;
    let state = common.session.open_store(&stack, ui).await?.require(&stack).await?;
    let line =
        |(id, entry): (&ObjectId, &Entry)| format!("{id}{}\n", if entry.is_pending() { "  (pending)" } else { "" });
    let objects: Value = state.entries().map(|(id, entry)| json!({"id": id, "pending": entry.is_pending()})).collect();
    let json = json!({"stack": stack, "serial": state.serial(), "lastRun": state.last_run(), "objects": objects});
    common.print(ui, &state.entries().map(line).collect::<String>(), json)
}

async fn show(object: Option<&ObjectSelector>, common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = common.target.stack_name()?;
    let state = common.session.open_store(&stack, ui).await?.require(&stack).await?;
    let only = object.map(|object| state.find(object)).transpose()?;
    let entries = state.entries().filter(|(id, _)| only.is_none_or(|only| only == *id));
    let objects: Vec<_> = entries.map(|(id, entry)| json!({"id": id, "entry": entry})).collect();
    let text: String = objects.iter().map(|object| format!("---\n{}", to_yaml(object))).collect();
    common.print(ui, &text, json!({"stack": stack, "objects": objects}))
}

async fn forget(objects: &[ObjectSelector], common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = common.target.stack_name()?;
    let store = common.session.open_store(&stack, ui).await?;
    store.require(&stack).await?;
    let ids =
        holding(common.lock.lock(&store, ui).await?, async |lock| Ok(lock.forget(&stack, objects).await?)).await?;
    common.print(ui, &lines("forgotten", &ids), json!({"stack": stack, "forgotten": ids}))
}

async fn recover(common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let desired = common.target.load_or_name()?;
    let stack = desired.name().to_owned();
    let session = common.session.open(&stack, ui).await?;
    let lock = common.lock.lock(&session.store, ui).await?;
    let recovery = holding(lock, async |lock| Ok(state::recover(&session.cluster, desired, lock).await?)).await?;
    if let Some(first) = recovery.unseen.first() {
        let kinds = counted(recovery.unseen.len(), "kind");
        ui.warn(format_args!(
            "{kinds}, such as {first}, could not be listed in the whole cluster, so objects may be missing"
        ));
    }
    let text =
        lines("recovered", &recovery.found) + &format!("Recovered {}.\n", counted(recovery.found.len(), "object"));
    common.print(ui, &text, json!({"stack": stack, "recovered": recovery.found, "unseen": recovery.unseen}))
}

async fn move_to(to: &Place, common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = common.target.stack_name()?;
    let session = common.session.open(&stack, ui).await?;
    let (source, destination) = (&session.store, to.store(&session.cluster, &stack)?);
    if *to == session.whereabouts.state {
        return Err(CommandError::new(format!("the state is at {source} already")).hint("--state says where it is now"));
    }
    source.require(&stack).await?;
    let moving = async |from: &Lock| {
        holding(common.lock.lock(&destination, ui).await?, async |to| Ok(from.move_to(&stack, to).await?)).await
    };
    holding(common.lock.lock(source, ui).await?, moving).await?;
    let text = format!("Moved the state from {source} to {destination}. Point --state there from now on.\n");
    common.print(ui, &text, json!({"stack": stack, "from": source.to_string(), "to": destination.to_string()}))
}

async fn unlock(common: &Common, ui: &Ui) -> Result<Exit, CommandError> {
    let stack = common.target.stack_name()?;
    let holder = common.session.open_store(&stack, ui).await?.unlock().await?;
    let text =
        holder.as_ref().map_or("The state is not locked.\n".into(), |holder| format!("Took the lock from {holder}.\n"));
    common.print(ui, &text, json!({"stack": stack, "holder": holder}))
}
