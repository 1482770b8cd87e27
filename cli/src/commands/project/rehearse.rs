//! A project's whole life, with a throwaway cluster in place of each of its own.

use keelson_engine::{
    apply::ApplyReport,
    instance::{ClusterLifetime, Notifier, RunOptions, Verdict},
    local::LocalCluster,
    plan::{PlanOptions, Validation},
    project::{Fleet, FleetOptions, Narrowing, Project, ProjectPlan, ProjectReview, ProjectRun},
    state::Outcome,
};
use serde_json::json;

use crate::{
    args::Format,
    commands::{
        rehearse::{RehearseArgs, SharedRecord, Stage, conclude, left_out, start},
        run::failure,
    },
    error::{CommandError, Exit},
    render::{
        counted,
        plan::Detail,
        project::{plan, run},
    },
    setup::project,
    terminal::{Ui, signals},
};

pub(in crate::commands) async fn run(
    (project, narrowing): (Project, Narrowing),
    args: &RehearseArgs,
    planning: &PlanOptions,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let earlier = args.from.as_ref().map(|path| {
        let mut target = args.target.clone();
        target.target = Some(path.clone());
        let opened = project::open(&target)?.map(|(earlier, _)| earlier);
        opened.ok_or_else(|| CommandError::new(format!("{} is no project", path.display())))
    });
    let (earlier, pieces) = (earlier.transpose()?, project.self_contained(&narrowing)?);
    let (interrupt, record, mut outcome) = (signals::listen(*ui)?, SharedRecord::default(), Ok(()));
    for mut piece in pieces {
        // A stack that has left since the earlier version is part of the upgrade.
        if narrowing.stacks.is_empty() {
            piece.stacks.clear();
        }
        let folder = tempfile::Builder::new().prefix("keelson-rehearsal-").tempdir()?;
        let throwaways: Vec<_> =
            piece.clusters.iter().map(|name| (name.clone(), LocalCluster::at(folder.path().join(name)))).collect();
        let rehearsing = async {
            let (mut options, notified) = (FleetOptions::default(), record.clone());
            for (name, throwaway) in &throwaways {
                options.stand_ins.insert(name.clone(), start(throwaway, args, ui).await?);
            }
            (options.narrowing, options.instance.cluster) = (piece, ClusterLifetime::Rehearsal);
            options.instance.notifier = Notifier::new(move |notification| notified.get().note(notification));
            let earlier = earlier.as_ref().and_then(|earlier| as_far_as_it_goes(earlier, &options));
            let clusters = options.narrowing.clusters.join(", ");
            let at = |stage| Rehearsal { stage, clusters: &clusters, args, record: &record, ui };
            perform(&Fleet::new(project.clone(), options), earlier, planning, at).await
        };
        outcome = signals::until_interrupted(&interrupt, Box::pin(rehearsing)).await;
        for (_, throwaway) in &throwaways {
            outcome = outcome.and(throwaway.down(&|_| ()).await.map(drop).map_err(CommandError::from));
        }
        if outcome.is_err() {
            break;
        }
    }
    conclude(("project", project.name()), outcome, &record, args.format, ui)
}

/// The earlier version, on those of the chosen clusters and stacks that it has. `None` if it has none.
fn as_far_as_it_goes(earlier: &Project, options: &FleetOptions) -> Option<Fleet> {
    let mut options = options.clone();
    let (narrowing, ids) = (&mut options.narrowing, || earlier.members().iter().map(|member| &member.id));
    let takes_all = narrowing.stacks.is_empty();
    narrowing.clusters.retain(|name| ids().any(|id| id.cluster == *name));
    narrowing.stacks.retain(|name| ids().any(|id| id.stack == *name));
    let has_any = !narrowing.clusters.is_empty() && (takes_all || !narrowing.stacks.is_empty());
    has_any.then(|| Fleet::new(earlier.clone(), options))
}

async fn perform<'a>(
    fleet: &Fleet,
    earlier: Option<Fleet>,
    planning: &PlanOptions,
    at: impl Fn(Stage) -> Rehearsal<'a>,
) -> Result<(), CommandError> {
    let [install, upgrade, replan, destroy] = [Stage::Install, Stage::Upgrade, Stage::Replan, Stage::Destroy].map(at);
    let (mut planning, mut options) = (planning.clone(), RunOptions::default());
    options.apply.timeout = install.args.timeout;
    install.conclude(earlier.as_ref().unwrap_or(fleet).apply(&planning, &options, &install).await?)?;
    if earlier.is_some() {
        upgrade.conclude(fleet.apply(&planning, &options, &upgrade).await?)?;
    }
    planning.validation = Validation::Everything;
    let plan = fleet.plan(&planning).await?;
    replan.show(&plan)?;
    if !plan.is_sound() {
        return Err(CommandError::of_project_plan(plan));
    } else if repeated(&plan) > 0 {
        let error = CommandError::new(format!("the second plan has {}", counted(repeated(&plan), "change")));
        return Err(error.hint("every apply would write again; look for a value that differs from run to run"));
    }
    let but = if plan.count_changes() == 0 { "" } else { ", but for what still waits for a value" };
    replan.say(&format!("the second plan is empty{but}\n"))?;
    destroy.conclude(fleet.destroy(&PlanOptions::default(), &options, &destroy).await?)
}

fn repeated(plan: &ProjectPlan) -> usize {
    plan.stacks().values().map(|(_, plan)| plan.changes_awaiting_no_value().len()).sum()
}

/// Follows one stage of a rehearsal.
struct Rehearsal<'a> {
    stage: Stage,
    clusters: &'a str,
    args: &'a RehearseArgs,
    record: &'a SharedRecord,
    ui: &'a Ui,
}

impl Rehearsal<'_> {
    /// Records the plan, and shows it if it is an upgrade's or a surprise.
    fn show(&self, plan: &ProjectPlan) -> Result<(), CommandError> {
        let (stage, view) = (self.stage, plan.view());
        self.record.get().steps.push(json!({"step": stage.name(), "plan": plan::json(&view, Detail::Changes)}));
        if stage != Stage::Replan {
            self.ui.warn_at(plan::warnings(&view));
        }
        if stage == Stage::Upgrade || !plan.is_sound() || (stage == Stage::Replan && repeated(plan) > 0) {
            self.say(&format!("the plan is\n{}", plan::text(&view, Detail::Changes)))?;
        }
        Ok(())
    }

    fn conclude(&self, result: ProjectRun) -> Result<(), CommandError> {
        if let Some(recorded) = self.record.get().steps.last_mut() {
            recorded["result"] = run::json(&result);
        }
        let reports: Vec<_> = result.stacks.values().filter_map(|(id, report)| Some((id, report.as_ref()?))).collect();
        let made = reports.iter().map(|(_, report)| report.done.len()).sum();
        for (instance, report) in reports.iter().filter(|_| result.outcome == Outcome::Succeeded) {
            for (id, _) in &report.not_tried {
                self.record.get().note(left_out(format_args!("{instance}: {id}")));
            }
        }
        let failed = |report: Option<ApplyReport>| {
            let hint = format!("this was the {} of the rehearsal", self.stage.name());
            report.filter(|it| it.outcome != Outcome::Succeeded).map(|report| failure(report, &hint))
        };
        match CommandError::of_report(result.stacks, failed) {
            Some(error) => Err(error),
            None => self.say(&format!("{} made\n", counted(made, "change"))),
        }
    }

    fn say(&self, text: &str) -> Result<(), CommandError> {
        match self.args.format {
            Format::Json => Ok(()),
            Format::Text => self.ui.result(&format!("{} on {}: {text}", self.stage.name(), self.clusters)),
        }
    }
}

impl ProjectReview for Rehearsal<'_> {
    type Error = CommandError;

    async fn review(&self, plan: &ProjectPlan) -> Result<Verdict, CommandError> {
        self.show(plan)?;
        let (stage, changes) = (self.stage.name(), counted(plan.count_changes(), "change"));
        self.ui.note(format_args!("Rehearsing the {stage} on {}: {changes}", self.clusters));
        Ok(Verdict::Approved)
    }
}
