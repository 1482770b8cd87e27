//! A policy that does not hold, and what is said of it.

use serde::{Deserialize, Serialize};

use crate::manifest::{Diagnostic, ObjectId, Origin};

/// A policy that does not hold, or of which that cannot be told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    pub policy: String,
    /// `None` if the policy is about the plan as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<ObjectId>,
    pub message: String,
    pub effect: Effect,
    /// That of the object if the files have it, and else that of the policy.
    #[serde(skip)]
    pub(crate) origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Effect {
    Blocks,
    Warns,
    Waived,
    /// It depends on a value that is not known yet, and is checked before the write.
    Deferred,
}

impl Violation {
    /// Without the name of the object.
    pub(crate) fn sentence(&self) -> String {
        let waived = if self.effect == Effect::Waived { " (waived)" } else { "" };
        format!("policy `{}`{waived}: {}", self.policy, self.message)
    }

    pub(crate) fn diagnostic(&self) -> Diagnostic {
        let Self { policy, id, effect, origin, .. } = self;
        let object = id.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        Diagnostic {
            origin: origin.clone(),
            message: object + &self.sentence(),
            help: (*effect == Effect::Blocks).then(|| format!("to go on all the same, pass --waive {policy}")),
        }
    }
}
