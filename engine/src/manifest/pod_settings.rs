//! What a stack's settings have done to the pods of a custom resource. Keelson 0.1.0 passed over those, and an upgrade
//! changes no object, so it must be possible to take them out again.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FieldPath, Object, Segment};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PodSettings {
    /// The body has whatever it gets.
    #[default]
    Given,
    /// The same, with each field that would differ without them, and its value then.
    #[serde(skip)]
    Removable(Vec<(FieldPath, Option<Value>)>),
    /// They have been taken out of the object that had this digest.
    Withheld(String),
}

impl PodSettings {
    pub(crate) fn between(with: &Value, without: &Value) -> Self {
        let mut found = Vec::new();
        differences(Some(with), Some(without), FieldPath::default(), &mut found);
        if found.is_empty() { Self::Given } else { Self::Removable(found) }
    }

    pub(crate) fn are_given(&self) -> bool {
        !matches!(self, Self::Withheld(_))
    }
}

impl Object {
    /// `None` if they make no difference.
    pub(crate) fn without_pod_settings(&self) -> Option<Self> {
        let PodSettings::Removable(fields) = &self.pod_settings else { return None };
        let mut object = Self { pod_settings: PodSettings::Given, ..self.clone() };
        for (path, value) in fields {
            match value {
                Some(value) => path.set(&mut object.body, value.clone()),
                None => drop(path.remove(&mut object.body)),
            }
        }
        Some(object)
    }
}

fn differences(
    with: Option<&Value>,
    without: Option<&Value>,
    path: FieldPath,
    found: &mut Vec<(FieldPath, Option<Value>)>,
) {
    match (with, without) {
        _ if with == without => {}
        (Some(Value::Object(with)), Some(Value::Object(without))) => {
            for key in with.keys().chain(without.keys().filter(|key| !with.contains_key(*key))) {
                differences(with.get(key), without.get(key), path.join(&[key]), found);
            }
        }
        (Some(Value::Array(with)), Some(Value::Array(without))) if with.len() == without.len() => {
            for (index, (with, without)) in with.iter().zip(without).enumerate() {
                differences(Some(with), Some(without), path.child(Segment::Index(index)), found);
            }
        }
        _ => found.push((path, without.cloned())),
    }
}
