//! Reading a chart's output as Helm and the server take it. Its user cannot edit it, so what would be a mistake to
//! report in their own files is given the meaning that `helm install` gives it.

mod fields;
mod lists;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde_json::Value;

pub(super) use fields::KnownFields;
pub(super) use lists::drop_nameless;

use super::files::Part;
use crate::{
    kinds::{self, Scope},
    manifest::{Diagnostic, Diagnostics, Json, Object, ObjectId, Origin, is_hook, objects_of, read_values_leniently},
};

/// The objects in YAML or JSON text.
pub(super) fn read(name: &str, bytes: &[u8], diagnostics: &mut Diagnostics) -> Vec<Object> {
    let mut objects = Vec::new();
    for (mut document, line) in read_values_leniently(name, bytes, diagnostics) {
        fill_null_labels(&mut document);
        if document.text("kind").ends_with("List") {
            document.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten().for_each(fill_null_labels);
        }
        objects.extend(objects_of(document, Origin::new(name, line), diagnostics));
    }
    objects
}

/// The server stores null as an empty text, in annotations too.
fn fill_null_labels(body: &mut Value) {
    for field in ["metadata.labels", "metadata.annotations"] {
        let values = body.map_mut(field).into_iter().flat_map(|map| map.values_mut());
        values.filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
}

/// Leaves one of each object, and of each item of a keyed list. Objects without a namespace are in `namespace`.
pub(super) fn without_repeats(objects: Vec<Object>, namespace: &str, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let mut kept: Vec<Object> = Vec::new();
    let mut positions = HashMap::new();
    for object in objects {
        let in_crds = Part::of(&object.origin.file) == Part::Crd;
        // Hooks of one name may be for different events.
        let position = match is_hook(&object.body) {
            true => kept.len(),
            false => *positions.entry((placed(&object.id, namespace), in_crds)).or_insert(kept.len()),
        };
        let Some(earlier) = kept.get_mut(position) else {
            kept.push(object);
            continue;
        };
        // Helm passes over a CRD that is there already, and applies a template over an earlier one.
        let dropped = if in_crds { object } else { std::mem::replace(earlier, object) };
        if dropped.body != earlier.body {
            let message = format!("the chart has {} twice; the one in {} is used", earlier.id, earlier.origin);
            diagnostics.warn(Diagnostic::at(&dropped.origin, message));
        }
    }
    lists::mend(&mut kept, diagnostics);
    kept
}

fn placed(id: &ObjectId, namespace: &str) -> ObjectId {
    let namespace = match kinds::built_in_scope(id) {
        Some(Scope::Cluster) => "",
        _ if id.namespace.is_empty() => namespace,
        _ => &id.namespace,
    };
    ObjectId { namespace: namespace.into(), ..id.clone() }
}
