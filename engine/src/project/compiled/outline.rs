//! The order of a project's instances, in the form that a stack's objects are drawn in.

use std::collections::HashMap;

use crate::{
    manifest::ObjectId,
    offline::{OutlineEdge, OutlineNode},
    project::{Project, layout::Layout, order::Order},
};

/// `order` is `declared`, with what follows from the objects.
pub(super) fn nodes(project: &Project, layout: &Layout, declared: &Order, order: &Order) -> Vec<OutlineNode> {
    let edge = |node, reason: String| OutlineEdge { node, reason, ready: true };
    let node = |label, id, waits_for| OutlineNode { label, id, component: String::new(), waits_for };
    let (mut nodes, mut positions) = (Vec::new(), HashMap::new());
    // The last stage that had instances, and their nodes.
    let mut earlier: Option<(&str, Vec<usize>)> = None;
    for stage in project.stages() {
        let sites = layout.chosen_sites().filter(|site| site.stage == stage.name);
        let mut pending: Vec<_> = sites.flat_map(|site| layout.chosen_on(site)).collect();
        if pending.is_empty() {
            continue;
        }
        let barrier = earlier.take().map(|(name, members)| {
            let waits_for = members.into_iter().map(|member| edge(member, "stage".into())).collect();
            nodes.push(node(format!("stage {name}"), None, waits_for));
            nodes.len() - 1
        });
        let start = nodes.len();
        while let Some(free) = pending.iter().position(|at| order.waits_for(*at).iter().all(|it| !pending.contains(it)))
        {
            let at = pending.remove(free);
            let to = |first: &usize| Some(edge(*positions.get(first)?, reason(project, layout, declared, at, *first)));
            let mut waits_for: Vec<_> = order.waits_for(at).iter().filter_map(to).collect();
            if waits_for.iter().all(|it| it.node < start) {
                waits_for.extend(barrier.map(|barrier| edge(barrier, "earlier stage".into())));
            }
            waits_for.sort_by_key(|it| it.node);
            let id = &layout.parts[at].id;
            positions.insert(at, nodes.len());
            nodes.push(node(id.to_string(), Some(ObjectId::of_stack(&id.stack)), waits_for));
        }
        earlier = Some((&stage.name, (start..nodes.len()).collect()));
    }
    nodes
}

fn reason(project: &Project, layout: &Layout, declared: &Order, later: usize, first: usize) -> String {
    let mut needs = project.member(&layout.parts[later].id).into_iter().flat_map(|member| &member.needs);
    match needs.find(|need| need.on == layout.parts[first].id) {
        Some(need) if need.outputs.is_empty() => "dependsOn".into(),
        Some(need) => Vec::from_iter(need.outputs.iter().map(|name| format!("output {name}"))).join(", "),
        None if declared.comes_after(later, first) => "through another stack".into(),
        None => "its CRD or Namespace".into(),
    }
}
