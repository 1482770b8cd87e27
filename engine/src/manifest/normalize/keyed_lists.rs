//! Finds items that share a key in the lists that the server merges by key. It answers those with a bare 500.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    kinds,
    manifest::{Diagnostic, FieldPath, Json, Object, Segment},
};

pub(super) fn duplicates(object: &Object) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for pattern in kinds::keyed_lists(&object.id).into_iter().filter(|it| has_several_items(it, &object.body)) {
        for path in expand(&pattern, &object.body) {
            check(object, &path, &mut errors);
        }
    }
    errors
}

/// Most lists are absent or short, and need no paths made.
fn has_several_items(pattern: &str, value: &Value) -> bool {
    match pattern.split_once(".*.") {
        Some((list, rest)) => value.items(list).iter().any(|item| has_several_items(rest, item)),
        None => value.items(pattern).len() > 1,
    }
}

fn expand(pattern: &str, body: &Value) -> Vec<FieldPath> {
    pattern.split('.').fold(vec![FieldPath::default()], |paths, field| match field {
        "*" => {
            let items =
                |path: FieldPath| (0..items_at(&path, body).len()).map(move |index| path.child(Segment::Index(index)));
            paths.into_iter().flat_map(items).collect()
        }
        _ => paths.iter().map(|path| path.child(Segment::field(field))).collect(),
    })
}

fn items_at<'a>(path: &FieldPath, body: &'a Value) -> &'a [Value] {
    path.get(body).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn check(object: &Object, list: &FieldPath, errors: &mut Vec<Diagnostic>) {
    let Some(Segment::Field(name)) = list.segments().last() else { return };
    let mut first_with_key = HashMap::new();
    for (index, item) in items_at(list, &object.body).iter().enumerate() {
        let Some(fields) = kinds::list_keys(name).iter().find(|fields| !item[fields[0]].is_null()) else { continue };
        let key: Vec<(String, Value)> =
            fields.iter().map(|field| (field.to_string(), kinds::key_value(item, field))).collect();
        let first = *first_with_key.entry(key.clone()).or_insert(index);
        if first == index {
            continue;
        }
        let is_sensitive = fields.iter().any(|field| {
            let path = list.child(Segment::Any).child(Segment::field(field));
            object.sensitive.iter().any(|sensitive| sensitive.overlaps(&path))
        });
        let shared = if is_sensitive {
            fields.join(" and ")
        } else {
            format!("key {}", FieldPath::default().child(Segment::Key(key)))
        };
        let error = Diagnostic::new(format!("items {first} and {index} of `{list}` have the same {shared}"));
        errors.push(error.help("remove or change one: the server cannot merge this list otherwise"));
    }
}
