use clap::Args;
use keelson_engine::history::RollbackOptions;

use super::{apply::ApplyArgs, project::run::Aim, run::RUN_AGAIN};
use crate::{
    args::TargetArgs,
    error::{CommandError, Exit},
    setup::{
        configuration::{self, Need},
        project,
    },
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct RollbackArgs {
    /// The revision to go back to [default: the last good one before the current one]
    #[arg(long, alias = "revision", value_name = "N")]
    to: Option<u64>,

    /// Leave the CRDs as they are now
    #[arg(long)]
    keep_crds: bool,

    #[command(flatten)]
    pub(super) apply: ApplyArgs,
}

pub(super) fn options(to: Option<u64>, keep_crds: bool, target: &TargetArgs, ui: &Ui) -> RollbackOptions {
    if target.flags.inputs.sets_inputs() {
        ui.warn("a revision has its manifests already, so these inputs only reach the stack's checks");
    }
    let mut options = RollbackOptions::default();
    (options.to, options.keep_crds) = (to, keep_crds);
    options
}

pub(crate) async fn run(RollbackArgs { to, keep_crds, apply }: RollbackArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let (args, planning) = (&apply.run, apply.plan_options()?);
    super::history::expect_a_path(&args.target, "--to")?;
    let rollback = options(to, keep_crds, &args.target, ui);
    if let Some(chosen) = project::open(&args.target)? {
        return super::project::run::apply(chosen, &apply, Aim::Revision(&rollback), ui).await;
    }
    let configuration = configuration::open(&args.target, Need::Name).await?;
    let instance = args.open(configuration, None, ui).await?.instance.with_state_found().await?;
    let options = apply.run_options(ui)?;
    let run = instance.rollback(&rollback, &planning, &options, &args.prompt(&options, ui)).await?;
    args.conclude(run, RUN_AGAIN, ui)
}
