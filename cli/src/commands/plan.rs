use std::path::PathBuf;

use clap::{Args, ValueEnum};
use keelson_engine::plan::{self, Plan, PlanOptions, Validation};

use super::{Exit, saved};
use crate::{
    args::{ConsentArgs, Need, SessionArgs, TargetArgs, flag_for},
    error::CommandError,
    render::{self, counted, markdown::Diagram, plan::Detail},
    ui::Ui,
};

#[derive(Args)]
pub(crate) struct PlanArgs {
    /// Save the plan, for `keelson apply FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// Limit the run to a component or an object, and what that needs; may be repeated
    #[arg(long = "target", value_name = "COMPONENT|KIND/NAME")]
    only: Vec<String>,

    /// Exit with 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,

    /// Ask for no dry runs: work the plan out from what can be read
    #[arg(long, conflicts_with = "full")]
    read_only: bool,

    /// Dry-run every object, also those that have not changed since the last apply
    #[arg(long)]
    full: bool,

    /// With -o markdown, add a Mermaid graph of the changes
    #[arg(long)]
    diagram: bool,

    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(Args)]
pub(super) struct OutputArgs {
    /// The format of the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    pub(super) format: Format,

    /// Show whole objects, and long diffs in full
    #[arg(long)]
    verbose: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

impl OutputArgs {
    pub(super) fn detail(&self) -> Detail {
        if self.verbose { Detail::WholeObjects } else { Detail::Changes }
    }

    pub(super) fn show(&self, plan: &Plan, ui: &Ui) -> Result<(), CommandError> {
        self.show_with(plan, Diagram::Omitted, ui)
    }

    fn show_with(&self, plan: &Plan, diagram: Diagram, ui: &Ui) -> Result<(), CommandError> {
        plan.warnings().iter().for_each(|warning| ui.warn(warning));
        match self.format {
            Format::Text => ui.result(&render::plan::text(plan, self.detail())),
            Format::Json => ui.json(&render::plan::json(plan, self.detail())),
            Format::Markdown => ui.data(&render::markdown::plan(plan, self.detail(), diagram)),
        }
    }
}

pub(crate) async fn run(args: PlanArgs, ui: &Ui) -> Result<Exit, CommandError> {
    if args.diagram && args.output.format != Format::Markdown {
        return Err(CommandError::new("only Markdown output can hold a diagram").hint("pass -o markdown"));
    }
    let target = args.target.open(Need::NameAndObjects).await?;
    let session = args.session.open(&target, ui).await?;
    let recordable = args.target.recordable(&target);
    let desired = target.desired(Some(&session)).await?;
    let mut options = PlanOptions::default();
    options.consent = args.consent.consent();
    options.targets.clone_from(&args.only);
    options.validation = match (args.read_only, args.full) {
        (true, _) => Validation::ReadOnly,
        (_, true) => Validation::Everything,
        _ => Validation::Changes,
    };
    let plan = plan::plan(&session.cluster, desired, &session.store, &options).await?;
    args.output.show_with(&plan, if args.diagram { Diagram::Shown } else { Diagram::Omitted }, ui)?;
    missing_rights(&plan).iter().for_each(|rights| ui.warn(rights));
    if !plan.is_sound() {
        return Err(objections(&plan));
    }
    if let Some(path) = &args.out {
        saved::write(path, &plan, &recordable, &session)?;
        ui.note(format_args!("Saved. Apply it with: keelson apply {}", path.display()));
    }
    Ok(if args.detailed_exitcode && !plan.changes().is_empty() { Exit::Differences } else { Exit::Success })
}

pub(super) fn missing_rights(plan: &Plan) -> Option<String> {
    let rights: Vec<_> = plan.missing_rights().map(|right| format!("\n  {right}")).collect();
    (!rights.is_empty()).then(|| format!("applying this plan takes rights that this user lacks:{}", rights.concat()))
}

/// The plan's errors and blocked changes.
pub(super) fn objections(plan: &Plan) -> CommandError {
    let mut error = CommandError::of(plan.errors().to_vec());
    let blocked: Vec<_> = plan.changes().iter().filter(|change| !change.blocked.is_empty()).collect();
    let mut flags: Vec<_> = blocked.iter().flat_map(|change| &change.blocked).map(|it| flag_for(&it.needs)).collect();
    flags.sort();
    flags.dedup();
    if !blocked.is_empty() {
        error.messages.push(format!("{} blocked", counted(blocked.len(), "change")));
        error = error.hint(format!("if that is what you want, pass {}", flags.join(" ")));
    }
    error
}
