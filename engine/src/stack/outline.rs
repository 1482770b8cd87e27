//! What waits for what, in a form that can be shown. No cluster is needed.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Desired, file::suggestion};
use crate::{
    graph::{Graph, Need},
    manifest::{Diagnostic, Diagnostics, ObjectId, ObjectSelector},
};

/// More names than this are not listed in an error.
const MOST_LISTED: usize = 20;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// In the order of an apply.
    pub nodes: Vec<OutlineNode>,
    pub warnings: Vec<Diagnostic>,
}

/// An object, or a gate: a set of objects, such as a sync wave, that others wait for as a whole.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OutlineNode {
    pub label: String,
    /// `None` for a gate.
    pub id: Option<ObjectId>,
    /// Empty for a gate, and for plain manifests.
    pub component: String,
    pub waits_for: Vec<OutlineEdge>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutlineEdge {
    /// An index into [`Outline::nodes`], always of an earlier node.
    pub node: usize,
    pub reason: String,
    /// Whether that node has to be ready, and not only to exist.
    pub ready: bool,
}

impl Desired {
    pub fn outline(self) -> Result<Outline, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let resolved = self.resolve(|_| None, "", &mut diagnostics);
        let graph =
            Graph::build(resolved.objects(), &resolved.policies, &resolved.desired.components, &mut diagnostics);
        if !diagnostics.errors.is_empty() {
            return Err(diagnostics);
        }
        let order = graph.order();
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &node)| places[node] = place);
        let describe = |node: usize| {
            let edges = graph.dependencies(node).map(|(dependency, edge)| OutlineEdge {
                node: places[dependency],
                reason: edge.reason.to_string(),
                ready: edge.need == Need::Ready,
            });
            let mut waits_for: Vec<_> = edges.collect();
            waits_for.sort_by_key(|edge| edge.node);
            let object = resolved.objects().get(node);
            OutlineNode {
                label: graph.gate(node).map_or_else(|| resolved.objects()[node].id.to_string(), Into::into),
                id: object.map(|it| it.id.clone()),
                component: object.map(|it| it.component.clone()).unwrap_or_default(),
                waits_for,
            }
        };
        Ok(Outline { nodes: order.into_iter().map(describe).collect(), warnings: diagnostics.warnings })
    }
}

impl Outline {
    /// The nodes of the objects that `selector` names. It is an error if there are none.
    pub fn find(&self, selector: &ObjectSelector) -> Result<Vec<usize>, Diagnostics> {
        let objects = || self.nodes.iter().enumerate().filter_map(|(node, it)| Some((node, it.id.as_ref()?)));
        let found: Vec<_> = objects().filter(|(_, id)| selector.covers(id)).map(|(node, _)| node).collect();
        if found.is_empty() {
            return Err(unknown_object(&selector.to_string(), objects().map(|(_, id)| id)).into());
        }
        Ok(found)
    }
}

pub(crate) fn unknown_object<'a>(name: &str, known: impl Iterator<Item = &'a ObjectId>) -> Diagnostic {
    let known: BTreeSet<_> = known.map(|id| format!("{}/{}", id.kind, id.name)).collect();
    let help = Some(suggestion(name, known.iter().map(String::as_str)))
        .filter(|help| known.len() <= MOST_LISTED || help.ends_with('?'))
        .unwrap_or_else(|| "name it as KIND/NAME or KIND/NAMESPACE/NAME; the stack's graph lists them all".into());
    Diagnostic::new(format!("the stack has no object `{name}`")).help(help)
}

pub(crate) fn unknown_component(name: &str, known: &BTreeSet<&str>) -> Diagnostic {
    let help = match known.is_empty() {
        true => "it has none; name an object as KIND/NAME".into(),
        false => suggestion(name, known.iter().copied()),
    };
    Diagnostic::new(format!("the stack has no component `{name}`")).help(help)
}
