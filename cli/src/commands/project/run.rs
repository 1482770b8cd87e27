//! `apply`, `rollback` and `destroy`: one prompt, the progress and the result.

use std::sync::OnceLock;

use keelson_engine::{
    apply::{ApplyReport, Event, OnFailure},
    history::RollbackOptions,
    instance::{RunOptions, Verdict},
    project::{InstanceId, Narrowing, Project, ProjectPlan, ProjectReview, ProjectRun, SavedProjectPlan, Standing},
    state::Outcome,
};
use serde_json::{Value, json};

use super::plan::{refuse_targets, show};
use crate::{
    args::PlanFormat,
    commands::{
        apply::ApplyArgs,
        run::{RUN_AGAIN, RunArgs, SPENT, confirm, failure},
    },
    error::{CommandError, Exit},
    render::{
        github::{self, Moment},
        history,
        markdown::{self, Diagram},
        plan::question,
        project::{plan, run},
    },
    setup::{
        project,
        project_plan_file::{self, Read},
    },
    terminal::{ProjectProgress, Ui},
};

const ROLLBACK: &str =
    "Rollback is armed: a stack that fails is rolled back by itself. Those that have succeeded stay.";

/// What the chosen instances are brought to.
#[derive(Clone, Copy)]
pub(in crate::commands) enum Aim<'a> {
    /// Their files, if those are what is ready on these stages.
    Files {
        after: &'a [String],
    },
    Revision(&'a RollbackOptions),
}

pub(in crate::commands) async fn apply(
    (project, narrowing): (Project, Narrowing),
    args: &ApplyArgs,
    aim: Aim<'_>,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let planning = args.plan_options()?;
    refuse_targets(&planning)?;
    let fleet = project::connect(&project, narrowing, &args.run.instance, Some(&args.run.lock), ui).await?;
    let options = args.run_options(ui)?;
    let prompt = Prompt::new(&args.run, &options, ui);
    let run = match aim {
        Aim::Files { after } => fleet.after(after).apply(&planning, &options, &prompt).await,
        Aim::Revision(rollback) => fleet.rollback(rollback, &planning, &options, &prompt).await,
    };
    run.and_then(|run| prompt.conclude(run, RUN_AGAIN))
        .map_err(|it| project::aim_hints(it, &project, &args.run.instance))
}

pub(in crate::commands) async fn destroy(
    (project, narrowing): (Project, Narrowing),
    args: &RunArgs,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let fleet = project::connect(&project, narrowing, &args.instance, Some(&args.lock), ui).await?;
    let options = args.run_options(ui)?;
    let prompt = Prompt::new(args, &options, ui);
    let run = fleet.destroy(&args.plan_options()?, &options, &prompt).await;
    run.and_then(|run| prompt.conclude(run, RUN_AGAIN)).map_err(|it| project::aim_hints(it, &project, &args.instance))
}

pub(in crate::commands) async fn apply_saved(
    saved: SavedProjectPlan,
    mut args: ApplyArgs,
    after: &[String],
    ui: &Ui,
) -> Result<Exit, CommandError> {
    if let Some(stage) = after.iter().find(|stage| !saved.after().contains(stage)) {
        let error = CommandError::new(format!("the plan's sources were not compared with the stage {stage}"));
        return Err(error.hint(format!("pass --after {stage} to `keelson plan`")));
    }
    let given = args.plan_options()?;
    let saved = saved.with_policies(&given.policies, &given.consent.waive);
    let RunArgs { target, instance, lock, .. } = &mut args.run;
    let Read { saved, project, folder } = project_plan_file::read(saved, target, instance, ui)?;
    let clusters: Vec<_> = saved.clusters().map(String::from).collect();
    let fleet = project::options(&clusters, instance, Some(lock), ui).await?;
    let options = args.run_options(ui)?;
    let prompt = Prompt::new(&args.run, &options, ui);
    let run = saved.apply(project.as_ref(), &folder, &fleet, &options, &prompt).await?;
    prompt.conclude(run, SPENT)
}

struct Prompt<'a> {
    args: &'a RunArgs,
    on_failure: OnFailure,
    ui: Ui,
    /// With JSON or Markdown, the plan is printed together with its result.
    document: OnceLock<Document>,
    progress: OnceLock<ProjectProgress>,
    /// What the run means for the next one, if it succeeds.
    afterword: OnceLock<&'static str>,
}

enum Document {
    Json(Value),
    Markdown(String),
}

impl<'a> Prompt<'a> {
    fn new(args: &'a RunArgs, options: &RunOptions, ui: &Ui) -> Self {
        let on_failure = options.apply.on_failure;
        Self {
            args,
            on_failure,
            ui: *ui,
            document: OnceLock::new(),
            progress: OnceLock::new(),
            afterword: OnceLock::new(),
        }
    }

    fn show(&self, plan: &ProjectPlan, asks: bool) -> Result<(), CommandError> {
        let (RunArgs { events, output, .. }, ui) = (self.args, &self.ui);
        let (view, is_last) = (plan.view(), !plan.is_applicable() || (asks && !ui.can_ask()));
        if *events {
            return ui.event("plan", plan::json(&view, output.detail()));
        } else if matches!(output.format, PlanFormat::Text | PlanFormat::Github) || is_last {
            show(&view, output, Diagram::Omitted, ui)?;
        } else {
            ui.warn_at(plan::warnings(&view));
            self.document.get_or_init(|| match output.format {
                PlanFormat::Json => Document::Json(plan::json(&view, output.detail())),
                _ => Document::Markdown(markdown::project::plan_to_apply(&view, output.detail())),
            });
        }
        if asks && !is_last && output.format != PlanFormat::Text {
            ui.plan_aside(&plan::text(&view, output.detail()));
        }
        if self.on_failure == OnFailure::RollBack && plan.is_applicable() && plan.count_changes() > 0 {
            ui.progress(ROLLBACK);
        }
        Ok(())
    }

    fn emit(&self, instance: &InstanceId, mut event: Value) {
        (event["cluster"], event["stack"]) = (json!(instance.cluster), json!(instance.stack));
        drop(self.ui.json_line(&event));
    }

    /// Prints the result. `next_step` is the hint after a failure.
    fn conclude(self, run: ProjectRun, next_step: &str) -> Result<Exit, CommandError> {
        let Self { args, ui, document, progress, afterword, .. } = self;
        drop(progress);
        run.warnings.iter().for_each(|warning| ui.warn(warning));
        match document.into_inner() {
            _ if args.events => ui.event("result", run::json(&run))?,
            None if args.output.format == PlanFormat::Github => ui.annotate(&github::notice(&run::text(&run))),
            None => ui.result(&match run::text(&run) {
                text if text.is_empty() => text,
                text => format!("\n{text}"),
            })?,
            Some(Document::Json(plan)) => ui.json(&run::json_with_plan(&run, plan))?,
            Some(Document::Markdown(plan)) => ui.data(&markdown::project::applied(&plan, &run))?,
        }
        afterword.get().iter().filter(|_| run.outcome == Outcome::Succeeded).for_each(|afterword| ui.note(afterword));
        let failed = |report: Option<ApplyReport>| {
            report.filter(|it| it.outcome != Outcome::Succeeded).map(|report| failure(report, next_step))
        };
        match run.outcome {
            Outcome::Succeeded => Ok(Exit::Success),
            Outcome::Interrupted => Ok(Exit::Interrupted),
            _ => {
                Err(CommandError::of_report(run.stacks, failed).unwrap_or_else(|| CommandError::new("the run failed")))
            }
        }
    }
}

impl ProjectReview for Prompt<'_> {
    type Error = CommandError;

    async fn review(&self, plan: &ProjectPlan) -> Result<Verdict, CommandError> {
        let asks = !self.args.yes && plan.count_changes() > 0;
        self.show(plan, asks)?;
        // The engine refuses it, whatever the verdict.
        if !plan.is_applicable() {
            return Ok(Verdict::Approved);
        }
        self.ui.release_annotations(Moment::BeforeApply)?;
        if let Some(afterword) = history::project_afterword(plan) {
            self.afterword.get_or_init(|| afterword);
        }
        let verdict =
            if asks { confirm(&question::of_project(&plan.view()), &self.ui).await? } else { Verdict::Approved };
        if !self.args.events {
            self.progress.get_or_init(|| ProjectProgress::start(&self.ui, plan));
        }
        Ok(verdict)
    }

    fn on_standing(&self, instance: &InstanceId, standing: Standing) {
        match self.progress.get() {
            Some(progress) => progress.stand(instance, standing),
            None => {
                let mut event = json!(standing);
                event["event"] = "stack".into();
                self.emit(instance, event);
            }
        }
    }

    fn on_event(&self, instance: &InstanceId, event: Event) {
        match self.progress.get() {
            Some(progress) => progress.show(instance, event),
            None => self.emit(instance, json!(event)),
        }
    }
}
