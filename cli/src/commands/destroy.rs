use clap::Args;
use keelson_engine::{apply::ApplyOptions, plan::plan_destroy, state::find_unrecorded};

use super::{Exit, apply::RunArgs};
use crate::{error::CommandError, render::counted, ui::Ui};

#[derive(Args)]
pub(crate) struct DestroyArgs {
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) async fn run(DestroyArgs { run }: DestroyArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let desired = run.target.load_or_name()?;
    let session = run.session.open(desired.name(), ui).await?;
    let (cluster, store) = (&session.cluster, &session.store);
    let planning = async {
        let plan = plan_destroy(cluster, desired.clone(), store, &run.plan_options()).await?;
        if plan.had_state() {
            return Ok(plan);
        }
        match find_unrecorded(cluster, desired, store).await?.found.len() {
            0 => {
                ui.warn(format_args!("there is no state at {store}, and the cluster has no objects of this stack"));
                Ok(plan)
            }
            count => Err(CommandError::new(format!(
                "the cluster has {} of this stack, but there is no state at {store}, and only what a state lists is deleted",
                counted(count, "object")
            ))
            .hint("check the working folder and --state; if the state is lost, run `keelson state recover`")),
        }
    };
    run.carry_out(&session, planning, ApplyOptions::default(), ui).await
}
