//! The address of a field inside an object, such as `spec.containers[name=web].image`.

mod syntax;

use serde_json::{Map, Value};

pub use syntax::PathError;

/// The address of a field. It prints and parses as `spec.containers[name=web].image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Segment {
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

impl Segment {
    pub(crate) fn field(name: &str) -> Self {
        Self::Field(name.into())
    }

    /// That of a field, as opposed to a list item.
    pub(crate) fn name(&self) -> Option<&str> {
        if let Self::Field(name) = self { Some(name) } else { None }
    }

    /// Where in `list` this segment leads. A manifest may leave out key fields that the server defaults.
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

    /// Whether both segments could address the same value. An index is taken to match any item.
    pub(crate) fn may_equal(&self, other: &Self) -> bool {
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
    /// The names of the fields on the way, without the items of lists.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(Segment::name)
    }

    /// A path of plain field names.
    pub(crate) fn of(fields: &[&str]) -> Self {
        Self(fields.iter().copied().map(Segment::field).collect())
    }

    pub(crate) fn segments(&self) -> &[Segment] {
        &self.0
    }

    pub(crate) fn push(&mut self, segment: Segment) {
        self.0.push(segment);
    }

    pub(crate) fn pop(&mut self) -> Option<Segment> {
        self.0.pop()
    }

    pub(crate) fn child(&self, segment: Segment) -> Self {
        let mut child = self.clone();
        child.push(segment);
        child
    }

    /// This path, followed by plain field names.
    pub(crate) fn join(&self, fields: &[&str]) -> Self {
        Self(self.0.iter().cloned().chain(fields.iter().copied().map(Segment::field)).collect())
    }

    /// The first `length` segments.
    pub(crate) fn prefix(&self, length: usize) -> Self {
        Self(self.0.iter().take(length).cloned().collect())
    }

    pub(crate) fn parent(&self) -> Self {
        self.prefix(self.0.len().saturating_sub(1))
    }

    /// The segments that lead here from `ancestor`.
    pub(crate) fn below(&self, ancestor: &Self) -> Self {
        Self(self.0.iter().skip(ancestor.0.len()).cloned().collect())
    }

    /// Whether it goes by an item's position, which may be another in another form of the object.
    pub(crate) fn has_index(&self) -> bool {
        self.0.iter().any(|segment| matches!(segment, Segment::Index(_)))
    }

    /// Whether this is one of the fields that identify its list item.
    pub(crate) fn is_item_key(&self) -> bool {
        matches!(&self.0[..], [.., Segment::Key(keys), Segment::Field(name)] if keys.iter().any(|(key, _)| key == name))
    }

    /// The name of the field, or of the list that it is an item of.
    pub(crate) fn last_field(&self) -> &str {
        self.0
            .iter()
            .rev()
            .find_map(|it| if let Segment::Field(name) = it { Some(&**name) } else { None })
            .unwrap_or("")
    }

    pub(crate) fn ends_with_field(&self, name: &str) -> bool {
        matches!(self.0.last(), Some(Segment::Field(last)) if last == name)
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
        self.0.iter().try_fold(root, |value, segment| segment.get(value))
    }

    pub(crate) fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, segment| segment.get_mut(value))
    }

    pub(crate) fn remove(&self, root: &mut Value) -> Option<Value> {
        match (self.0.last()?, self.parent().get_mut(root)?) {
            (Segment::Field(name), Value::Object(map)) => map.shift_remove(name),
            (segment, Value::Array(list)) => segment.position(list).map(|index| list.remove(index)),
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

fn make_room<'a>(parent: &'a mut Value, segment: &Segment) -> Option<&'a mut Value> {
    if parent.is_null() {
        *parent = if matches!(segment, Segment::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
    }
    match (segment, parent) {
        (Segment::Field(name), Value::Object(map)) => Some(map.entry(name).or_insert(Value::Null)),
        (_, Value::Array(list)) => {
            if let Some(index) = segment.position(list) {
                return list.get_mut(index);
            }
            list.push(match segment {
                Segment::Key(keys) => keys.iter().cloned().collect(),
                Segment::Member(value) => value.clone(),
                Segment::Index(index) if *index == list.len() => Value::Null,
                _ => return None,
            });
            list.last_mut()
        }
        _ => None,
    }
}
