//! Discovery on a server or a front that only has the old kind, which takes a request for each API version.

use futures::future::try_join_all;
use http::Method;
use serde_json::{Value, json};

use super::{
    Cluster, Failure,
    request::{Persistence, Request, segment},
};
use crate::manifest::Json;

impl Cluster {
    /// What aggregated discovery would have answered in place of `list`, which is from `/api` or `/apis`.
    pub(super) async fn aggregate(&self, list: &Value) -> Result<Value, Failure> {
        let groups = match (list.at("groups").as_array(), list.at("versions").as_array()) {
            (Some(groups), _) => groups.iter().map(|group| (group.text("name"), preferred_first(group))).collect(),
            (None, Some(versions)) => vec![("", versions.iter().filter_map(Value::as_str).collect())],
            (None, None) => return Err(Failure::Malformed("it is not a list of API groups".into())),
        };
        let groups = groups.into_iter().map(|(group, versions)| async move {
            let versions = try_join_all(versions.into_iter().map(|version| self.api_version(group, version))).await?;
            Ok::<_, Failure>(json!({"metadata": {"name": group}, "versions": versions}))
        });
        Ok(json!({"items": try_join_all(groups.collect::<Vec<_>>()).await?}))
    }

    async fn api_version(&self, group: &str, version: &str) -> Result<Value, Failure> {
        let (path, persistence) = match group {
            "" => (format!("/api/{}", segment(version)), Persistence::Patient),
            _ => (format!("/apis/{}/{}", segment(group), segment(version)), Persistence::Brief),
        };
        let reply = self.transport.send(&Request { persistence, ..Request::new(Method::GET, path) }).await;
        match reply.and_then(|reply| resources(&reply.json()?)) {
            Ok(resources) => Ok(json!({"version": version, "resources": resources})),
            Err(failure) if group.is_empty() || matches!(failure, Failure::Credentials(_)) => Err(failure),
            // Whatever went wrong, even a 404, it does not prove that the kinds are gone.
            Err(_) => Ok(json!({"version": version, "freshness": "Stale"})),
        }
    }
}

fn preferred_first(group: &Value) -> Vec<&str> {
    let mut versions: Vec<_> = group.items("versions").iter().map(|it| it.text("version")).collect();
    versions.sort_by_key(|version| *version != group.text("preferredVersion.version"));
    versions
}

fn resources(list: &Value) -> Result<Vec<Value>, Failure> {
    let all = list.at("resources").as_array().ok_or(Failure::Malformed("it is not a list of API resources".into()))?;
    let aggregated = |it: &Value| {
        json!({
            "resource": it.at("name"), "singularResource": it.at("singularName"), "shortNames": it.at("shortNames"),
            "responseKind": {"kind": it.at("kind")}, "verbs": it.at("verbs"),
            "scope": if it.at("namespaced") == true { "Namespaced" } else { "Cluster" },
        })
    };
    let is_subresource = |it: &Value| it.text("name").contains('/');
    Ok(all.iter().filter(|it| !is_subresource(it)).map(aggregated).collect())
}
