//! The clusters of a project, and the stages in which they are changed.

use super::{Document, unless_any};
use crate::{
    manifest::{
        Diagnostic, Diagnostics, Origin,
        names::{is_dns_label, suggestion},
    },
    stack::Place,
    state::Store,
};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProjectCluster {
    pub name: String,
    pub context: String,
    /// That of its namespace kube-system.
    pub(crate) uid: Option<String>,
    pub stage: String,
    /// Where the states are whose stacks say nothing else, if that is one namespace. Otherwise the default one.
    pub(crate) state_namespace: String,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stage {
    pub(crate) name: String,
    pub(crate) clusters: Vec<String>,
    /// How many of them are changed at the same time; at least one.
    pub(crate) at_once: usize,
}

/// The clusters come in the order of the stages.
pub(super) fn of(document: &Document) -> Result<(Vec<ProjectCluster>, Vec<Stage>), Diagnostics> {
    unless_any(name_errors(document).into_iter().chain(stage_errors(document)))?;
    let Document { file, root, .. } = document;
    let stages: Vec<_> = match &file.stages[..] {
        [] => {
            file.clusters.keys().map(|it| Stage { name: it.clone(), clusters: vec![it.clone()], at_once: 1 }).collect()
        }
        written => (written.iter())
            .map(|it| {
                let limit = it.at_once.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
                Stage { name: it.name.clone(), clusters: it.clusters.clone(), at_once: limit.min(it.clusters.len()) }
            })
            .collect(),
    };
    let placed = stages.iter().flat_map(|stage| stage.clusters.iter().map(move |name| (stage, name)));
    let clusters = placed.map(|(stage, name)| ProjectCluster {
        name: name.clone(),
        context: file.clusters[name].context.clone(),
        uid: file.clusters[name].uid.clone(),
        stage: stage.name.clone(),
        state_namespace: Store::DEFAULT_NAMESPACE.into(),
        origin: root.key("clusters").key(name).origin(),
    });
    Ok((clusters.collect(), stages))
}

fn name_errors(Document { file, root, .. }: &Document) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let stacks = file.stacks.keys().map(|name| (name, "stack", root.key("stacks").key(name)));
    for (name, what, place) in [(&file.name, "project", root.key("name"))].into_iter().chain(stacks) {
        if !is_dns_label(name) {
            let error = place.error(format!("`{name}` cannot name a {what}"));
            errors.push(error.help("use up to 63 lower-case letters, digits and inner hyphens"));
        }
    }
    // These name nothing in a cluster, but they stand in flags and paths.
    let clusters = file.clusters.keys().map(|name| (name, "cluster", root.key("clusters").key(name)));
    let stages = root.each("stages", &file.stages).map(|(stage, place)| (&stage.name, "stage", place.key("name")));
    for (name, what, place) in clusters.chain(stages) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
            let error = place.error(format!("`{name}` cannot name a {what}"));
            errors.push(error.help("start with a letter or digit, and use only those, `-`, `_` and `.`"));
        }
    }
    if file.clusters.is_empty() {
        errors.push(root.key("clusters").error("there is no cluster").help("add one, as in `staging: {context: stg}`"));
    }
    for (name, _) in file.clusters.iter().filter(|(_, cluster)| cluster.context.trim().is_empty()) {
        let error = root.key("clusters").key(name).key("context").error("`context` is empty");
        errors.push(error.help("a project never uses the current context"));
    }
    errors
}

fn stage_errors(Document { file, root, .. }: &Document) -> Vec<Diagnostic> {
    let (mut errors, mut placed) = (Vec::new(), Vec::<(&String, &String)>::new());
    for (at, (stage, place)) in root.each("stages", &file.stages).enumerate() {
        let name = &stage.name;
        if file.stages[..at].iter().any(|earlier| earlier.name == *name) {
            errors.push(place.key("name").error(format!("there is a stage `{name}` already")));
        }
        if stage.clusters.is_empty() {
            errors.push(place.key("clusters").error(format!("the stage `{name}` has no cluster")));
        }
        if stage.at_once.is_some_and(|limit| limit < 1) {
            errors.push(place.key("atOnce").error("`atOnce` must be at least 1"));
        }
        for (cluster, place) in place.each("clusters", &stage.clusters) {
            if !file.clusters.contains_key(cluster) {
                errors.push(unknown("cluster", cluster, file.clusters.keys(), &place));
            } else if let Some((_, other)) = placed.iter().find(|(it, _)| *it == cluster) {
                errors.push(place.error(format!("the cluster `{cluster}` is in the stage `{other}` already")));
            }
            placed.push((cluster, name));
        }
    }
    for name in file.clusters.keys().filter(|name| !file.stages.is_empty() && placed.iter().all(|(it, _)| it != name)) {
        let error = root.key("clusters").key(name).error(format!("the cluster `{name}` is in no stage"));
        errors.push(error.help("add it to one of `stages`"));
    }
    errors
}

pub(super) fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>, at: &Place) -> Diagnostic {
    at.error(format!("there is no {what} `{name}`")).help(suggestion(name, known.map(String::as_str)))
}
