//! What every plan on a cluster starts by reading, read once for many stacks.

use std::collections::HashSet;

use futures::future::try_join3;

use super::{Cluster, Detail, Discovery, Failure, Query, Resource, unless_refused};
use crate::kinds;

pub(super) struct Snapshot {
    pub(super) discovery: Discovery,
    pub(super) uid: Option<String>,
    /// As many as one page holds, if the user may list them.
    namespaces: HashSet<String>,
}

impl Cluster {
    /// The same connection, which from now on takes the cluster's kinds and its uid to be what they are now, and its
    /// Namespaces to stay. It is not for a run that writes.
    pub(crate) async fn snapshot(&self) -> Result<Self, Failure> {
        let namespaces = async {
            let query = Query::default().detail(Detail::Metadata);
            let page = unless_refused(self.first_page(&Resource::of(kinds::NAMESPACES), &query).await)?;
            Ok(page.into_iter().flat_map(|page| page.items).map(|live| live.head.name).collect())
        };
        let (discovery, uid, namespaces) = try_join3(self.discover(), self.uid(), namespaces).await?;
        Ok(Self { snapshot: Some(Snapshot { discovery, uid, namespaces }.into()), ..self.clone() })
    }

    pub(crate) async fn has_namespace(&self, name: &str) -> Result<bool, Failure> {
        let is_known = self.snapshot.as_ref().is_some_and(|snapshot| snapshot.namespaces.contains(name));
        Ok(is_known || self.get(Resource::of(kinds::NAMESPACES).named("", name)).await?.is_some())
    }
}
