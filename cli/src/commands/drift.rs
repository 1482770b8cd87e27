use std::net::SocketAddr;

use clap::{Args, ValueEnum};
use keelson_engine::drift::{DriftOptions, DriftReport, DriftStatus};

use super::{drift_accept, drift_all, drift_watch};
use crate::{
    args::{InstanceArgs, TargetArgs},
    error::{CommandError, Exit},
    render::{self, counted},
    setup::{
        builtin::DRIFT_ACCOUNT,
        configuration::{self, Need},
        instance, project,
    },
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct DriftArgs {
    /// A kind not to check, such as Secret
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    skip: Vec<String>,

    /// Also report objects in the stack's namespaces that a person has made and nobody manages
    #[arg(long, conflicts_with = "accept")]
    unmanaged: bool,

    /// Exit with 2 also when the files have edits that are not applied
    #[arg(long, conflicts_with_all = ["accept", "all", "watch"])]
    fail_on_unapplied: bool,

    /// Check every stack whose state is in the cluster, without files
    #[arg(long, conflicts_with_all = ["accept", "target", "files", "kustomize", "stack", "clusters", "stages", "namespace", "values", "set", "set_file"])]
    all: bool,

    /// Keep running, and print a line whenever drift comes or goes
    #[arg(long, conflicts_with_all = ["accept", "files", "kustomize", "values", "set", "set_file"])]
    watch: bool,

    /// With --watch, serve Prometheus metrics at this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS", requires = "watch", value_parser = drift_watch::address)]
    listen: Option<SocketAddr>,

    /// The format of the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    pub(super) format: Format,

    #[command(flatten)]
    accept: drift_accept::AcceptArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    instance: InstanceArgs,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Junit,
    Github,
}

pub(crate) async fn run(args: DriftArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let mut options = DriftOptions::default();
    (options.skip, options.unmanaged, options.require_files) = (args.skip, args.unmanaged, args.fail_on_unapplied);
    if args.accept.is_given() {
        return drift_accept::run(&args.accept, options, args.format, (args.target, &args.instance), ui).await;
    }
    if args.watch && !matches!(args.format, Format::Text | Format::Json) {
        return Err(CommandError::new("--watch prints a stream of events").hint("pass -o text or -o json"));
    }
    if args.all {
        let all = instance::open_all(&args.instance, &args.target.flags.hand_tools, ui).await?;
        return match args.watch {
            true => drift_watch::run(all.watch_drift(&options), &options, args.listen, args.format, ui).await,
            false => drift_all::run(&all, &options, args.format, ui).await,
        };
    }
    if let Some((project, narrowing)) = project::open(&args.target)? {
        if args.watch {
            let error = CommandError::new("a project cannot be watched as a whole");
            return Err(error.hint("watch each of its clusters with `keelson drift --all --watch --context NAME`"));
        }
        let fleet = project::connect(&project, narrowing, &args.instance, None, ui).await?;
        return super::project::reports::drift(&fleet, &options, args.format, ui).await;
    }
    let need = if args.watch { Need::Name } else { Need::NameAndAnyObjects };
    let instance =
        instance::open_to_report(&args.instance, &args.target, configuration::open(&args.target, need).await?, ui)
            .await?;
    if args.watch {
        return drift_watch::run(instance.watch_drift(&options), &options, args.listen, args.format, ui).await;
    }
    let report = instance.drift(&options).await?;
    ui.warn_of(&report.warnings);
    let cluster = instance.cluster().context();
    match args.format {
        Format::Text => ui.result(&render::drift::text(&report))?,
        Format::Json => ui.json(&render::drift::json(&report))?,
        Format::Markdown => ui.data(&render::markdown::drift(&report, cluster, &options))?,
        Format::Github => ui.annotate(&render::github::drift(&report, cluster)),
        Format::Junit => {
            render::drift::caveats(&report).iter().for_each(|caveat| ui.note(caveat));
            ui.data(&render::junit::drift(&report, args.fail_on_unapplied))?
        }
    }
    conclude(&[&report], &options, ui)
}

/// What was found outweighs what could not be checked.
pub(super) fn conclude(reports: &[&DriftReport], options: &DriftOptions, ui: &Ui) -> Result<Exit, CommandError> {
    let drift: Vec<_> = reports.iter().flat_map(|report| &report.drift).collect();
    let fails_as_unapplied = options.require_files && reports.iter().any(|report| !report.unapplied.is_empty());
    if fails_as_unapplied {
        ui.note("The check fails until those edits are applied. `keelson plan` shows them.");
    }
    if fails_as_unapplied || drift.iter().any(|it| it.status != DriftStatus::Unknown) {
        return Ok(Exit::Differences);
    }
    let undecided: usize = reports.iter().map(|report| report.awaiting_values.len()).sum();
    if options.require_files && undecided > 0 {
        let error = CommandError::new(format!("{} could not be compared with the files", counted(undecided, "object")));
        return Err(error.hint("`keelson plan` shows which values are unknown"));
    }
    let mut error = match drift.len() {
        0 if reports.iter().all(|report| report.unsearched.is_empty()) => return Ok(Exit::Success),
        0 => CommandError::new("some kinds could not be searched for unmanaged objects"),
        unknown => CommandError::new(format!("{} could not be checked", counted(unknown, "object"))),
    };
    let account = format!(":{DRIFT_ACCOUNT}");
    if drift.iter().filter_map(|it| it.reason.as_ref()).any(|reason| reason.contains(&account)) {
        error = error.hint("to let this identity read a new API group, apply builtin:bootstrap again");
    }
    Err(error.hint("to leave a kind out on purpose, pass --skip KIND"))
}
