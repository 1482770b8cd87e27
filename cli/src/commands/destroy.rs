use clap::Args;

use super::run::{RUN_AGAIN, RunArgs};
use crate::{
    error::{CommandError, Exit},
    setup::{
        configuration::{self, Need},
        project,
    },
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct DestroyArgs {
    #[command(flatten)]
    pub(super) run: RunArgs,
}

pub(crate) async fn run(DestroyArgs { run: args }: DestroyArgs, ui: &Ui) -> Result<Exit, CommandError> {
    if let Some(chosen) = project::open(&args.target)? {
        return super::project::run::destroy(chosen, &args, ui).await;
    }
    let configuration = configuration::open(&args.target, Need::NameAndAnyObjects).await?;
    let instance = args.open(configuration, None, ui).await?.instance;
    let options = args.run_options(ui)?;
    let run = instance.destroy(&args.plan_options()?, &options, &args.prompt(&options, ui)).await?;
    args.conclude(run, RUN_AGAIN, ui)
}
