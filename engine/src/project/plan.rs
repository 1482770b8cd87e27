//! What an apply of a project would do.

use super::{InstanceId, Report, layout::Layout, order::Order};
use crate::{manifest::Diagnostic, plan::Plan};

/// Everything public in it is free of sensitive values.
#[derive(Debug)]
pub struct ProjectPlan {
    pub(super) stacks: Report<Plan>,
    pub(super) errors: Vec<Diagnostic>,
    pub(super) warnings: Vec<Diagnostic>,
    pub(super) layout: Layout,
    pub(super) order: Order,
}

impl ProjectPlan {
    pub fn stacks(&self) -> &Report<Plan> {
        &self.stacks
    }

    pub fn into_stacks(self) -> Report<Plan> {
        self.stacks
    }

    /// What is wrong between stacks, such as that two declare one object.
    pub fn errors(&self) -> &[Diagnostic] {
        &self.errors
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    pub fn count_changes(&self) -> usize {
        self.stacks.values().map(|(_, plan)| plan.changes().len()).sum()
    }

    /// Whether an apply would change neither an object nor an output.
    pub fn is_empty(&self) -> bool {
        self.stacks.values().all(|(_, plan)| plan.is_empty())
    }

    /// Whether every instance could be planned, and none has errors or blocked changes.
    pub fn is_sound(&self) -> bool {
        self.errors.is_empty() && !self.stacks.has_errors() && self.stacks.values().all(|(_, plan)| plan.is_sound())
    }

    pub fn is_applicable(&self) -> bool {
        self.is_sound() && self.stacks.values().all(|(_, plan)| plan.is_applicable())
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
