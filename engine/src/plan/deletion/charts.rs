//! The objects of a chart that Helm never deletes.

use serde_json::Value;

use super::Leaving;
use crate::{
    kinds,
    manifest::{FieldPath, HELM_HOOK, Json},
    plan::inputs::Inputs,
    state::Entry,
};

/// Why an object that leaves the stack stays in the cluster, if its place in a chart is a reason.
pub(super) fn reason_to_stay(leaving: &Leaving, live: &Value, inputs: &Inputs) -> Option<&'static str> {
    let Leaving { id, entry, manifest } = *leaving;
    let stays = inputs.resolved.desired.releases.iter().any(|it| it.release.id.component == entry.component);
    let is_of_the_install =
        live.annotation(HELM_HOOK).is_some_and(|it| it.contains("install") && !it.contains("upgrade"));
    match entry.in_crds.or(manifest.map(|it| it.is_from_crds())) {
        Some(true) => Some("it comes from a chart's crds/"),
        None if id.is_crd() && !is_templated(entry) && is_of_a_chart(entry, inputs) => {
            Some("it may come from a chart's crds/")
        }
        // A chart may render it on an install only, and go on using it.
        _ if stays && is_of_the_install && !kinds::runs_to_completion(id) && !is_spent(live) => {
            Some("an install hook made it, and the release may still use it")
        }
        _ => None,
    }
}

fn is_spent(live: &Value) -> bool {
    live.annotation("helm.sh/hook-delete-policy").is_some_and(|it| it.contains("hook-succeeded"))
}

/// Whether it was applied with a label that only a template would give it.
fn is_templated(entry: &Entry) -> bool {
    let label = |key| entry.owned().value(&FieldPath::of(&["metadata", "labels", key]));
    label("helm.sh/chart").is_some() || label("app.kubernetes.io/managed-by").is_some_and(|it| it == "Helm")
}

/// Keelson 0.1.0 did not record where an object came from, so this goes by the rest of its component.
fn is_of_a_chart(entry: &Entry, inputs: &Inputs) -> bool {
    let rendered = inputs.goal.files(&inputs.resolved).desired.releases.iter().map(|it| &it.release);
    let mut others = inputs.state.entries.values().filter(|it| it.component == entry.component);
    rendered.chain(&inputs.state.releases).any(|release| release.id.component == entry.component)
        || (!entry.component.is_empty() && others.any(is_templated))
}
