//! Reading untyped objects without panics: whatever is missing or has another type reads as empty.

use serde_json::{Map, Value};

const FEW_KEYS: usize = 16;

/// Accessors that take a dotted path of plain field names, such as `spec.template.spec`.
pub(crate) trait Json {
    /// The value there, or null.
    fn at(&self, dotted: &str) -> &Value;

    /// The map there, if there is one.
    fn map_mut(&mut self, dotted: &str) -> Option<&mut Map<String, Value>>;

    /// The string there, or `""`.
    fn text(&self, dotted: &str) -> &str {
        self.at(dotted).as_str().unwrap_or_default()
    }

    /// The items of the list there, or none.
    fn items(&self, dotted: &str) -> &[Value] {
        self.at(dotted).as_array().map_or(&[], Vec::as_slice)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.at("metadata.annotations")[key].as_str()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.at("metadata.labels")[key].as_str()
    }

    fn uid(&self) -> &str {
        self.text("metadata.uid")
    }

    fn resource_version(&self) -> &str {
        self.text("metadata.resourceVersion")
    }

    fn is_terminating(&self) -> bool {
        !self.at("metadata.deletionTimestamp").is_null()
    }
}

/// Visits each string and number, with the name of the field that it is in.
pub(crate) fn scalars(field: &str, value: &Value, visit: &mut impl FnMut(&str, &Value)) {
    match value {
        Value::Object(map) => map.iter().for_each(|(field, value)| scalars(field, value, visit)),
        Value::Array(items) => items.iter().for_each(|item| scalars(field, item, visit)),
        Value::String(_) | Value::Number(_) => visit(field, value),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Merges maps key by key, and replaces anything else whole. A null removes its key from an earlier map.
pub(crate) fn merge_maps(earlier: &mut Value, later: Value, is_map: fn(&Value) -> bool) {
    let are_maps = is_map(earlier) && is_map(&later);
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) if are_maps => {
            for (key, value) in later {
                match value {
                    Value::Null => drop(earlier.shift_remove(&key)),
                    value => merge_maps(earlier.entry(key).or_insert(Value::Null), value, is_map),
                }
            }
        }
        (earlier, later) => *earlier = later,
    }
}

impl Json for Value {
    fn at(&self, dotted: &str) -> &Value {
        dotted.split('.').fold(self, |value, field| match value {
            // Comparing a few keys is quicker than hashing one.
            Value::Object(map) if map.len() <= FEW_KEYS => {
                map.iter().find(|(key, _)| *key == field).map_or(&Value::Null, |(_, child)| child)
            }
            _ => &value[field],
        })
    }

    fn map_mut(&mut self, dotted: &str) -> Option<&mut Map<String, Value>> {
        dotted.split('.').try_fold(self, |value, field| value.get_mut(field))?.as_object_mut()
    }
}
