use clap::Args;
use keelson_engine::{
    apply::{ApplyOptions, OnFailure, Waits},
    plan::{self, Validation},
    stack::Desired,
};

use super::{Exit, run::RunArgs, saved};
use crate::{
    args::Need,
    error::CommandError,
    target::{Content, Target},
    ui::Ui,
};

#[derive(Args)]
pub(crate) struct ApplyArgs {
    /// Limit the run to a component or an object, and what that needs; may be repeated
    #[arg(long = "target", value_name = "COMPONENT|KIND/NAME")]
    only: Vec<String>,

    /// Wait only for what other changes depend on
    #[arg(long)]
    no_wait: bool,

    /// Dry-run every object, also those that have not changed since the last apply
    #[arg(long, conflicts_with = "no_validate")]
    full: bool,

    /// Do not dry-run new objects first
    #[arg(long)]
    no_validate: bool,

    /// If anything fails, restore what was overwritten and delete what was created
    #[arg(long)]
    rollback_on_failure: bool,

    #[command(flatten)]
    run: RunArgs,
}

pub(crate) async fn run(mut args: ApplyArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let mut options = ApplyOptions::default();
    if args.no_wait {
        options.waits = Waits::Dependencies;
    }
    if args.rollback_on_failure {
        options.on_failure = OnFailure::RollBack;
    }
    // A pipe can be read only once, and holds no stack file, since that needs a folder.
    let is_plan =
        |path: &std::path::PathBuf| saved::is_plan_file(path) || (path.exists() && !path.is_file() && !path.is_dir());
    if let Some(path) = args.run.target.target.clone().filter(is_plan) {
        if !args.only.is_empty() {
            return Err(CommandError::new("a saved plan is applied whole").hint("pass --target to `keelson plan`"));
        }
        let saved = saved::read(&path, &mut args.run.target, &mut args.run.session)?;
        let named = Target::new(Content::Manifests(Desired::named(saved.stack())?), &[]);
        let session = args.run.session.open(&named, ui).await?;
        return args.run.carry_out(&session, args.run.resume(saved, &session), options, ui).await;
    }
    let target = args.run.target.open(Need::NameAndObjects).await?;
    let session = args.run.session.open(&target, ui).await?;
    let mut planning = args.run.plan_options();
    planning.targets.clone_from(&args.only);
    planning.validation = match (args.no_validate, args.full) {
        (true, _) => Validation::Updates,
        (_, true) => Validation::Everything,
        _ => Validation::Changes,
    };
    // Compiled under the lock, since it reads generated values and the state.
    let plan = async {
        Ok(plan::plan(&session.cluster, target.desired(Some(&session)).await?, &session.store, &planning).await?)
    };
    args.run.carry_out(&session, plan, options, ui).await
}
