//! A stack's plan. `change` has one object's lines, `crd` sums up a schema, and `entries` folds and orders them.

mod change;
mod crd;
mod entries;
mod highlights;
pub(crate) mod question;
#[cfg(test)]
pub(super) mod tests;

use anstyle::Style;
use keelson_engine::plan::{Action, Blocker, Change, Check, Plan, PlanView};
use serde_json::{Value, json};

pub(super) use change::{Manifests, Parts, is_destructive};
pub(super) use entries::{Entry, Rank, entries};

use super::{
    Page,
    consent::{flag_for, narrow_flag_for},
    counted, grouped,
    style::{BOLD, CYAN, DIM, GREEN, RED, YELLOW},
    versioned,
};

pub(super) const SUMMED_UP: &str = "Some changes are summed up; --verbose shows every field of every object.";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Changes,
    /// For a comment, whose reader has no `--verbose`: nothing is counted only because it is long.
    WholeValues,
    WholeObjects,
}

impl Detail {
    pub(super) fn in_a_comment(self) -> Self {
        if self == Self::Changes { Self::WholeValues } else { self }
    }
}

pub(super) struct Wording {
    pub(super) sign: char,
    pub(super) verb: &'static str,
    pub(super) past: &'static str,
    pub(super) style: Style,
}

pub(super) fn wording(action: Action) -> Wording {
    let (sign, verb, past, style) = match action {
        Action::Create => ('+', "create", "created", GREEN),
        Action::Replace => ('!', "replace", "replaced", RED),
        Action::Adopt => ('>', "adopt", "adopted", CYAN),
        Action::Delete => ('-', "delete", "deleted", RED),
        Action::Forget => ('<', "forget", "forgotten", CYAN),
        _ => ('~', "update", "updated", YELLOW),
    };
    Wording { sign, verb, past, style }
}

/// How often each action occurs.
pub(super) fn tally(actions: impl Iterator<Item = Action>) -> std::collections::BTreeMap<Action, usize> {
    actions.fold(Default::default(), |mut counts, action| {
        *counts.entry(action).or_default() += 1;
        counts
    })
}

/// Names after what they all start with, as in `shop/{web, db}`.
fn sharing(start: &str, names: &[String]) -> String {
    match names.len() > 1 && !start.is_empty() {
        true => format!("{start}{{{}}}", names.join(", ")),
        false => format!("{start}{}", names.join(", ")),
    }
}

pub(super) fn entries_of<'a>(plan: &'a PlanView, detail: Detail) -> Vec<Entry<'a>> {
    entries(plan.changes.iter(), &|id| plan.manifest(id), detail)
}

pub(super) fn has_components(plan: &PlanView) -> bool {
    plan.changes.iter().any(|change| !change.component.is_empty())
}

pub(crate) fn text(plan: &PlanView, detail: Detail) -> String {
    let (mut page, entries) = (Page::default(), entries_of(plan, detail));
    page.going_back(plan);
    for run in entries.chunk_by(|one, other| one.component == other.component) {
        if has_components(plan) {
            page.gap();
            page.component(run[0].component);
        }
        run.iter().for_each(|entry| page.append(&entry.page));
    }
    page.chart_changes(plan);
    page.output_changes(plan);
    page.notes(plan);
    page.gap();
    page.deferrals(plan);
    page.summed_up(&entries);
    page.line(0, BOLD, summary(plan));
    match Page::of(|page| page.since_last_apply(2, plan)).0 {
        since if since.is_empty() => page.0,
        since => format!("{BOLD}Since the last apply:{BOLD:#}\n{since}\n{}", page.0),
    }
}

pub(crate) fn rollback(plan: &Plan) -> String {
    let mut page = Page::default();
    page.line(
        0,
        BOLD,
        "Rollback is armed: if a write or a wait fails, what was changed is restored and what was created is deleted.",
    );
    for change in plan.changes().iter().filter(|change| change.action == Action::Replace) {
        page.line(0, RED, format!("The replacement of {} cannot be undone.", change.id));
    }
    if plan.changes().iter().any(|change| matches!(change.action, Action::Delete | Action::Forget)) {
        page.line(0, YELLOW, "Pruning comes last, once all else is ready. If it fails, nothing is rolled back.");
    }
    page.0
}

impl Page {
    pub(super) fn summed_up(&mut self, entries: &[Entry]) {
        if entries.iter().any(|entry| entry.is_summed_up) {
            self.line(0, DIM, SUMMED_UP);
        }
    }

    pub(super) fn chart_changes(&mut self, plan: &PlanView) {
        for it in &plan.remarks.chart_changes {
            let release = format!("release {}/{}", it.namespace, it.release);
            self.line(0, CYAN, format!("  chart   {}: {} -> {}  ({release})", it.chart, it.before, it.after));
        }
    }

    pub(super) fn since_last_apply(&mut self, indent: usize, plan: &PlanView) {
        let since = &plan.remarks.since_last_apply;
        if let Some(namespace) = &since.namespace {
            self.line(indent, YELLOW, format!("namespace: {} -> {}", namespace.before, namespace.after));
        }
        for input in &since.inputs {
            self.line(indent, YELLOW, format!("input {}: {} -> {}", input.name, input.before, input.after));
        }
    }

    pub(super) fn notes(&mut self, plan: &PlanView) {
        for it in plan.conditions {
            self.line(0, CYAN, format!("  note    component {}: {}: {}", it.component, it.reason, it.message));
        }
        for notice in &plan.remarks.notices {
            self.line(0, DIM, format!("  note    {}: {}", notice.id, notice.text));
        }
    }

    pub(super) fn deferrals(&mut self, plan: &PlanView) {
        let deferred = plan.changes.iter().filter(|change| change.check == Check::Deferred);
        for (reason, changes) in grouped(deferred.filter_map(|change| Some((change.reason.as_deref()?, change)))) {
            self.line(0, DIM, format!("{} deferred: {reason}", changes.len()));
        }
    }

    pub(super) fn going_back(&mut self, plan: &PlanView) {
        plan.restores.iter().for_each(|revision| self.line(0, BOLD, format!("Going back to revision {revision}:")));
    }
}

pub(super) fn summary(plan: &PlanView) -> String {
    let counts = tally(plan.changes.iter().map(|change| change.action));
    let mut parts: Vec<_> =
        counts.iter().map(|(action, count)| format!("{count} to {}", wording(*action).verb)).collect();
    if parts.is_empty() && !plan.is_empty() {
        parts.push(format!("{} to record", counted(plan.remarks.output_changes.len(), "output")));
    }
    if parts.is_empty() && plan.errors.is_empty() {
        let when = if plan.is_resumed { " when the plan was made" } else { "" };
        return match plan.unchanged {
            0 => "No changes.".into(),
            count => format!("No changes: {} up to date{when}.", counted(count, "object")),
        };
    }
    let count = |test: fn(&Change) -> bool| plan.changes.iter().filter(|change| test(change)).count();
    let others = [
        (plan.unchanged, "unchanged"),
        (count(|change| change.check == Check::Deferred), "deferred"),
        (count(|change| !change.blocked.is_empty()), "blocked"),
        (plan.errors.len(), "in error"),
    ];
    parts.extend(others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")));
    format!("Plan: {}.", parts.join(", "))
}

pub(crate) fn json(plan: &PlanView, detail: Detail) -> Value {
    let change = |change: &Change| {
        let mut value = json!(change);
        if !change.blocked.is_empty() {
            value["blocked"] = change.blocked.iter().map(|blocker| blocker_json(blocker, change)).collect();
        }
        if let Some(manifest) = (detail == Detail::WholeObjects).then(|| plan.manifest(&change.id)).flatten() {
            value["object"] = manifest;
        }
        value
    };
    let mut json = versioned(json!({
        "stack": plan.stack,
        "sinceLastApply": plan.remarks.since_last_apply,
        "changes": plan.changes.iter().map(change).collect::<Value>(),
        "unchanged": plan.unchanged,
        "conditions": plan.conditions,
        "notices": plan.remarks.notices,
        "warnings": plan.remarks.warnings,
        "errors": plan.errors,
        "missingRights": plan.remarks.missing_rights,
    }));
    if let Some(revision) = plan.restores {
        (json["restores"], json["holes"]) = (revision.into(), json!(plan.holes));
    }
    if let charts @ [_, ..] = &plan.remarks.chart_changes[..] {
        json["charts"] = json!(charts);
    }
    if !plan.remarks.outputs.is_empty() {
        json["outputs"] = json!(plan.remarks.outputs);
    }
    if !plan.remarks.violations.is_empty() || !plan.remarks.waivers.is_empty() {
        (json["violations"], json["waivers"]) = (json!(plan.remarks.violations), json!(plan.remarks.waivers));
    }
    json
}

fn blocker_json(Blocker { needs, reason, .. }: &Blocker, change: &Change) -> Value {
    let mut json = json!({"flag": flag_for(needs), "reason": reason});
    if let Some(flag) = narrow_flag_for(needs, &change.id) {
        json["narrowFlag"] = flag.into();
    }
    json
}
