use std::path::PathBuf;

use clap::Args;
use keelson_engine::plan::PlanView;

use super::{plan, project};
use crate::{
    args::{DiagramArgs, OutputArgs},
    error::{CommandError, Exit},
    setup::plan_file::{self, Saved},
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct ShowArgs {
    /// A file that `keelson plan --out` has written
    #[arg(value_name = "PLANFILE")]
    file: PathBuf,

    /// Exit with 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,

    #[command(flatten)]
    diagram: DiagramArgs,
    #[command(flatten)]
    pub(super) output: OutputArgs,
}

pub(crate) fn run(args: &ShowArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let diagram = args.diagram.choice(&args.output)?;
    let is_empty = match plan_file::read(&args.file, ui)? {
        Saved::Stack(saved) => {
            let mut view = saved.view();
            view.remarks.context = view.remarks.context.or_else(|| plan_file::context(&saved));
            ui.note(format_args!("Stack {} on {}", view.stack, cluster(&view)));
            plan::show(&view, &args.output, diagram, ui)?;
            view.is_empty()
        }
        Saved::Project(saved) => {
            let view = saved.view();
            for it in &view.stacks.clusters {
                if let Some((_, Ok(plan))) = it.stacks.first() {
                    ui.note(format_args!("Cluster {}: {}", it.name, cluster(plan)));
                }
            }
            project::plan::show(&view, &args.output, diagram, ui)?;
            view.stacks.values().all(|(_, plan)| plan.is_empty())
        }
    };
    Ok(if args.detailed_exitcode && !is_empty { Exit::Differences } else { Exit::Success })
}

fn cluster(plan: &PlanView) -> String {
    plan.remarks.context.as_ref().map_or_else(|| plan.server.into(), |context| format!("{context} ({})", plan.server))
}
