//! What waits for what, and why.

mod admission;
mod dag;
mod declared;
mod edge;
mod index;
mod inferred;
mod references;
mod selector;
mod served;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use dag::Dag;
use edge::Link;
pub(crate) use edge::{Edge, Need, Reason};
use index::Index;
pub(crate) use references::configuration_of;

use crate::manifest::{Diagnostic, Diagnostics, Object, Policy, Wait};

/// An acyclic graph. Its first nodes are the objects, in the order given. The rest are gates: a gate stands for a set of
/// objects, so that ordering two sets takes an edge per object instead of one per pair.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    dag: Dag,
    object_count: usize,
    gates: Vec<String>,
}

impl Graph {
    /// `components` maps each component to those that it depends on. Omitted and untouched objects get no edges. The
    /// result is acyclic even where a cycle is reported.
    pub(crate) fn build(
        objects: &[Object],
        policies: &[Policy],
        components: &BTreeMap<String, Vec<String>>,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let index = Index::new(objects, policies);
        let structural = inferred::structural(&index);
        let mut inferred = inferred::references(&index);
        let prerequisites = declared::prerequisites_of_hooks(&index, structural.iter().chain(&inferred));
        let (gates, declared) = declared::links(&index, components, &prerequisites, diagnostics);
        inferred.extend(served::backends(&index));

        let mut graph = Self { dag: Dag::new(objects.len() + gates.len()), object_count: objects.len(), gates };
        for cycle in graph.dag.cycles(&declared) {
            diagnostics.error(graph.cycle_error(objects, &cycle));
        }
        // Earlier calls win: a link that would close a cycle is dropped.
        graph.dag.admit(declared);
        for link in graph.dag.admit(structural) {
            diagnostics.warn(overruled(&objects[link.node], &objects[link.dependency]));
        }
        graph.dag.admit(inferred);
        graph.dag.admit(served::objects(&index));
        admission::order(&index, &mut graph.dag);

        graph.dag.relax(|dependency, edge| {
            edge.reason != Reason::Definition && policies.get(dependency).is_some_and(|it| it.wait == Wait::No)
        });
        graph
    }

    pub(crate) fn node_count(&self) -> usize {
        self.object_count + self.gates.len()
    }

    /// The unique label of a gate, and `None` for an object.
    pub(crate) fn gate(&self, node: usize) -> Option<&str> {
        self.gates.get(node.checked_sub(self.object_count)?).map(String::as_str)
    }

    /// What `node` waits for, each once.
    pub(crate) fn dependencies(&self, node: usize) -> impl Iterator<Item = (usize, &Edge)> {
        self.dag.dependencies(node)
    }

    /// Every node after its dependencies, and otherwise in input order.
    pub(crate) fn order(&self) -> Vec<usize> {
        self.dag.order(|node| (node < self.object_count, node))
    }

    fn cycle_error(&self, objects: &[Object], cycle: &[Link]) -> Diagnostic {
        let name = |node| self.gate(node).map_or_else(|| objects[node].id.to_string(), Into::into);
        // Of a gate and an object, it is the object that declared the link.
        let origin = |link: &Link| &objects.get(link.node).unwrap_or_else(|| &objects[link.dependency]).origin;
        let mut message = String::from("the declared order has a cycle:");
        for link in cycle {
            let (node, dependency) = (name(link.node), name(link.dependency));
            message += &format!("\n    {node} waits for {dependency} ({}, {})", link.edge.reason, origin(link));
        }
        Diagnostic { origin: cycle.first().map(origin).cloned(), ..Diagnostic::new(message) }
            .help("remove one of these dependencies")
    }
}

fn overruled(object: &Object, needed: &Object) -> Diagnostic {
    let (id, needed) = (&object.id, &needed.id);
    Diagnostic::at(&object.origin, format!("{id} needs {needed}, but the declared order puts that later"))
        .help(format!("unless the cluster already has it, move {needed} to an earlier wave or component"))
}
