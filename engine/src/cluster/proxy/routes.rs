//! What the proxy answers at each path.

use std::collections::{BTreeMap, BTreeSet};

use http::StatusCode;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{cluster::Resource, kinds::Scope, manifest::split_api_version};

/// A read of one object, or of all of a kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reading {
    pub(crate) resource: Resource,
    /// Empty for all namespaces, and for a cluster-scoped kind.
    pub(crate) namespace: String,
    pub(crate) name: Option<String>,
}

/// The cluster that the proxy presents.
pub(crate) struct Offer<'a> {
    /// Such as `v1.34.3-eks-abc`.
    pub(crate) version: &'a str,
    pub(crate) resources: &'a [Resource],
    /// The API versions that are registered, but whose server is down.
    pub(crate) unavailable: &'a [String],
    /// An error is a sentence, which the client gets to see.
    pub(crate) read: &'a (dyn Fn(Reading) -> Result<Vec<Value>, String> + Sync),
}

type Reply = (StatusCode, Value);

pub(super) fn refusal(code: StatusCode, message: &str) -> Reply {
    let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message,
    });
    (code, status)
}

fn not_found() -> Reply {
    refusal(StatusCode::NOT_FOUND, "not found")
}

impl Offer<'_> {
    pub(super) fn get(&self, target: &str) -> Reply {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let segments: Vec<_> = path.split('/').skip(1).map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
        match segments.iter().map(|it| &**it).collect::<Vec<_>>()[..] {
            ["version"] => (StatusCode::OK, self.version_document()),
            // Helm also asks here for the list of a kind that is not served, but then sets no timeout.
            ["api"] if query.contains("timeout") => {
                (StatusCode::OK, json!({"kind": "APIVersions", "versions": ["v1"]}))
            }
            ["apis"] => (StatusCode::OK, self.groups()),
            ["api", "v1", ref rest @ ..] => self.within("v1", rest),
            ["apis", group, version, ref rest @ ..] => self.within(&format!("{group}/{version}"), rest),
            _ => not_found(),
        }
    }

    /// Discovery in one reply, where it otherwise takes a request for each API version. `None` for other targets, and
    /// while an API is down: in this form a client would drop it, and a chart its objects.
    pub(super) fn aggregated(&self, target: &str) -> Option<Value> {
        let is_core = match target.split_once('?') {
            _ if !self.unavailable.is_empty() => return None,
            Some(("/api", query)) if query.contains("timeout") => true,
            Some(("/apis", _)) => false,
            _ => return None,
        };
        let mut groups: BTreeMap<&str, BTreeMap<&str, Vec<Value>>> = BTreeMap::new();
        for Resource { group, version, kind, plural, scope, .. } in self.resources {
            if group.is_empty() == is_core {
                groups.entry(group).or_default().entry(version).or_default().push(json!({
                    "resource": plural,
                    "responseKind": {"group": group, "version": version, "kind": kind},
                    "scope": if *scope == Scope::Cluster { "Cluster" } else { "Namespaced" },
                }));
            }
        }
        let map = |entries: [(&str, Value); 2]| Value::from_iter(entries);
        let describe = |(group, versions): (&str, BTreeMap<&str, Vec<Value>>)| {
            let versions =
                versions.into_iter().map(|(it, all)| map([("version", it.into()), ("resources", all.into())]));
            map([("metadata", json!({"name": group})), ("versions", versions.collect())])
        };
        let mut list = json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList"});
        list["items"] = groups.into_iter().map(describe).collect();
        Some(list)
    }

    fn version_document(&self) -> Value {
        let mut numbers = self.version.trim_start_matches('v').split('.');
        json!({"gitVersion": self.version, "major": numbers.next(), "minor": numbers.next()})
    }

    fn groups(&self) -> Value {
        let served = self.resources.iter().map(|it| (&*it.group, &*it.version));
        let mut groups: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        // An API that is down for the moment must not make a chart drop its objects.
        for (group, version) in served.chain(self.unavailable.iter().map(|it| split_api_version(it))) {
            groups.entry(group).or_default().insert(version);
        }
        let describe = |(group, versions): (&str, BTreeSet<&str>)| {
            let versions =
                versions.into_iter().map(|it| json!({"groupVersion": format!("{group}/{it}"), "version": it}));
            let versions: Vec<_> = versions.collect();
            json!({"name": group, "preferredVersion": versions.first(), "versions": versions})
        };
        let groups: Vec<_> = groups.into_iter().filter(|(group, _)| !group.is_empty()).map(describe).collect();
        json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups})
    }

    fn within(&self, api_version: &str, path: &[&str]) -> Reply {
        let group_version = split_api_version(api_version);
        let mut served = self.resources.iter().filter(|it| (&*it.group, &*it.version) == group_version);
        let (namespace, plural, name) = match *path {
            // An empty list would say that no object of this API exists, which is not known.
            [] if self.unavailable.iter().any(|it| it == api_version) => {
                return refusal(
                    StatusCode::SERVICE_UNAVAILABLE,
                    &format!("the server of {api_version} is unavailable"),
                );
            }
            [] => {
                let describe = |it: &Resource| json!({"name": it.plural, "kind": it.kind, "namespaced": it.scope != Scope::Cluster});
                let resources: Vec<_> = served.map(describe).collect();
                let list = json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": resources});
                return (StatusCode::OK, list);
            }
            [plural] => ("", plural, None),
            [plural, name] => ("", plural, Some(name)),
            ["namespaces", namespace, plural] => (namespace, plural, None),
            ["namespaces", namespace, plural, name] => (namespace, plural, Some(name)),
            _ => return not_found(),
        };
        let is_addressed = |it: &&Resource| name.is_none() || (it.scope == Scope::Cluster) == namespace.is_empty();
        let Some(resource) = served.find(|it| it.plural == plural).filter(is_addressed) else { return not_found() };
        let reading = Reading { resource: resource.clone(), namespace: namespace.into(), name: name.map(Into::into) };
        match ((self.read)(reading), name) {
            (Err(cause), _) => refusal(StatusCode::FORBIDDEN, &cause),
            (Ok(mut found), Some(_)) => found.pop().map_or_else(not_found, |object| (StatusCode::OK, object)),
            (Ok(items), None) => {
                let kind = format!("{}List", resource.kind);
                (StatusCode::OK, json!({"apiVersion": api_version, "kind": kind, "metadata": {}, "items": items}))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discovery_is_aggregated_unless_an_api_is_down() {
        let resources = [
            Resource::new("v1", "Node", "nodes", Scope::Cluster),
            Resource::new("apps/v1", "Deployment", "deployments", Scope::Namespaced),
        ];
        let offer = Offer { version: "v1.34.3", resources: &resources, unavailable: &[], read: &|_| Ok(Vec::new()) };
        let kind = json!({"group": "apps", "version": "v1", "kind": "Deployment"});
        let served = json!([{"resource": "deployments", "responseKind": kind, "scope": "Namespaced"}]);
        assert_eq!(
            offer.aggregated("/apis?timeout=32s").unwrap()["items"],
            json!([{"metadata": {"name": "apps"}, "versions": [{"version": "v1", "resources": served}]}])
        );
        assert_eq!(offer.aggregated("/api"), None);
        let unavailable = &["metrics.k8s.io/v1beta1".to_owned()];
        assert_eq!(Offer { unavailable, ..offer }.aggregated("/apis?timeout=32s"), None);
    }
}
