//! The parts of a plan that are shown to people.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    fields::FieldValue,
    manifest::{FieldPath, ObjectId},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    pub id: ObjectId,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub component: String,
    pub action: Action,
    pub check: Check,
    /// Why the server has not checked it, in keelson's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Empty for an object that is deleted. One that is created has only those that are known after apply.
    pub fields: Vec<FieldChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub blocked: Vec<Blocker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    Create,
    Update,
    Replace,
    Adopt,
    Delete,
    /// Left in the cluster, and dropped from the state.
    Forget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Check {
    Server,
    /// The server can check it only once something else in the plan has been applied.
    Deferred,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FieldChange {
    pub path: FieldPath,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// The values are masked, in whole or in part, or a list key in the path is.
    #[serde(default, skip_serializing_if = "is_false")]
    pub sensitive: bool,
    /// The list keeps its items, and `before` and `after` name them in order.
    #[serde(default, skip_serializing_if = "is_false")]
    pub reordered: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub forces_replacement: bool,
    /// Who set the value that is overwritten, if it was not this stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    /// When the value in `after` is known. What is not known yet holds a placeholder there.
    #[serde(skip)]
    pub known: Known,
}

impl FieldChange {
    /// `before` and `after`, each saying whether it is masked.
    pub fn values(&self) -> [FieldValue<'_>; 2] {
        [&self.before, &self.after].map(|value| FieldValue::new(value.as_ref(), self.sensitive))
    }
}

/// A Service's addresses and ports, and generated values, are chosen only during the apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Known {
    #[default]
    Now,
    /// It is a map or a list, and something inside it is known only after the apply.
    PartlyAfterApply,
    AfterApply,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

/// Why a change needs more consent than was given.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Blocker {
    pub needs: Approval,
    pub reason: String,
}

/// Something that the user can allow: one part of [`Consent`](super::Consent).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Approval {
    CreateNamespace,
    Adopt,
    ForceConflicts,
    Replace,
    Delete(ObjectId),
    /// Objects of this kind, whatever their names.
    DeleteKind(String),
    PruneFields,
    /// Leaving this namespace, which the state was made with.
    ChangeNamespace(String),
    /// Going against the policy of this name.
    Waive(String),
    /// No consent helps: a rollback needs a sensitive value that the cluster no longer has.
    SensitiveValue,
}

impl Approval {
    /// What to do about [`Self::SensitiveValue`].
    pub const RESTORE_VALUE: &str =
        "put the value back into the cluster, leave the object out with --target, or apply the files of that revision";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    pub id: ObjectId,
    pub text: String,
}

impl Change {
    pub(super) fn new(id: &ObjectId, component: &str, action: Action) -> Self {
        Self {
            id: id.clone(),
            component: component.into(),
            action,
            check: Check::Server,
            reason: None,
            fields: Vec::new(),
            notes: Vec::new(),
            blocked: Vec::new(),
        }
    }

    /// `live` with the fields of this change. Those that are masked are taken from the manifest, `body`.
    pub(super) fn applied_to(&self, mut live: Value, body: &Value) -> Value {
        for field in self.fields.iter().filter(|field| !field.reordered) {
            match field.after.as_ref().map(|after| field.path.get(body).filter(|_| field.sensitive).unwrap_or(after)) {
                Some(value) => field.path.set(&mut live, value.clone()),
                None => drop(field.path.remove(&mut live)),
            }
        }
        live
    }

    pub(super) fn unchecked(&mut self, check: Check, reason: impl Into<String>) {
        self.check = check;
        self.reason = Some(reason.into());
    }

    pub(super) fn block(&mut self, needs: Approval, reason: impl Into<String>) {
        self.blocked.push(Blocker { needs, reason: reason.into() });
    }
}
