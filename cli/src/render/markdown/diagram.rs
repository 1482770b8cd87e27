//! A plan's changes as a Mermaid graph. As in `graph`, an arrow points at what is waited for.

use std::collections::HashMap;

use keelson_engine::plan::Plan;

use super::comment::SHARE;
use crate::render::{escape, plan::wording};

/// More cannot be read, and GitHub draws no more than 500 edges.
const MOST_NODES: usize = 100;
const MOST_EDGES: usize = 400;

/// `None` if it would be too large.
pub(super) fn diagram(plan: &Plan) -> Option<String> {
    if plan.changes().len() > MOST_NODES {
        return None;
    }
    let mut text = String::from("```mermaid\nflowchart RL\n");
    let mut nodes = HashMap::new();
    for (node, change) in plan.changes().iter().enumerate() {
        nodes.insert(&change.id, node);
        let label = escape::label(&format!("{} {}", wording(change.action).verb, change.id));
        text += &format!("  n{node}[\"{label}\"]\n");
    }
    let edges = plan.edges();
    for (first, then) in &edges {
        text += &format!("  n{} --> n{}\n", nodes.get(then)?, nodes.get(first)?);
    }
    (edges.len() <= MOST_EDGES && text.len() <= SHARE).then(|| text + "```")
}
