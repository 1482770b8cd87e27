//! Which kinds the server has, and which API groups are unavailable at the moment.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use futures::future::try_join;
use http::Method;
use serde_json::Value;

use super::{
    Cluster, Failure,
    request::{Request, segment},
};
use crate::{
    kinds::{Aliases, BuiltInResource, Plurals, Scope},
    manifest::{Json, split_api_version},
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// Where several resources have the same kind, these decide which one holds the objects. Earlier ones weigh more.
const WANTED_VERBS: [&str; 4] = ["get", "patch", "list", "delete"];

/// One kind at one API version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Resource {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) scope: Scope,
}

impl Resource {
    pub(crate) fn new(api_version: &str, kind: &str, plural: &str, scope: Scope) -> Self {
        let (group, version) = split_api_version(api_version);
        Self { group: group.into(), version: version.into(), kind: kind.into(), plural: plural.into(), scope }
    }

    pub(crate) fn of(BuiltInResource { kind: (group, kind), version, plural, scope }: BuiltInResource) -> Self {
        Self { group: group.into(), version: version.into(), kind: kind.into(), plural: plural.into(), scope }
    }

    pub(crate) fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// An empty `namespace` stands for all of them.
    pub(super) fn collection_path(&self, namespace: &str) -> String {
        let (version, plural) = (segment(&self.version), segment(&self.plural));
        let root = match self.group.as_str() {
            "" => format!("/api/{version}"),
            group => format!("/apis/{}/{version}", segment(group)),
        };
        match (self.scope, namespace) {
            (Scope::Cluster, _) | (_, "") => format!("{root}/{plural}"),
            _ => format!("{root}/namespaces/{}/{plural}", segment(namespace)),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Discovery {
    /// By group and kind, the preferred version first.
    kinds: BTreeMap<(String, String), Vec<Arc<Resource>>>,
    /// The kinds that can be listed and deleted, and so go with their Namespace.
    collectable: BTreeSet<(String, String)>,
    /// Which of [`WANTED_VERBS`] the resource of each API version and kind has.
    verbs: BTreeMap<(String, String), [bool; 4]>,
    /// The API versions whose server does not answer.
    stale: BTreeSet<String>,
    aliases: Aliases,
}

pub(crate) enum Served<'a> {
    Yes(&'a Arc<Resource>),
    /// The kind is served at these other versions only.
    Elsewhere(&'a [Arc<Resource>]),
    /// The group's server is down, so nothing is known.
    Unavailable,
    No,
}

impl Discovery {
    pub(crate) fn find(&self, api_version: &str, kind: &str) -> Served<'_> {
        let (group, version) = split_api_version(api_version);
        let versions = self.versions(group, kind);
        match versions.iter().find(|resource| resource.version == version) {
            Some(resource) => Served::Yes(resource),
            None if self.stale.contains(api_version) => Served::Unavailable,
            None if !versions.is_empty() => Served::Elsewhere(versions),
            None if self.stale.iter().any(|stale| split_api_version(stale).0 == group) => Served::Unavailable,
            None => Served::No,
        }
    }

    pub(crate) fn versions(&self, group: &str, kind: &str) -> &[Arc<Resource>] {
        self.kinds.get(&(group.into(), kind.into())).map_or(&[], Vec::as_slice)
    }

    /// Every kind that can be listed and deleted, at its preferred version.
    pub(crate) fn collectable(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.collectable.iter().filter_map(|kind| self.kinds.get(kind)?.first())
    }

    /// Every kind at every version.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.kinds.values().flatten().map(|resource| &**resource)
    }

    pub(crate) fn plurals(&self) -> Plurals {
        self.kinds
            .iter()
            .filter_map(|(kind, versions)| Some((kind.clone(), versions.first()?.plural.clone())))
            .collect()
    }

    pub(crate) fn aliases(&self) -> &Aliases {
        &self.aliases
    }

    pub(crate) fn unavailable(&self) -> impl Iterator<Item = &str> {
        self.stale.iter().map(String::as_str)
    }

    fn add_groups(&mut self, list: &Value) {
        for group in list.items("items") {
            for version in group.items("versions") {
                let api_version = format!("{}/{}", group.text("metadata.name"), version.text("version"));
                let api_version = api_version.trim_start_matches('/');
                if version.text("freshness") == "Stale" {
                    self.stale.insert(api_version.into());
                } else {
                    version.items("resources").iter().for_each(|entry| self.add_resource(api_version, entry));
                }
            }
        }
    }

    fn add_resource(&mut self, api_version: &str, entry: &Value) {
        let scope = if entry.text("scope") == "Cluster" { Scope::Cluster } else { Scope::Namespaced };
        let resource = Resource::new(api_version, entry.text("responseKind.kind"), entry.text("resource"), scope);
        let kind = (resource.group.clone(), resource.kind.clone());
        let verbs = WANTED_VERBS.map(|verb| entry.items("verbs").iter().any(|served| served == verb));
        let best = self.verbs.entry((api_version.into(), resource.kind.clone()));
        if matches!(&best, Entry::Occupied(best) if *best.get() >= verbs) {
            return;
        }
        *best.or_default() = verbs;
        if let [.., true, true] = verbs {
            self.collectable.insert(kind.clone());
        }
        let short = entry.items("shortNames").iter().filter_map(Value::as_str);
        self.aliases.add((&kind.0, &kind.1), short.chain([&*resource.plural, entry.text("singularResource")]));
        let versions = self.kinds.entry(kind).or_default();
        versions.retain(|it| it.version != resource.version);
        versions.push(Arc::new(resource));
    }
}

impl Cluster {
    pub(crate) async fn discover(&self) -> Result<Discovery, Failure> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.discovery.clone());
        }
        let (core, groups) = try_join(self.groups_at("/api"), self.groups_at("/apis")).await?;
        let mut discovery = Discovery::default();
        discovery.add_groups(&core);
        discovery.add_groups(&groups);
        Ok(discovery)
    }

    async fn groups_at(&self, root: &str) -> Result<Value, Failure> {
        let request = || Request::new(Method::GET, root.into());
        let list: Value = match self.transport.send(&request().accept(AGGREGATED)).await {
            Err(failure) if failure.code() == Some(406) => self.transport.send(&request()).await?.json()?,
            reply => reply?.json()?,
        };
        if list.text("kind") == "APIGroupDiscoveryList" { Ok(list) } else { self.aggregate(&list).await }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn of_two_resources_with_one_kind_the_one_that_can_be_read_is_taken() {
        let resource = |name: &str, verbs: &[&str]| json!({"resource": name, "responseKind": {"kind": "Template"}, "verbs": verbs});
        let stored = resource("templates", &["create", "delete", "get", "list", "patch"]);
        for other in [resource("processedtemplates", &["create"]), resource("templateviews", &["get", "list"])] {
            for resources in [[&other, &stored], [&stored, &other]] {
                let group =
                    json!({"metadata": {"name": "t.test"}, "versions": [{"version": "v1", "resources": resources}]});
                let mut discovery = Discovery::default();
                discovery.add_groups(&json!({"kind": "APIGroupDiscoveryList", "items": [group]}));
                assert!(matches!(discovery.find("t.test/v1", "Template"), Served::Yes(it) if it.plural == "templates"));
                assert_eq!(discovery.collectable().map(|it| &*it.plural).collect::<Vec<_>>(), ["templates"]);
            }
        }
    }
}
