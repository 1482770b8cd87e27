//! What sets one instance of a stack apart from another: its namespace and its inputs.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{fields::digest, host::may_hold_credentials, manifest::Object};

/// A longer input is recorded as its digest.
const LONGEST_INPUT: usize = 1024;
const DIGEST_PREFIX: &str = "(sha256 ";
/// Shorter text turns up inside a secret by chance.
const SHORTEST_PART: usize = 4;
/// Each search goes through all of the stack's secrets. An input's further scalars are only compared with whole ones.
const MOST_SEARCHES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Parameters {
    /// `None` in a state of the first release, and in a `Desired` until it is planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) namespace: Option<DefaultNamespace>,
    /// Without any that is, or may be, sensitive.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) inputs: BTreeMap<String, Value>,
}

/// The namespace of the objects that name none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DefaultNamespace {
    pub(crate) name: String,
    /// Neither the user nor the stack file has named it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) from_context: bool,
}

impl DefaultNamespace {
    pub(crate) fn new(named: Option<&str>, of_context: &str) -> Self {
        Self { name: named.unwrap_or(of_context).into(), from_context: named.is_none() }
    }
}

impl Parameters {
    /// `inputs` are those that are not declared sensitive. One that a Secret holds all the same is left out.
    pub(crate) fn of_inputs<'a>(inputs: impl Iterator<Item = (&'a String, &'a Value)>, objects: &[Object]) -> Self {
        let secrets = secret_texts(objects);
        let all = secrets.iter().map(String::as_str).collect::<Vec<_>>().join("\0");
        let is_secret = |(at, text): (usize, &String)| {
            let is_searched = at < MOST_SEARCHES && text.len() >= SHORTEST_PART;
            may_hold_credentials(text) || secrets.contains(text) || (is_searched && all.contains(text.trim()))
        };
        let plain = inputs.filter(|(_, value)| !texts(value).iter().enumerate().any(is_secret));
        Self { namespace: None, inputs: plain.map(|(name, value)| (name.clone(), shortened(value))).collect() }
    }

    /// Leaves out the inputs that turn out to have a sensitive value in them.
    pub(crate) fn withhold(&mut self, is_sensitive: impl Fn(&str) -> bool) {
        self.inputs.retain(|_, value| !texts(value).iter().any(|text| is_sensitive(text)));
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The namespace, if the user or the stack file has named it.
    pub(crate) fn named_namespace(&self) -> Option<&str> {
        self.namespace.as_ref().filter(|it| !it.from_context).map(|it| &*it.name)
    }

    /// The inputs whose values are recorded whole.
    pub(crate) fn whole_inputs(&self) -> Value {
        let is_whole = |value: &Value| !value.as_str().is_some_and(|text| text.starts_with(DIGEST_PREFIX));
        self.inputs.iter().filter(|(_, value)| is_whole(value)).map(|(name, it)| (name.clone(), it.clone())).collect()
    }

    /// The inputs whose values are recorded whole, as `--set` would give them.
    pub(crate) fn assignments(&self) -> impl Iterator<Item = (String, String)> {
        self.inputs.iter().filter_map(|(name, value)| match value {
            Value::Null => None,
            Value::String(text) if text.starts_with(DIGEST_PREFIX) => None,
            Value::String(text) => Some((name.clone(), text.clone())),
            other => Some((name.clone(), other.to_string())),
        })
    }
}

fn shortened(value: &Value) -> Value {
    match value.to_string().len() > LONGEST_INPUT {
        true => format!("{DIGEST_PREFIX}{})", &digest(value)[..16]).into(),
        false => value.clone(),
    }
}

/// The strings and numbers in a value.
fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(map) => map.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// What the Secrets hold, as it is written and decoded.
fn secret_texts(objects: &[Object]) -> HashSet<String> {
    let written = objects.iter().filter(|object| object.id.is_secret()).flat_map(|secret| texts(&secret.body["data"]));
    let decoded = |text: &String| BASE64_STANDARD.decode(text).ok().map(|it| String::from_utf8_lossy(&it).into_owned());
    written.flat_map(|text| decoded(&text).into_iter().chain([text])).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::Origin;

    #[test]
    fn an_input_that_may_be_a_secret_is_not_recorded() {
        let data = json!({"dsn": BASE64_STANDARD.encode("user:hunter2@db"), "pin": BASE64_STANDARD.encode("12")});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": data});
        let objects = [Object::new(secret, Origin::new("test", 0))];
        for (value, expected) in [
            (json!("blue"), Some(json!("blue"))),
            (json!("db"), Some(json!("db"))),
            (json!(null), Some(json!(null))),
            (json!("hunter2"), None),
            (json!({"users": ["hunter2"]}), None),
            (json!(12), None),
            (data["dsn"].clone(), None),
            (json!("https://me:pw@example.test"), None),
        ] {
            let recorded = Parameters::of_inputs([(&"x".to_owned(), &value)].into_iter(), &objects);
            assert_eq!(recorded.inputs.get("x"), expected.as_ref(), "{value}");
        }
    }

    #[test]
    fn a_long_input_can_be_compared_but_not_used_again() {
        let of = |text: String| Parameters::of_inputs([(&"x".to_owned(), &text.into())].into_iter(), &[]);
        assert_ne!(of("a".repeat(2000)), of("b".repeat(2000)));
        assert_eq!([2000, 20].map(|length| of("a".repeat(length)).assignments().count()), [0, 1]);
    }
}
