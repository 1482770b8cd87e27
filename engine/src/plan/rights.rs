//! The rights that a plan needs and that no dry run has proven.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use futures::future::try_join_all;
use serde::Serialize;

use crate::{
    cluster::{Cluster, Failure, Resource},
    manifest::{ObjectId, kinds::Scope},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Right {
    /// Empty for a cluster-scoped resource.
    pub namespace: String,
    pub group: String,
    pub resource: String,
    pub verb: &'static str,
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, format!("{}.{}", self.resource, self.group).trim_end_matches('.'))?;
        match self.namespace.as_str() {
            "" => Ok(()),
            namespace => write!(f, " in namespace {namespace}"),
        }
    }
}

/// Each right in question, with the names of the objects that it is needed for.
#[derive(Default)]
pub(super) struct Needed<'a>(BTreeMap<(&'static str, &'a Resource, &'a str), Vec<&'a str>>);

impl<'a> Needed<'a> {
    pub(super) fn add(&mut self, verbs: &[&'static str], resource: &'a Resource, id: &'a ObjectId) {
        verbs.iter().for_each(|verb| self.0.entry((verb, resource, &id.namespace)).or_default().push(&id.name));
    }

    pub(super) async fn missing(self, cluster: &Cluster) -> Result<BTreeSet<Right>, Failure> {
        // A server that will not say has not said no.
        let may = |verb, address| async move {
            cluster.may(verb, address).await.or_else(|failure| failure.refusal().map(|_| true).ok_or(failure))
        };
        let everything = Resource::new("*/*", "*", "*", Scope::Cluster);
        if self.0.is_empty() || may("*", everything.named("", "")).await? {
            return Ok(BTreeSet::new());
        }
        let reviews = self.0.into_iter().map(|((verb, resource, namespace), names)| async move {
            if may(verb, resource.named(namespace, "")).await? {
                return Ok(None);
            }
            // A role may grant it for these names alone.
            for name in names {
                if !may(verb, resource.named(namespace, name)).await? {
                    let (group, resource) = (resource.group.clone(), resource.plural.clone());
                    return Ok(Some(Right { namespace: namespace.into(), group, resource, verb }));
                }
            }
            Ok::<_, Failure>(None)
        });
        Ok(try_join_all(reviews).await?.into_iter().flatten().collect())
    }
}
