//! The address of a field inside an object, such as `spec.containers[name=web].image`.

mod syntax;

use serde_json::{Map, Value};

pub use syntax::PathError;

/// The address of a field. It prints and parses as `spec.containers[name=web].image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    /// `.name`, or `["odd.name"]`
    Field(String),
    /// `[port=80,protocol=TCP]`: the item of a keyed list. The keys are sorted.
    Key(Vec<(String, Value)>),
    /// `[=value]`: the member of a list that is a set.
    Member(Value),
    /// `[0]`
    Index(usize),
    /// `[*]`: every item or key. Only in patterns.
    Any,
}

impl Step {
    pub(crate) fn field(name: &str) -> Self {
        Self::Field(name.into())
    }

    /// Where in `list` this step leads. A manifest may leave out key fields that the server defaults.
    pub(crate) fn position(&self, list: &[Value]) -> Option<usize> {
        match self {
            Self::Key(keys) => {
                let exact = |item: &Value| keys.iter().all(|(key, value)| item[key] == *value);
                let defaulted = |item: &Value| {
                    keys.iter().any(|(key, value)| item[key] == *value)
                        && keys.iter().all(|(key, value)| {
                            item[key] == *value || (item[key].is_null() && (key != "protocol" || value == "TCP"))
                        })
                };
                list.iter().position(exact).or_else(|| list.iter().position(defaulted))
            }
            Self::Member(value) => list.iter().position(|item| item == value),
            Self::Index(index) => (*index < list.len()).then_some(*index),
            Self::Field(_) | Self::Any => None,
        }
    }

    pub(crate) fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match (self, parent) {
            (Self::Field(name), _) => parent.get(name),
            (_, Value::Array(list)) => list.get(self.position(list)?),
            _ => None,
        }
    }

    fn get_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match (self, parent) {
            (Self::Field(name), parent) => parent.get_mut(name),
            (_, Value::Array(list)) => self.position(list).and_then(|index| list.get_mut(index)),
            _ => None,
        }
    }

    /// Whether both steps could lead to the same place. An index could be any item.
    fn may_equal(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) => true,
            (Self::Key(ours), Self::Key(theirs)) => {
                ours.iter().all(|(key, value)| theirs.iter().all(|(k, v)| k != key || v == value))
            }
            (Self::Index(_), Self::Key(_) | Self::Member(_)) | (Self::Key(_) | Self::Member(_), Self::Index(_)) => true,
            _ => self == other,
        }
    }
}

impl FieldPath {
    /// A path of plain field names.
    pub(crate) fn of(fields: &[&str]) -> Self {
        Self(fields.iter().copied().map(Step::field).collect())
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.0
    }

    pub(crate) fn push(&mut self, step: Step) {
        self.0.push(step);
    }

    pub(crate) fn pop(&mut self) -> Option<Step> {
        self.0.pop()
    }

    pub(crate) fn child(&self, step: Step) -> Self {
        let mut child = self.clone();
        child.push(step);
        child
    }

    /// The first `length` steps.
    pub(crate) fn prefix(&self, length: usize) -> Self {
        Self(self.0.iter().take(length).cloned().collect())
    }

    pub(crate) fn parent(&self) -> Self {
        self.prefix(self.0.len().saturating_sub(1))
    }

    /// The steps that lead here from `ancestor`.
    pub(crate) fn below(&self, ancestor: &Self) -> Self {
        Self(self.0.iter().skip(ancestor.0.len()).cloned().collect())
    }

    /// Whether this is one of the fields that identify its list item.
    pub(crate) fn is_item_key(&self) -> bool {
        matches!(&self.0[..], [.., Step::Key(keys), Step::Field(name)] if keys.iter().any(|(key, _)| key == name))
    }

    pub(crate) fn ends_with_field(&self, name: &str) -> bool {
        matches!(self.0.last(), Some(Step::Field(last)) if last == name)
    }

    /// Whether `other` is this field or lies inside it.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.0.len() <= other.0.len() && self.overlaps(other)
    }

    /// Whether either path covers the other.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(ours, theirs)| ours.may_equal(theirs))
    }

    pub(crate) fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step.get(value))
    }

    pub(crate) fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, step| step.get_mut(value))
    }

    pub(crate) fn remove(&self, root: &mut Value) -> Option<Value> {
        match (self.0.last()?, self.parent().get_mut(root)?) {
            (Step::Field(name), Value::Object(map)) => map.shift_remove(name),
            (step, Value::Array(list)) => step.position(list).map(|index| list.remove(index)),
            _ => None,
        }
    }

    /// Puts `value` there, making the maps and keyed items on the way. Does nothing where the shapes disagree.
    pub(crate) fn set(&self, root: &mut Value, value: Value) {
        if let Some(slot) = self.0.iter().try_fold(root, make_room) {
            *slot = value;
        }
    }
}

fn make_room<'a>(parent: &'a mut Value, step: &Step) -> Option<&'a mut Value> {
    if parent.is_null() {
        *parent = if matches!(step, Step::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
    }
    match (step, parent) {
        (Step::Field(name), Value::Object(map)) => Some(map.entry(name).or_insert(Value::Null)),
        (_, Value::Array(list)) => {
            if let Some(index) = step.position(list) {
                return list.get_mut(index);
            }
            list.push(match step {
                Step::Key(keys) => keys.iter().cloned().collect(),
                Step::Member(value) => value.clone(),
                Step::Index(index) if *index == list.len() => Value::Null,
                _ => return None,
            });
            list.last_mut()
        }
        _ => None,
    }
}
