//! Reading what surrounds the objects that a run deletes. Nothing is asked if it deletes none.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use futures::future::{try_join, try_join_all};
use serde_json::Value;

use crate::{
    cluster::{Cluster, Detail, Discovery, Failure, Listed, Query, Resource},
    fields::STACK_LABEL,
    kinds::{self, GroupKind},
    manifest::{Json, Object, ObjectId, Origin, split_api_version},
    plan::{
        Consent,
        deletion::{
            Consequence, Consequences, Deletion, Scene,
            access::{self, Caller},
            dependents::{self, Bystander, Standing},
            owners::{Ancestry, Owners, Trace},
            users::{self, User},
        },
    },
};

#[derive(Clone, Copy)]
pub(crate) struct Survey<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) discovery: &'a Discovery,
}

type Place<'a> = (GroupKind<'a>, &'a str);

fn live_object(body: Value) -> Object {
    Object::new(body, Origin::new("<cluster>", 0))
}

impl Survey<'_> {
    /// All that follows from the deletions as the cluster is now. An object whose deletion this calls off then counts as
    /// staying, so that no other deletion takes it along. `seen` has the doomed objects that may be role bindings.
    pub(crate) async fn settled(
        &self,
        mut scene: Scene<'_>,
        seen: &[&Listed],
        deletion: Deletion,
        consent: &Consent,
    ) -> Result<Consequences, Failure> {
        let mut spared = Consequences::new();
        loop {
            let (mut found, before) = (self.all(&scene).await?, spared.len());
            let doomed = seen.iter().copied().filter(|live| scene.is_doomed(&live.id()));
            users::keep_rights(&mut found, doomed, deletion, consent)?;
            spared.extend(found.extract_if(.., |id, all| Consequence::gravest(all, id, deletion, consent).is_some()));
            if spared.len() == before {
                found.append(&mut spared);
                return Ok(found);
            }
            scene.spare(|id| spared.contains_key(id));
        }
    }

    /// Both what goes along with the doomed objects, and what uses them.
    async fn all(&self, scene: &Scene<'_>) -> Result<Consequences, Failure> {
        let (mut found, users) = try_join(self.dependents(scene), self.users(scene)).await?;
        for (id, more) in users {
            found.entry(id).or_default().extend(more);
        }
        Ok(found)
    }

    /// What the cluster would delete along with the doomed objects.
    pub(crate) async fn dependents(&self, scene: &Scene<'_>) -> Result<Consequences, Failure> {
        let (bystanders, mut owners, _) = self.read(scene, dependents::places(scene), Detail::Metadata).await?;
        for Bystander { object, .. } in &bystanders {
            if matches!(dependents::standing(object, scene), Standing::Stays | Standing::AnotherStacks) {
                // Past the doomed too, since one may own another.
                self.ancestry(&object.body, &mut owners, &HashSet::new()).await?;
            }
        }
        Ok(dependents::consequences(scene, &bystanders, &owners))
    }

    /// The pods and workloads that still use the doomed objects.
    pub(crate) async fn users(&self, scene: &Scene<'_>) -> Result<Consequences, Failure> {
        let (bystanders, mut owners, refused) = self.read(scene, users::places(scene), Detail::Full).await?;
        let (doomed, mut found) = (scene.doomed_uids(), Vec::new());
        for Bystander { object, .. } in bystanders {
            let needs = users::needs(&object, scene);
            if !needs.is_empty() {
                let ancestors = self.ancestry(&object.body, &mut owners, &doomed).await?.uids;
                found.push(User { object, needs, ancestors });
            }
        }
        let blind = refused.into_iter().filter(|(kind, _)| *kind == kinds::POD).map(|(_, namespace)| namespace);
        Ok(users::consequences(scene, &found, &owners, &blind.collect()))
    }

    /// The PersistentVolumeClaims in a namespace. `None` if they may not be listed.
    pub(crate) async fn claims(&self, namespace: &str) -> Result<Option<Vec<Object>>, Failure> {
        let query = Query::within(namespace).detail(Detail::Metadata);
        self.list(&Resource::of(kinds::PERSISTENT_VOLUME_CLAIMS), &query).await
    }

    /// Who the caller is, and which of the `doomed` objects their access depends on. `None` if it cannot depend on any.
    pub(crate) async fn access(&self, doomed: &[&Listed]) -> Result<Option<(Caller, BTreeSet<ObjectId>)>, Failure> {
        let ids: Vec<_> = doomed.iter().map(|live| live.id()).collect();
        if !ids.iter().any(access::may_grant) {
            return Ok(None);
        }
        let Some(caller) = self.cluster.user().await?.as_ref().and_then(Caller::of) else { return Ok(None) };
        let mut objects = Vec::new();
        let mut namespaces = BTreeSet::new();
        for (id, live) in ids.iter().zip(doomed) {
            namespaces.insert(if id.is_namespace() { &id.name } else { &id.namespace });
            if access::may_grant(id) || id.is_secret() {
                objects.push(live_object(live.parse()?));
            }
        }
        // Someone else's binding may grant a role that is deleted, or lie in a Namespace that is.
        let mut bindings = Vec::new();
        for namespace in namespaces {
            let kind = if namespace.is_empty() { kinds::CLUSTER_ROLE_BINDING } else { kinds::ROLE_BINDING };
            if let Some(resource) = self.resource(kind) {
                bindings.extend(self.list(resource, &Query::within(namespace)).await?.unwrap_or_default());
            }
        }
        let needed = access::needed(&caller, &objects, &bindings);
        Ok(Some((caller, needed)))
    }

    /// Reads the owners of `object`, their owners and so on, as far as the objects with the uids in `ends`.
    pub(crate) async fn ancestry(
        &self,
        object: &Value,
        owners: &mut Owners,
        ends: &HashSet<String>,
    ) -> Result<Ancestry, Failure> {
        loop {
            let owner = match owners.trace(object, ends) {
                Trace::Done(ancestry) => return Ok(ancestry),
                Trace::Read(owner) => owner,
            };
            let (uid, (group, _)) = (owner.text("uid"), split_api_version(owner.text("apiVersion")));
            let Some(kind) = self.resource((group, owner.text("kind"))) else {
                owners.record_unreadable(uid);
                continue;
            };
            match self.cluster.get(kind.named(object.text("metadata.namespace"), owner.text("name"))).await {
                Ok(live) => owners.record(uid, live.as_ref().filter(|live| live.uid() == uid)),
                Err(Failure::Refused(_)) => owners.record_unreadable(uid),
                Err(failure) => return Err(failure),
            }
        }
    }

    /// The objects in `places`, their ownerReferences, and the places that may not be listed.
    async fn read<'p>(
        &self,
        scene: &Scene<'_>,
        places: BTreeSet<Place<'p>>,
        detail: Detail,
    ) -> Result<(Vec<Bystander>, Owners, Vec<Place<'p>>), Failure> {
        let mut reads = Vec::new();
        for place in places {
            reads.extend(self.resource(place.0).map(|resource| self.read_one(scene, resource, place, detail)));
        }
        let (mut found, mut owners, mut refused) = (BTreeMap::new(), Owners::default(), Vec::new());
        for (bystanders, unlisted) in try_join_all(reads).await? {
            refused.extend(unlisted);
            for bystander in bystanders {
                owners.record(bystander.object.body.uid(), Some(&bystander.object.body));
                found.insert(bystander.object.id.clone(), bystander);
            }
        }
        Ok((found.into_values().collect(), owners, refused))
    }

    /// Where a list is refused, the stack's own objects are read by name, and `place` is returned too.
    async fn read_one<'p>(
        &self,
        scene: &Scene<'_>,
        resource: &Arc<Resource>,
        place: Place<'p>,
        detail: Detail,
    ) -> Result<(Vec<Bystander>, Option<Place<'p>>), Failure> {
        let (kind, namespace) = place;
        let query = Query::within(namespace).labels(if namespace.is_empty() { STACK_LABEL } else { "" });
        let listed = self.list(resource, &query.detail(detail)).await?;
        let mut reads = Vec::new();
        for id in scene.staying.keys().take(if listed.is_none() { usize::MAX } else { 0 }) {
            if id.group_kind() == kind && (namespace.is_empty() || id.namespace == namespace) {
                reads.push(self.get(resource, id));
            }
        }
        let refused = listed.is_none().then_some(place);
        let named = try_join_all(reads).await?.into_iter().flatten();
        let objects = listed.into_iter().flatten().chain(named);
        Ok((objects.map(|object| Bystander { object, resource: resource.clone() }).collect(), refused))
    }

    async fn get(&self, resource: &Resource, id: &ObjectId) -> Result<Option<Object>, Failure> {
        match self.cluster.get(resource.at(id)).await {
            Err(Failure::Refused(_)) => Ok(None),
            live => Ok(live?.map(live_object)),
        }
    }

    /// `None` if the server refuses.
    async fn list(&self, resource: &Resource, query: &Query) -> Result<Option<Vec<Object>>, Failure> {
        match self.cluster.list(resource, query).await {
            Err(Failure::Refused(_)) => Ok(None),
            listing => Ok(Some(listing?.parse()?.into_iter().map(live_object).collect())),
        }
    }

    pub(super) fn resource(&self, (group, kind): GroupKind) -> Option<&Arc<Resource>> {
        self.discovery.versions(group, kind).first()
    }
}
