//! A project's plan.

use anstyle::Style;
use keelson_engine::{
    manifest::Origin,
    plan::{Change, Check, PlanView},
    project::ProjectView,
};
use serde_json::{Value, json};

use super::{Scope, by_scope, extent, scoped_lines, scoped_warnings};
use crate::render::{
    Page,
    consent::lacking,
    counted, grouped,
    plan::{self, Detail, Entry, Rank, SUMMED_UP, entries_of, tally, wording},
    style::{BOLD, DIM},
};

/// What is shown of the plans. A change is compared with other clusters' as a whole.
pub(in crate::render) struct Sections {
    /// What is destructive comes first, whichever stack has it, and CRDs last. So a scope may come more than once.
    pub(in crate::render) pages: Vec<(Scope, Page)>,
    pub(in crate::render) is_summed_up: bool,
}

pub(in crate::render) fn sections(project: &ProjectView, detail: Detail) -> Sections {
    let blocks = project.stacks.values().flat_map(|(id, plan)| {
        blocks(plan, detail).into_iter().filter(|it| !it.entry.page.0.is_empty()).map(move |block| (id.clone(), block))
    });
    let mut scopes = by_scope(blocks);
    // What sums a stack up follows its changes, also if those differ between the clusters.
    for of_stack in scopes.chunk_by_mut(|one, other| one.0.stack == other.0.stack) {
        of_stack.sort_by_key(|(_, blocks)| blocks.iter().all(|block| block.place == Place::After));
    }
    let mut all = Vec::new();
    for of_stack in scopes.chunk_by(|one, other| one.0.stack == other.0.stack) {
        let blocks =
            || of_stack.iter().enumerate().flat_map(|(nth, (scope, all))| all.iter().map(move |it| (nth, scope, it)));
        let ranks = || blocks().filter(|(.., it)| it.place == Place::Change).map(|(.., it)| it.entry.rank);
        let (first, last, start) = (ranks().min(), ranks().max(), all.len());
        for (nth, scope, block) in blocks() {
            let rank = match block.place {
                Place::Before => first,
                Place::Change => None,
                Place::After => last,
            };
            all.push(((rank.unwrap_or(block.entry.rank), start + nth, block.place), scope, block));
        }
    }
    all.sort_by_key(|(place, ..)| *place);
    let pages = all.chunk_by(|one, other| one.1 == other.1).map(|run| {
        let (mut page, mut component) = (Page::default(), Some(""));
        for (.., Block { place, entry }) in run {
            if *place == Place::Change && entry.component != component {
                page.component(entry.component);
                component = entry.component;
            }
            page.append(&entry.page);
        }
        (run[0].1.clone(), page)
    });
    Sections { pages: pages.collect(), is_summed_up: all.iter().any(|(.., block)| block.entry.is_summed_up) }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Block<'a> {
    place: Place,
    entry: Entry<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Before,
    Change,
    After,
}

fn blocks<'a>(plan: &'a PlanView, detail: Detail) -> Vec<Block<'a>> {
    let remark = |place, page| Block {
        place,
        entry: Entry { rank: Rank::Ordinary, component: Some(""), page, changes: 0, is_summed_up: false },
    };
    let mut blocks = vec![remark(Place::Before, Page::of(|page| page.since_last_apply(0, plan)))];
    blocks.push(remark(Place::Before, Page::of(|page| page.going_back(plan))));
    blocks.extend(entries_of(plan, detail).into_iter().map(|entry| Block { place: Place::Change, entry }));
    for write in [Page::chart_changes, Page::output_changes, Page::notes, Page::deferrals] {
        blocks.push(remark(Place::After, Page::of(|page| write(page, plan))));
    }
    blocks
}

pub(crate) fn text(project: &ProjectView, detail: Detail) -> String {
    let (mut page, Sections { pages, is_summed_up }) = (Page::default(), sections(project, detail));
    for (scope, section) in pages {
        page.gap();
        page.line(0, BOLD, format!("Stack {scope}:"));
        page.nested(&section);
    }
    page.gap();
    if is_summed_up {
        page.line(0, DIM, SUMMED_UP);
    }
    overview(project).iter().for_each(|line| page.line(0, Style::new(), line));
    page.line(0, BOLD, summary(project));
    page.0
}

/// The clusters that have a plan which passes `test`, each with its context if that has another name.
pub(in crate::render) fn clusters(
    project: &ProjectView,
    test: fn(&PlanView) -> bool,
    quoted: fn(&str) -> String,
) -> String {
    let chosen = project.stacks.values().filter(|(_, plan)| test(plan));
    let named = grouped(chosen.map(|(id, plan)| (id.cluster, plan.cluster()))).into_iter().map(|(name, contexts)| {
        if name == contexts[0] { quoted(&name) } else { format!("{} ({})", quoted(&name), quoted(contexts[0])) }
    });
    Vec::from_iter(named).join(", ")
}

/// A line for each stack that changes or could not be planned, and for each cluster that could not.
pub(in crate::render) fn overview(project: &ProjectView) -> Vec<String> {
    let lines = project.stacks.iter().filter_map(|(id, result)| {
        let line = match result {
            Ok(plan) if project.is_leaving(&id) => format!("leaves the project; {}", counts(&[plan])),
            Ok(plan) if plan.is_empty() && plan.errors.is_empty() => return None,
            Ok(plan) => counts(&[plan]),
            Err(_) => "not planned".into(),
        };
        Some((id, line))
    });
    let unusable = project.stacks.clusters.iter().filter(|cluster| cluster.error.is_some());
    scoped_lines(lines).into_iter().chain(unusable.map(|it| format!("cluster {}: not planned", it.name))).collect()
}

fn counts(plans: &[&PlanView]) -> String {
    let changes = || plans.iter().flat_map(|plan| plan.changes.iter());
    let count = |test: fn(&&Change) -> bool| changes().filter(test).count();
    let actions = tally(changes().map(|change| change.action));
    let actions = actions.into_iter().map(|(action, count)| (count, format!("to {}", wording(action).verb)));
    let others = [
        (plans.iter().map(|plan| plan.unchanged).sum(), "unchanged"),
        (count(|change| change.check == Check::Deferred), "deferred"),
        (count(|change| !change.blocked.is_empty()), "blocked"),
        (plans.iter().map(|plan| plan.errors.len()).sum(), "in error"),
    ];
    let parts = actions.chain(others.map(|(count, what)| (count, what.to_owned()))).filter(|(count, _)| *count > 0);
    let mut parts: Vec<_> = parts.map(|(count, what)| format!("{count} {what}")).collect();
    if changes().next().is_none() && plans.iter().any(|plan| !plan.is_empty()) {
        let outputs = plans.iter().map(|plan| plan.remarks.output_changes.len()).sum();
        parts.insert(0, format!("{} to record", counted(outputs, "output")));
    }
    if parts.is_empty() { "no objects".into() } else { parts.join(", ") }
}

pub(in crate::render) fn summary(project: &ProjectView) -> String {
    let (report, plans) = (&project.stacks, Vec::from_iter(project.stacks.values().map(|(_, plan)| plan)));
    let extent = format!("in {}", extent(report));
    if report.has_errors() && plans.is_empty() {
        let clusters = report.clusters.iter().filter(|cluster| cluster.error.is_some()).count();
        let failed = [(report.iter().count(), "stack"), (clusters, "cluster")].into_iter().filter(|it| it.0 > 0);
        format!(
            "Nothing can be applied: {} in error.",
            Vec::from_iter(failed.map(|it| counted(it.0, it.1))).join(" and ")
        )
    } else if report.has_errors() && plans.iter().any(|plan| plan.is_resumed) {
        "Refused, and nothing was written: the plan does not hold for every stack.".into()
    } else if report.has_errors() {
        format!("Incomplete plan: {}, {extent}.", counts(&plans))
    } else if project.errors.is_empty() && plans.iter().all(|plan| plan.is_empty() && plan.errors.is_empty()) {
        let when = if plans.iter().any(|plan| plan.is_resumed) { " when the plan was made" } else { "" };
        let objects = counted(plans.iter().map(|plan| plan.unchanged).sum(), "object");
        format!("No changes: {objects} up to date{when}, {extent}.")
    } else {
        format!("Plan: {}, {extent}.", counts(&plans))
    }
}

/// The project's own, and its stacks'.
pub(crate) fn warnings<'a>(project: &'a ProjectView) -> Vec<(Option<&'a Origin>, String)> {
    let own = project.warnings.iter().map(|warning| (warning.origin.as_ref(), warning.to_string()));
    own.chain(scoped_warnings(&project.stacks, |plan| &plan.remarks.warnings)).collect()
}

pub(crate) fn lacking_rights(project: &ProjectView) -> Vec<String> {
    scoped_lines(
        project.stacks.values().filter_map(|(id, plan)| Some((id, lacking(plan.remarks.missing_rights.iter())?))),
    )
}

pub(crate) fn json(project: &ProjectView, detail: Detail) -> Value {
    let mut json = super::json(&project.stacks, |plan| plan::json(plan, detail));
    for (at, cluster) in project.stacks.clusters.iter().enumerate() {
        for (nth, (stack, _)) in cluster.stacks.iter().enumerate() {
            if project.is_leaving(&keelson_engine::project::InstanceId::new(&cluster.name, stack)) {
                json["clusters"][at]["stacks"][nth]["leaving"] = true.into();
            }
        }
    }
    (json["warnings"], json["errors"]) = (json!(project.warnings), json!(project.errors));
    json
}
