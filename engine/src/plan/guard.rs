//! What a deletion would take along that nobody asked to lose: storage, and other people's objects.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::Mutex;

use super::Consent;
use crate::{
    cluster::{Cluster, Detail, Discovery, Failure, Listed, Query, Resource},
    manifest::{Json, ObjectId, kinds::Scope, split_api_version},
};

/// What every Namespace fills with, and nobody misses.
const CLUTTER: [(&str, &str); 4] =
    [("", "Endpoints"), ("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease")];
const MOST_GENERATIONS: usize = 32;
pub(super) const MOST_NAMED: usize = 10;

pub(crate) struct Guard<'a> {
    cluster: &'a Cluster,
    discovery: &'a Discovery,
    consent: &'a Consent,
    /// The uids of the stack's own objects.
    ours: HashSet<String>,
    /// The API versions whose APIService is deleted too.
    departing_apis: HashSet<String>,
    /// By the namespace of the owner. One that has none can own claims anywhere, and volumes too.
    owned_claims: Mutex<HashMap<String, Vec<OwnedClaim>>>,
}

/// A claim, with the uids of its ancestors.
type OwnedClaim = (ObjectId, Vec<String>);

#[derive(Default)]
struct Losses {
    storage: Vec<ObjectId>,
    strangers: Vec<ObjectId>,
    /// What could not be looked at.
    unseen: Vec<String>,
}

/// Where the ownerReferences of an object lead.
#[derive(Default)]
struct Ancestry {
    uids: Vec<String>,
    /// Some line of it ends in an object that exists and is not ours.
    has_foreign_root: bool,
}

fn is_storage(id: &ObjectId) -> bool {
    matches!(id.group_kind(), ("", "PersistentVolume" | "PersistentVolumeClaim"))
}

impl<'a> Guard<'a> {
    pub(crate) fn new<'b>(
        cluster: &'a Cluster,
        discovery: &'a Discovery,
        consent: &'a Consent,
        ours: impl Iterator<Item = &'b str>,
        deleted: impl Iterator<Item = &'b ObjectId>,
    ) -> Self {
        let services = deleted.filter(|id| id.group_kind() == ("apiregistration.k8s.io", "APIService"));
        let departing_apis =
            services.filter_map(|id| id.name.split_once('.')).map(|(version, group)| format!("{group}/{version}"));
        let (ours, departing_apis) = (ours.map(Into::into).collect(), departing_apis.collect());
        Self { cluster, discovery, consent, ours, departing_apis, owned_claims: Mutex::default() }
    }

    /// Why `doomed` may not be deleted with the consent given, if so.
    pub(crate) async fn objection(&self, doomed: &Listed) -> Result<Option<String>, Failure> {
        let id = doomed.id();
        if self.consent.allows_deleting(&id) {
            return Ok(None);
        }
        if is_storage(&id) {
            return Ok(Some("deleting it can destroy the data on the volume".into()));
        }
        let mut losses = Losses::default();
        if id.is_namespace() {
            let kinds = self.discovery.collectable().filter(|kind| kind.scope == Scope::Namespaced);
            let kinds = kinds.filter(|kind| !CLUTTER.contains(&(&kind.group, &kind.kind)));
            self.contents(kinds.map(|kind| &**kind), &id.name, &mut losses).await?;
            let unavailable = self.discovery.unavailable().filter(|api| !self.departing_apis.contains(*api));
            losses.unseen.extend(unavailable.map(|api| format!("{api} (its server is unavailable)")));
        } else if id.is_crd() {
            let crd = doomed.parse()?;
            let is_established = |it: &Value| it["type"] == "Established" && it["status"] == "True";
            let versions = self.discovery.versions(crd.text("spec.group"), crd.text("spec.names.kind"));
            // Where names clash, the kind is another CRD's.
            match versions.iter().find(|kind| kind.plural == crd.text("spec.names.plural")) {
                Some(kind) => self.contents([&**kind].into_iter(), "", &mut losses).await?,
                None if !crd.items("status.conditions").iter().any(is_established) => {}
                None => losses.unseen.push(format!("{} (no version is served)", id.name)),
            }
        } else {
            losses.storage = self.claims_owned_by(doomed).await?;
            let is_set = id.group_kind() == ("apps", "StatefulSet") && losses.storage.is_empty();
            if is_set && doomed.parse()?.text("spec.persistentVolumeClaimRetentionPolicy.whenDeleted") == "Delete" {
                let is_allowed =
                    self.consent.allows_deleting(&ObjectId::new("", "PersistentVolumeClaim", &id.namespace, ""));
                return Ok((!is_allowed).then(|| "its retention policy deletes its claims with it".into()));
            }
        }
        Ok(losses.objection(self.consent))
    }

    async fn contents(
        &self,
        kinds: impl Iterator<Item = &Resource>,
        namespace: &str,
        losses: &mut Losses,
    ) -> Result<(), Failure> {
        let query = Query::within(namespace).detail(Detail::Metadata);
        let kinds: Vec<_> = kinds.filter(|kind| !self.departing_apis.contains(&kind.api_version())).collect();
        let listings = join_all(kinds.iter().map(|kind| self.cluster.list(kind, &query))).await;
        let mut known = HashMap::new();
        let mut objects = Vec::new();
        for (kind, listing) in kinds.iter().zip(listings) {
            match listing {
                Ok(listing) => objects.extend(listing.items),
                // Its CRD has gone since discovery, and its objects with it.
                Err(failure) if failure.is_unserved() => {}
                Err(Failure::Refused(_)) => losses.unseen.push(kind.plural.clone()),
                Err(failure) => return Err(failure),
            }
        }
        for object in &objects {
            known.insert(object.head.uid.clone(), Some(object.parse()?.items("metadata.ownerReferences").to_vec()));
        }
        for object in &objects {
            let (id, metadata) = (object.id(), object.parse()?);
            let is_going =
                metadata.is_terminating() || self.ours.contains(&object.head.uid) || self.is_furniture(&id, &metadata);
            if is_storage(&id) && !metadata.is_terminating() && !is_scratch_claim(&metadata) {
                losses.storage.push(id);
            } else if !is_going && self.ancestry(&metadata, &mut known).await?.has_foreign_root {
                losses.strangers.push(id);
            }
        }
        Ok(())
    }

    /// What the cluster itself puts into every Namespace.
    fn is_furniture(&self, id: &ObjectId, metadata: &Value) -> bool {
        let account_uid = metadata.annotation("kubernetes.io/service-account.uid");
        match (id.group_kind(), &*id.name) {
            (("", "ServiceAccount"), "default") | (("", "ConfigMap"), "kube-root-ca.crt") => true,
            (("", "Secret"), _) => account_uid.is_some_and(|uid| self.ours.contains(uid)),
            _ => false,
        }
    }

    async fn claims_owned_by(&self, doomed: &Listed) -> Result<Vec<ObjectId>, Failure> {
        let namespace = &doomed.head.namespace;
        let mut cache = self.owned_claims.lock().await;
        if !cache.contains_key(namespace) {
            let mut kinds = vec![Resource::core("PersistentVolumeClaim", "persistentvolumeclaims")];
            if namespace.is_empty() {
                kinds.push(Resource::new("v1", "PersistentVolume", "persistentvolumes", Scope::Cluster));
            }
            let mut claims = Vec::new();
            for kind in kinds {
                match self.cluster.list(&kind, &Query::within(namespace).detail(Detail::Metadata)).await {
                    Err(failure) if failure.is_forbidden() => {}
                    listing => claims.extend(listing?.items),
                }
            }
            let (mut known, mut owned) = (HashMap::new(), Vec::new());
            for claim in claims {
                let metadata = claim.parse()?;
                if !is_scratch_claim(&metadata) {
                    owned.push((claim.id(), self.ancestry(&metadata, &mut known).await?.uids));
                }
            }
            cache.insert(namespace.clone(), owned);
        }
        Ok(cache[namespace]
            .iter()
            .filter(|(_, uids)| uids.contains(&doomed.head.uid))
            .map(|(id, _)| id.clone())
            .collect())
    }

    /// `known` has the ownerReferences of objects by uid, and `None` for those that are gone.
    async fn ancestry(
        &self,
        object: &Value,
        known: &mut HashMap<String, Option<Vec<Value>>>,
    ) -> Result<Ancestry, Failure> {
        let mut references = object.items("metadata.ownerReferences").to_vec();
        let mut ancestry = Ancestry { has_foreign_root: references.is_empty(), ..Ancestry::default() };
        while let Some(reference) = references.pop() {
            let uid = reference.text("uid").to_owned();
            if ancestry.uids.contains(&uid) || ancestry.uids.len() > MOST_GENERATIONS {
                continue;
            }
            if !self.ours.contains(&uid) {
                if !known.contains_key(&uid) {
                    known.insert(uid.clone(), self.references_of(&reference, object.text("metadata.namespace")).await?);
                }
                ancestry.has_foreign_root |= known[&uid].as_ref().is_some_and(Vec::is_empty);
                references.extend(known[&uid].iter().flatten().cloned());
            }
            ancestry.uids.push(uid);
        }
        Ok(ancestry)
    }

    /// An owner that cannot be read counts as a stranger without owners of its own.
    async fn references_of(&self, owner: &Value, namespace: &str) -> Result<Option<Vec<Value>>, Failure> {
        let (group, _) = split_api_version(owner.text("apiVersion"));
        let Some(kind) = self.discovery.versions(group, owner.text("kind")).first() else {
            return Ok(Some(Vec::new()));
        };
        match self.cluster.get(kind.named(namespace, owner.text("name"))).await {
            Ok(live) => Ok(live
                .filter(|it| it.uid() == owner.text("uid"))
                .map(|it| it.items("metadata.ownerReferences").to_vec())),
            Err(Failure::Refused(_)) => Ok(Some(Vec::new())),
            Err(failure) => Err(failure),
        }
    }
}

/// The claim of an ephemeral volume lives and dies with its pod by design.
fn is_scratch_claim(claim: &Value) -> bool {
    claim.items("metadata.ownerReferences").iter().any(|owner| owner["kind"] == "Pod" && owner["controller"] == true)
}

impl Losses {
    fn objection(mut self, consent: &Consent) -> Option<String> {
        self.storage.retain(|id| !consent.allows_deleting(id));
        self.strangers.retain(|id| !consent.allows_deleting(id));
        let names = |ids: &[ObjectId]| ids.iter().map(ToString::to_string).collect::<Vec<_>>();
        let parts = [
            ("it takes storage along", names(&self.storage)),
            ("it holds objects that are not this stack's", names(&self.strangers)),
            ("it may hold objects that cannot be listed", self.unseen),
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
