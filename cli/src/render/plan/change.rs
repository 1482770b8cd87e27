//! The lines of one change.

use anstyle::Style;
use keelson_engine::{
    manifest::{ObjectId, to_yaml},
    plan::{Action, Change, Check, FieldChange},
};
use serde_json::Value;

use super::{
    Detail, Wording,
    crd::Summary,
    highlights::{Rules, highlights, may_have_highlights},
    wording,
};
use crate::render::{
    Page,
    consent::flag_for,
    style::{DIM, RED, YELLOW},
    value::{Diff, fits_a_line, inline_after},
    weight::{Weight, is_crd, is_rbac},
};

/// Gives an object's new manifest, where there is one.
pub(in crate::render) type Manifests<'a> = &'a dyn Fn(&ObjectId) -> Option<Value>;

/// A change in parts, so that those which others share can be taken out.
pub(in crate::render) struct Parts<'a> {
    pub(super) change: &'a Change,
    pub(super) fields: Vec<Page>,
    /// What follows the fields.
    pub(super) rest: Page,
    /// Whether `--verbose` has more on its fields.
    pub(super) is_summed_up: bool,
}

impl<'a> Parts<'a> {
    pub(in crate::render) fn of(change: &'a Change, manifests: Manifests, detail: Detail) -> Self {
        let (id, mut summary, mut rest) = (&change.id, Summary::default(), Page::default());
        let sums_up = detail != Detail::WholeObjects && is_crd(id);
        let fields = change.fields.iter().filter(|field| !(sums_up && summary.take(field)));
        let fields: Vec<_> = fields.map(|field| Page::of(|page| page.field(id, field, detail))).collect();
        if !summary.is_empty() {
            summary.write(manifests(id).as_ref(), &mut rest);
        }
        let is_new = change.action == Action::Create && may_have_highlights(id);
        let rules = if detail == Detail::Changes { Rules::Sensitive } else { Rules::All };
        let new = is_new.then(|| manifests(id)).flatten().map(|it| highlights(id, &it, rules)).unwrap_or_default();
        for (weight, text) in new.lines {
            rest.weigh(weight);
            rest.line(4, if weight == Weight::Critical { YELLOW } else { Style::new() }, text);
        }
        rest.weigh(Weight::Object);
        change.notes.iter().for_each(|note| rest.line(4, DIM, format!("note: {note}")));
        rest.weigh(Weight::Repeated);
        rest.blockers(change);
        if let Some(manifest) = (detail == Detail::WholeObjects).then(|| manifests(id)).flatten() {
            rest.weigh(Weight::Repeated);
            rest.line(6, DIM, to_yaml(&manifest).trim_end());
        }
        Self { change, is_summed_up: new.is_summed_up || fields.len() < change.fields.len(), fields, rest }
    }

    pub(in crate::render) fn page(&self) -> Page {
        let Self { change, fields, rest, .. } = self;
        Page::of(|page| {
            // A comment lists those first.
            page.weigh(if is_destructive(change) { Weight::Repeated } else { Weight::Object });
            page.title(change.action, format_args!("{}{}", change.id, check(change)));
            fields.iter().chain([rest]).for_each(|part| page.append(part));
        })
    }
}

pub(in crate::render) fn is_destructive(change: &Change) -> bool {
    matches!(change.action, Action::Delete | Action::Replace)
}

/// What follows the name of an object that the server has not checked.
pub(super) fn check(change: &Change) -> String {
    match (change.check, &change.reason) {
        (Check::Deferred, _) => "  (deferred)".into(),
        (Check::None, Some(reason)) => format!("  (unchecked: {reason})"),
        _ => String::new(),
    }
}

impl Page {
    pub(in crate::render) fn title(&mut self, action: Action, subject: impl std::fmt::Display) {
        let Wording { sign, verb, style, .. } = wording(action);
        self.line(0, style, format!("{sign} {verb:7} {subject}"));
    }

    pub(in crate::render) fn blockers(&mut self, change: &Change) {
        for blocker in &change.blocked {
            self.line(4, RED, format!("blocked until {}: {}", flag_for(&blocker.needs), blocker.reason));
        }
    }

    fn field(&mut self, id: &ObjectId, field: &FieldChange, detail: Detail) {
        let (path, before, after) = (&field.path, field.before.as_ref(), field.after.as_ref());
        let remarks = [
            field.reordered.then(|| "order".to_owned()),
            field.forces_replacement.then(|| "forces replacement".to_owned()),
            field.manager.as_ref().map(|manager| format!("set by {manager}")),
        ];
        let remarks: String = remarks.iter().flatten().map(|remark| format!("  ({remark})")).collect();
        let weight = Weight::of_change(id, field);
        self.weigh(weight);
        if (fits_a_line(before) && fits_a_line(after)) || (field.sensitive && before == after) {
            let values = [field.values()[0].to_string(), inline_after(field)];
            return self.transition(4, &format!("{path}: "), values, &remarks);
        }
        self.line(4, Style::new(), format!("{path}:{remarks}"));
        let diff = match is_rbac(id) && path.names().eq(["rules"]) {
            true => Diff::of_items(before, after),
            false => Diff::of(before, after),
        };
        self.diff(6, if detail == Detail::Changes && weight < Weight::Image { diff.summed_up() } else { diff }, weight);
    }
}
