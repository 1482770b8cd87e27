use std::thread;

use keelson_engine::{
    history::RollbackOptions,
    plan::PlanOptions,
    project::{Narrowing, Project, ProjectView},
};

use crate::{
    args::{OutputArgs, PlanFormat},
    commands::plan::{PlanArgs, note_saved},
    error::{CommandError, Exit},
    render::{
        github,
        markdown::{self, Diagram},
        project::plan,
    },
    setup::{project, project_plan_file},
    terminal::Ui,
};

pub(in crate::commands) async fn run(
    (project, narrowing): (Project, Narrowing),
    args: &PlanArgs,
    options: &PlanOptions,
    rollback: Option<&RollbackOptions>,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    refuse_targets(options)?;
    let fleet = project::connect(&project, narrowing, &args.instance, None, ui).await?;
    let plan = match rollback {
        Some(rollback) => fleet.plan_rollback(rollback, options).await?,
        None => fleet.after(&args.promotion.after).plan(options).await?,
    };
    let view = plan.view();
    show(&view, &args.output, args.diagram.choice(&args.output)?, ui)?;
    plan::lacking_rights(&view).iter().for_each(|rights| ui.warn(rights));
    if !plan.is_sound() {
        return Err(project::aim_hints(CommandError::of_project_plan(plan), &project, &args.instance));
    }
    if let Some(path) = &args.out {
        project_plan_file::write(path, &plan, &project, &args.target, &args.instance, ui)?;
        note_saved(path, &args.instance, ui);
    }
    let exit = if args.detailed_exitcode && !plan.is_empty() { Exit::Differences } else { Exit::Success };
    drop(view);
    // Freeing a large project on one core takes a twentieth of the run.
    thread::scope(|scope| plan.into_stacks().clusters.into_iter().for_each(|it| drop(scope.spawn(|| drop(it)))));
    Ok(exit)
}

pub(super) fn refuse_targets(options: &PlanOptions) -> Result<(), CommandError> {
    match options.targets.is_empty() {
        true => Ok(()),
        false => Err(CommandError::new("a project takes no --target").hint("choose whole stacks with --stack")),
    }
}

pub(in crate::commands) fn show(
    plan: &ProjectView,
    output: &OutputArgs,
    diagram: Diagram,
    ui: &Ui,
) -> Result<(), CommandError> {
    ui.warn_at(plan::warnings(plan));
    match output.format {
        PlanFormat::Text => ui.plan(&plan::text(plan, output.detail()))?,
        PlanFormat::Github => ui.annotate(&github::project_plan(plan, output.detail())),
        PlanFormat::Json => ui.json(&plan::json(plan, output.detail()))?,
        PlanFormat::Markdown => ui.data(&markdown::project::plan(plan, output.detail(), diagram))?,
    }
    Ok(())
}
