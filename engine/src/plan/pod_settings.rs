//! A custom resource that keelson 0.1.0 applied has pods without the stack's settings. It gets them with its next change.

use super::lookups::listed;
use crate::{
    manifest::{Diagnostic, Object, PodSettings},
    stack::Resolved,
    state::State,
};

/// Takes the settings out of each object that was last applied without them, unless they have changed since.
pub(super) fn withhold(resolved: &mut Resolved, state: &State) {
    for index in resolved.indices() {
        let Some(mut without) = resolved[index].without_pod_settings() else { continue };
        let Some(entry) = state.entries.get(&without.id).filter(|entry| !entry.is_pending()) else { continue };
        let subject = resolved.subject(index);
        without.pod_settings = PodSettings::Withheld(subject.digest());
        if entry.pod_settings.as_ref().is_none_or(|recorded| *recorded == without.pod_settings)
            && entry.sent().is_some_and(|sent| subject.with_object(&without).was_sent_as(sent))
        {
            resolved.desired.objects[usize::from(index)] = without;
        }
    }
}

/// Takes them out of each object of `resolved` that `model` has without them, so that the two can be compared.
pub(super) fn withhold_as_in(model: &[Object], resolved: &mut Resolved) {
    for object in model.iter().filter(|it| !it.pod_settings.are_given()) {
        if let Some(index) = resolved.index_of(&object.id)
            && let Some(without) = resolved[index].without_pod_settings()
        {
            resolved.desired.objects[usize::from(index)] =
                Object { pod_settings: object.pod_settings.clone(), ..without };
        }
    }
}

pub(super) fn warning(objects: &[Object]) -> Option<Diagnostic> {
    let waiting: Vec<_> = objects.iter().filter(|it| !it.pod_settings.are_given()).map(|it| &it.id).collect();
    (!waiting.is_empty()).then(|| {
        Diagnostic::new(format!("the stack's settings have not reached the pods of {}", listed(waiting.into_iter())))
            .help("keelson 0.1.0 passed over custom resources; each gets the settings with its next change")
    })
}
