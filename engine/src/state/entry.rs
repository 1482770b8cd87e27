//! What the state knows about one object.

use std::sync::LazyLock;

use serde_json::Value;

use super::{HookRecord, Order};
use crate::{
    cluster::Listed,
    fields::{DeclaredBody, FieldManagers, Gate, Mask, Owned, Rules, Subject, deviations, was_applied_since},
    kinds::{self, KnownKind},
    manifest::{FieldPath, Generated, Json, ObjectId, PodSettings, ReadyRule},
    ready::has_elusive_status,
};

// `Debug`, `Serialize` and `Deserialize` go through the stored form, in format.rs.
#[derive(Clone, Default, PartialEq)]
pub struct Entry {
    pub(crate) api_version: String,
    /// The plural, which names the CRD once discovery no longer does.
    pub(crate) resource: String,
    pub(crate) component: String,
    pub(crate) ignore: Vec<FieldPath>,
    /// The readiness rule that the stack file gave it, for `status` without the files.
    pub(crate) ready: Option<ReadyRule>,
    pub(crate) order: Order,
    pub(crate) share: Share,
    pub(crate) generated: Generated,
    pub(crate) hook: Option<HookRecord>,
    /// Whether it is in the `crds/` of a chart. `None` for other kinds elsewhere, and in the states of keelson 0.1.0.
    pub(crate) in_crds: Option<bool>,
    /// Of a custom resource with pods. `None` for other objects, and in the states of keelson 0.1.0.
    pub(crate) pod_settings: Option<PodSettings>,
    pub(super) judgement: ReadinessCheck,
    pub(super) source: Provenance,
    pub(super) lifetime: Lifetime,
    pub(super) last_write: LastWrite,
    pub(super) stage: Stage,
}

/// How the object was found ready at its settled version.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum ReadinessCheck {
    /// Possibly by the first release, which took most custom resources, and every claim, for ready.
    #[default]
    Unrecorded,
    ByItsStatus,
    /// It had no status to tell by.
    Unchecked,
}

/// How much of the object is the stack's.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Share {
    #[default]
    Whole,
    /// It was adopted with a manifest that has only some of its fields.
    Part,
}

/// Why the stack has the object.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Provenance {
    #[default]
    Files,
    /// A Namespace that no file declares, kept for as long as the stack has objects in it.
    Implicit,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Lifetime {
    #[default]
    Lasting,
    /// It is meant to vanish, like a hook, so its absence is no drift.
    Ephemeral,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum LastWrite {
    #[default]
    Recorded,
    /// A write was about to happen, and its result has not been recorded.
    Pending,
}

/// How much is known of the live object.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Stage {
    /// An apply was about to create it. It may or may not exist.
    #[default]
    Intended,
    /// It was found in the cluster, and has not been applied since.
    Recovered {
        uid: String,
        settled_version: Option<String>,
    },
    Applied(Applied),
}

/// What the last recorded write left.
#[derive(Clone, PartialEq)]
pub(super) struct Applied {
    /// An aggregated API may give its objects none.
    pub(super) uid: Option<String>,
    pub(super) settled_version: Option<String>,
    /// The digest of what was sent, without sensitive values. Only a state that was edited by hand lacks it.
    pub(super) sent: Option<String>,
    pub(super) owned: Owned,
    pub(super) updates: Updates,
    pub(super) added_fields: AddedFields,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Updates {
    Allowed,
    /// It is created once, so nothing in it is drift.
    Never,
}

/// What becomes of the fields that people add to the object by hand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AddedFields {
    Drift,
    Kept,
}

pub(super) fn non_empty(text: impl Into<String>) -> Option<String> {
    Some(text.into()).filter(|text| !text.is_empty())
}

impl Entry {
    /// Records that `subject` is about to be created.
    pub(crate) fn intent(subject: &Subject, resource: &str) -> Self {
        Self {
            api_version: subject.object.api_version().into(),
            resource: resource.into(),
            component: subject.object.component.clone(),
            generated: subject.object.generated.clone(),
            source: if subject.is_implicit() { Provenance::Implicit } else { Provenance::Files },
            lifetime: if subject.is_ephemeral() { Lifetime::Ephemeral } else { Lifetime::Lasting },
            in_crds: Some(subject.object.is_from_crds()).filter(|in_crds| *in_crds || subject.id().is_crd()),
            pod_settings: Self::pod_settings_of(subject),
            last_write: LastWrite::Pending,
            ..Self::default()
        }
    }

    pub(crate) fn pod_settings_of(subject: &Subject) -> Option<PodSettings> {
        let has_pods = kinds::is_custom(subject.id()) && !kinds::pod_specs(subject.id(), subject.body()).is_empty();
        let settings = &subject.object.pod_settings;
        has_pods.then(|| if settings.are_given() { PodSettings::Given } else { settings.clone() })
    }

    /// Records `live` as what applying `subject` has led to.
    pub(crate) fn of(subject: &Subject, resource: &str, live: &Value) -> Self {
        let mut owned = Owned::of(subject.body(), live, &FieldManagers::of(live), &subject.mask(), &subject.rules);
        // When an outside autoscaler goes away, the declared value counts again.
        if let Some(declared) = subject.rules.replicas().get(subject.body()).filter(|_| subject.rules.autoscaled) {
            owned.set(subject.rules.replicas(), declared);
        }
        let applied = Applied {
            uid: non_empty(live.uid()),
            settled_version: None,
            sent: Some(subject.digest()),
            owned,
            updates: if subject.is_created_once() { Updates::Never } else { Updates::Allowed },
            added_fields: if subject.policy.keep_added_fields { AddedFields::Kept } else { AddedFields::Drift },
        };
        Self {
            ignore: subject.policy.ignore.clone(),
            ready: subject.object.ready.clone(),
            last_write: LastWrite::Recorded,
            stage: Stage::Applied(applied),
            ..Self::intent(subject, resource)
        }
    }

    /// Records an object that was found in the cluster. It gets no field values: nothing says which are sensitive.
    pub(crate) fn recovered(live: &Listed, component: &str, source: Provenance, order: Order) -> Self {
        let recovered = |uid| Stage::Recovered { uid, settled_version: None };
        Self {
            api_version: live.resource().api_version(),
            resource: live.resource().plural.clone(),
            component: component.into(),
            order,
            source,
            stage: non_empty(&live.head.uid).map_or(Stage::Intended, recovered),
            ..Self::default()
        }
    }

    /// Takes over from an `earlier` entry what no manifest can tell again. A claim may outlive its workload.
    pub(crate) fn inherit(&mut self, earlier: &Self) {
        self.share = earlier.share;
        // A chart that finds its value with `lookup` does not draw it again.
        self.generated.drawn |= earlier.generated.drawn;
        if !self.generated.is_empty() {
            self.generated.claims.extend(earlier.generated.claims.iter().cloned());
        }
    }

    /// Whether a write to the object was begun and its result is not recorded.
    pub fn is_pending(&self) -> bool {
        self.last_write == LastWrite::Pending
    }

    pub(crate) fn set_last_write(&mut self, last_write: LastWrite) {
        self.last_write = last_write;
    }

    /// Whether it is meant to vanish, so that its absence is no drift.
    pub(crate) fn is_ephemeral(&self) -> bool {
        self.lifetime == Lifetime::Ephemeral
    }

    /// Whether it is a Namespace that no file declares.
    pub(crate) fn is_implicit(&self) -> bool {
        self.source == Provenance::Implicit
    }

    /// Whether the object is known to exist, but not what was sent to it.
    pub(crate) fn is_recovered(&self) -> bool {
        self.uid().is_some() && self.sent().is_none()
    }

    /// `None` while its creation is only intended.
    pub(crate) fn uid(&self) -> Option<&str> {
        match &self.stage {
            Stage::Intended => None,
            Stage::Recovered { uid, .. } => Some(uid),
            Stage::Applied(applied) => applied.uid.as_deref(),
        }
    }

    /// A resourceVersion at which the object was ready and in sync. While it keeps that, it need not be read again.
    pub(crate) fn settled_version(&self) -> Option<&str> {
        match &self.stage {
            Stage::Intended => None,
            Stage::Recovered { settled_version, .. } | Stage::Applied(Applied { settled_version, .. }) => {
                settled_version.as_deref()
            }
        }
    }

    /// The [settled](Self::settled_version) version, unless the verdict behind it cannot be relied on.
    pub(crate) fn trusted_version(&self, id: &ObjectId) -> Option<&str> {
        self.settled_version().filter(|_| self.judgement != ReadinessCheck::Unrecorded || !has_elusive_status(id))
    }

    pub(crate) fn is_unchecked(&self) -> bool {
        self.judgement == ReadinessCheck::Unchecked
    }

    /// The digest of what was last sent. `None` until a write is recorded, and after a recovery.
    pub(crate) fn sent(&self) -> Option<&str> {
        self.applied()?.sent.as_deref()
    }

    /// The fields that the last write set. There are none before the first, or after a recovery.
    pub(crate) fn owned(&self) -> &Owned {
        static NOTHING: LazyLock<Owned> = LazyLock::new(Owned::default);
        self.applied().map_or_else(|| &*NOTHING, |applied| &applied.owned)
    }

    pub(crate) fn is_created_once(&self) -> bool {
        self.applied().is_some_and(|applied| applied.updates == Updates::Never)
    }

    pub(crate) fn keeps_added_fields(&self) -> bool {
        self.applied().is_some_and(|applied| applied.added_fields == AddedFields::Kept)
    }

    fn applied(&self) -> Option<&Applied> {
        match &self.stage {
            Stage::Applied(applied) => Some(applied),
            Stage::Intended | Stage::Recovered { .. } => None,
        }
    }

    /// Takes the version of `live`, which is ready, as the [settled](Self::settled_version) one, unless it has drifted
    /// or an autoscaler may move it.
    pub(crate) fn settle(&mut self, subject: &Subject, live: &Value) {
        let (managers, declared) = (FieldManagers::of(live), DeclaredBody::AsApplied(subject.body()));
        if !subject.rules.autoscaled
            && deviations(self.owned(), live, &managers, &subject.rules, declared).is_empty()
            && let Stage::Recovered { settled_version, .. } | Stage::Applied(Applied { settled_version, .. }) =
                &mut self.stage
        {
            *settled_version = non_empty(live.resource_version());
        }
        if has_elusive_status(subject.id()) {
            self.judgement = if subject.readiness(live).is_unchecked() {
                ReadinessCheck::Unchecked
            } else {
                ReadinessCheck::ByItsStatus
            };
        }
    }

    pub(crate) fn has_sensitive_fields(&self) -> bool {
        self.owned().sensitive_paths().next().is_some()
    }

    /// See [`Owned::conceal`].
    pub(crate) fn conceal(&mut self, gate: &Gate) {
        if let Stage::Applied(applied) = &mut self.stage {
            applied.owned.conceal(gate);
        }
    }

    /// Whether the stack's `manager` has written `live` since this entry was recorded.
    pub(crate) fn is_behind(&self, id: &ObjectId, live: &Value, manager: &str) -> bool {
        let Some(applied) = self.applied().filter(|_| !self.is_pending()) else { return false };
        let managers = FieldManagers::of(live);
        let kind = &KnownKind::default();
        let rules = Rules { id, kind, manager, hand_tools: &[], ignore: &self.ignore, autoscaled: false };
        managers.named(manager).is_some()
            && (self.uid().unwrap_or_default() != live.uid()
                || was_applied_since(&applied.owned, live, &managers, &rules))
    }

    /// The fields that were sensitive when it was applied, and those that are `now`.
    pub(crate) fn mask(&self, id: &ObjectId, now: &[FieldPath]) -> Mask {
        Mask::new(id, self.owned().sensitive_paths().chain(now.iter().cloned()))
    }
}
