//! What an import has written, and what adopting it would change.

use std::path::Path;

use anstyle::Style;
use keelson_engine::import::{Adoption, Import};
use serde_json::{Value, json};

use super::style::{BOLD, DIM, GREEN, YELLOW};
use super::{
    Page, counted,
    plan::{self, Detail},
};

/// A plan that only changes ownership says the same of each object, so it is only counted.
pub(crate) fn text(import: &Import, adoption: &Adoption, folder: &Path) -> String {
    let mut page = Page::default();
    import.skipped().iter().for_each(|it| page.line(0, DIM, format!("  skipped {}: {}", it.id, it.reason)));
    page.line(0, BOLD, format!("Wrote {} to {}.", counted(import.paths().count(), "file"), folder.display()));
    page.gap();
    let plan = adoption.plan.view();
    let changes = plan.changes.iter().filter(|change| adoption.changing.contains(&change.id));
    plan::entries(changes, &|id| plan.manifest(id), Detail::Changes).iter().for_each(|it| page.append(&it.page));
    page.chart_changes(&plan);
    page.notes(&plan);
    page.line(0, BOLD, plan::summary(&plan));
    match adoption.changing.len() {
        _ if adoption.changes_only_ownership() => page.line(0, GREEN, "Nothing but ownership would change."),
        0 => page.line(0, YELLOW, "The stack cannot be adopted as it is."),
        count => page.line(0, YELLOW, format!("More than ownership would change, in {}.", counted(count, "object"))),
    }
    if adoption.plan.is_sound() {
        page.line(0, Style::new(), format!("Take the objects over with: keelson apply {} --adopt", folder.display()));
    }
    page.0
}

pub(crate) fn json(import: &Import, adoption: &Adoption) -> Value {
    let mut document = plan::json(&adoption.plan.view(), Detail::Changes);
    document["import"] = json!({
        "files": import.paths().map(|path| path.display().to_string()).collect::<Vec<_>>(),
        "skipped": import.skipped(),
        "warnings": import.warnings(),
        "onlyOwnership": adoption.changes_only_ownership(),
        "changing": adoption.changing,
    });
    document
}
