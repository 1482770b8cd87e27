use anstyle::Style;
use keelson_engine::{
    apply::{ApplyReport, Event},
    manifest::ObjectId,
    plan::Action,
    state::Outcome,
};
use serde_json::{Value, json};

use super::{
    Page, counted,
    plan::{tally, wording},
};
use crate::ui::{BOLD, DIM, GREEN, RED, Ui};

/// A wait that is over sooner is not worth a line.
const SLOW_SECONDS: u64 = 2;

pub(crate) fn progress(ui: &Ui, event: Event) {
    let mut page = Page::default();
    match event {
        Event::Done { id, action } => page.line(0, wording(action).style, format!("{:9} {id}", wording(action).past)),
        Event::Waiting { id, reason, seconds } if seconds >= SLOW_SECONDS => {
            page.line(0, DIM, format!("waiting   {id} ({seconds}s): {reason}"));
        }
        Event::Ready { id } => page.line(0, GREEN, format!("ready     {id}")),
        Event::Failed(failed) => page.line(0, RED, format!("failed    {}", failed.id)),
        Event::Warning { id, text } => return ui.warn(format_args!("{id}: {text}")),
        _ => return,
    }
    ui.progress(page.0.trim_end());
}

pub(crate) fn text(report: &ApplyReport) -> String {
    let mut page = Page::default();
    let counts = tally(report.done.iter().map(|(_, action)| *action));
    let mut parts: Vec<_> = counts.iter().map(|(action, count)| format!("{count} {}", wording(*action).past)).collect();
    if report.outcome != Outcome::Succeeded {
        page.section("Done:", &report.done, |action| wording(action).past);
        page.section("Not tried:", &report.not_tried, |action| wording(action).verb);
        if !report.failed.is_empty() {
            page.line(0, BOLD, "Failed:");
            report.failed.iter().for_each(|failed| page.line(2, RED, format!("{}: {}", failed.id, failed.reason)));
        }
        parts.extend([format!("{} failed", report.failed.len()), format!("{} not tried", report.not_tried.len())]);
    }
    let verdict = match report.outcome {
        Outcome::Succeeded if parts.is_empty() => return page.0,
        Outcome::Succeeded => "Done",
        Outcome::Interrupted => "Interrupted",
        _ => "Failed",
    };
    page.line(0, BOLD, format!("{verdict}: {}.", parts.join(", ")));
    if !report.unchecked.is_empty() {
        let resources = counted(report.unchecked.len(), "custom resource");
        page.line(0, DIM, format!("Readiness was not checked for {resources} without a status."));
    }
    page.0
}

impl Page {
    fn section(&mut self, title: &str, changes: &[(ObjectId, Action)], word: fn(Action) -> &'static str) {
        if !changes.is_empty() {
            self.line(0, BOLD, title);
            changes.iter().for_each(|(id, action)| self.line(2, Style::new(), format!("{} {id}", word(*action))));
        }
    }
}

pub(crate) fn json(report: &ApplyReport) -> Value {
    let list = |changes: &[(ObjectId, Action)]| {
        changes.iter().map(|(id, action)| json!({"id": id, "action": action})).collect::<Value>()
    };
    json!({
        "outcome": report.outcome,
        "done": list(&report.done),
        "failed": report.failed,
        "notTried": list(&report.not_tried),
        "readinessUnchecked": report.unchecked,
    })
}
