//! `keelson rehearse`: a stack's whole life, on a throwaway cluster.

use std::{
    fmt::Display,
    path::PathBuf,
    process,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use clap::Args;
use keelson_engine::{
    cluster::{Cluster, ConnectOptions},
    instance::{
        Backend, ClusterLifetime, Configuration, Instance, InstanceOptions, Notification, Notifier, Review, Run,
        RunOptions, StateChoice, Verdict,
    },
    local::{KubernetesVersion, LocalCluster, Switch, UpOptions},
    plan::{Plan, PlanOptions, Validation},
    state::Outcome,
};
use serde_json::{Value, json};

use crate::{
    args::{self, ConsentArgs, Format, TargetArgs},
    error::{CommandError, Exit},
    render::{self, counted, escape::printable, plan::Detail},
    setup::{
        configuration::{self, Need},
        local, project,
    },
    terminal::{Ui, signals},
};

const NEVER_PROVEN: [&str; 2] = [
    "no container runs, so neither images nor the work of Jobs and operators are tried",
    "no webhook runs, and a real cluster may have other policies, versions and objects",
];

#[derive(Args)]
pub(crate) struct RehearseArgs {
    /// Apply this earlier version first, and rehearse the upgrade from it
    #[arg(long, value_name = "OLD_TARGET")]
    pub(super) from: Option<PathBuf>,

    /// The limit on each wait
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = args::duration)]
    pub(super) timeout: Duration,

    /// The throwaway cluster's version, such as 1.29 [default: $KEELSON_KUBERNETES_VERSION, then the newest]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<KubernetesVersion>,

    /// The format of the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    pub(super) format: Format,

    #[command(flatten)]
    pub(super) target: TargetArgs,
    #[command(flatten)]
    consent: ConsentArgs,
}

pub(crate) async fn run(args: RehearseArgs, ui: &Ui) -> Result<Exit, CommandError> {
    if let Some(chosen) = project::open(&args.target)? {
        return super::project::rehearse::run(chosen, &args, &args.consent.plan_options()?, ui).await;
    }
    let mut current = configuration::open(&args.target, Need::Objects).await?;
    let (stack, mut earlier) = (current.name().to_owned(), None);
    if let Some(path) = &args.from {
        // Each version passes over the inputs that are given for the other alone.
        let old = configuration::open(&args.target.earlier(path, &stack), Need::Objects).await?;
        current = current.with_options(|options| options.sibling = old.stack().cloned());
        earlier = Some(old.with_options(|options| options.sibling = current.stack().cloned()));
    }
    let planning = args.consent.plan_options()?;
    let interrupt = signals::listen(*ui)?;
    let folder = tempfile::Builder::new().prefix("keelson-rehearsal-").tempdir()?;
    let throwaway = LocalCluster::at(folder.path().join("cluster"));
    let record = SharedRecord::default();
    // Nothing that it writes outlasts it, so it can be dropped at any point.
    let rehearsing = async {
        let (mut options, notified) = (InstanceOptions::default(), record.clone());
        options.state = StateChoice::Exactly(Backend::File(folder.path().join("state.json")));
        options.cluster = ClusterLifetime::Rehearsal;
        options.notifier = Notifier::new(move |notification| notified.get().note(notification));
        let instance = Instance::open(&start(&throwaway, &args, ui).await?, current, options)?;
        perform(&instance, earlier, planning, |stage| Rehearsal { stage, args: &args, record: &record, ui }).await
    };
    let outcome = signals::until_interrupted(&interrupt, rehearsing).await;
    let removed = throwaway.down(&|_| ()).await;
    conclude(("stack", &stack), outcome.and(removed.map(drop).map_err(CommandError::from)), &record, args.format, ui)
}

/// Prints the verdict on the stack or the project of that name.
pub(super) fn conclude(
    (kind, name): (&str, &str),
    outcome: Result<(), CommandError>,
    record: &SharedRecord,
    format: Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let record = record.get();
    match format {
        Format::Json => ui.json(&render::versioned(json!({
            kind: name,
            "passed": outcome.is_ok(),
            "steps": record.steps,
            "errors": outcome.as_ref().err().map_or(json!([]), CommandError::to_json),
            "unproven": record.unproven,
        })))?,
        _ => {
            let verdict = if outcome.is_ok() { "passed" } else { "did not pass" };
            let list: String = record.unproven.iter().map(|line| format!("  - {line}\n")).collect();
            ui.result(&printable(&format!("\nThe rehearsal {verdict}. What it cannot prove:\n{list}")))?;
        }
    }
    outcome.map(|()| Exit::Success)
}

pub(super) async fn start(throwaway: &LocalCluster, args: &RehearseArgs, ui: &Ui) -> Result<Cluster, CommandError> {
    let mut options = UpOptions::default();
    (options.webhooks, options.owner) = (Some(Switch::Off), Some(process::id()));
    options.kubernetes = args.kubernetes_version;
    let mut connection = ConnectOptions::default();
    connection.kubeconfig = Some(local::start(throwaway, options, ui).await?);
    Ok(Cluster::connect(&connection).await?)
}

pub(super) fn left_out(object: impl Display) -> Notification {
    Notification::Unproven(format!("{object}: left out, since it waits for a value that nothing here gives"))
}

/// What the result will say.
pub(super) struct Record {
    pub(super) steps: Vec<Value>,
    unproven: Vec<String>,
}

impl Default for Record {
    fn default() -> Self {
        Self { steps: Vec::new(), unproven: NEVER_PROVEN.map(String::from).into() }
    }
}

impl Record {
    pub(super) fn note(&mut self, notification: Notification) {
        match notification {
            Notification::InProject { instance, notification, .. } => {
                if let Notification::Unproven(line) = *notification {
                    self.note(Notification::Unproven(format!("{instance}: {line}")));
                }
            }
            Notification::Unproven(line) if !self.unproven.contains(&line) => self.unproven.push(line),
            _ => {}
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct SharedRecord(Arc<Mutex<Record>>);

impl SharedRecord {
    pub(super) fn get(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Install,
    Upgrade,
    Replan,
    Destroy,
}

impl Stage {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Replan => "replan",
            Self::Destroy => "destroy",
        }
    }
}

async fn perform<'a>(
    instance: &Instance,
    earlier: Option<Configuration>,
    mut planning: PlanOptions,
    at: impl Fn(Stage) -> Rehearsal<'a>,
) -> Result<(), CommandError> {
    let [install, upgrade, replan, destroy] = [Stage::Install, Stage::Upgrade, Stage::Replan, Stage::Destroy].map(at);
    let mut options = RunOptions::default();
    options.apply.timeout = install.args.timeout;
    match earlier {
        None => install.conclude(instance.apply(&planning, &options, &install).await?)?,
        Some(earlier) => {
            let earlier = instance.clone().with_configuration(earlier);
            install.conclude(earlier.apply(&planning, &options, &install).await?)?;
            upgrade.conclude(instance.apply(&planning, &options, &upgrade).await?)?;
        }
    }
    planning.validation = Validation::Everything;
    let plan = instance.plan(&planning).await?;
    replan.show(&plan)?;
    let repeated = plan.changes_awaiting_no_value().len();
    if repeated > 0 {
        let error = CommandError::new(format!("the second plan has {}", counted(repeated, "change")));
        return Err(error.hint("every apply would write again; look for a value that differs from run to run"));
    }
    let but = if plan.changes().is_empty() { "" } else { ", but for what still waits for a value" };
    replan.say(&format!("replan: the second plan is empty{but}\n"))?;
    destroy.conclude(instance.destroy(&PlanOptions::default(), &options, &destroy).await?)
}

/// Follows one stage of a rehearsal.
struct Rehearsal<'a> {
    stage: Stage,
    args: &'a RehearseArgs,
    record: &'a SharedRecord,
    ui: &'a Ui,
}

impl Rehearsal<'_> {
    /// Records the plan, and shows it if it is an upgrade's or a surprise.
    fn show(&self, plan: &Plan) -> Result<(), CommandError> {
        let stage = self.stage;
        self.record
            .get()
            .steps
            .push(json!({"step": stage.name(), "plan": render::plan::json(&plan.view(), Detail::Changes)}));
        if stage != Stage::Replan {
            plan.warnings().iter().for_each(|warning| self.ui.warn(warning));
        }
        if stage == Stage::Upgrade
            || !plan.is_sound()
            || (stage == Stage::Replan && !plan.changes_awaiting_no_value().is_empty())
        {
            self.say(&format!("{}: the plan is\n{}", stage.name(), render::plan::text(&plan.view(), Detail::Changes)))?;
        }
        if plan.is_sound() { Ok(()) } else { Err(CommandError::objections(plan)) }
    }

    fn conclude(&self, Run { report, .. }: Run) -> Result<(), CommandError> {
        let name = self.stage.name();
        if let Some(recorded) = self.record.get().steps.last_mut() {
            recorded["result"] = render::apply::json(&report);
        }
        if report.outcome != Outcome::Succeeded {
            let failures = report.failed.iter().map(|it| format!("the {name} failed at {}: {}", it.id, it.reason));
            return Err(CommandError::all(failures.chain(report.state_error)));
        }
        for (id, _) in &report.not_tried {
            self.record.get().note(left_out(id));
        }
        self.say(&format!("{name}: {} made\n", counted(report.done.len(), "change")))
    }

    fn say(&self, text: &str) -> Result<(), CommandError> {
        if self.args.format == Format::Json { Ok(()) } else { self.ui.result(text) }
    }
}

impl Review for Rehearsal<'_> {
    type Error = CommandError;

    async fn review(&self, plan: &Plan) -> Result<Verdict, CommandError> {
        self.show(plan)?;
        self.ui.note(format_args!("Rehearsing the {}: {}", self.stage.name(), counted(plan.changes().len(), "change")));
        Ok(Verdict::Approved)
    }
}
