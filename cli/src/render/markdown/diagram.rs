//! A plan's changes as a Mermaid graph. As in `graph`, an arrow points at what is waited for.

use std::collections::HashMap;

use keelson_engine::{
    plan::PlanView,
    project::{InstanceId, ProjectView},
};

use super::comment::SHARE;
use crate::render::{counted, escape, plan::wording};

/// More cannot be read, and GitHub draws no more than 500 edges.
pub(super) const MOST_NODES: usize = 100;
const MOST_EDGES: usize = 400;

/// `None` if it would be too large, or if an older plan file does not have the order.
pub(super) fn diagram(plan: &PlanView) -> Option<String> {
    let edges = plan.edges()?;
    let mut text = String::from("```mermaid\nflowchart RL\n");
    let mut nodes = HashMap::new();
    for (node, change) in plan.changes.iter().enumerate() {
        nodes.insert(&change.id, node);
        let label = escape::label(&format!("{} {}", wording(change.action).verb, change.id));
        text += &format!("  n{node}[\"{label}\"]\n");
    }
    for (first, then) in &edges {
        text += &format!("  n{} --> n{}\n", nodes.get(then)?, nodes.get(first)?);
    }
    (edges.len() <= MOST_EDGES && text.len() <= SHARE).then(|| text + "```")
}

/// The instances that change, and those that they wait for.
pub(super) fn of_project(project: &ProjectView) -> Option<String> {
    let changes = |id: &InstanceId| project.stacks.values().any(|(it, plan)| it == *id && !plan.changes.is_empty());
    let edges: Vec<_> = project.edges().filter(|(then, _)| changes(then)).collect();
    let (mut text, mut nodes) = (String::from("```mermaid\nflowchart RL\n"), HashMap::new());
    for (node, (id, plan)) in project.stacks.values().enumerate() {
        if !plan.changes.is_empty() || edges.iter().any(|(_, first)| **first == id) {
            let label = escape::label(&format!("{id}: {}", counted(plan.changes.len(), "change")));
            text += &format!("  n{node}[\"{label}\"]\n");
            nodes.insert(id, node);
        }
    }
    for (then, first) in edges.iter().filter_map(|(then, first)| nodes.get(*then).zip(nodes.get(*first))) {
        text += &format!("  n{then} --> n{first}\n");
    }
    (nodes.len() <= MOST_NODES && edges.len() <= MOST_EDGES && text.len() <= SHARE).then(|| text + "```")
}
