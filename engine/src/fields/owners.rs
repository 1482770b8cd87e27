//! An object's `managedFields`, read into paths.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::manifest::{FieldPath, Json, Step};

/// One entry of `managedFields`.
pub(crate) struct Owner {
    pub(crate) manager: String,
    pub(crate) applies: bool,
    pub(crate) subresource: String,
    pub(crate) api_version: String,
    pub(crate) time: Option<String>,
    /// The fields whose values it owns.
    pub(crate) leaves: Vec<FieldPath>,
    /// The maps and list items whose mere existence it owns.
    pub(super) branches: Vec<FieldPath>,
}

impl Owner {
    fn parse(entry: &Value) -> Self {
        let mut owner = Self {
            manager: entry.text("manager").into(),
            applies: entry.text("operation") == "Apply",
            subresource: entry.text("subresource").into(),
            api_version: entry.text("apiVersion").into(),
            time: entry["time"].as_str().map(Into::into),
            leaves: Vec::new(),
            branches: Vec::new(),
        };
        owner.collect(&entry["fieldsV1"], &mut FieldPath::default());
        owner
    }

    fn collect(&mut self, node: &Value, path: &mut FieldPath) {
        for (key, child) in node.as_object().into_iter().flatten() {
            if key == "." {
                self.branches.push(path.clone());
            } else if let Some(step) = parse_step(key) {
                path.push(step);
                match child.as_object().is_none_or(Map::is_empty) {
                    true => self.leaves.push(path.clone()),
                    false => self.collect(child, path),
                }
                path.pop();
            }
        }
    }

    pub(crate) fn is(&self, manager: &str) -> bool {
        self.manager == manager && self.applies && self.subresource.is_empty()
    }

    pub(crate) fn touches(&self, path: &FieldPath) -> bool {
        self.leaves.iter().any(|leaf| leaf.overlaps(path))
    }

    /// Whether it owns that field or anything inside it.
    pub(crate) fn owns_within(&self, path: &FieldPath) -> bool {
        self.leaves.iter().any(|leaf| path.covers(leaf))
    }
}

pub(crate) struct Owners(Vec<Owner>);

impl Owners {
    pub(crate) fn of(object: &Value) -> Self {
        Self(object.items("metadata.managedFields").iter().map(Owner::parse).collect())
    }

    /// In the order of `managedFields`.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Owner> {
        self.0.iter()
    }

    pub(crate) fn named(&self, manager: &str) -> Option<&Owner> {
        self.all().find(|owner| owner.is(manager))
    }

    pub(crate) fn besides<'a>(&'a self, manager: &'a str) -> impl Iterator<Item = &'a Owner> {
        self.all().filter(move |owner| !owner.is(manager))
    }

    pub(crate) fn leaves_of(&self, manager: &str) -> &[FieldPath] {
        self.named(manager).map_or(&[], |owner| &owner.leaves)
    }

    pub(crate) fn leaf_set_of(&self, manager: &str) -> HashSet<&FieldPath> {
        self.leaves_of(manager).iter().collect()
    }
}

fn parse_step(key: &str) -> Option<Step> {
    match key.split_once(':')? {
        ("f", name) => Some(Step::field(name)),
        ("k", keys) => {
            let mut keys: Vec<_> = serde_json::from_str::<Map<String, Value>>(keys).ok()?.into_iter().collect();
            keys.sort_by(|a, b| a.0.cmp(&b.0));
            Some(Step::Key(keys))
        }
        ("v", member) => serde_json::from_str(member).ok().map(Step::Member),
        ("i", index) => index.parse().ok().map(Step::Index),
        _ => None,
    }
}

/// The `fieldsV1` form of a set of paths.
pub(super) fn to_fields_v1<'a>(paths: impl IntoIterator<Item = &'a FieldPath>) -> Value {
    fn key(step: &Step) -> String {
        match step {
            Step::Field(name) => format!("f:{name}"),
            Step::Key(keys) => format!("k:{}", keys.iter().cloned().collect::<Value>()),
            Step::Member(value) => format!("v:{value}"),
            Step::Index(index) => format!("i:{index}"),
            Step::Any => "f:*".into(),
        }
    }
    // Every member is marked with ".", and the mark is then dropped from those without children.
    fn tidy(node: &mut Value) {
        if let Some(children) = node.as_object_mut() {
            if children.len() == 1 {
                children.shift_remove(".");
            }
            children.values_mut().for_each(tidy);
        }
    }
    let mut tree = Value::Object(Map::new());
    for path in paths {
        path.steps().iter().fold(&mut tree, |node, step| &mut node[key(step)])["."] = Map::new().into();
    }
    tidy(&mut tree);
    tree
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_set_is_written_as_it_was_read() {
        let fields = json!({
            "f:metadata": {"f:finalizers": {".": {}, "v:\"a/b\"": {}}},
            "f:spec": {"f:ports": {"k:{\"port\":53,\"protocol\":\"UDP\"}": {".": {}, "f:name": {}}}, "f:selector": {}},
        });
        let owner = Owner::parse(&json!({"fieldsV1": fields}));
        let leaves: Vec<_> = owner.leaves.iter().map(ToString::to_string).collect();
        assert_eq!(leaves, ["metadata.finalizers[=a/b]", "spec.ports[port=53,protocol=UDP].name", "spec.selector"]);
        assert_eq!(to_fields_v1(owner.leaves.iter().chain(&owner.branches)), fields);
    }
}
