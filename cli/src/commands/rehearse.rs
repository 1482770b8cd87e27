//! `keelson rehearse`: a stack's whole life, on a throwaway cluster.

use std::{path::PathBuf, process, time::Duration};

use clap::Args;
use keelson_engine::{
    apply::{self, ApplyOptions},
    cluster::{Cluster, ConnectOptions},
    local::{LocalCluster, Switch, UpOptions},
    plan::{self, Plan, PlanOptions, Validation},
    stack::Desired,
    state::{Outcome, Store},
};
use serde_json::{Value, json};

use super::{Exit, Format, plan::objections};
use crate::{
    args::{self, ConsentArgs, Need, TargetArgs},
    error::CommandError,
    local,
    render::{self, counted, plan::Detail},
    signals,
    target::{StandIns, Target},
    ui::Ui,
};

const NEVER_PROVEN: [&str; 2] = [
    "no container runs, so neither images nor the work of Jobs and operators are tried",
    "no webhook runs, and a real cluster may have other policies, versions and objects",
];

#[derive(Args)]
pub(crate) struct RehearseArgs {
    /// Apply this earlier version first, and rehearse the upgrade from it
    #[arg(long, value_name = "OLD_TARGET")]
    from: Option<PathBuf>,

    /// The limit on each wait
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = args::duration)]
    timeout: Duration,

    /// The format of the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    consent: ConsentArgs,
}

pub(crate) async fn run(args: RehearseArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let mut target = args.target.open(Need::Objects).await?;
    let mut earlier = match &args.from {
        Some(path) => Some(args.target.earlier(path, target.name()).open(Need::Objects).await?),
        None => None,
    };
    if let Some(earlier) = &mut earlier {
        earlier.share_inputs_with(&target);
        target.share_inputs_with(earlier);
    }
    let interrupt = signals::listen(*ui)?;
    let folder = tempfile::Builder::new().prefix("keelson-rehearsal-").tempdir()?;
    let throwaway = LocalCluster::at(folder.path().join("cluster"));
    let mut record = Record { steps: Vec::new(), unproven: NEVER_PROVEN.map(String::from).into() };
    // Nothing that it writes outlasts it, so it can be dropped at any point.
    let rehearsing = async {
        let (cluster, store) = (start(&throwaway, ui).await?, Store::file(folder.path().join("state.json")));
        Rehearsal { args: &args, cluster, store, record: &mut record, ui }.perform(earlier.as_ref(), &target).await
    };
    let outcome = signals::until_interrupted(&interrupt, rehearsing).await;
    let removed = throwaway.down(&|_| ()).await;
    let outcome = outcome.and(removed.map_err(CommandError::from));
    match args.format {
        Format::Json => ui.json(&render::versioned(json!({
            "stack": target.name(),
            "passed": outcome.is_ok(),
            "steps": record.steps,
            "errors": outcome.as_ref().err().map_or(json!([]), CommandError::to_json),
            "unproven": record.unproven,
        })))?,
        _ => {
            let verdict = if outcome.is_ok() { "passed" } else { "did not pass" };
            let list: String = record.unproven.iter().map(|line| format!("  - {line}\n")).collect();
            ui.result(&crate::ui::printable(&format!("\nThe rehearsal {verdict}. What it cannot prove:\n{list}")))?;
        }
    }
    outcome.map(|_| Exit::Success)
}

async fn start(throwaway: &LocalCluster, ui: &Ui) -> Result<Cluster, CommandError> {
    let mut options = UpOptions::default();
    (options.webhooks, options.owner) = (Some(Switch::Off), Some(process::id()));
    let mut connection = ConnectOptions::default();
    connection.kubeconfig = Some(local::start(throwaway, &options, ui).await?);
    Ok(Cluster::connect(&connection).await?)
}

struct Record {
    steps: Vec<Value>,
    unproven: Vec<String>,
}

struct Rehearsal<'a> {
    args: &'a RehearseArgs,
    cluster: Cluster,
    store: Store,
    record: &'a mut Record,
    ui: &'a Ui,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Install,
    Upgrade,
    Replan,
    Destroy,
}

impl Step {
    fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Replan => "replan",
            Self::Destroy => "destroy",
        }
    }
}

impl Rehearsal<'_> {
    async fn perform(mut self, earlier: Option<&Target>, target: &Target) -> Result<(), CommandError> {
        let plan = self.plan(earlier.unwrap_or(target), Validation::Changes).await?;
        self.carry_out(Step::Install, &plan).await?;
        if earlier.is_some() {
            let plan = self.plan(target, Validation::Changes).await?;
            self.carry_out(Step::Upgrade, &plan).await?;
        }
        let plan = self.plan(target, Validation::Everything).await?;
        self.review(Step::Replan, &plan)?;
        if !plan.changes().is_empty() {
            let error = CommandError::new(format!("the second plan has {}", counted(plan.changes().len(), "change")));
            return Err(error.hint("every apply would write again; look for a value that differs from run to run"));
        }
        self.say("replan: the second plan is empty\n")?;
        let plan = self.plan_destroy(target.name()).await?;
        self.carry_out(Step::Destroy, &plan).await
    }

    async fn plan(&mut self, target: &Target, validation: Validation) -> Result<Plan, CommandError> {
        let mut desired = self.compile(target).await?;
        desired.fit_for_rehearsal().into_iter().for_each(|line| self.cannot_prove(line));
        let mut options = PlanOptions::default();
        (options.consent, options.validation) = (self.args.consent.consent(), validation);
        options.consent.create_namespace = true;
        Ok(plan::plan(&self.cluster, desired, &self.store, &options).await?)
    }

    /// With as few stand-ins as it takes.
    async fn compile(&mut self, target: &Target) -> Result<Desired, CommandError> {
        let attempt = |stand_ins| target.rehearsed(&self.cluster, &self.store, stand_ins);
        if let Ok(desired) = attempt(StandIns::None).await {
            return Ok(desired);
        }
        let desired = match attempt(StandIns::Required).await {
            Ok(desired) => desired,
            // A stack's checks may demand an optional input.
            Err(error) => attempt(StandIns::All).await.map_err(|_| error)?,
        };
        self.cannot_prove("sensitive inputs that were not given had stand-ins".into());
        Ok(desired)
    }

    /// There is nothing to lose here, so every deletion is allowed.
    async fn plan_destroy(&self, stack: &str) -> Result<Plan, CommandError> {
        let (nothing, mut options) = (Desired::named(stack)?, PlanOptions::default());
        let guarded = plan::plan_destroy(&self.cluster, nothing.clone(), &self.store, &options).await?;
        if guarded.is_sound() {
            return Ok(guarded);
        }
        let blocked = guarded.changes().iter().filter(|change| !change.blocked.is_empty());
        options.consent.allow_delete = blocked.filter_map(|change| change.id.kind.parse().ok()).collect();
        Ok(plan::plan_destroy(&self.cluster, nothing, &self.store, &options).await?)
    }

    /// Records the plan, and shows it if it is an upgrade's or a surprise.
    fn review(&mut self, step: Step, plan: &Plan) -> Result<(), CommandError> {
        self.record.steps.push(json!({"step": step.name(), "plan": render::plan::json(plan, Detail::Changes)}));
        if step != Step::Replan {
            plan.warnings().iter().for_each(|warning| self.ui.warn(warning));
        }
        if step == Step::Upgrade || !plan.is_sound() || (step == Step::Replan && !plan.changes().is_empty()) {
            self.say(&format!("{}: the plan is\n{}", step.name(), render::plan::text(plan, Detail::Changes)))?;
        }
        if plan.is_sound() { Ok(()) } else { Err(objections(plan)) }
    }

    async fn carry_out(&mut self, step: Step, plan: &Plan) -> Result<(), CommandError> {
        self.review(step, plan)?;
        self.ui.note(format_args!("Rehearsing the {}: {}", step.name(), counted(plan.changes().len(), "change")));
        let mut options = ApplyOptions::default();
        options.timeout = self.args.timeout;
        let lock = self.store.lock(Duration::ZERO, |_: &str| ()).await?;
        let report = apply::apply(&self.cluster, plan, &lock, &options, &|_| ()).await;
        lock.release().await;
        let report = report?;
        if let Some(recorded) = self.record.steps.last_mut() {
            recorded["result"] = render::apply::json(&report);
        }
        if report.outcome != Outcome::Succeeded {
            let failures =
                report.failed.iter().map(|it| format!("the {} failed at {}: {}", step.name(), it.id, it.reason));
            return Err(CommandError::all(failures.chain(report.state_error)));
        }
        self.say(&format!("{}: {} made\n", step.name(), counted(report.done.len(), "change")))
    }

    fn cannot_prove(&mut self, line: String) {
        if !self.record.unproven.contains(&line) {
            self.record.unproven.push(line);
        }
    }

    fn say(&self, text: &str) -> Result<(), CommandError> {
        if self.args.format == Format::Json { Ok(()) } else { self.ui.result(text) }
    }
}
