use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};

use serde::{Deserialize, Serialize};

use crate::kinds::{self, GroupKind};

/// What identifies an object in a cluster. It has no API version, since every version serves the same object.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub(crate) fn of((group, kind): GroupKind, namespace: &str, name: &str) -> Self {
        Self::new(group, kind, namespace, name)
    }

    pub(crate) fn of_namespace(name: &str) -> Self {
        Self::of(kinds::NAMESPACE, "", name)
    }

    /// How a consent or a message names a stack as a whole.
    pub(crate) fn of_stack(name: &str) -> Self {
        Self::new("", "Stack", "", name)
    }

    /// The CRD of a resource.
    pub(crate) fn of_definition(plural: &str, group: &str) -> Self {
        Self::of(kinds::CRD, "", &format!("{plural}.{group}"))
    }

    /// The group and the kind, for matching against tables.
    pub(crate) fn group_kind(&self) -> GroupKind<'_> {
        (&self.group, &self.kind)
    }

    pub(crate) fn is_namespace(&self) -> bool {
        self.group_kind() == kinds::NAMESPACE
    }

    /// Its namespace; for a Namespace, its name.
    pub(crate) fn home(&self) -> &str {
        if self.is_namespace() { &self.name } else { &self.namespace }
    }

    pub(crate) fn is_crd(&self) -> bool {
        self.group_kind() == kinds::CRD
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.group_kind() == kinds::SECRET
    }
}

/// As `Ord` for text, but it keeps empty text from `memcmp`. With AVX-512 that is many times slower at the dangling address
/// of an empty string, and most groups are empty.
fn compare(one: &str, other: &str) -> Ordering {
    if one.is_empty() || other.is_empty() { one.len().cmp(&other.len()) } else { one.cmp(other) }
}

impl Ord for ObjectId {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.group, &other.group)
            .then_with(|| compare(&self.kind, &other.kind))
            .then_with(|| compare(&self.namespace, &other.namespace))
            .then_with(|| compare(&self.name, &other.name))
    }
}

impl PartialOrd for ObjectId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ObjectId {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.kind, &self.namespace, &self.name).hash(state);
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_ordered_by_group_kind_namespace_and_name() {
        let parts = ["", "a", "ab", "b"];
        let all: Vec<_> = (0..256_usize).map(|n| [6, 4, 2, 0].map(|shift| parts[(n >> shift) & 3])).collect();
        let id = |[group, kind, namespace, name]: [&str; 4]| ObjectId::new(group, kind, namespace, name);
        for (one, other) in all.iter().flat_map(|one| all.iter().map(move |other| (*one, *other))) {
            assert_eq!((id(one).cmp(&id(other)), id(one) == id(other)), (one.cmp(&other), one == other));
        }
    }
}
