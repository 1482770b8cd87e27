//! Plans and reports as a comment on a pull request.

mod comment;
mod diagram;
pub(crate) mod project;

use anstyle::Style;
use comment::{Comment, LIMIT, SHARE};
use keelson_engine::{
    apply::ApplyReport,
    drift::{AllDrift, DriftOptions, DriftReport},
    plan::{Change, PlanView},
    state::Outcome,
};

use super::{
    Page, apply, counted, drift, drift_all,
    escape::code,
    plan::{Detail, SUMMED_UP, entries_of, is_destructive, summary},
    weight::Weight,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Diagram {
    Shown,
    Omitted,
}

pub(crate) fn plan(plan: &PlanView, detail: Detail, diagram: Diagram) -> String {
    plan_within(LIMIT, plan, detail, diagram, None)
}

/// The plan, and then the result of its apply. A failure is also the first thing said.
pub(crate) fn applied(plan: &PlanView, detail: Detail, report: &ApplyReport) -> String {
    let mut comment = Comment::within(SHARE);
    comment.section("Result", Weight::Object, &Page::of_text(apply::text(report)));
    let result = comment.finish();
    let alarm = apply::summary(report).filter(|_| report.outcome != Outcome::Succeeded);
    let text = plan_within(LIMIT - result.len() - 1, plan, detail, Diagram::Omitted, alarm) + "\n" + &result;
    format!("{}\n", text.trim_end())
}

/// For a command that failed before it had anything else to show.
pub(crate) fn failure(command: &str, errors: &[String], hints: &[String]) -> String {
    let mut comment = Comment::within(LIMIT);
    comment.paragraph(&format!("### {} failed", code(&format!("keelson {command}"))));
    comment.section("Errors", Weight::Critical, &listing(errors));
    comment.section("Hints", Weight::Object, &listing(hints));
    comment.finish()
}

/// What follows the verdict of a drift check, if unapplied edits fail it.
fn unapplied<'a>(reports: impl IntoIterator<Item = &'a DriftReport>, options: &DriftOptions) -> String {
    match reports.into_iter().map(|report| report.unapplied.len()).sum() {
        count @ 1.. if options.require_files => {
            format!(" The check fails: the files are ahead of {}.", counted(count, "object"))
        }
        _ => String::new(),
    }
}

pub(crate) fn drift(report: &DriftReport, cluster: &str, options: &DriftOptions) -> String {
    let mut comment = Comment::within(LIMIT);
    comment.paragraph(&format!("### Drift check of {} on {}", code(&report.stack), code(cluster)));
    comment.paragraph(&format!("**{}{}**", drift::summary(report), unapplied([report], options)));
    comment.section("Notes", Weight::Object, &Page::of(|page| page.caveats(report)));
    let objects = Page::of(|page| report.drift.iter().for_each(|it| page.drift(it)));
    comment.fenced(&objects);
    comment.finish()
}

pub(crate) fn all_drift(all: &AllDrift, cluster: &str) -> String {
    let mut comment = Comment::within(LIMIT);
    comment.paragraph(&format!("### Drift check of all stacks on {}", code(cluster)));
    comment.paragraph(&format!("**{}**", drift_all::summary(all)));
    for stack in &all.stacks {
        comment.section(
            &code(&drift_all::title(all, stack)),
            Weight::Repeated,
            &Page::of(|page| page.stack_drift(stack)),
        );
    }
    comment.finish()
}

fn plan_within(limit: usize, plan: &PlanView, detail: Detail, diagram: Diagram, alarm: Option<String>) -> String {
    let mut comment = Comment::within(limit);
    comment.paragraph(&format!("### Stack {} on {}", code(plan.stack), code(plan.cluster())));
    plan.restores.iter().for_each(|revision| comment.paragraph(&format!("Going back to revision {revision}.")));
    alarm.iter().for_each(|alarm| comment.paragraph(&format!("**{alarm}** The causes are under Result, at the end.")));
    comment.paragraph(&format!("**{}**", summary(plan)));
    comment.section("Since the last apply", Weight::Object, &Page::of(|page| page.since_last_apply(0, plan)));
    comment.section("Charts", Weight::Object, &Page::of(|page| page.chart_changes(plan)));
    comment.section("Outputs", Weight::Object, &Page::of(|page| page.output_changes(plan)));
    comment.section(
        "Destructive",
        Weight::Critical,
        &Page::of(|page| plan.changes.iter().for_each(|it| page.destructive(it))),
    );
    comment.section("Blocked", Weight::Critical, &Page::of(|page| plan.changes.iter().for_each(|it| page.blocked(it))));
    comment.section("Errors", Weight::Critical, &listing(plan.errors));
    comment.section("Warnings", Weight::Object, &listing(&plan.remarks.warnings));
    if diagram == Diagram::Shown && !plan.changes.is_empty() {
        let excuse = match plan.edges().is_none() && plan.changes.len() <= diagram::MOST_NODES {
            true => "The plan file is too old for a diagram.",
            false => "There are too many changes for a diagram.",
        };
        comment.whole(diagram::diagram(plan).as_deref().unwrap_or(excuse), Weight::Background);
    }
    let entries = entries_of(plan, detail.in_a_comment());
    for run in entries.chunk_by(|one, other| one.component == other.component) {
        let of = match run[0].component {
            Some("") => String::new(),
            None => " in several components".into(),
            Some(component) => format!(" in {}", code(component)),
        };
        let changes = match run.iter().map(|entry| entry.changes).sum() {
            0 => "Shared changes".into(),
            count => counted(count, "change"),
        };
        comment.folded(&format!("{changes}{of}"), &Page::of(|page| run.iter().for_each(|it| page.append(&it.page))));
    }
    if entries.iter().any(|entry| entry.is_summed_up) {
        comment.whole(SUMMED_UP, Weight::Object);
    }
    let notes = Page::of(|page| {
        page.deferrals(plan);
        page.notes(plan);
    });
    comment.folded("Notes", &notes);
    comment.folded("Rights that the planning user lacks for an apply", &listing(&plan.remarks.missing_rights));
    comment.finish()
}

fn listing(items: impl IntoIterator<Item: std::fmt::Display>) -> Page {
    Page::of(|page| items.into_iter().for_each(|item| page.line(0, Style::new(), item)))
}

impl Page {
    fn destructive(&mut self, change: &Change) {
        if is_destructive(change) {
            self.title(change.action, &change.id);
        }
    }

    fn blocked(&mut self, change: &Change) {
        if !change.blocked.is_empty() {
            self.title(change.action, &change.id);
            self.blockers(change);
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::render) fn comment(page: &Page) -> String {
        let mut comment = Comment::within(LIMIT);
        comment.folded("Changes", page);
        comment.finish()
    }

    #[test]
    fn a_failure_is_a_comment_with_its_errors_in_a_fence() {
        assert_eq!(
            failure("plan", &["a.yaml:1: ``` @team".into()], &[]),
            "### <code>keelson plan</code> failed\n\n#### Errors\n\n````diff\na.yaml:1: ``` @team\n````\n"
        );
    }

    #[test]
    fn a_flood_in_one_section_does_not_hide_another() {
        let mut comment = Comment::within(LIMIT);
        comment.section(
            "Destructive",
            Weight::Critical,
            &listing((0..9000).map(|nth| format!("- delete  Pod p{nth}"))),
        );
        comment.section("Errors", Weight::Critical, &listing(["it is invalid"]));
        let text = comment.finish();
        assert!(text.len() <= LIMIT && text.contains("```diff\nit is invalid\n```"));
        assert!(text.contains("lines of **losses, errors or security settings**"));
    }
}
