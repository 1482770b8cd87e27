use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use keelson_engine::{
    apply::{ApplyOptions, OnFailure, Waits},
    instance::{Configuration, RunOptions},
    plan::{PlanOptions, Validation},
    stack::Desired,
};

use super::{
    project::run::Aim,
    run::{RUN_AGAIN, RunArgs, SPENT},
};
use crate::{
    args::{self, PromotionArgs},
    error::{CommandError, Exit},
    setup::{
        configuration::{self, Need},
        instance::{self, Opened},
        plan_file::{self, Saved},
        project,
    },
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct ApplyCommand {
    #[command(flatten)]
    promotion: PromotionArgs,
    #[command(flatten)]
    pub(super) args: ApplyArgs,
}

#[derive(Args)]
pub(crate) struct ApplyArgs {
    /// Limit the run to a component or an object, and what that needs; may be repeated
    #[arg(long = "target", value_name = "COMPONENT|KIND/NAME")]
    only: Vec<String>,

    /// Wait only for what other changes depend on
    #[arg(long)]
    no_wait: bool,

    /// End the wait for a workload once all of its new pods have been failing for this long [default: 60s]
    #[arg(long, value_name = "DURATION", num_args = 0..=1, require_equals = true, value_parser = args::duration)]
    fail_fast: Option<Option<Duration>>,

    /// How long to wait for an operator's first report on an object that nothing needs [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    controller_timeout: Option<Duration>,

    /// Show the last lines of each failing container, with sensitive values masked
    #[arg(long)]
    logs: bool,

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
    pub(super) run: RunArgs,
}

impl ApplyArgs {
    pub(super) fn plan_options(&self) -> Result<PlanOptions, CommandError> {
        let mut planning = self.run.plan_options()?;
        planning.targets.clone_from(&self.only);
        planning.validation = match (self.no_validate, self.full) {
            (true, _) => Validation::Updates,
            (_, true) => Validation::Everything,
            _ => Validation::Changes,
        };
        Ok(planning)
    }

    pub(super) fn run_options(&self, ui: &Ui) -> Result<RunOptions, CommandError> {
        let mut options = self.run.run_options(ui)?;
        options.apply.fail_fast = self.fail_fast.map(|grace| grace.unwrap_or(ApplyOptions::FAIL_FAST_GRACE));
        options.apply.controller_timeout = self.controller_timeout;
        options.apply.logs = self.logs;
        if self.no_wait {
            options.apply.waits = Waits::Dependencies;
        }
        if self.rollback_on_failure {
            options.apply.on_failure = OnFailure::RollBack;
        }
        Ok(options)
    }
}

pub(crate) async fn run(ApplyCommand { promotion, args }: ApplyCommand, ui: &Ui) -> Result<Exit, CommandError> {
    // A pipe can be read only once, and holds no stack file, since that needs a folder.
    let is_plan =
        |path: &PathBuf| plan_file::is_plan_file(path) || (path.exists() && !path.is_file() && !path.is_dir());
    if let Some(path) = args.run.target.target.clone().filter(is_plan) {
        return run_saved(&path, args, &promotion, ui).await;
    }
    if let Some(chosen) = project::open(&args.run.target)? {
        return super::project::run::apply(chosen, &args, Aim::Files { after: &promotion.after }, ui).await;
    }
    promotion.refuse_for_a_stack()?;
    let configuration = configuration::open(&args.run.target, Need::NameAndObjects).await?;
    let instance = args.run.open(configuration, None, ui).await?.instance;
    let (planning, options) = (args.plan_options()?, args.run_options(ui)?);
    let run = instance.apply(&planning, &options, &args.run.prompt(&options, ui)).await?;
    args.run.conclude(run, RUN_AGAIN, ui)
}

async fn run_saved(path: &Path, mut args: ApplyArgs, promotion: &PromotionArgs, ui: &Ui) -> Result<Exit, CommandError> {
    if !args.only.is_empty() {
        return Err(CommandError::new("a saved plan is applied whole").hint("pass --target to `keelson plan`"));
    }
    let saved = match plan_file::read(path, ui)? {
        Saved::Stack(saved) => *saved,
        Saved::Project(saved) => return super::project::run::apply_saved(*saved, args, &promotion.after, ui).await,
    };
    promotion.refuse_for_a_stack()?;
    let location = plan_file::inherit(&saved, &mut args.run.target, &mut args.run.instance)?;
    let given = args.run.plan_options()?;
    let saved = saved.with_policies(&given.policies, &given.consent.waive);
    let name_alone = Configuration::of_manifests(Desired::named(saved.stack())?);
    let Opened { mut instance, environment, .. } = args.run.open(name_alone, location.as_ref(), ui).await?;
    if saved.needs_sources() {
        let sources = configuration::open(&args.run.target, Need::NameAndObjects).await;
        let sources = sources.map_err(|error| match saved.needs_sensitive_values() {
            true => error.in_sensitive_sources(),
            false => {
                error.hint("the plan has values that are known only after apply, and the stack file fills those in")
            }
        })?;
        instance = instance.with_configuration(instance::within(environment.as_ref(), sources));
    } else if args.run.target.target.is_some() {
        // The plan was made from a stack file, whose checks hold now as they did then.
        match configuration::open(&args.run.target, Need::NameAndObjects).await {
            Ok(stack) => instance = instance.with_configuration(instance::within(environment.as_ref(), stack)),
            Err(_) => ui.warn("the plan's stack file cannot be read here, so its checks are not run again"),
        }
    }
    let options = args.run_options(ui)?;
    let run = instance.apply_saved(saved, &options, &args.run.prompt(&options, ui)).await?;
    args.run.conclude(run, SPENT, ui)
}
