//! One drift report for a project.

use keelson_engine::{
    drift::{DriftReport, DriftStatus},
    project::Report,
};

use crate::render::{Page, counted, drift, style::BOLD};

pub(crate) fn text(report: &Report<DriftReport>) -> String {
    let mut page = findings(report);
    page.gap();
    page.line(0, BOLD, summary(report));
    page.0
}

/// A stack of which there is nothing to say is left out.
pub(in crate::render) fn findings(report: &Report<DriftReport>) -> Page {
    let is_quiet = |report: &DriftReport| report.drift.is_empty() && drift::caveats(report).is_empty();
    Page::of(|page| page.stacks(report, |report| if is_quiet(report) { Page::default() } else { drift::page(report) }))
}

pub(in crate::render) fn summary(report: &Report<DriftReport>) -> String {
    let reports: Vec<_> = report.values().map(|(_, report)| report).collect();
    let has_drift = |report: &&&DriftReport| report.drift.iter().any(|it| it.status != DriftStatus::Unknown);
    let extent = super::extent(report);
    let in_sync = counted(reports.iter().map(|report| report.in_sync.len()).sum(), "object");
    match reports.iter().filter(has_drift).count() {
        0 if report.has_errors() || reports.iter().any(|it| !it.drift.is_empty() || !it.unsearched.is_empty()) => {
            format!("Incomplete: {in_sync} in sync, in {extent}.")
        }
        0 => format!("No drift: {in_sync} in sync, in {extent}."),
        drifted => format!("Drift in {drifted} of {extent}; {in_sync} in sync."),
    }
}
