//! The desired state as manifests, in the order in which it would be applied. No cluster is needed.

use serde_json::Value;

use super::Desired;
use crate::{
    fields::Mask,
    graph::Graph,
    manifest::{Diagnostic, Diagnostics},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrets {
    Masked,
    Shown,
}

#[non_exhaustive]
pub struct Export {
    pub objects: Vec<Value>,
    /// How many of them have masked values.
    pub masked: usize,
    pub warnings: Vec<Diagnostic>,
}

impl Desired {
    /// Makes every check that needs no cluster.
    pub fn export(self, secrets: Secrets) -> Result<Export, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let resolved = self.resolve(|_| None, "", &mut diagnostics);
        let graph =
            Graph::build(resolved.objects(), &resolved.policies, &resolved.desired.components, &mut diagnostics);
        if !diagnostics.errors.is_empty() {
            return Err(diagnostics);
        }
        let mut export = Export { objects: Vec::new(), masked: 0, warnings: diagnostics.warnings };
        for object in graph.order().into_iter().filter_map(|node| resolved.objects().get(node)) {
            let masks = secrets == Secrets::Masked && !object.sensitive.is_empty();
            export.masked += usize::from(masks);
            export.objects.push(if masks { Mask::of(object).whole(object.body.clone()) } else { object.body.clone() });
        }
        Ok(export)
    }
}
