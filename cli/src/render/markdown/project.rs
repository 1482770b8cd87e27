//! A project's plan or drift as one comment.

use keelson_engine::{
    drift::{DriftOptions, DriftReport},
    plan::{Change, PlanView},
    project::{ProjectRun, ProjectView, Report},
    state::Outcome,
};

use super::{
    Diagram,
    comment::{Comment, LIMIT, SHARE},
    diagram, listing, unapplied,
};
use crate::render::{
    Page,
    escape::code,
    plan::{Detail, SUMMED_UP},
    project::{self, by_scope, failures, plan, run, scoped_lines},
    weight::Weight,
};

/// Kept free for the line that tells of a failure.
const ALARM_ROOM: usize = 256;

pub(crate) fn plan(project: &ProjectView, detail: Detail, diagram: Diagram) -> String {
    plan_within(LIMIT, project, detail, diagram)
}

/// It leaves room for what [`applied`] adds.
pub(crate) fn plan_to_apply(project: &ProjectView, detail: Detail) -> String {
    plan_within(LIMIT - SHARE - ALARM_ROOM, project, detail, Diagram::Omitted)
}

/// The plan, and then the result of its apply. A failure is also the first thing said.
pub(crate) fn applied(plan: &str, result: &ProjectRun) -> String {
    let mut comment = Comment::within(SHARE);
    comment.section("Result", Weight::Object, &Page::of_text(run::text(result)));
    let alarm = run::summary(result).filter(|_| result.outcome != Outcome::Succeeded);
    let alarm = alarm.map(|it| format!("**{it}** The causes are under Result, at the end.\n\n")).unwrap_or_default();
    let (title, rest) = plan.split_once("\n\n").unwrap_or((plan, ""));
    format!("{}\n", format!("{title}\n\n{alarm}{rest}\n{}", comment.finish()).trim_end())
}

pub(crate) fn drift(report: &Report<DriftReport>, options: &DriftOptions) -> String {
    let mut comment = Comment::within(LIMIT);
    comment.paragraph(&format!("### Drift check of the project {}", code(&report.project)));
    let unapplied = unapplied(report.values().map(|(_, it)| it), options);
    comment.paragraph(&format!("**{}{unapplied}**", project::drift::summary(report)));
    comment.section("Not checked", Weight::Critical, &listing(failures(report)));
    comment.fenced(&for_a_diff(&project::drift::findings(report)));
    comment.finish()
}

/// A diff is coloured by the signs in its first column.
fn for_a_diff(page: &Page) -> Page {
    Page::of(|flat| {
        for (weight, text) in page.passages() {
            flat.weigh(weight);
            flat.0.extend(text.lines().map(|line| format!("{}\n", line.strip_prefix("  ").unwrap_or(line))));
        }
    })
}

fn plan_within(limit: usize, project: &ProjectView, detail: Detail, diagram: Diagram) -> String {
    let (mut comment, stacks) = (Comment::within(limit), &project.stacks);
    comment.paragraph(&match plan::clusters(project, |_| true, code) {
        clusters if clusters.is_empty() => format!("### Project {}", code(&stacks.project)),
        clusters => format!("### Project {} on {clusters}", code(&stacks.project)),
    });
    comment.paragraph(&format!("**{}**", plan::summary(project)));
    let errors = stacks.values().flat_map(|(id, plan)| plan.errors.iter().map(move |it| (id.clone(), it.to_string())));
    let errors = project.errors.iter().map(ToString::to_string).chain(failures(stacks)).chain(scoped_lines(errors));
    comment.section("Errors", Weight::Critical, &listing(errors));
    comment.section("Destructive", Weight::Critical, &chosen_changes(stacks, Page::destructive));
    comment.section("Blocked", Weight::Critical, &chosen_changes(stacks, Page::blocked));
    comment.section("Stacks", Weight::Object, &listing(plan::overview(project)));
    comment.section("Warnings", Weight::Object, &listing(plan::warnings(project).into_iter().map(|(_, text)| text)));
    if diagram == Diagram::Shown && stacks.values().any(|(_, plan)| !plan.changes.is_empty()) {
        let diagram = diagram::of_project(project);
        comment.whole(diagram.as_deref().unwrap_or("There are too many stacks for a diagram."), Weight::Background);
    }
    let sections = plan::sections(project, detail.in_a_comment());
    for (scope, page) in sections.pages {
        let clusters: Vec<_> = scope.clusters.iter().map(|name| code(name)).collect();
        comment.folded(&format!("{} on {}", code(&scope.stack), clusters.join(", ")), &page);
    }
    if sections.is_summed_up {
        comment.whole(SUMMED_UP, Weight::Object);
    }
    comment.folded("Rights that the planning user lacks for an apply", &listing(plan::lacking_rights(project)));
    comment.finish()
}

/// The changes of which `write` writes anything, under the scope that has them.
fn chosen_changes(stacks: &Report<PlanView>, write: fn(&mut Page, &Change)) -> Page {
    let texts = stacks.values().flat_map(|(id, plan)| {
        plan.changes.iter().map(move |change| (id.clone(), Page::of(|page| write(page, change)).0))
    });
    Page::of(|page| {
        for (scope, texts) in by_scope(texts.filter(|(_, text)| !text.is_empty())) {
            page.heading(format!("Stack {scope}:"));
            page.0.extend(texts);
        }
    })
}
