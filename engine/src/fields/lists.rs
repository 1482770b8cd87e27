//! How the items of a list are told apart.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Owners;
use crate::manifest::{FieldPath, ObjectId, Step, kinds};

enum Keying {
    Keys(Vec<String>),
    Set,
}

/// The keys of one object's lists. `managedFields` reveals them for any kind, so no schema has to be read.
pub(crate) struct Lists {
    revealed: HashMap<Vec<String>, Keying>,
    pub(super) built_in: bool,
}

/// The field names of a path, which are the same for every item of every list on the way.
fn names(steps: &[Step]) -> Vec<String> {
    steps.iter().filter_map(|step| if let Step::Field(name) = step { Some(name.clone()) } else { None }).collect()
}

impl Lists {
    pub(crate) fn new<'a>(id: &ObjectId, owners: impl IntoIterator<Item = &'a Owners>) -> Self {
        let mut revealed = HashMap::new();
        for leaf in owners.into_iter().flat_map(Owners::all).flat_map(|owner| &owner.leaves) {
            for (depth, step) in leaf.steps().iter().enumerate() {
                let keying = match step {
                    Step::Key(keys) => Keying::Keys(keys.iter().map(|(key, _)| key.clone()).collect()),
                    Step::Member(_) => Keying::Set,
                    _ => continue,
                };
                revealed.entry(names(&leaf.steps()[..depth])).or_insert(keying);
            }
        }
        Self { revealed, built_in: !kinds::is_custom(id) }
    }

    /// A step for each item, if the server merges this list item by item.
    pub(crate) fn merged_steps(&self, path: &FieldPath, items: &[Value]) -> Option<Vec<Step>> {
        match self.revealed.get(&names(path.steps()))? {
            Keying::Keys(keys) => keyed_by(keys, items),
            Keying::Set => distinct(items.iter().cloned().map(Step::Member).collect()),
        }
    }

    /// The same for a manifest's items, which may leave out keys that the server defaults. `live` shows those.
    pub(crate) fn declared_steps(&self, path: &FieldPath, declared: &[Value], live: &[Value]) -> Option<Vec<Step>> {
        self.merged_steps(path, declared).or_else(|| {
            let Keying::Keys(keys) = self.revealed.get(&names(path.steps()))? else { return None };
            let given = |item: &Value| {
                Step::Key(keys.iter().filter_map(|key| Some((key.clone(), item.get(key)?.clone()))).collect())
            };
            let partial: Vec<_> = declared.iter().map(given).collect();
            let stored = keyed_by(keys, live)?;
            let complete = |(item, step): (&Value, &Step)| {
                let fits = |it: &&Step| !partial.contains(it) && it.position(std::slice::from_ref(item)).is_some();
                stored.iter().find(|it| *it == step).or_else(|| stored.iter().find(fits)).unwrap_or(step).clone()
            };
            distinct(declared.iter().zip(&partial).map(complete).collect())
        })
    }

    /// A step for each item, if anything identifies them: then a change reads better than it does by index.
    pub(crate) fn steps(&self, path: &FieldPath, items: &[Value]) -> Option<Vec<Step>> {
        let conventional = || match path.steps().last() {
            Some(Step::Field(list)) if self.built_in => {
                kinds::list_keys(list).iter().find_map(|keys| keyed_by(keys, items))
            }
            _ => None,
        };
        self.merged_steps(path, items).or_else(conventional).or_else(|| keyed_by(&["name"], items))
    }
}

fn keyed_by(keys: &[impl AsRef<str>], items: &[Value]) -> Option<Vec<Step>> {
    let step = |item: &Value| {
        let mut found = Vec::new();
        for key in keys.iter().map(AsRef::as_ref) {
            match &item[key] {
                Value::Null if key == "protocol" => found.push((key.to_owned(), "TCP".into())),
                Value::Null | Value::Array(_) | Value::Object(_) => return None,
                value => found.push((key.to_owned(), value.clone())),
            }
        }
        Some(Step::Key(found))
    };
    distinct(items.iter().map(step).collect::<Option<_>>()?)
}

fn distinct(steps: Vec<Step>) -> Option<Vec<Step>> {
    (steps.iter().collect::<HashSet<_>>().len() == steps.len()).then_some(steps)
}

/// How an item is named when the order of a list is shown or stored.
pub(super) fn label(step: &Step) -> Value {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    match step {
        Step::Key(keys) => keys.iter().map(|(_, value)| plain(value)).collect::<Vec<_>>().join("/").into(),
        Step::Member(value) => value.clone(),
        _ => Value::Null,
    }
}
