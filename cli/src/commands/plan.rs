use std::path::{Path, PathBuf};

use clap::Args;
use keelson_engine::plan::{PlanView, Validation};

use super::rollback;
use crate::{
    args::{ConsentArgs, DiagramArgs, InstanceArgs, OutputArgs, PlanFormat, PromotionArgs, TargetArgs},
    error::{CommandError, Exit},
    render::{self, consent::missing_rights, escape::shell_word, markdown::Diagram},
    setup::{
        configuration::{self, Need},
        instance::{self, Opened},
        plan_file, project,
    },
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct PlanArgs {
    /// Save the plan, for `keelson apply FILE`
    #[arg(long, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,

    /// Limit the run to a component or an object, and what that needs; may be repeated
    #[arg(long = "target", value_name = "COMPONENT|KIND/NAME")]
    only: Vec<String>,

    /// Show what a rollback to this revision would change; it needs no files
    #[arg(long, value_name = "N", conflicts_with = "after")]
    revision: Option<u64>,

    /// With --revision, leave the CRDs as they are now
    #[arg(long, requires = "revision")]
    keep_crds: bool,

    /// Exit with 2 if there are changes
    #[arg(long)]
    pub(super) detailed_exitcode: bool,

    /// Ask for no dry runs: work the plan out from what can be read
    #[arg(long, conflicts_with = "full")]
    read_only: bool,

    /// Dry-run every object, also those that have not changed since the last apply
    #[arg(long)]
    full: bool,

    #[command(flatten)]
    pub(super) diagram: DiagramArgs,
    #[command(flatten)]
    pub(super) promotion: PromotionArgs,
    #[command(flatten)]
    pub(super) output: OutputArgs,
    #[command(flatten)]
    pub(super) target: TargetArgs,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    pub(super) instance: InstanceArgs,
}

pub(crate) async fn run(args: PlanArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let diagram = args.diagram.choice(&args.output)?;
    let mut options = args.consent.plan_options()?;
    options.targets.clone_from(&args.only);
    options.validation = match (args.read_only, args.full) {
        (true, _) => Validation::ReadOnly,
        (_, true) => Validation::Everything,
        _ => Validation::Changes,
    };
    let rollback = args.revision.map(|to| rollback::options(Some(to), args.keep_crds, &args.target, ui));
    if let Some(chosen) = project::open(&args.target)? {
        return super::project::plan::run(chosen, &args, &options, rollback.as_ref(), ui).await;
    }
    args.promotion.refuse_for_a_stack()?;
    let need = if args.revision.is_some() { Need::Name } else { Need::NameAndObjects };
    let configuration = configuration::open(&args.target, need).await?;
    let recordable = args.target.recordable(configuration.stack());
    let Opened { instance, mut location, .. } =
        instance::open_with(&args.instance, None, None, configuration, ui).await?;
    let plan = match &rollback {
        None => instance.plan(&options).await?,
        Some(rollback) => {
            let instance = instance.with_state_found().await?;
            location.follow(instance.state());
            instance.plan_rollback(rollback, &options).await?
        }
    };
    show(&plan.view(), &args.output, diagram, ui)?;
    missing_rights(&plan).iter().for_each(|rights| ui.warn(rights));
    if !plan.is_sound() {
        return Err(CommandError::objections(&plan));
    }
    if let Some(path) = &args.out {
        plan_file::write(path, &plan, recordable, location, ui)?;
        note_saved(path, &args.instance, ui);
    }
    Ok(if args.detailed_exitcode && !plan.is_empty() { Exit::Differences } else { Exit::Success })
}

pub(super) fn note_saved(path: &Path, instance: &InstanceArgs, ui: &Ui) {
    let (path, kubeconfig) = (shell_word(&path.to_string_lossy()), instance.cluster.kubeconfig_flag());
    ui.note(format_args!("Saved. Apply it with: keelson apply {path}{kubeconfig}"));
}

pub(super) fn show(plan: &PlanView, output: &OutputArgs, diagram: Diagram, ui: &Ui) -> Result<(), CommandError> {
    ui.warn_of(&plan.remarks.warnings);
    match output.format {
        PlanFormat::Text => ui.plan(&render::plan::text(plan, output.detail()))?,
        PlanFormat::Github => ui.annotate(&render::github::plan(plan, output.detail())),
        PlanFormat::Json => ui.json(&render::plan::json(plan, output.detail()))?,
        PlanFormat::Markdown => ui.data(&render::markdown::plan(plan, output.detail(), diagram))?,
    }
    Ok(())
}
