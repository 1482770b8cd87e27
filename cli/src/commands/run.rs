//! What `apply`, `rollback` and `destroy` share: their flags, the prompt, the progress and the result.

use std::{sync::OnceLock, time::Duration};

use clap::Args;
use keelson_engine::{
    apply::{ApplyReport, Event, OnFailure},
    instance::{Configuration, Review, Run, RunOptions, Verdict},
    plan::{Plan, PlanOptions},
    state::Outcome,
};

use super::plan;
use crate::{
    args::{self, ConsentArgs, InstanceArgs, LockArgs, OutputArgs, PlanFormat, TargetArgs},
    error::{CommandError, Exit},
    render::{self, github::Moment, markdown::Diagram},
    setup::instance::{self, Location, Opened},
    terminal::{Progress, Ui, signals},
};

pub(super) const RUN_AGAIN: &str = "fix the cause and run the same command again; it goes on from here";
pub(super) const SPENT: &str = "this plan is spent; fix the cause and plan again, which goes on from here";
const FAIL_FAST: &str = "every new pod was failing; --fail-fast ends such a wait after a minute";

#[derive(Args)]
pub(super) struct RunArgs {
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub(super) yes: bool,

    /// Print the plan, each event and the result as they come, one JSON object a line
    #[arg(long, requires = "yes", conflicts_with = "format")]
    pub(super) events: bool,

    /// Say why; the history records it
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,

    /// The limit on each wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = args::duration)]
    timeout: Duration,

    #[command(flatten)]
    pub(super) output: OutputArgs,
    #[command(flatten)]
    pub(super) target: TargetArgs,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    pub(super) instance: InstanceArgs,
    #[command(flatten)]
    pub(super) lock: LockArgs,
}

impl RunArgs {
    pub(super) fn plan_options(&self) -> Result<PlanOptions, CommandError> {
        self.consent.plan_options()
    }

    pub(super) async fn open(
        &self,
        configuration: Configuration,
        recorded: Option<&Location>,
        ui: &Ui,
    ) -> Result<Opened, CommandError> {
        instance::open_with(&self.instance, Some(&self.lock), recorded, configuration, ui).await
    }

    /// From here on, a signal stops the run cleanly.
    pub(super) fn run_options(&self, ui: &Ui) -> Result<RunOptions, CommandError> {
        let mut options = RunOptions::default();
        options.apply.timeout = self.timeout;
        options.apply.message.clone_from(&self.message);
        options.apply.interrupt = signals::listen(*ui)?;
        Ok(options)
    }

    pub(super) fn prompt(&self, options: &RunOptions, ui: &Ui) -> Prompt<'_> {
        Prompt { args: self, on_failure: options.apply.on_failure, ui: *ui, progress: OnceLock::new() }
    }

    /// Prints the result. `next_step` is the hint after a failure.
    pub(super) fn conclude(&self, run: Run, next_step: &str, ui: &Ui) -> Result<Exit, CommandError> {
        let afterword = render::history::afterword(&run);
        let Run { plan, report, .. } = run;
        match self.output.format {
            _ if self.events => ui.event("result", render::apply::json(&report))?,
            PlanFormat::Text => ui.result(&render::apply::text(&report))?,
            PlanFormat::Github => ui.annotate(&render::github::notice(&render::apply::text(&report))),
            PlanFormat::Markdown => ui.data(&render::markdown::applied(&plan.view(), self.output.detail(), &report))?,
            PlanFormat::Json => {
                let mut json = render::plan::json(&plan.view(), self.output.detail());
                json["result"] = render::apply::json(&report);
                ui.json(&json)?;
            }
        }
        afterword.iter().for_each(|afterword| ui.note(afterword));
        match report.outcome {
            Outcome::Succeeded => Ok(Exit::Success),
            Outcome::Interrupted => Ok(Exit::Interrupted),
            _ => Err(failure(report, next_step)),
        }
    }
}

pub(super) fn failure(report: ApplyReport, next_step: &str) -> CommandError {
    let failures = report.failed.iter().take(3).map(|failed| format!("{}: {}", failed.id, failed.reason));
    let error = CommandError::all(failures.chain(report.state_error)).hint(next_step);
    if report.doomed.is_empty() { error } else { error.hint(FAIL_FAST) }
}

pub(super) async fn confirm(question: &str, ui: &Ui) -> Result<Verdict, CommandError> {
    if !ui.can_ask() {
        return Err(CommandError::new("there is no terminal to confirm on; nothing was written").hint("pass --yes"));
    }
    match ui.confirm(&format!("{question}\nOnly `yes` goes on:")).await? {
        true => Ok(Verdict::ApprovedAfterWaiting),
        false => Err(CommandError::new("cancelled; nothing was written")),
    }
}

/// Shows the plan, asks unless `--yes` was given, and shows the apply's progress until it is dropped.
pub(super) struct Prompt<'a> {
    args: &'a RunArgs,
    on_failure: OnFailure,
    ui: Ui,
    progress: OnceLock<Progress>,
}

impl Prompt<'_> {
    fn show(&self, plan: &Plan, asks: bool) -> Result<(), CommandError> {
        let (RunArgs { events, output, .. }, ui) = (self.args, &self.ui);
        let (view, is_last) = (plan.view(), !plan.is_applicable() || (asks && !ui.can_ask()));
        // With JSON or Markdown, stdout gets one document: the plan if it ends here, and otherwise the plan with its result.
        if *events {
            return ui.event("plan", render::plan::json(&view, output.detail()));
        } else if matches!(output.format, PlanFormat::Text | PlanFormat::Github) || is_last {
            plan::show(&view, output, Diagram::Omitted, ui)?;
        } else {
            ui.warn_of(plan.warnings());
        }
        if asks && !is_last && output.format != PlanFormat::Text {
            ui.plan_aside(&render::plan::text(&view, output.detail()));
        }
        if self.on_failure == OnFailure::RollBack && plan.is_applicable() && !plan.changes().is_empty() {
            match output.format {
                PlanFormat::Text => ui.result(&render::plan::rollback(plan))?,
                _ => ui.progress(render::plan::rollback(plan).trim_end()),
            }
        }
        Ok(())
    }
}

impl Review for Prompt<'_> {
    type Error = CommandError;

    async fn review(&self, plan: &Plan) -> Result<Verdict, CommandError> {
        let asks = !self.args.yes && !plan.changes().is_empty();
        self.show(plan, asks)?;
        // The instance refuses it, whatever the verdict.
        if !plan.is_applicable() {
            return Ok(Verdict::Approved);
        }
        self.ui.release_annotations(Moment::BeforeApply)?;
        let verdict = if asks {
            confirm(&render::plan::question::of_stack(&plan.view()), &self.ui).await?
        } else {
            Verdict::Approved
        };
        self.progress.get_or_init(|| Progress::start(&self.ui, Some(plan.changes().len())));
        Ok(verdict)
    }

    fn on_event(&self, event: Event) {
        match self.progress.get() {
            Some(progress) if !self.args.events => progress.show(event),
            _ => drop(self.ui.json_line(&event)),
        }
    }
}
