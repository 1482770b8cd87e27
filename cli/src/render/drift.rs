use anstyle::Style;
use keelson_engine::drift::{Drift, DriftReport, DriftStatus, FieldDrift};
use serde_json::{Value, json};

use super::style::{BOLD, CYAN, DIM, RED, YELLOW};
use super::{
    Page, counted,
    value::{Diff, fits_a_line},
    versioned,
    weight::Weight,
};

pub(crate) const HOW_TO_ADOPT: &str = "To adopt an unmanaged object, add it to the files and apply with --adopt=KIND/NAMESPACE/NAME. It is never deleted.";

pub(crate) fn text(report: &DriftReport) -> String {
    page(report).0
}

pub(super) fn page(report: &DriftReport) -> Page {
    let mut page = Page::default();
    report.drift.iter().for_each(|drift| page.drift(drift));
    page.gap();
    page.line(0, BOLD, summary(report));
    page.caveats(report);
    page
}

pub(crate) fn caveats(report: &DriftReport) -> Vec<String> {
    let mut caveats = Vec::new();
    if !report.has_state {
        caveats.push("There is no state, so the cluster was compared with the files.".into());
    }
    caveats.extend(report.rolled_back_to.filter(|_| report.files_ahead).map(super::history::files_ahead));
    for (remark, ids) in [
        ("The files have edits that are not applied yet, which is no drift", &report.unapplied),
        ("Not compared with the files, which need a value that is unknown now", &report.awaiting_values),
    ] {
        let [first, rest @ ..] = &ids[..] else { continue };
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        caveats.push(format!("{remark}: {first}{more}."));
    }
    let unlisted = report.unlisted.iter();
    caveats.extend(
        unlisted.map(|id| format!("{id} was applied under this stack's name, but the state does not list it.")),
    );
    if !report.unsearched.is_empty() {
        caveats.push(format!("Unmanaged objects could not be looked for among {}.", report.unsearched.join(", ")));
    }
    if report.count(DriftStatus::Unmanaged) > 0 {
        caveats.push(HOW_TO_ADOPT.into());
    }
    caveats
}

pub(super) fn heading(drift: &Drift) -> (Style, String) {
    let (id, reason) = (&drift.id, drift.reason.as_deref().unwrap_or_default());
    match drift.status {
        DriftStatus::Modified => (YELLOW, format!("~ modified {id}")),
        DriftStatus::Deleted => (RED, format!("- deleted  {id}")),
        DriftStatus::Unmanaged => (YELLOW, format!("+ unmanaged {id}: {reason}")),
        _ => (CYAN, format!("? unknown  {id}: {reason}")),
    }
}

pub(super) fn author(field: &FieldDrift) -> String {
    match (&field.manager, &field.time) {
        (Some(manager), Some(time)) => format!("  (by {manager} at {time})"),
        (Some(manager), None) => format!("  (by {manager})"),
        (None, _) => String::new(),
    }
}

impl Page {
    pub(super) fn drift(&mut self, drift: &Drift) {
        let (style, heading) = heading(drift);
        self.weigh(if drift.status == DriftStatus::Deleted { Weight::Critical } else { Weight::Object });
        self.line(0, style, heading);
        for field in &drift.fields {
            let names: Vec<_> = field.path.names().collect();
            self.drifted(field, Weight::of_field(&drift.id, &names, [&field.expected, &field.actual]));
        }
        self.weigh(Weight::Object);
    }

    pub(super) fn caveats(&mut self, report: &DriftReport) {
        caveats(report).iter().for_each(|caveat| self.line(0, DIM, caveat));
    }

    fn drifted(&mut self, field: &FieldDrift, weight: Weight) {
        self.weigh(weight);
        let (path, expected, actual) = (&field.path, field.expected.as_ref(), field.actual.as_ref());
        let by = author(field);
        if fits_a_line(expected) && fits_a_line(actual) {
            let [expected, actual] = field.values();
            self.line(4, Style::new(), format!("{path}: expected {expected}, actual {actual}{by}"));
        } else {
            self.line(4, Style::new(), format!("{path}: - expected, + actual{by}"));
            self.diff(6, Diff::of(expected, actual), weight);
        }
    }
}

pub(super) fn summary(report: &DriftReport) -> String {
    let counts = [
        (report.count(DriftStatus::Modified), "modified"),
        (report.count(DriftStatus::Deleted), "deleted"),
        (report.count(DriftStatus::Unmanaged), "unmanaged"),
        (report.count(DriftStatus::Unknown), "unknown"),
    ];
    let mut parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    let verdict = match counts {
        [(0, _), (0, _), (0, _), (0, _)] if report.unsearched.is_empty() => "No drift",
        [(0, _), (0, _), (0, _), _] => "Incomplete",
        _ => "Drift",
    };
    parts.push(format!("{} in sync", counted(report.in_sync.len(), "object")));
    parts.extend((report.skipped > 0).then(|| format!("{} skipped", report.skipped)));
    format!("{verdict}: {}.", parts.join(", "))
}

pub(crate) fn json(report: &DriftReport) -> Value {
    let mut value = versioned(json!(report));
    value["inSync"] = report.in_sync.len().into();
    value
}
