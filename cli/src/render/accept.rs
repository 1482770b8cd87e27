//! What `drift --accept` has written, and what it has not.

use std::collections::BTreeSet;

use anstyle::Style;
use keelson_engine::{
    drift::{Acceptance, AcceptedField, NotAccepted, Way},
    plan::FieldValue,
};
use serde_json::{Value, json};

use super::style::{BOLD, GREEN, YELLOW};
use super::{
    Page, counted, drift,
    value::{Diff, fits_a_line},
    weight::Weight,
};

pub(crate) fn text(acceptance: &Acceptance) -> String {
    let Acceptance { accepted, not_accepted, files, values_file, report, .. } = acceptance;
    if report.drift.is_empty() {
        return drift::text(report);
    }
    let mut page = Page::default();
    for fields in accepted.chunk_by(|a, b| a.id == b.id) {
        page.line(0, GREEN, format!("~ accepted {}", fields[0].id));
        fields.iter().for_each(|field| page.accepted(field));
    }
    for left in not_accepted.chunk_by(|a, b| a.id == b.id) {
        page.line(0, YELLOW, format!("! not accepted {}", left[0].id));
        for NotAccepted { path, reason, .. } in left {
            page.line(4, Style::new(), path.as_ref().map_or(reason.clone(), |path| format!("{path}: {reason}")));
        }
    }
    page.gap();
    let objects: BTreeSet<_> = accepted.iter().map(|field| &field.id).collect();
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    let changed = if names.is_empty() { "No file was changed".into() } else { format!("Changed {}", names.join(", ")) };
    let counts = format!("{} of {}", counted(accepted.len(), "field"), counted(objects.len(), "object"));
    page.line(0, BOLD, format!("Accepted {counts}. {changed}."));
    if !accepted.is_empty() {
        page.line(0, Style::new(), "The next apply records the new values, and until then they count as drift.");
    }
    if let Some(file) = values_file {
        page.line(0, BOLD, format!("Pass --values {} to every run, or an apply undoes what it has.", file.display()));
    }
    page.0
}

impl Page {
    fn accepted(&mut self, field: &AcceptedField) {
        let (path, before, after) = (&field.path, field.before.as_ref(), field.after.as_ref());
        let place = match (&field.file, field.way) {
            (Some(file), Way::Override) => format!("  (a patch in {})", file.display()),
            (Some(file), _) => format!("  ({})", file.display()),
            (None, _) => return self.line(4, Style::new(), format!("{path}: the files have it already")),
        };
        if field.reordered {
            self.line(4, Style::new(), format!("{path}: in another order{place}"));
        } else if fits_a_line(before) && fits_a_line(after) {
            let [before, after] = [before, after].map(|it| it.map_or(FieldValue::Absent, FieldValue::Shown));
            self.line(4, Style::new(), format!("{path}: {before} -> {after}{place}"));
        } else {
            self.line(4, Style::new(), format!("{path}:{place}"));
            self.diff(6, Diff::of(before, after), Weight::Field);
        }
    }
}

pub(crate) fn json(acceptance: &Acceptance) -> Value {
    let mut document = drift::json(&acceptance.report);
    json!(acceptance).as_object().into_iter().flatten().for_each(|(key, value)| document[key] = value.clone());
    document
}
