//! A walker for the paths that keelson prints. It shares no code with the engine, whose work it judges.

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Field(String),
    Index(usize),
    Item(Vec<(String, Value)>),
}

#[derive(Clone, Debug)]
pub(super) struct Path(Vec<Step>);

impl Step {
    fn bracketed(text: &str) -> Self {
        let pair = |pair: &str| {
            let (key, value) = pair.split_once('=').expect(text);
            (key.to_owned(), serde_json::from_str(value).unwrap_or_else(|_| json!(value)))
        };
        match serde_json::from_str(text) {
            Ok(Value::String(name)) => Self::Field(name),
            Ok(Value::Number(_)) => Self::Index(text.parse().unwrap()),
            _ => Self::Item(text.split(',').map(pair).collect()),
        }
    }

    fn position(&self, list: &Value) -> Option<usize> {
        let items = list.as_array()?;
        match self {
            Self::Field(_) => None,
            Self::Index(index) => (*index < items.len()).then_some(*index),
            Self::Item(keys) => items.iter().position(|item| keys.iter().all(|(key, value)| item[key] == *value)),
        }
    }

    fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => parent.get(name),
            _ => parent.get(self.position(parent)?),
        }
    }

    fn get_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Field(name) => parent.get_mut(name),
            _ => parent.get_mut(self.position(parent)?),
        }
    }
}

impl Path {
    pub(super) fn parse(mut text: &str) -> Self {
        let mut steps = Vec::new();
        while !text.is_empty() {
            let (step, rest) = match text.strip_prefix('[') {
                Some(rest) => rest.split_once(']').map(|(inside, rest)| (Step::bracketed(inside), rest)).unwrap(),
                None => {
                    let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
                    (Step::Field(name.into()), rest)
                }
            };
            steps.push(step);
            text = rest.trim_start_matches('.');
        }
        Self(steps)
    }

    /// Whether one of the two leads through the other.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(ours, theirs)| ours == theirs)
    }

    pub(super) fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step.get(value))
    }

    pub(super) fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, step| step.get_mut(value))
    }

    /// Makes whatever is missing on the way. New items go last.
    pub(super) fn set(&self, root: &mut Value, value: Value) {
        let mut place = root;
        for step in &self.0 {
            if step.get(place).is_none() {
                match (step, &mut *place) {
                    (Step::Field(name), map) => map[name] = Value::Null,
                    (Step::Item(keys), Value::Array(items)) => items.push(keys.iter().cloned().collect()),
                    (Step::Item(keys), list) => *list = json!([keys.iter().cloned().collect::<Value>()]),
                    (Step::Index(_), _) => panic!("{self:?} names no item"),
                }
            }
            place = step.get_mut(place).unwrap();
        }
        *place = value;
    }

    pub(super) fn remove(&self, root: &mut Value) {
        let (last, parents) = self.0.split_last().unwrap();
        let Some(parent) = Self(parents.into()).get_mut(root) else { return };
        match (last, last.position(parent), parent) {
            (Step::Field(name), _, Value::Object(map)) => drop(map.remove(name)),
            (_, Some(index), Value::Array(items)) => drop(items.remove(index)),
            _ => {}
        }
    }
}

/// Takes out the maps and lists that hold nothing.
pub(super) fn tidy(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(map) => map.retain(|_, value| {
            tidy(value);
            *value != json!({}) && *value != json!([])
        }),
        _ => {}
    }
}
