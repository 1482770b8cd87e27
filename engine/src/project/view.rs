//! What there is to show of a project's plan, whether it was just made or comes from a file.

use super::{
    ClusterReport, InstanceId, ProjectPlan, Report,
    layout::{Goal, Layout},
    order::Order,
};
use crate::{Error, manifest::Diagnostic, plan::PlanView};

/// It is free of sensitive values.
#[non_exhaustive]
pub struct ProjectView<'a> {
    /// Each error says what the plan's does, and is an [`Error::Input`].
    pub stacks: Report<PlanView<'a>>,
    /// What is wrong between stacks.
    pub errors: &'a [Diagnostic],
    pub warnings: &'a [Diagnostic],
    pub(super) layout: &'a Layout,
    pub(super) order: &'a Order,
}

impl ProjectPlan {
    pub fn view(&self) -> ProjectView<'_> {
        let copy = |error: &Error| match error {
            Error::Input(found) => Error::Input(found.clone()),
            other => Error::Input(Diagnostic::new(other.to_string()).into()),
        };
        let clusters = self.stacks.clusters.iter().map(|cluster| ClusterReport {
            name: cluster.name.clone(),
            stage: cluster.stage.clone(),
            error: cluster.error.as_ref().map(copy),
            stacks: Vec::from_iter(
                cluster.stacks.iter().map(|(name, it)| (name.clone(), it.as_ref().map(|it| it.view()).map_err(copy))),
            ),
        });
        let stacks = Report { project: self.stacks.project.clone(), clusters: clusters.collect() };
        ProjectView { stacks, errors: &self.errors, warnings: &self.warnings, layout: &self.layout, order: &self.order }
    }
}

impl ProjectView<'_> {
    /// Whether it is that of a destroy.
    pub fn destroys(&self) -> bool {
        self.layout.goal == Goal::Destroy
    }

    /// Whether the instance is removed because the project file no longer has it.
    pub fn is_leaving(&self, id: &InstanceId) -> bool {
        self.layout.is_leaving(id)
    }

    /// Each instance with one that it waits for, stages aside.
    pub fn edges(&self) -> impl Iterator<Item = (&InstanceId, &InstanceId)> {
        self.order.edges().map(|(later, first)| (&self.layout.parts[later].id, &self.layout.parts[first].id))
    }
}
