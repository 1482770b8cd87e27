//! What `apply` and `destroy` share: the lock, the question, the progress and the result.

use std::time::Duration;

use clap::Args;
use keelson_engine::{
    apply::{self, ApplyOptions, OnFailure},
    plan::{Plan, PlanOptions, SavedPlan},
    state::Outcome,
};

use super::{
    Exit,
    plan::{Format, OutputArgs, missing_rights, objections},
};
use crate::{
    args::{self, ConsentArgs, LockArgs, Need, Session, SessionArgs, TargetArgs},
    error::CommandError,
    live::Progress,
    render, signals,
    ui::Ui,
};

#[derive(Args)]
pub(super) struct RunArgs {
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,

    /// Print the plan, each event and the result as they come, one JSON object a line
    #[arg(long, requires = "yes", conflicts_with = "format")]
    events: bool,

    /// The limit on each wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = args::duration)]
    timeout: Duration,

    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    pub(super) target: TargetArgs,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    pub(super) session: SessionArgs,
    #[command(flatten)]
    lock: LockArgs,
}

impl RunArgs {
    pub(super) fn plan_options(&self) -> PlanOptions {
        let mut options = PlanOptions::default();
        options.consent = self.consent.consent();
        options
    }

    /// Locks the state, awaits the plan, asks, and applies.
    pub(super) async fn carry_out(
        &self,
        session: &Session,
        planning: impl Future<Output = Result<Plan, CommandError>>,
        mut options: ApplyOptions,
        ui: &Ui,
    ) -> Result<Exit, CommandError> {
        options.timeout = self.timeout;
        options.interrupt = signals::listen(*ui)?;
        let lock = signals::until_interrupted(&options.interrupt, self.lock.lock(&session.store, ui)).await?;
        let applying = async {
            let plan = signals::until_interrupted(&options.interrupt, planning).await?;
            // Asked before the approval, since a plan that waited at the prompt is resumed too.
            let next_step = match plan.is_resumed() {
                true => "this plan is spent; fix the cause and plan again, which goes on from here",
                false => "fix the cause and run the same command again; it goes on from here",
            };
            let approving = self.approve(plan, session, options.on_failure, ui);
            let plan = signals::until_interrupted(&options.interrupt, approving).await?;
            let progress = Progress::start(ui, Some(plan.changes().len()));
            let on_event = |event| match self.events {
                true => drop(ui.json_line(&event)),
                false => progress.show(event),
            };
            let report = apply::apply(&session.cluster, &plan, &lock, &options, &on_event).await?;
            Ok::<_, CommandError>((plan, report, next_step))
        };
        let applied = applying.await;
        lock.release().await;
        let (plan, report, next_step) = applied?;
        match self.output.format {
            _ if self.events => ui.event("result", render::apply::json(&report))?,
            Format::Text => ui.result(&render::apply::text(&report))?,
            Format::Markdown => ui.data(&render::markdown::applied(&plan, self.output.detail(), &report))?,
            Format::Json => {
                let mut json = render::plan::json(&plan, self.output.detail());
                json["result"] = render::apply::json(&report);
                ui.json(&json)?;
            }
        }
        match report.outcome {
            Outcome::Succeeded => Ok(Exit::Success),
            Outcome::Interrupted => Ok(Exit::Interrupted),
            _ => {
                let failures = report.failed.iter().take(3).map(|failed| format!("{}: {}", failed.id, failed.reason));
                Err(CommandError::all(failures.chain(report.state_error)).hint(next_step))
            }
        }
    }

    pub(super) async fn resume(&self, saved: SavedPlan, session: &Session) -> Result<Plan, CommandError> {
        let reading = async { self.target.open(Need::NameAndObjects).await?.desired(Some(session)).await };
        let sources = if saved.needs_sensitive_values() { reading.await.map(Some) } else { Ok(None) };
        let sources =
            sources.map_err(|error| error.hint("a plan holds no sensitive values, so their sources are read again"))?;
        Ok(saved.resume(&session.cluster, &session.store, sources).await?)
    }

    async fn approve(
        &self,
        plan: Plan,
        session: &Session,
        on_failure: OnFailure,
        ui: &Ui,
    ) -> Result<Plan, CommandError> {
        let asks = !self.yes && !plan.changes().is_empty();
        // With JSON or Markdown, stdout gets one document: the plan if it ends here, and otherwise the plan with its result.
        if self.events {
            ui.event("plan", render::plan::json(&plan, self.output.detail()))?;
        } else if self.output.format == Format::Text || !plan.is_applicable() || (asks && !ui.can_ask()) {
            self.output.show(&plan, ui)?;
        } else {
            plan.warnings().iter().for_each(|warning| ui.warn(warning));
            if asks {
                ui.progress(render::plan::text(&plan, self.output.detail()));
            }
        }
        if !plan.is_applicable() {
            let mut error = objections(&plan);
            error.messages.extend(missing_rights(&plan));
            return Err(error.hint("nothing was written"));
        }
        if on_failure == OnFailure::RollBack && !plan.changes().is_empty() && !self.events {
            match self.output.format {
                Format::Text => ui.result(&render::plan::rollback(&plan))?,
                Format::Json | Format::Markdown => ui.progress(render::plan::rollback(&plan).trim_end()),
            }
        }
        if asks && !ui.can_ask() {
            return Err(CommandError::new("there is no terminal to confirm on; nothing was written").hint("pass --yes"));
        }
        if !asks {
            return Ok(plan);
        }
        if !ui.confirm("Apply these changes? Only `yes` goes on:").await? {
            return Err(CommandError::new("cancelled; nothing was written"));
        }
        // The answer may have taken any time.
        self.resume(plan.save(serde_json::Value::Null)?, session).await
    }
}
