//! Masking the fields of one object by value: what a webhook, a controller or a person has copied, and list keys.

use std::{
    borrow::Cow,
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use serde_json::Value;

use super::{Evidence, Scrubber, Sighting};
use crate::{
    fields::{MASKED, Mask, Owned},
    manifest::{FieldPath, Object, ObjectId, Segment, scalars},
};

fn text_of(scalar: &Value) -> Cow<'_, str> {
    scalar.as_str().map_or_else(|| scalar.to_string().into(), Into::into)
}

/// Scalars, each with the names of the fields that it is in. A password `main` is not given away by the container of
/// that name, but it would be by `value: main`.
#[derive(Default)]
pub(in crate::fields) struct Scalars(HashMap<String, HashSet<String>>);

impl Scalars {
    /// Those that a manifest declares and that are not sensitive.
    pub(in crate::fields) fn open_in(manifest: Option<&Object>) -> Self {
        let mut open = Self::default();
        manifest.into_iter().for_each(|it| open.add("", &Mask::of(it).whole(it.body.clone())));
        open
    }

    pub(in crate::fields) fn add(&mut self, field: &str, value: &Value) {
        scalars(field, value, &mut |field, it| {
            drop(self.0.entry(text_of(it).into()).or_default().replace(field.into()))
        });
    }

    pub(in crate::fields) fn has(&self, field: &str, scalar: &Value) -> bool {
        self.0.get(&*text_of(scalar)).is_some_and(|fields| fields.contains(field))
    }
}

/// What the files and the state show of an object anyway.
struct Open {
    declared: Scalars,
    recorded: Scalars,
    /// The spellings that occur in what is declared, such as `postgres` in an image.
    spellings: HashSet<usize>,
}

/// A value that holds a secret is masked whole, as it would be in a sensitive field.
pub(crate) struct Gate<'a> {
    scrubber: &'a Scrubber,
    id: &'a ObjectId,
    manifest: Option<&'a Object>,
    purpose: Purpose<'a>,
    /// Few objects need it.
    open: OnceCell<Open>,
}

#[derive(Clone, Copy)]
enum Purpose<'a> {
    /// With what the last apply recorded.
    Showing(Option<&'a Owned>),
    /// What was just applied is known to be sensitive or not, so no suspicion counts.
    Recording,
}

impl<'a> Gate<'a> {
    pub(crate) fn for_showing(
        scrubber: &'a Scrubber,
        id: &'a ObjectId,
        manifest: Option<&'a Object>,
        owned: Option<&'a Owned>,
    ) -> Self {
        Self { scrubber, id, manifest, purpose: Purpose::Showing(owned), open: OnceCell::new() }
    }

    pub(crate) fn for_recording(scrubber: &'a Scrubber, manifest: &'a Object) -> Self {
        Self { purpose: Purpose::Recording, ..Self::for_showing(scrubber, &manifest.id, Some(manifest), None) }
    }

    /// Masks a field's path and its values from two times. Returns whether it has masked anything.
    pub(crate) fn field(&self, path: &mut FieldPath, mut values: [&mut Option<Value>; 2]) -> bool {
        let name = path.last_field().to_owned();
        let mut has_masked = false;
        for value in values.iter_mut().flat_map(|value| value.as_mut()) {
            has_masked |= self.value(&name, value);
        }
        // Where the copy of a new secret is, there was the copy of an old one that nothing else may hold any more.
        if let [Some(before), Some(after)] = values
            && has_masked
            && *after == MASKED
            && !self.open().declared.has(&name, before)
            && !self.open().recorded.has(&name, before)
        {
            *before = MASKED.into();
        }
        let masked = self.path(path, |field, segment| match segment {
            Segment::Key(keys) => {
                let shown = |(key, value): &(String, Value)| match self.holds_secret(key, value) {
                    true => (key.clone(), MASKED.into()),
                    false => (key.clone(), value.clone()),
                };
                Segment::Key(keys.iter().map(shown).collect())
            }
            Segment::Member(value) if self.holds_secret(field, value) => Segment::Member(MASKED.into()),
            _ => Segment::field(MASKED),
        });
        masked.map(|masked| *path = masked).is_some() || has_masked
    }

    pub(in crate::fields) fn repeated(&self) -> &[FieldPath] {
        self.manifest.map_or(&[], |manifest| &manifest.repeated)
    }

    /// `path` with `*` for each step that holds a secret, if any does.
    pub(in crate::fields) fn pattern(&self, path: &FieldPath) -> Option<FieldPath> {
        self.path(path, |_, _| Segment::Any)
    }

    fn path(&self, path: &FieldPath, mask: impl Fn(&str, &Segment) -> Segment) -> Option<FieldPath> {
        let (mut masked, mut has_masked) = (FieldPath::default(), false);
        for segment in path.segments() {
            let is_secret = match segment {
                Segment::Field(name) => self.is_secret_key(name),
                Segment::Key(keys) => keys.iter().any(|(key, value)| self.holds_secret(key, value)),
                Segment::Member(value) => self.holds_secret(masked.last_field(), value),
                Segment::Index(_) | Segment::Any => false,
            };
            has_masked |= is_secret;
            masked.push(if is_secret { mask(masked.last_field(), segment) } else { segment.clone() });
        }
        has_masked.then_some(masked)
    }

    /// Masks `value`, which is in the field called `field`. Returns whether it has masked anything.
    pub(crate) fn value(&self, field: &str, value: &mut Value) -> bool {
        match value {
            Value::Object(map) => {
                let size = map.len();
                map.retain(|key, _| !self.is_secret_key(key));
                let had_secret_key = map.len() < size;
                map.extend(had_secret_key.then(|| (MASKED.into(), MASKED.into())));
                map.iter_mut().fold(had_secret_key, |any, (field, value)| any | self.value(field, value))
            }
            Value::Array(items) => items.iter_mut().fold(false, |any, item| any | self.value(field, item)),
            _ => self.holds_secret(field, value).then(|| *value = MASKED.into()).is_some(),
        }
    }

    /// For one of keelson's own sentences about the object.
    pub(crate) fn text(&self, text: &mut String) {
        self.scrubber.clean_own(Some(self.id), text);
    }

    pub(in crate::fields) fn holds_secret(&self, field: &str, value: &Value) -> bool {
        let mut holds = false;
        scalars(field, value, &mut |field, scalar| holds = holds || self.is_secret(field, scalar));
        holds
    }

    fn is_secret(&self, field: &str, scalar: &Value) -> bool {
        let text = text_of(scalar);
        let gives_away = |Sighting { place, spelling, evidence }: &Sighting| {
            let Open { declared, recorded, spellings } = self.open();
            match (evidence, self.purpose) {
                _ if declared.has(field, scalar) => false,
                (Evidence::Unmistakable, _) => true,
                _ if recorded.has(field, scalar) => false,
                (Evidence::Suspected, Purpose::Recording) => false,
                (Evidence::Held | Evidence::Suspected, _) if place.len() == text.len() => true,
                _ => !spellings.contains(spelling),
            }
        };
        self.scrubber.search_about(self.id, &text).iter().any(gives_away)
    }

    fn is_secret_key(&self, key: &str) -> bool {
        let gives_away =
            |it: &Sighting| it.evidence == Evidence::Unmistakable && !self.open().spellings.contains(&it.spelling);
        self.scrubber.search(key, &|_| None).iter().any(gives_away)
    }

    fn open(&self) -> &Open {
        self.open.get_or_init(|| {
            let declared = Scalars::open_in(self.manifest);
            let texts = declared.0.iter().flat_map(|(text, fields)| [text].into_iter().chain(fields));
            let found = texts.flat_map(|text| self.scrubber.dictionary.find(text.as_bytes()));
            let spellings = found.map(|(_, spelling)| spelling).collect();
            let recorded = match self.purpose {
                Purpose::Showing(Some(owned)) => owned.scalars(),
                _ => Scalars::default(),
            };
            Open { declared, recorded, spellings }
        })
    }
}
