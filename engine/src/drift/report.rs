use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::compare::Finding;
use crate::{
    fields::FieldValue,
    manifest::{Diagnostic, FieldPath, ObjectId, Origin},
};

/// It holds no sensitive values.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DriftReport {
    pub stack: String,
    /// If not, the cluster was compared with the files.
    pub has_state: bool,
    pub drift: Vec<Drift>,
    #[serde(skip)]
    pub in_sync: Vec<ObjectId>,
    pub skipped: usize,
    /// The objects that the files have changed since the last apply. That is no drift.
    pub unapplied: Vec<ObjectId>,
    /// The objects that were applied, and need a value that is unknown now. Their manifests may or may not have changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub awaiting_values: Vec<ObjectId>,
    /// The revision that a rollback went back to, until the files are applied again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolled_back_to: Option<u64>,
    /// The next apply of the files would undo that rollback.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub files_ahead: bool,
    /// Objects that were applied under the stack's name, and that the state does not list. They may be another instance's,
    /// so they are no drift.
    pub unlisted: Vec<ObjectId>,
    pub warnings: Vec<Diagnostic>,
    /// The kinds, and the API versions whose server is down, that the search for unmanaged objects could not list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unsearched: Vec<String>,
    /// Where the objects in `drift` are declared, if the files have them.
    #[serde(skip)]
    pub origins: BTreeMap<ObjectId, Origin>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Drift {
    pub id: ObjectId,
    pub status: DriftStatus,
    pub fields: Vec<FieldDrift>,
    /// Why the status is unknown, or who has made an unmanaged object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum DriftStatus {
    Modified,
    Deleted,
    Unknown,
    /// It is not the stack's: a person has made it in one of its namespaces, and nobody manages it.
    Unmanaged,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FieldDrift {
    pub path: FieldPath,
    pub expected: Option<Value>,
    pub actual: Option<Value>,
    /// Who did it. The server does not record who removes a field.
    pub manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// Something of it is masked.
    #[serde(skip)]
    pub(super) sensitive: bool,
    /// The list keeps its items, and the values name them in order.
    #[serde(skip)]
    pub(super) reordered: bool,
}

impl Drift {
    /// `None` if the object is in sync.
    pub(super) fn of(id: &ObjectId, finding: Finding) -> Option<Self> {
        let (status, fields, reason) = match finding {
            Finding::Compared { drifted, .. } if drifted.is_empty() => return None,
            Finding::Compared { drifted, .. } => (DriftStatus::Modified, drifted, None),
            Finding::Deleted => (DriftStatus::Deleted, Vec::new(), None),
            Finding::Unknown(reason) => (DriftStatus::Unknown, Vec::new(), Some(reason)),
        };
        Some(Self { id: id.clone(), status, fields, reason })
    }
}

impl FieldDrift {
    /// `expected` and `actual`, each saying whether it is masked.
    pub fn values(&self) -> [FieldValue<'_>; 2] {
        [&self.expected, &self.actual].map(|value| FieldValue::new(value.as_ref(), self.sensitive))
    }
}

impl DriftReport {
    pub(super) fn new(stack: &str, has_state: bool) -> Self {
        Self {
            stack: stack.into(),
            has_state,
            drift: Vec::new(),
            in_sync: Vec::new(),
            skipped: 0,
            unapplied: Vec::new(),
            awaiting_values: Vec::new(),
            rolled_back_to: None,
            files_ahead: false,
            unlisted: Vec::new(),
            warnings: Vec::new(),
            unsearched: Vec::new(),
            origins: BTreeMap::new(),
        }
    }

    pub(super) fn add(&mut self, id: &ObjectId, finding: Finding) {
        if let Finding::Compared { is_unapplied: true, .. } = finding {
            self.unapplied.push(id.clone());
        }
        match Drift::of(id, finding) {
            Some(drift) => self.drift.push(drift),
            None => self.in_sync.push(id.clone()),
        }
    }

    pub(super) fn possibly_edited(&self) -> impl Iterator<Item = &ObjectId> {
        self.unapplied.iter().chain(&self.awaiting_values)
    }

    pub fn count(&self, status: DriftStatus) -> usize {
        self.drift.iter().filter(|drift| drift.status == status).count()
    }
}
