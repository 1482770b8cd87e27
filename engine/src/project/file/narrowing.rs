//! The part of a project that a run is about.

use super::{InstanceId, Project, unless_any};
use crate::manifest::{Diagnostic, Diagnostics, names::suggestion};

/// An empty list stands for all. An instance has to be in each of the three.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Narrowing {
    pub clusters: Vec<String>,
    pub stages: Vec<String>,
    pub stacks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Selection {
    /// In the order of the stages, also those on which no instance is chosen.
    pub clusters: Vec<String>,
    /// In the order of [`Project::members`]. What they depend on is not added.
    pub members: Vec<InstanceId>,
    /// The instances that are not chosen, and whose outputs a chosen one uses.
    pub(crate) upstream: Vec<InstanceId>,
    /// Names that are not in the file. Those stacks may have left it; if not, see [`Project::no_such_stack`].
    pub(crate) unknown_stacks: Vec<String>,
}

impl Project {
    pub fn select(&self, narrowing: &Narrowing) -> Result<Selection, Diagnostics> {
        let clusters: Vec<_> = self.clusters.iter().map(|it| it.name.clone()).collect();
        let stages: Vec<_> = self.stages.iter().map(|it| it.name.clone()).collect();
        let lists = [("cluster", &narrowing.clusters, &clusters), ("stage", &narrowing.stages, &stages)];
        unless_any(lists.into_iter().flat_map(|(what, chosen, known)| {
            chosen.iter().filter(move |name| !known.contains(name)).map(move |name| lacks(what, name, known))
        }))?;
        let allows = |chosen: &[String], name: &String| chosen.is_empty() || chosen.contains(name);
        let clusters: Vec<_> = (self.clusters.iter())
            .filter(|it| allows(&narrowing.clusters, &it.name) && allows(&narrowing.stages, &it.stage))
            .map(|it| it.name.clone())
            .collect();
        if clusters.is_empty() {
            return Err(Diagnostic::new("none of the chosen clusters is in a chosen stage").into());
        }
        let (chosen, others): (Vec<_>, Vec<_>) = self
            .members
            .iter()
            .partition(|it| clusters.contains(&it.id.cluster) && allows(&narrowing.stacks, &it.id.stack));
        let is_used =
            |id: &InstanceId| chosen.iter().flat_map(|it| &it.needs).any(|it| it.on == *id && !it.outputs.is_empty());
        Ok(Selection {
            clusters,
            members: chosen.iter().map(|it| it.id.clone()).collect(),
            upstream: others.iter().map(|it| it.id.clone()).filter(is_used).collect(),
            unknown_stacks: narrowing.stacks.iter().filter(|name| !self.stacks.contains(name)).cloned().collect(),
        })
    }

    pub(crate) fn no_such_stack(&self, name: &str) -> Diagnostics {
        lacks("stack", name, &self.stacks).into()
    }
}

fn lacks(what: &str, name: &str, known: &[String]) -> Diagnostic {
    Diagnostic::new(format!("the project has no {what} `{name}`"))
        .help(suggestion(name, known.iter().map(String::as_str)))
}
