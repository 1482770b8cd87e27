use clap::Args;
use keelson_engine::{apply::ApplyOptions, plan::plan_destroy};

use super::{Exit, apply::RunArgs};
use crate::{error::CommandError, ui::Ui};

#[derive(Args)]
pub(crate) struct DestroyArgs {
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) async fn run(DestroyArgs { run }: DestroyArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let desired = run.target.load_or_name()?;
    let session = run.session.open(desired.name(), ui).await?;
    let planning = async {
        let plan = plan_destroy(&session.cluster, desired, &session.store, &run.plan_options()).await?;
        match plan.had_state() {
            true => Ok(plan),
            false => Err(CommandError::new(format!(
                "there is no state at {}, and only what a state lists is deleted",
                session.store
            ))
            .hint("check the stack's name, the working folder and --state")),
        }
    };
    run.carry_out(&session, planning, ApplyOptions::default(), ui).await
}
