//! Listing what a deletion would take along, for the deletion guard to judge.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use serde_json::Value;
use tokio::sync::Mutex;

use super::Survey;
use crate::{
    cluster::{Cluster, Detail, Discovery, Failure, Listed, Query, Resource},
    kinds,
    manifest::ObjectId,
    plan::{
        Consent,
        deletion::{
            guard::{self, Content, Inquiry, Losses},
            owners::{Ancestry, Owners},
        },
        inputs::Inputs,
        review::Deletions,
    },
};

/// For each of the `deletions` that the consent given does not cover, why it does not.
pub(super) async fn objections(
    cluster: &Cluster,
    inputs: &Inputs,
    deletions: Deletions<'_>,
) -> Result<HashMap<ObjectId, String>, Failure> {
    let Deletions { replaced, deleted, ours, .. } = deletions;
    let ids = deleted.iter().map(|(id, _)| *id);
    let guard = &Guard::new(cluster, &inputs.discovery, &inputs.options.consent, ours.into_iter(), ids);
    let doomed = &[replaced, deleted].concat();
    // By position, since a closure over references would keep the future from being `Send`.
    let checks = stream::iter(0..doomed.len()).map(|position| async move {
        let (id, live) = doomed[position];
        Ok::<_, Failure>(guard.objection(live).await?.map(|reason| (id.clone(), reason)))
    });
    let found: Vec<_> = checks.buffer_unordered(cluster.parallelism()).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

pub(crate) struct Guard<'a> {
    cluster: &'a Cluster,
    discovery: &'a Discovery,
    consent: &'a Consent,
    /// The uids of the stack's own objects.
    ours: HashSet<String>,
    /// The API versions whose APIService is deleted too.
    departing_apis: HashSet<String>,
    /// By the namespace of the owner. A cluster-scoped owner can have claims anywhere, and volumes too.
    owned_claims: Mutex<HashMap<String, Vec<OwnedClaim>>>,
}

/// A claim, with the uids of its ancestors.
type OwnedClaim = (ObjectId, Vec<String>);

impl<'a> Guard<'a> {
    pub(crate) fn new<'b>(
        cluster: &'a Cluster,
        discovery: &'a Discovery,
        consent: &'a Consent,
        ours: impl Iterator<Item = &'b str>,
        deleted: impl Iterator<Item = &'b ObjectId>,
    ) -> Self {
        let (ours, departing_apis) = (ours.map(Into::into).collect(), guard::departing_apis(deleted));
        Self { cluster, discovery, consent, ours, departing_apis, owned_claims: Mutex::default() }
    }

    /// Why `doomed` may not be deleted with the consent given, if so.
    pub(crate) async fn objection(&self, doomed: &Listed) -> Result<Option<String>, Failure> {
        match guard::inquiry(doomed, self.consent, self.discovery, &self.departing_apis)? {
            Inquiry::Decided(objection) => Ok(objection),
            Inquiry::OwnedStorage => {
                guard::objection_to_owner(doomed, self.storage_owned_by(doomed).await?, self.consent)
            }
            Inquiry::Contents { kinds, namespace, unlisted } => {
                let mut losses = self.contents(&kinds, &namespace).await?;
                losses.unlisted.extend(unlisted);
                Ok(losses.objection(self.consent))
            }
        }
    }

    async fn contents(&self, kinds: &[Arc<Resource>], namespace: &str) -> Result<Losses, Failure> {
        let query = Query::within(namespace).detail(Detail::Metadata);
        let requests: Vec<_> = kinds.iter().map(|kind| self.cluster.list(kind, &query)).collect();
        let listings = join_all(requests).await;
        let (mut losses, mut owners, mut objects) = (Losses::default(), Owners::default(), Vec::new());
        for (kind, listing) in kinds.iter().zip(listings) {
            match listing {
                Ok(listing) => objects.extend(listing.items),
                // Its CRD has gone since discovery, and its objects with it.
                Err(failure)
                    if failure.is_unserved() && self.discovery.versions(&kind.group, &kind.kind).contains(kind) => {}
                Err(Failure::Refused(_)) => losses.unlisted.push(kind.plural.clone()),
                Err(failure) => return Err(failure),
            }
        }
        for object in &objects {
            owners.record(&object.head.uid, Some(&object.parse()?));
        }
        for object in &objects {
            let (id, metadata) = (object.id(), object.parse()?);
            match guard::classify(&id, &metadata, &self.ours) {
                Content::Storage => losses.storage.push(id),
                Content::DependsOnOwners if self.ancestry(&metadata, &mut owners).await?.has_foreign_root => {
                    losses.foreign.push(id)
                }
                Content::DependsOnOwners | Content::NoLoss => {}
            }
        }
        Ok(losses)
    }

    async fn storage_owned_by(&self, doomed: &Listed) -> Result<Vec<ObjectId>, Failure> {
        let namespace = &doomed.head.namespace;
        let mut cache = self.owned_claims.lock().await;
        if !cache.contains_key(namespace) {
            let mut kinds = vec![Resource::of(kinds::PERSISTENT_VOLUME_CLAIMS)];
            if namespace.is_empty() {
                kinds.push(Resource::of(kinds::PERSISTENT_VOLUMES));
            }
            let mut claims = Vec::new();
            for kind in kinds {
                match self.cluster.list(&kind, &Query::within(namespace).detail(Detail::Metadata)).await {
                    Err(failure) if failure.is_forbidden() => {}
                    listing => claims.extend(listing?.items),
                }
            }
            let (mut owners, mut owned) = (Owners::default(), Vec::new());
            for claim in claims {
                let metadata = claim.parse()?;
                if !kinds::is_ephemeral_claim(&metadata) {
                    owned.push((claim.id(), self.ancestry(&metadata, &mut owners).await?.uids));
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

    async fn ancestry(&self, object: &Value, owners: &mut Owners) -> Result<Ancestry, Failure> {
        Survey { cluster: self.cluster, discovery: self.discovery }.ancestry(object, owners, &self.ours).await
    }
}
