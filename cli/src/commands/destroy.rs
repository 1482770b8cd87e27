use clap::Args;
use keelson_engine::{apply::ApplyOptions, plan::plan_destroy, recover::find_unrecorded, stack::Desired};

use super::{Exit, run::RunArgs};
use crate::{args::Need, error::CommandError, render::counted, ui::Ui};

#[derive(Args)]
pub(crate) struct DestroyArgs {
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) async fn run(DestroyArgs { run }: DestroyArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let target = run.target.open(Need::NameAndAnyObjects).await?;
    let session = run.session.open(&target, ui).await?;
    let (cluster, store) = (&session.cluster, &session.store);
    let planning = async {
        // A stack file would add only the keep annotations that are not applied yet, and may need inputs and downloads.
        let desired =
            if target.stack().is_some() { Desired::named(target.name())? } else { target.desired(None).await? };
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
