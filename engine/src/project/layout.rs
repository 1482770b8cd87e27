//! Which instances a run is about, and where they are. It needs neither the files nor a cluster.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{InstanceId, Project, Selection, promotion::Promotion};
use crate::instance::Backend;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Goal {
    Apply,
    Destroy,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layout {
    pub(super) project: String,
    pub(super) goal: Goal,
    /// In the order in which they are run.
    pub(super) sites: Vec<Site>,
    /// Other types refer to one by its position here.
    pub(super) parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Promotion::is_empty")]
    pub(super) promotion: Promotion,
}

/// A cluster of the project.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Site {
    pub(super) name: String,
    pub(super) context: String,
    pub(super) uid: Option<String>,
    pub(super) stage: String,
    /// How many clusters of its stage may run at a time.
    pub(super) at_once: usize,
    pub(super) roster_namespace: String,
    /// If not, it is only read, for outputs that cross clusters or for a promotion.
    pub(super) is_chosen: bool,
}

/// An instance of the project.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) id: InstanceId,
    pub(super) role: Role,
    /// A relative path starts at the project's folder.
    pub(super) state: Backend,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Role {
    Chosen,
    /// It is chosen, and the project file no longer has it on that cluster.
    Leaving,
    /// The run leaves it as it is.
    Bystander,
}

impl Layout {
    /// Without the stacks that have left the file, of which only the clusters can tell.
    pub(super) fn of(project: &Project, selection: &Selection, goal: Goal) -> Self {
        let is_chosen = |id: &InstanceId| selection.members.contains(id);
        let consumers = project.members().iter().filter(|member| {
            goal == Goal::Destroy && member.needs.iter().any(|need| !need.outputs.is_empty() && is_chosen(&need.on))
        });
        let related: Vec<_> = selection.upstream.iter().chain(consumers.map(|member| &member.id)).collect();
        let mut sites = Vec::new();
        for cluster in project.clusters() {
            let is_chosen = selection.clusters.contains(&cluster.name);
            let stage = project.stages().iter().find(|stage| stage.name == cluster.stage);
            if is_chosen || related.iter().any(|id| id.cluster == cluster.name) {
                sites.push(Site {
                    name: cluster.name.clone(),
                    context: cluster.context.clone(),
                    uid: cluster.uid.clone(),
                    stage: cluster.stage.clone(),
                    at_once: stage.map_or(1, |stage| stage.at_once),
                    roster_namespace: cluster.state_namespace.clone(),
                    is_chosen,
                });
            }
        }
        if goal == Goal::Destroy {
            sites.reverse();
        }
        let members = project.members().iter().filter(|it| sites.iter().any(|site| site.name == it.id.cluster));
        let parts = members.map(|member| Part {
            id: member.id.clone(),
            role: if is_chosen(&member.id) { Role::Chosen } else { Role::Bystander },
            state: relative_to(project.folder(), &member.state),
        });
        Self { project: project.name().into(), goal, parts: parts.collect(), sites, promotion: Promotion::default() }
    }

    pub(super) fn position(&self, id: &InstanceId) -> Option<usize> {
        self.parts.iter().position(|part| part.id == *id)
    }

    pub(super) fn chosen_sites(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter().filter(|site| site.is_chosen)
    }

    pub(super) fn parts_on<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = usize> + 'a {
        (0..self.parts.len()).filter(|at| self.parts[*at].id.cluster == site.name)
    }

    pub(super) fn chosen_on<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = usize> + 'a {
        self.parts_on(site).filter(|at| self.parts[*at].role != Role::Bystander)
    }

    pub(super) fn is_leaving(&self, id: &InstanceId) -> bool {
        self.position(id).is_some_and(|at| self.parts[at].role == Role::Leaving)
    }

    /// Whether the run takes the instance off its cluster.
    pub(super) fn removes(&self, at: usize) -> bool {
        self.goal == Goal::Destroy || self.parts[at].role == Role::Leaving
    }
}

fn relative_to(folder: &Path, backend: &Backend) -> Backend {
    match backend {
        Backend::File(path) => Backend::File(path.strip_prefix(folder).unwrap_or(path).into()),
        other => other.clone(),
    }
}
