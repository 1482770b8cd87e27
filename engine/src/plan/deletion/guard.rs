//! What a deletion would take along that nobody asked to lose: storage, and other people's objects.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::MOST_NAMED;
use crate::{
    cluster::{Discovery, Failure, Listed, Resource},
    kinds::{self, Scope},
    manifest::{Json, ObjectId},
    plan::Consent,
    stack::Definition,
};

/// What has to be read in order to judge a deletion.
#[derive(Debug, PartialEq)]
pub(crate) enum Inquiry {
    /// Nothing: this is the objection, if there is one.
    Decided(Option<String>),
    /// Every object of these kinds in `namespace`, which is empty for all namespaces. `unlisted` is what cannot be asked for.
    Contents { kinds: Vec<Arc<Resource>>, namespace: String, unlisted: Vec<String> },
    /// The claims and volumes that it owns, for [`objection_to_owner`].
    OwnedStorage,
}

/// The API versions whose APIService is among the `deleted`. What they serve goes with its server, and is not listed.
pub(crate) fn departing_apis<'a>(deleted: impl Iterator<Item = &'a ObjectId>) -> HashSet<String> {
    deleted.filter_map(kinds::registered_api).collect()
}

pub(crate) fn inquiry(
    doomed: &Listed,
    consent: &Consent,
    discovery: &Discovery,
    departing_apis: &HashSet<String>,
) -> Result<Inquiry, Failure> {
    let id = doomed.id();
    let (mut kinds, namespace, unlisted): (Vec<_>, _, _) = if consent.allows_deleting(&id) {
        return Ok(Inquiry::Decided(None));
    } else if kinds::is_storage(&id) {
        return Ok(Inquiry::Decided(Some("deleting it can destroy the data on the volume".into())));
    } else if id.is_namespace() {
        let matters =
            |it: &&Arc<Resource>| it.scope == Scope::Namespaced && !kinds::is_transient((&it.group, &it.kind));
        let unavailable = discovery.unavailable().filter(|api| !departing_apis.contains(*api));
        let unlisted = unavailable.map(|api| format!("{api} (its server is unavailable)")).collect();
        (discovery.collectable().filter(matters).cloned().collect(), id.name, unlisted)
    } else if id.is_crd() {
        let crd = doomed.parse()?;
        let is_established = |it: &Value| it["type"] == "Established" && it["status"] == "True";
        let (group, kind) = kinds::defined_kind(&crd);
        let versions = discovery.versions(group, kind);
        // Where names clash, the kind is another CRD's.
        let kind = versions.iter().find(|kind| kind.plural == crd.text("spec.names.plural"));
        let is_established = crd.items("status.conditions").iter().any(is_established);
        // Discovery may be older than a CRD that a killed run has only just created.
        let declared = || Definition::of(&crd, false).resources().next().filter(|_| is_established).map(Arc::new);
        let kind = kind.cloned().or_else(declared);
        let unlisted = (kind.is_none() && is_established).then(|| format!("{} (no version is served)", id.name));
        (Vec::from_iter(kind), String::new(), Vec::from_iter(unlisted))
    } else {
        return Ok(Inquiry::OwnedStorage);
    };
    kinds.retain(|kind| !departing_apis.contains(&kind.api_version()));
    Ok(Inquiry::Contents { kinds, namespace, unlisted })
}

/// What it means to lose one object of a Namespace or CRD.
#[derive(Debug, PartialEq)]
pub(crate) enum Content {
    Storage,
    /// It is the stack's, the cluster made it, or it is being deleted already.
    NoLoss,
    /// It is someone else's, unless its owners lead to the stack's objects.
    DependsOnOwners,
}

/// `ours` has the uids of the stack's objects.
pub(crate) fn classify(id: &ObjectId, metadata: &Value, ours: &HashSet<String>) -> Content {
    let is_our_token = kinds::token_account_uid(id, metadata).is_some_and(|uid| ours.contains(uid));
    let is_everywhere = kinds::is_in_every_namespace(id) || kinds::is_put_into_every_namespace(id, metadata);
    if metadata.is_terminating() {
        Content::NoLoss
    } else if kinds::is_storage(id) && !kinds::is_ephemeral_claim(metadata) {
        Content::Storage
    } else if ours.contains(metadata.uid()) || is_our_token || is_everywhere {
        Content::NoLoss
    } else {
        Content::DependsOnOwners
    }
}

/// Why `doomed`, which owns `storage`, may not be deleted with the consent given, if so.
pub(crate) fn objection_to_owner(
    doomed: &Listed,
    storage: Vec<ObjectId>,
    consent: &Consent,
) -> Result<Option<String>, Failure> {
    let id = doomed.id();
    // Its controller may not have marked the claims as owned yet.
    if storage.is_empty() && kinds::deletes_claims_when_deleted(&id, &doomed.parse()?) {
        let is_allowed = consent.allows_deleting(&ObjectId::of(kinds::PERSISTENT_VOLUME_CLAIM, &id.namespace, ""));
        return Ok((!is_allowed).then(|| "its retention policy deletes its claims with it".into()));
    }
    Ok(Losses { storage, ..Losses::default() }.objection(consent))
}

#[derive(Default)]
pub(crate) struct Losses {
    pub(crate) storage: Vec<ObjectId>,
    /// Objects that are not the stack's.
    pub(crate) foreign: Vec<ObjectId>,
    /// The kinds and APIs that could not be listed.
    pub(crate) unlisted: Vec<String>,
}

impl Losses {
    pub(crate) fn objection(mut self, consent: &Consent) -> Option<String> {
        self.storage.retain(|id| !consent.allows_deleting(id));
        self.foreign.retain(|id| !consent.allows_deleting(id));
        let names = |ids: &[ObjectId]| ids.iter().map(ToString::to_string).collect::<Vec<_>>();
        let parts = [
            ("it takes storage along", names(&self.storage)),
            ("it holds objects that are not this stack's", names(&self.foreign)),
            ("it may hold objects that cannot be listed", self.unlisted),
        ];
        let describe = |(what, names): (&str, Vec<String>)| {
            let more =
                names.len().checked_sub(MOST_NAMED + 1).map(|it| format!(" and {} more", it + 1)).unwrap_or_default();
            (!names.is_empty()).then(|| format!("{what}: {}{more}", names[..names.len().min(MOST_NAMED)].join(", ")))
        };
        let reasons: Vec<_> = parts.into_iter().filter_map(describe).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}
