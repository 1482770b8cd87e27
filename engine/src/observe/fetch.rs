//! One list per kind, by our label; then whatever that did not find, by name. Where a list would cost the server more
//! than it saves, names come first.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
};

use futures::future::try_join_all;

use super::{Location, locate_entry};
use crate::{
    cluster::{Cluster, Detail, Discovery, Failure, Head, Listed, Listing, Query, Resource, unless_refused},
    fields::selector_of,
    manifest::ObjectId,
    state::Entry,
};

/// Up to this many objects of a kind are read one by one; for more, a list is cheaper.
const FEW: usize = 2;
/// Labels have no index, so a list by ours makes the server go through everyone's objects of the kind. A stack is small
/// if this many rounds of parallel requests can read it all. It then reads by name each kind of which it has up to
/// `SEVERAL`.
const SMALL_STACK_ROUNDS: usize = 2;
const SEVERAL: usize = 8;
/// CRDs run to megabytes, so going through them is slow for a stack of any size.
const SEVERAL_CRDS: usize = 16;

pub(crate) struct Wanted<'a> {
    pub(crate) id: &'a ObjectId,
    pub(crate) location: Location,
    /// If the object still has this entry's uid and resourceVersion, its content is not needed.
    pub(crate) unless: Option<&'a Entry>,
}

impl<'a> Wanted<'a> {
    /// An object that the state lists. It is not read if it has not moved, unless a write to it is pending.
    pub(crate) async fn recorded(cluster: &Cluster, discovery: &Discovery, id: &'a ObjectId, entry: &'a Entry) -> Self {
        let location = locate_entry(cluster, discovery, id, entry).await;
        Self { id, location, unless: (!entry.is_pending()).then_some(entry) }
    }

    /// Whether its content has to be read, whatever its version.
    fn is_needed(&self) -> bool {
        self.unless.is_none_or(|entry| entry.trusted_version(self.id).is_none())
    }

    fn is_unmoved(&self, head: &Head) -> bool {
        self.unless.is_some_and(|entry| {
            entry.uid().unwrap_or_default() == head.uid
                && entry.trusted_version(self.id).unwrap_or_default() == head.resource_version
        })
    }
}

pub(crate) enum Observed {
    /// The server has said that it does not exist.
    Absent,
    /// It has the uid and resourceVersion of [`Wanted::unless`], so its content was not read.
    Unmoved,
    Present(Listed),
    Unknown(String),
}

impl Observed {
    /// For an object that a watch has shown.
    pub(crate) fn of(id: &ObjectId, entry: Option<&Entry>, live: Listed) -> Self {
        let location = Location::At(live.resource().clone());
        classify(&Wanted { id, location, unless: entry.filter(|entry| !entry.is_pending()) }, live)
    }
}

/// In these, the number is the object's position among the wanted ones.
type Found = Vec<(usize, Observed)>;
type Group<'a> = Vec<(usize, &'a Wanted<'a>)>;
/// By kind and namespace.
type Groups<'a> = BTreeMap<(&'a Arc<Resource>, &'a str), Group<'a>>;

/// One result for each wanted object. Only a cluster that cannot be reached is an error.
pub(crate) async fn observe(cluster: &Cluster, stack: &str, wanted: &[Wanted<'_>]) -> Result<Vec<Observed>, Failure> {
    Ok(observe_with_others(cluster, stack, wanted).await?.0)
}

/// Like [`observe`], and also returns what else its lists by label have shown.
pub(crate) async fn observe_with_others(
    cluster: &Cluster,
    stack: &str,
    wanted: &[Wanted<'_>],
) -> Result<(Vec<Observed>, Vec<Listed>), Failure> {
    let ids = wanted.iter().map(|wanted| wanted.id).collect();
    let reader = Reader { cluster, stack, ids, others: Mutex::default() };
    let mut results: Vec<Option<Observed>> = (wanted.iter())
        .map(|wanted| match &wanted.location {
            Location::At(_) => None,
            Location::Nowhere => Some(Observed::Absent),
            Location::Unknown(reason) => Some(Observed::Unknown(reason.clone())),
        })
        .collect();

    let is_small = wanted.len() <= SMALL_STACK_ROUNDS * cluster.parallelism();
    let mut kinds = Vec::new();
    for ((resource, _), group) in unfound(wanted, &results, |_| Some("")) {
        kinds.push(reader.kind(resource, group, is_small));
    }
    fill(&mut results, try_join_all(kinds).await?);

    // A Namespace that is absent answers for everything in it, so Namespaces come first.
    let cluster_scoped = unfound(wanted, &results, |id| id.namespace.is_empty().then_some(""));
    fill(&mut results, reader.all_by_name(cluster_scoped).await?);
    let absent: HashSet<&str> = (wanted.iter().zip(&results))
        .filter(|(wanted, result)| wanted.id.is_namespace() && matches!(result, Some(Observed::Absent)))
        .map(|(wanted, _)| wanted.id.name.as_str())
        .collect();
    let namespaced = unfound(wanted, &results, |id| Some(&*id.namespace).filter(|name| !absent.contains(name)));
    fill(&mut results, reader.all_by_name(namespaced).await?);
    let results = results.into_iter().map(|result| result.unwrap_or(Observed::Absent));
    Ok((results.collect(), reader.others.into_inner().unwrap_or_else(PoisonError::into_inner)))
}

fn fill(results: &mut [Option<Observed>], found: Vec<Found>) {
    found.into_iter().flatten().for_each(|(index, observed)| results[index] = Some(observed));
}

/// What has no result yet, by kind and by the namespace that `scope` gives it. `None` leaves an object out.
fn unfound<'a>(
    wanted: &'a [Wanted<'a>],
    results: &[Option<Observed>],
    scope: impl Fn(&'a ObjectId) -> Option<&'a str>,
) -> Groups<'a> {
    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for (index, wanted) in wanted.iter().enumerate().filter(|(index, _)| results[*index].is_none()) {
        if let (Location::At(resource), Some(namespace)) = (&wanted.location, scope(wanted.id)) {
            groups.entry((resource, namespace)).or_default().push((index, wanted));
        }
    }
    groups
}

struct Reader<'a> {
    cluster: &'a Cluster,
    stack: &'a str,
    ids: HashSet<&'a ObjectId>,
    /// Listed, and not among `ids`.
    others: Mutex<Vec<Listed>>,
}

impl Reader<'_> {
    /// The first look at the objects of one kind, in whichever way is cheaper for the server.
    async fn kind(&self, resource: &Arc<Resource>, group: Group<'_>, is_small_stack: bool) -> Result<Found, Failure> {
        let most_by_name = match () {
            () if group.iter().any(|(_, wanted)| wanted.id.is_crd()) => SEVERAL_CRDS,
            () if is_small_stack => SEVERAL,
            () => 0,
        };
        if group.len() <= most_by_name {
            self.by_name_then_label(resource, group).await
        } else {
            self.by_label(resource, group).await
        }
    }

    /// Reads the object's content only if its metadata shows that it has moved.
    async fn one_if_moved(&self, resource: &Arc<Resource>, wanted: &Wanted<'_>) -> Result<Observed, Failure> {
        if !wanted.is_needed() {
            match self.cluster.get_head(resource.at(wanted.id)).await? {
                Some(head) if !wanted.is_unmoved(&head) => {}
                head => return Ok(head.map_or(Observed::Absent, |_| Observed::Unmoved)),
            }
        }
        self.one(resource, wanted).await
    }

    /// A user may be allowed to list what they cannot get, so what is refused by name is looked for by label.
    async fn by_name_then_label(&self, resource: &Arc<Resource>, group: Group<'_>) -> Result<Found, Failure> {
        let mut reads = Vec::new();
        for &(_, wanted) in &group {
            reads.push(async move { unless_refused(self.one_if_moved(resource, wanted).await) });
        }
        let results = try_join_all(reads).await?;
        let (mut found, mut refused) = (Vec::new(), Vec::new());
        for (member, observed) in group.into_iter().zip(results) {
            match observed {
                Some(observed) => found.push((member.0, observed)),
                None => refused.push(member),
            }
        }
        if !refused.is_empty() {
            found.extend(self.by_label(resource, refused).await?);
        }
        Ok(found)
    }

    async fn by_label(&self, resource: &Arc<Resource>, group: Group<'_>) -> Result<Found, Failure> {
        let needed = group.iter().filter(|(_, wanted)| wanted.is_needed()).count();
        let mut found = Vec::new();
        let mut moved = group;
        if needed <= FEW && needed < moved.len() {
            let listed = self.list(resource, &moved, Detail::Metadata).await?;
            moved.retain(|(index, wanted)| {
                let Some(Listed { head, .. }) = listed.get(wanted.id) else { return false };
                let same = wanted.is_unmoved(head);
                found.extend(same.then_some((*index, Observed::Unmoved)));
                !same
            });
            if moved.len() <= FEW {
                found.extend(self.each(resource, &moved).await?);
                return Ok(found);
            }
        }
        let mut listed = self.list(resource, &moved, Detail::Full).await?;
        for (index, wanted) in moved {
            found.extend(listed.remove(wanted.id).map(|live| (index, classify(wanted, live))));
        }
        Ok(found)
    }

    /// Everything with our label, in as much of the cluster as the user may list.
    async fn list(
        &self,
        resource: &Resource,
        group: &Group<'_>,
        detail: Detail,
    ) -> Result<HashMap<ObjectId, Listed>, Failure> {
        let namespaces: BTreeSet<&str> = group.iter().map(|(_, wanted)| &*wanted.id.namespace).collect();
        let listed = match self.cluster.take_share(resource, detail, self.stack).await? {
            Some(share) => share,
            None => self.list_alone(resource, namespaces, detail).await?,
        };
        let listed = listed.into_iter().map(|live| (live.id(), live));
        let (wanted, others): (HashMap<_, _>, HashMap<_, _>) = listed.partition(|(id, _)| self.ids.contains(id));
        self.others.lock().unwrap_or_else(PoisonError::into_inner).extend(others.into_values());
        Ok(wanted)
    }

    async fn list_alone(
        &self,
        resource: &Resource,
        namespaces: BTreeSet<&str>,
        detail: Detail,
    ) -> Result<Vec<Listed>, Failure> {
        if namespaces.len() > 1
            && let Some(everywhere) = self.list_within(resource, "", detail).await?
        {
            return Ok(everywhere.items);
        }
        let lists: Vec<_> = namespaces.into_iter().map(|it| self.list_within(resource, it, detail)).collect();
        Ok(try_join_all(lists).await?.into_iter().flatten().flat_map(|listing| listing.items).collect())
    }

    async fn list_within(
        &self,
        resource: &Resource,
        namespace: &str,
        detail: Detail,
    ) -> Result<Option<Listing>, Failure> {
        let query = Query::within(namespace).labels(selector_of(self.stack)).detail(detail);
        unless_refused(self.cluster.list(resource, &query).await)
    }

    async fn all_by_name(&self, groups: Groups<'_>) -> Result<Vec<Found>, Failure> {
        let reads: Vec<_> = groups.into_iter().map(|(scope, group)| self.by_name(scope, group)).collect();
        try_join_all(reads).await
    }

    async fn by_name(
        &self,
        (resource, namespace): (&Arc<Resource>, &str),
        mut group: Group<'_>,
    ) -> Result<Found, Failure> {
        let mut found = Vec::new();
        if group.len() > FEW {
            // One page at most: among many objects of others, reading by name is cheaper than listing them all.
            let page = self.cluster.first_page(resource, &Query::within(namespace).detail(Detail::Metadata)).await;
            if let Some(page) = unless_refused(page)?.filter(|page| page.is_complete()) {
                let names: HashSet<&str> = page.items.iter().map(|live| &*live.head.name).collect();
                let absent = group.extract_if(.., |(_, wanted)| !names.contains(&*wanted.id.name));
                found.extend(absent.map(|(index, _)| (index, Observed::Absent)));
            }
        }
        found.extend(self.each(resource, &group).await?);
        Ok(found)
    }

    async fn each(&self, resource: &Arc<Resource>, group: &Group<'_>) -> Result<Found, Failure> {
        let mut reads = Vec::new();
        for &(index, wanted) in group {
            reads.push(async move {
                let observed = match self.one(resource, wanted).await {
                    Ok(observed) => observed,
                    Err(failure) => {
                        let reason = failure.to_string();
                        unless_refused::<()>(Err(failure))?;
                        Observed::Unknown(reason)
                    }
                };
                Ok((index, observed))
            });
        }
        try_join_all(reads).await
    }

    async fn one(&self, resource: &Arc<Resource>, wanted: &Wanted<'_>) -> Result<Observed, Failure> {
        match self.cluster.get(resource.at(wanted.id)).await? {
            Some(live) => Ok(classify(wanted, Listed::new(resource, &live)?)),
            None => Ok(Observed::Absent),
        }
    }
}

fn classify(wanted: &Wanted, live: Listed) -> Observed {
    if wanted.is_unmoved(&live.head) { Observed::Unmoved } else { Observed::Present(live) }
}
