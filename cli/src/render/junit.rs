//! A drift report as JUnit XML, with a test case for each object.

use keelson_engine::{
    drift::{DriftReport, DriftStatus},
    manifest::ObjectId,
};

use super::{Page, escape::xml};

pub(crate) fn drift(report: &DriftReport) -> String {
    let stack = xml(&report.stack);
    let errors = report.count(DriftStatus::Unknown);
    let (tests, failures) = (report.drift.len() + report.in_sync.len(), report.drift.len() - errors);
    let counts = format!(r#"tests="{tests}" failures="{failures}" errors="{errors}""#);
    let case = |id: &ObjectId| format!(r#"    <testcase classname="{stack}" name="{}""#, xml(&id.to_string()));
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        format!("<testsuites {counts}>"),
        format!(r#"  <testsuite name="{stack}" {counts}>"#),
    ];
    for drift in &report.drift {
        let (tag, message) = match drift.status {
            DriftStatus::Modified => ("failure", "modified"),
            DriftStatus::Deleted => ("failure", "deleted"),
            _ => ("error", "unknown"),
        };
        let details = xml(Page::of(|page| page.drift(drift)).plain().trim_end());
        lines.push(case(&drift.id) + ">");
        lines.push(format!(r#"      <{tag} message="{message}">{details}</{tag}>"#));
        lines.push("    </testcase>".into());
    }
    lines.extend(report.in_sync.iter().map(|id| case(id) + "/>"));
    lines.join("\n") + "\n  </testsuite>\n</testsuites>\n"
}
