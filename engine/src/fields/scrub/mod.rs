//! Masking by value. A [`Mask`] knows where sensitive values are declared; the [`Scrubber`] finds them wherever else they
//! turn up. Text that leaves the engine passes it, and fields pass its [`Gate`].

mod dictionary;
mod gate;
mod spellings;
#[cfg(test)]
mod tests;
mod unescape;

use std::{
    collections::{HashMap, HashSet},
    fmt,
    ops::Range,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{MASKED, Mask};
use crate::manifest::{Diagnostic, Object, ObjectId, scalars};
use dictionary::Dictionary;
pub(crate) use gate::Gate;
pub(super) use gate::Scalars;
pub(crate) use spellings::is_credential_key;
use spellings::{Reach, SHORTEST_PART, Speller};
pub(super) use spellings::{assigned_credentials, password_in_address};
use unescape::Unescaped;

/// A text of this length is no part of another word by chance.
const LONGER_THAN_WORDS: usize = 14;

/// Every spelling of every sensitive value of a run. Spellings go by their number in the dictionary.
#[derive(Clone, Default)]
pub(crate) struct Scrubber {
    dictionary: Dictionary,
    reach: Vec<Reach>,
    held: HashMap<ObjectId, HashSet<usize>>,
    /// Of inputs and lookups. They may be part of any sensitive field, so every object that has one holds them.
    loose: HashSet<usize>,
    /// Of values that may or may not be sensitive.
    suspected: HashMap<ObjectId, HashSet<usize>>,
    /// Those that are part of a name, which is always shown.
    public: HashSet<usize>,
}

/// Leaves out all that it knows.
impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}

/// An occurrence of a spelling that is taken for the secret.
struct Sighting {
    place: Range<usize>,
    spelling: usize,
    evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// It is not there by chance.
    Unmistakable,
    /// The object in question holds it.
    Held,
    Suspected,
    /// Another object holds it.
    Word,
}

impl Scrubber {
    /// For values that belong to no object in particular.
    pub(crate) fn knowing(values: &Value) -> Self {
        let mut scrubber = Self::default();
        scrubber.loose = scrubber.spell(values, Reach::Everywhere);
        scrubber
    }

    pub(crate) fn learn_manifest(&mut self, object: &Object) {
        if !object.sensitive.is_empty() {
            let mut body = object.body.clone();
            object.repeated.iter().for_each(|path| drop(path.get_mut(&mut body).map(Value::take)));
            self.learn(&object.id, &Mask::of(object), &body, None);
        }
    }

    /// Learns what `object` has in its masked fields. A list may be masked for the sake of one item, so what `manifest`
    /// declares in the open is left out.
    pub(crate) fn learn(&mut self, id: &ObjectId, mask: &Mask, object: &Value, manifest: Option<&Object>) {
        let (open, mut values) = (Scalars::open_in(manifest), Vec::new());
        for (field, value) in mask.values(object) {
            scalars(&field, &value, &mut |field, it| values.extend((!open.has(field, it)).then(|| it.clone())));
        }
        let spellings = self.spell(&values.into(), Reach::Everywhere);
        self.held.entry(id.clone()).or_default().extend(spellings);
    }

    /// For values of which nothing says whether they are sensitive. They are masked in what is shown of that object.
    pub(crate) fn suspect(&mut self, id: &ObjectId, values: &Value) {
        let spellings = self.spell(values, Reach::Holder);
        self.suspected.entry(id.clone()).or_default().extend(spellings);
    }

    /// Says that the object's name is shown anyway. Call it once all values are learnt.
    pub(crate) fn publish(&mut self, id: &ObjectId) {
        for name in [&id.name, &id.namespace] {
            self.public.extend(self.dictionary.find(name.as_bytes()).into_iter().map(|(_, spelling)| spelling));
        }
    }

    fn spell(&mut self, values: &Value, most: Reach) -> HashSet<usize> {
        let mut spellings = HashSet::new();
        let add = &mut |text: &str, reach: Reach| {
            let spelling = self.dictionary.insert(text);
            match self.reach.get_mut(spelling) {
                Some(known) => *known = reach.max(*known),
                None => self.reach.push(reach),
            }
            spellings.insert(spelling);
        };
        Speller { add }.value(values, most);
        spellings
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.reach.is_empty()
    }

    /// Whether `text` has a value that cannot be there by chance.
    pub(crate) fn is_surely_in(&self, text: &str) -> bool {
        self.search(text, &|_| None).iter().any(|it| it.evidence == Evidence::Unmistakable)
    }

    /// Where `text` has such values.
    pub(crate) fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        let found = self.search(text, &|_| None).into_iter().filter(|it| it.evidence == Evidence::Unmistakable);
        found.map(|it| it.place).collect()
    }

    /// Whether `text` has such a value, or a word that is one.
    pub(crate) fn is_in(&self, text: &str) -> bool {
        !self.search(text, &|_| None).is_empty()
    }

    /// For what a server or a program has said about the object `id`. It may start with the object's name.
    pub(crate) fn clean(&self, id: &ObjectId, text: &str) -> String {
        let label = format!("{id}: ");
        let (label, text) = text.split_at(if text.starts_with(&label) { label.len() } else { 0 });
        label.to_owned() + &replace(text, self.search_about(id, text).into_iter().chain(self.cut_short(text)).collect())
    }

    /// Like [`Self::clean`], for text that is about no object in particular.
    pub(crate) fn clean_all(&self, text: &str) -> String {
        let whole = self.search(text, &|spelling| self.loose.contains(&spelling).then_some(Evidence::Held));
        replace(text, whole.into_iter().chain(self.cut_short(text)).collect())
    }

    /// The starts of values that a message quotes up to an ellipsis.
    fn cut_short(&self, text: &str) -> Vec<Sighting> {
        let mut found = Vec::new();
        for (end, _) in text.match_indices("...").chain(text.match_indices('…')) {
            for (length, spelling) in self.dictionary.begun_at_end(&text.as_bytes()[..end], SHORTEST_PART) {
                if self.reach[spelling] > Reach::Holder && !self.public.contains(&spelling) {
                    found.push(Sighting { place: end - length..end, spelling, evidence: Evidence::Word });
                }
            }
        }
        found
    }

    /// For keelson's own sentences, which the reader knows. An ordinary word is masked only where it stands as a value:
    /// in quotes, or as the key of a list item.
    pub(crate) fn clean_own(&self, id: Option<&ObjectId>, text: &mut String) {
        let mut found = id.map_or_else(|| self.search(text, &|_| None), |id| self.search_about(id, text));
        let is_value = |it: &Sighting| it.evidence != Evidence::Word && text[..it.place.start].ends_with(['=', '"']);
        found.retain(|it| it.evidence == Evidence::Unmistakable || is_value(it));
        *text = replace(text, found);
    }

    pub(crate) fn clean_diagnostics<'a>(&self, diagnostics: impl IntoIterator<Item = &'a mut Diagnostic>) {
        for Diagnostic { message, help, .. } in diagnostics {
            [message].into_iter().chain(help).for_each(|text| self.clean_own(None, text));
        }
    }

    /// [`Self::clean_own`] for each string in what `item` is serialized as.
    pub(crate) fn clean_texts<T: Serialize + DeserializeOwned>(&self, item: T) -> T {
        fn walk(scrubber: &Scrubber, value: &mut Value) {
            match value {
                Value::String(text) => scrubber.clean_own(None, text),
                Value::Array(items) => items.iter_mut().for_each(|item| walk(scrubber, item)),
                Value::Object(map) => map.values_mut().for_each(|value| walk(scrubber, value)),
                _ => {}
            }
        }
        let Some(before) = (!self.is_empty()).then(|| serde_json::to_value(&item).ok()).flatten() else { return item };
        let mut after = before.clone();
        walk(self, &mut after);
        // It reads back unless the secret is the name of a variant, which is no secret.
        if after == before { item } else { serde_json::from_value(after).unwrap_or(item) }
    }

    fn search_about(&self, id: &ObjectId, text: &str) -> Vec<Sighting> {
        let (held, suspected) = (self.held.get(id), self.suspected.get(id));
        self.search(text, &|spelling| {
            if held.is_some_and(|held| held.contains(&spelling) || self.loose.contains(&spelling)) {
                return Some(Evidence::Held);
            }
            suspected
                .filter(|it| it.contains(&spelling) && !self.public.contains(&spelling))
                .map(|_| Evidence::Suspected)
        })
    }

    /// `own` says what the object in question has to do with a spelling.
    fn search(&self, text: &str, own: &dyn Fn(usize) -> Option<Evidence>) -> Vec<Sighting> {
        let sightings = |text: &[u8]| -> Vec<Sighting> {
            let judge = |(place, spelling): (Range<usize>, usize)| {
                let reach = if self.public.contains(&spelling) { Reach::Holder } else { self.reach[spelling] };
                let (evidence, shortest_inside_words) = match (reach, own(spelling)) {
                    (Reach::Everywhere, _) => (Evidence::Unmistakable, 0),
                    (_, Some(evidence)) => (evidence, SHORTEST_PART),
                    (Reach::Word, None) => (Evidence::Word, LONGER_THAN_WORDS),
                    (Reach::Holder, None) => return None,
                };
                let counts = place.len() >= shortest_inside_words || is_word(text, &place);
                counts.then_some(Sighting { place, spelling, evidence })
            };
            self.dictionary.find(text).into_iter().filter_map(judge).collect()
        };
        let mut found = sightings(text.as_bytes());
        let once = if self.is_empty() { None } else { Unescaped::of(text.as_bytes()) };
        for form in once.iter().chain(&once.as_ref().and_then(Unescaped::again)) {
            found
                .extend(sightings(&form.bytes).into_iter().map(|it| Sighting { place: form.original(it.place), ..it }));
        }
        found
    }
}

/// Sightings that overlap or touch become one mask.
fn replace(text: &str, mut found: Vec<Sighting>) -> String {
    found.sort_by_key(|it| it.place.start);
    let (mut clean, mut copied) = (String::new(), 0);
    for Sighting { place, .. } in found {
        if place.start > copied || clean.is_empty() {
            clean.extend([&text[copied..place.start], MASKED]);
        }
        copied = copied.max(place.end);
    }
    clean + &text[copied..]
}

/// Whether the match is a whole word. A part of an address, a version or a field path is not.
fn is_word(text: &[u8], place: &Range<usize>) -> bool {
    fn goes_on<'a>(mut beyond: impl Iterator<Item = &'a u8>) -> bool {
        beyond
            .next()
            .and_then(|next| if *next == b'.' { beyond.next() } else { Some(next) })
            .is_some_and(u8::is_ascii_alphanumeric)
    }
    !goes_on(text[..place.start].iter().rev()) && !goes_on(text[place.end..].iter())
}
