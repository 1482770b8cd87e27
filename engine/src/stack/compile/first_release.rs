//! A component as keelson 0.1.0 built it, whose settings passed over the pods of custom resources.

use crate::{
    kinds,
    manifest::{Diagnostics, Object, PodSettings},
    stack::{
        edit::{Draft, EvaluatedSettings, PatchIndex, apply_patch},
        expr::Evaluator,
        file::{Patch, Place},
        schemas::OwnSchemas,
    },
};

/// It has a draft for each of the component's, from the first one on that can differ. Most components have none.
#[derive(Default)]
pub(super) struct FirstRelease {
    drafts: Vec<Draft>,
    index: PatchIndex,
}

impl FirstRelease {
    /// `added` follows the component's `earlier` drafts, and its pods have no settings yet.
    pub(super) fn add(
        &mut self,
        earlier: &[Draft],
        added: &[Draft],
        settings: &EvaluatedSettings,
        schemas: &OwnSchemas,
    ) {
        let is_custom = |draft: &Draft| kinds::is_custom(&draft.id());
        if self.drafts.is_empty() {
            let has_pods = |draft: &Draft| is_custom(draft) && !kinds::pod_specs(&draft.id(), &draft.body).is_empty();
            if !settings.concern_pods() || !added.iter().any(has_pods) {
                return;
            }
            self.drafts = earlier.to_vec();
        }
        for mut draft in added.iter().cloned() {
            if !is_custom(&draft) {
                settings.apply_to_pods(&mut draft, schemas);
            }
            self.drafts.push(draft);
        }
    }

    pub(super) fn patch(&mut self, patch: &Patch, evaluator: &Evaluator, place: &Place) {
        if !self.drafts.is_empty() {
            // What is wrong with the patch has been said for the real drafts.
            let said = evaluator.diagnostics.take();
            apply_patch(patch, evaluator, place, &mut self.drafts, &mut self.index, false);
            evaluator.diagnostics.replace(said);
        }
    }

    /// Tells each of the component's finished drafts how it differs.
    pub(super) fn mark(self, objects: &mut [Option<Object>]) {
        for (object, draft) in objects.iter_mut().zip(self.drafts) {
            if let Some(object) = object.as_mut().filter(|it| kinds::is_custom(&it.id))
                && let Some(earlier) = draft.finish(&mut Diagnostics::default())
                && earlier.sensitive == object.sensitive
            {
                object.pod_settings = PodSettings::between(&object.body, &earlier.body);
            }
        }
    }
}
