//! The fields that keelson applied, with the values that the server stored. Drift is measured against them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Extras, FieldManagers, Gate, Lists, Mask, Rules, STACK_LABEL, digest, expand, lists::label, says_the_same,
    scrub::Scalars,
};
use crate::{
    kinds,
    manifest::{FieldPath, Object, ObjectId, PathError, Segment, scalars},
};

/// A longer value is stored as its digest.
const LONGEST_VALUE: usize = 256;

/// A path as text, which is a fraction of the size of a parsed one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct StoredPath(Box<str>);

impl StoredPath {
    fn new(path: &FieldPath) -> Self {
        Self(path.to_string().into())
    }

    pub(super) fn parse(&self) -> FieldPath {
        self.0.parse().unwrap_or_default()
    }
}

impl TryFrom<String> for StoredPath {
    type Error = PathError;

    fn try_from(text: String) -> Result<Self, PathError> {
        text.parse::<FieldPath>().map(|_| Self(text.into()))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Owned {
    /// Null stands for a field that we sent and the server left out.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) values: BTreeMap<StoredPath, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) digests: BTreeMap<StoredPath, String>,
    /// The paths of sensitive fields. Not even a digest of their values is kept: a short secret can be guessed from
    /// one. A list item whose key is sensitive is `[*]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) sensitive: Vec<StoredPath>,
    /// The fields that are sensitive only because they repeat a secret. The rest of their text is none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) repeated: Vec<FieldPath>,
    /// For each field that the server stored in another form than we sent, a short digest of what we sent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    respelled: BTreeMap<StoredPath, String>,
    /// Our items of each keyed list, in order.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) order: BTreeMap<StoredPath, Vec<Value>>,
}

impl Owned {
    pub(crate) fn of(sent: &Value, live: &Value, managers: &FieldManagers, mask: &Mask, rules: &Rules) -> Self {
        let mut owned = Self::default();
        let lists = Lists::new(rules.id, [managers]);
        let content = without_ignored(live, rules, &lists);
        let leaves = managers.leaves_of(rules.manager);
        for leaf in leaves.iter().filter(|leaf| !rules.yields(leaf) && !is_account_alias(leaf, rules)) {
            if mask.touches(leaf) {
                owned.sensitive.push(StoredPath::new(leaf));
            } else {
                owned.set(leaf, leaf.get(&content).unwrap_or(&Value::Null));
                if let Some((sent, _)) = leaf.get(sent).zip(leaf.get(live)).filter(|(sent, stored)| sent != stored) {
                    owned.respelled.insert(StoredPath::new(leaf), short_digest(sent));
                }
            }
        }
        owned.sensitive.sort();
        for (list, mut items) in keyed_items(leaves).into_iter().filter(|(_, items)| items.len() > 1) {
            let path = list.parse();
            if let Some(Value::Array(all)) = path.get(live).filter(|_| !rules.yields(&path)) {
                items.retain(|segment| segment.position(all).is_some());
                items.sort_by_cached_key(|segment| segment.position(all));
                owned.order.insert(list, items.into_iter().map(label).collect());
            }
        }
        owned
    }

    pub(crate) fn set(&mut self, path: &FieldPath, value: &Value) {
        if is_long(value) {
            self.digests.insert(StoredPath::new(path), digest(value));
        } else {
            self.values.insert(StoredPath::new(path), value.clone());
        }
    }

    /// Rewrites values in `body` to the form that the server stored last time, where neither the manifest nor the live
    /// value has changed since.
    pub(crate) fn respell(&self, body: &mut Value, live: &Value) {
        for (key, sent) in &self.respelled {
            let path = key.parse();
            let is_as_stored =
                |value: &&Value| self.values.get(key) == Some(value) || self.digests.get(key) == Some(&digest(value));
            if let Some(stored) = path.get(live).filter(is_as_stored)
                && path.get(body).is_some_and(|value| short_digest(value) == *sent)
            {
                path.set(body, stored.clone());
            }
        }
    }

    pub(crate) fn value(&self, path: &FieldPath) -> Option<&Value> {
        self.values.get(&StoredPath::new(path))
    }

    pub(super) fn has(&self, path: &FieldPath) -> bool {
        let key = StoredPath::new(path);
        self.values.contains_key(&key) || self.digests.contains_key(&key) || self.sensitive.binary_search(&key).is_ok()
    }

    pub(crate) fn sensitive_paths(&self) -> impl Iterator<Item = FieldPath> {
        self.sensitive.iter().map(StoredPath::parse)
    }

    /// Without the patterns, which would take in items that are not ours.
    pub(crate) fn paths(&self) -> impl Iterator<Item = FieldPath> {
        let all = self.values.keys().chain(self.digests.keys()).chain(&self.sensitive).map(StoredPath::parse);
        all.filter(|path| !path.segments().contains(&Segment::Any))
    }

    /// Drops every value and list key that holds a secret. Those fields are sensitive from then on.
    pub(crate) fn conceal(&mut self, gate: &Gate) {
        let Self { values, digests, sensitive, repeated, respelled, order } = self;
        *repeated = gate.repeated().iter().map(|path| gate.pattern(path).unwrap_or_else(|| path.clone())).collect();
        let has_secret = |path: &StoredPath, value: &Value| {
            let path = path.parse();
            gate.pattern(&path).is_some() || gate.holds_secret(path.last_field(), value)
        };
        sensitive.extend(values.extract_if(.., |path, value| has_secret(path, value)).map(|(path, _)| path));
        sensitive.extend(digests.extract_if(.., |path, _| has_secret(path, &Value::Null)).map(|(path, _)| path));
        respelled.retain(|path, _| values.contains_key(path) || digests.contains_key(path));
        let mut keyed_by_secrets = Vec::new();
        for path in sensitive.iter_mut() {
            if let Some(pattern) = gate.pattern(&path.parse()) {
                let lists = pattern.segments().iter().enumerate().filter(|(_, it)| **it == Segment::Any);
                keyed_by_secrets.extend(lists.map(|(depth, _)| StoredPath::new(&path.parse().prefix(depth))));
                *path = StoredPath::new(&pattern);
            }
        }
        keyed_by_secrets.iter().for_each(|list| drop(order.remove(list)));
        order.retain(|list, _| gate.pattern(&list.parse()).is_none());
        sensitive.sort();
        sensitive.dedup();
    }

    pub(super) fn scalars(&self) -> Scalars {
        let mut recorded = Scalars::default();
        self.values.iter().for_each(|(path, value)| recorded.add(path.parse().last_field(), value));
        recorded
    }

    /// The live values in `leaves`, our fields, that are neither recorded here nor declared in the open. Some apply sent
    /// them, and nothing says whether they were sensitive then.
    pub(crate) fn unaccounted(
        &self,
        id: &ObjectId,
        live: &Value,
        leaves: &[FieldPath],
        manifest: Option<&Object>,
    ) -> Vec<Value> {
        let (open, mut found) = (Scalars::open_in(manifest), Vec::new());
        for (leaf, value) in leaves.iter().filter_map(|leaf| Some((leaf, leaf.get(live)?))) {
            let (stored, declared) = (StoredPath::new(leaf), manifest.and_then(|it| leaf.get(&it.body)));
            let is_accounted_for = self.values.get(&stored) == Some(value)
                || self.digests.get(&stored).is_some_and(|recorded| *recorded == digest(value))
                || declared.is_some_and(|declared| says_the_same(leaf, declared, value, Extras::KnownDefaults));
            if !is_accounted_for && !leaf.ends_with_field(STACK_LABEL) {
                scalars(leaf.last_field(), value, &mut |field, scalar| {
                    if !open.has(field, scalar) && kinds::may_be_secret(id, field, scalar) {
                        found.push(scalar.clone());
                    }
                });
            }
        }
        found
    }
}

/// The object without its ignored fields. An ignore rule may name a field inside an atomic value.
pub(super) fn without_ignored<'a>(live: &'a Value, rules: &Rules, lists: &Lists) -> std::borrow::Cow<'a, Value> {
    let mut content = std::borrow::Cow::Borrowed(live);
    for path in rules.ignore.iter().flat_map(|pattern| expand(pattern, live, lists)).rev() {
        path.remove(content.to_mut());
    }
    content
}

pub(super) fn is_account_alias(path: &FieldPath, rules: &Rules) -> bool {
    path.ends_with_field("serviceAccount")
        && kinds::pod_spec(rules.id).is_some_and(|pod| pod.split('.').count() + 1 == path.segments().len())
}

fn short_digest(value: &Value) -> String {
    digest(value).chars().take(16).collect()
}

/// Whether the value is too long to store. Counting stops at the limit, since a value may be megabytes.
fn is_long(value: &Value) -> bool {
    serde_json::to_writer(&mut [0; LONGEST_VALUE][..], value).is_err()
}

fn keyed_items(leaves: &[FieldPath]) -> BTreeMap<StoredPath, Vec<&Segment>> {
    let mut lists: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for leaf in leaves {
        for (depth, segment) in
            leaf.segments().iter().enumerate().filter(|(_, segment)| matches!(segment, Segment::Key(_)))
        {
            let items = lists.entry(StoredPath::new(&leaf.prefix(depth))).or_default();
            if !items.contains(&segment) {
                items.push(segment);
            }
        }
    }
    lists
}
