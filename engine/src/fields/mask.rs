//! Keeping sensitive values out of whatever is shown or stored.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::manifest::{FieldPath, Object, ObjectId, Step};

pub(crate) const MASKED: &str = "(sensitive)";

/// kubectl keeps a copy of the whole manifest here, secrets and all.
pub(super) fn last_applied() -> FieldPath {
    FieldPath::of(&["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"])
}

/// The sensitive fields of one object, in any of its forms.
#[derive(Clone)]
pub(crate) struct Mask(Vec<FieldPath>);

impl Mask {
    pub(crate) fn new(id: &ObjectId, sensitive: impl IntoIterator<Item = FieldPath>) -> Self {
        let mut paths = vec![last_applied()];
        // kapp keeps such a copy too.
        paths.extend(
            ["original", "original-diff"]
                .map(|name| FieldPath::of(&["metadata", "annotations", &format!("kapp.k14s.io/{name}")])),
        );
        if id.is_secret() {
            paths.extend(["data", "stringData"].map(|field| FieldPath::of(&[field]).child(Step::Any)));
        }
        paths.extend(sensitive);
        Self(paths)
    }

    pub(crate) fn of(object: &Object) -> Self {
        Self::new(&object.id, object.sensitive.iter().cloned())
    }

    /// Whether the field is sensitive or holds something that is.
    pub(crate) fn touches(&self, path: &FieldPath) -> bool {
        self.0.iter().any(|sensitive| sensitive.overlaps(path))
    }

    /// `value`, which stands at `path`, as it may be shown.
    pub(crate) fn at(&self, path: &FieldPath, mut value: Value) -> Value {
        for sensitive in self.0.iter().filter(|sensitive| sensitive.overlaps(path)) {
            let below = sensitive.steps().get(path.steps().len()..).unwrap_or_default();
            visit(&mut value, below, &mut |found| *found = MASKED.into());
        }
        value
    }

    pub(crate) fn whole(&self, object: Value) -> Value {
        self.at(&FieldPath::default(), object)
    }
}

/// An index stands for every item, since items move.
fn visit(value: &mut Value, steps: &[Step], act: &mut impl FnMut(&mut Value)) {
    let Some((step, rest)) = steps.split_first() else { return act(value) };
    match (step, value) {
        (Step::Field(name), Value::Object(map)) => {
            map.get_mut(name).into_iter().for_each(|child| visit(child, rest, act))
        }
        (Step::Any, Value::Object(map)) => map.values_mut().for_each(|child| visit(child, rest, act)),
        (Step::Any | Step::Index(_), Value::Array(items)) => items.iter_mut().for_each(|item| visit(item, rest, act)),
        (_, Value::Array(items)) => (items.iter_mut())
            .filter(|item| step.position(std::slice::from_ref(item)).is_some())
            .for_each(|item| visit(item, rest, act)),
        _ => {}
    }
}

/// Takes known sensitive values out of text that a server wrote.
#[derive(Clone, Default)]
pub(crate) struct Scrubber(Vec<String>);

/// A shorter value is replaced only as a word of its own, or every message would be riddled.
const DISTINCTIVE_LENGTH: usize = 6;

impl Scrubber {
    pub(crate) fn of(objects: &[Object]) -> Self {
        let mut scrubber = Self::default();
        for object in objects {
            object.sensitive.iter().filter_map(|path| path.get(&object.body)).for_each(|value| scrubber.learn(value));
        }
        scrubber.sorted()
    }

    /// Also knows the values that `live` has in its sensitive fields.
    pub(crate) fn and(&self, mask: &Mask, live: &Value) -> Self {
        let (mut scrubber, mut live) = (self.clone(), live.clone());
        for path in &mask.0 {
            visit(&mut live, path.steps(), &mut |value| scrubber.learn(value));
        }
        scrubber.sorted()
    }

    fn learn(&mut self, value: &Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Number(number) => self.0.push(number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.learn(item)),
            Value::Object(map) => map.values().for_each(|value| self.learn(value)),
            Value::String(text) => {
                let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                for text in [text].into_iter().chain(&decoded) {
                    let quoted = Value::from(text.as_str()).to_string();
                    let escaped = &quoted[1..quoted.len() - 1];
                    let html_safe = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
                    self.0.extend([text.clone(), escaped.into(), html_safe, BASE64_STANDARD.encode(text)]);
                    self.0.extend(
                        text.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE_LENGTH).map(Into::into),
                    );
                }
            }
        }
    }

    /// Longest first, so that no value is cut up by one that it contains.
    fn sorted(mut self) -> Self {
        self.0.retain(|value| !value.trim().is_empty());
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        self.0.dedup();
        self
    }

    pub(crate) fn clean(&self, text: impl ToString) -> String {
        self.0.iter().fold(text.to_string(), |text, value| match value.len() >= DISTINCTIVE_LENGTH {
            true => text.replace(value, MASKED),
            false => replace_word(&text, value),
        })
    }
}

fn replace_word(text: &str, word: &str) -> String {
    let mut clean = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            clean.extend([&text[copied..start], MASKED]);
            copied = end;
        }
    }
    clean + &text[copied..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sensitive_field_is_masked_inside_whatever_holds_it() {
        let mask = Mask::new(&ObjectId::new("", "Pod", "a", "b"), ["env[name=PIN].value".parse().unwrap()]);
        let env = json!([{"name": "PIN", "value": "1234"}, {"name": "MODE", "value": "fast"}]);
        let masked = mask.at(&FieldPath::of(&["env"]), env);
        assert_eq!(masked, json!([{"name": "PIN", "value": MASKED}, {"name": "MODE", "value": "fast"}]));
    }

    #[test]
    fn server_text_loses_secrets_in_every_spelling() {
        let secret =
            json!({"data": {"a": BASE64_STANDARD.encode("say \"hunter2\""), "b": BASE64_STANDARD.encode("is")}});
        let scrubber = Scrubber::default().and(&Mask::new(&ObjectId::new("", "Secret", "a", "b"), []), &secret);
        assert_eq!(
            scrubber.clean(r#"this got "say \"hunter2\"", c2F5ICJodW50ZXIyIg== and "is""#),
            r#"this got "(sensitive)", (sensitive) and "(sensitive)""#
        );
    }
}
