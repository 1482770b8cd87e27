use clap::Args;
use keelson_engine::status::status;

use super::{Exit, Format};
use crate::{
    args::{Need, SessionArgs, TargetArgs},
    error::CommandError,
    render,
    ui::Ui,
};

#[derive(Args)]
pub(crate) struct StatusArgs {
    /// The format of the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    session: SessionArgs,
}

pub(crate) async fn run(args: StatusArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let target = args.target.open(Need::NameAndAnyObjects).await?;
    let session = args.session.open(&target, ui).await?;
    let status = status(&session.cluster, target.desired_if_possible(&session, ui).await?, &session.store).await?;
    match args.format {
        Format::Text => ui.result(&render::status::text(&status))?,
        Format::Json => ui.json(&render::versioned(serde_json::json!(status)))?,
    }
    Ok(Exit::Success)
}
