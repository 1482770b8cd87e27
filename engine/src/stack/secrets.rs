//! The gate that a compiled stack passes.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{
    Desired,
    expr::taint::{self, Taint},
};
use crate::{
    fields::{Mask, Scrubber},
    kinds,
    manifest::{Diagnostics, Object, scalars},
};

/// Masks by value what no taint has reached: messages, and fields that repeat a secret. Kustomize and charts copy
/// values out of their own Secrets, and people write one value twice.
pub(super) fn conceal(desired: &mut Desired, diagnostics: &mut Diagnostics) {
    let Desired { objects, conditions, scrubber, .. } = desired;
    let scrubber = Arc::make_mut(scrubber);
    objects.iter().filter(|object| object.id.is_secret()).for_each(|secret| scrubber.learn_manifest(secret));
    if scrubber.is_empty() {
        return;
    }
    objects.iter().for_each(|object| scrubber.publish(&object.id));
    // A CRD is mostly prose, and megabytes of it.
    objects.iter_mut().filter(|object| !object.id.is_crd()).for_each(|object| mark_repeats(object, scrubber));
    conditions.iter_mut().for_each(|condition| scrubber.clean_own(None, &mut condition.message));
    scrubber.clean_diagnostics(diagnostics.errors.iter_mut().chain(&mut diagnostics.warnings));
}

pub(crate) fn mark_repeats(object: &mut Object, scrubber: &Scrubber) {
    let mut has_any = false;
    scalars("", &object.body, &mut |_, it| {
        has_any = has_any || it.as_str().is_some_and(|it| scrubber.is_surely_in(it))
    });
    if !has_any {
        return object.repeated.clear();
    }
    let mut open = Mask::of(object).whole(object.body.clone());
    taint::apply_where(&mut open, Taint::Sensitive, &|path, scalar: &Value| {
        let is_name = path.last().is_some_and(|field| kinds::is_naming_field(field)) && path[0] != "data";
        !is_name && scalar.as_str().is_some_and(|text| scrubber.is_surely_in(text))
    });
    let known: HashSet<_> = object.sensitive.iter().collect();
    let found = taint::strip(&mut open).into_iter().map(|(path, _)| path);
    object.repeated = found.filter(|path| !known.contains(path) && path.get(&object.body).is_some()).collect();
    object.sensitive.extend(object.repeated.iter().cloned());
}
