//! What only the stack file and the state can say about a change.

use super::{Draft, Settled};
use crate::{
    fields::STACK_LABEL,
    kinds::Scope,
    manifest::{Diagnostic, FieldPath, Object, ObjectIndex},
    plan::{Action, Approval, Change, Grant, Work, inputs::Inputs},
    stack::restart_cause,
    state::Entry,
};

/// The changes have their notes.
pub(crate) struct Annotated(pub(super) Draft);

pub(crate) fn annotate(Settled(mut draft): Settled, inputs: &Inputs) -> Annotated {
    for (index, planned) in draft.objects.iter_mut_enumerated() {
        if let Some(change) = &mut planned.change {
            note_restarts(change);
            note_unknown_scope(change, index, inputs);
            if !inputs.allows(Grant::Replace, index) {
                block_regeneration(change, &inputs.resolved[index], inputs.entry(index));
                block_redraw(change, &inputs.resolved[index], &planned.work, inputs.entry(index));
            }
        }
    }
    draft.warnings.extend(unrecorded(&draft, inputs));
    Annotated(draft)
}

fn note_restarts(change: &mut Change) {
    let changed = change.fields.iter().filter(|it| it.before.is_some() && it.after.is_some());
    let label = FieldPath::of(&["metadata", "labels", STACK_LABEL]);
    let is_renamed = changed.clone().any(|it| it.path == label);
    let causes = changed.filter_map(|it| Some((restart_cause(&it.path)?, it.sensitive)));
    change.notes.extend(causes.map(|(cause, is_salted)| match is_renamed && is_salted {
        true => format!("its pods restart because the stack has another name, which is part of the digest of {cause}"),
        false => restart_note(&cause),
    }));
}

pub(crate) fn restart_note(cause: &str) -> String {
    format!("its pods restart because {cause} changes")
}

/// An object without a namespace is planned as cluster-scoped while its kind is not served.
fn note_unknown_scope(change: &mut Change, index: ObjectIndex, inputs: &Inputs) {
    if inputs.resources[index].is_none()
        && let Some(object) = inputs.resolved.rescoped(index, Scope::Namespaced)
    {
        change.notes.push(format!("if its kind turns out to be namespaced, it goes into {}", object.id.namespace));
    }
}

/// Whatever used a generated value that has been lost would not know the new one.
fn block_regeneration(change: &mut Change, object: &Object, entry: Option<&Entry>) {
    let was_applied =
        |path: &FieldPath| entry.is_some_and(|entry| entry.owned().sensitive_paths().any(|it| it == *path));
    let mut generated = object.fresh.iter().filter(|path| !object.drawn.contains(path));
    if object.id.is_secret() && generated.any(was_applied) {
        change.block(Approval::Replace, "the generated value that it held is lost, and a new one would take its place");
    }
}

/// Whatever uses a value that a chart once drew at random would not know the new one.
fn block_redraw(change: &mut Change, object: &Object, work: &Work, entry: Option<&Entry>) {
    if !object.id.is_secret() || object.drawn.is_empty() {
        return;
    }
    let live = work.seen().map(|seen| seen.parse());
    let has_had = |path: &&FieldPath| match &live {
        Some(live) if live.as_ref().map_or(true, |live| path.get(live).is_some()) => true,
        _ => entry.is_some_and(|it| !it.is_ephemeral() && it.owned().sensitive_paths().any(|it| it == **path)),
    };
    let redrawn =
        object.drawn.iter().filter(|path| object.fresh.contains(path) && path.prefix(1).ends_with_field("data"));
    let redrawn: Vec<_> = redrawn.filter(has_had).map(|path| format!("`{path}`")).collect();
    if !redrawn.is_empty() {
        let advice = "to keep a value, give it in the chart's values or add an ignore rule";
        change.block(Approval::Replace, format!("the chart draws {} anew at random; {advice}", redrawn.join(", ")));
    }
}

/// The warning about objects that have the stack's field manager and no entry in the state.
fn unrecorded(draft: &Draft, inputs: &Inputs) -> Option<Diagnostic> {
    let unrecorded = draft.objects.iter_enumerated().filter(|(index, planned)| {
        let is_adopted = planned.change.as_ref().is_some_and(|change| change.action == Action::Adopt);
        let exists = matches!(planned.work, Work::Keep { .. } | Work::Update { .. });
        // Neither a hook nor a chart's `crds/` says where a stack keeps its state: both may be another's.
        let subject = inputs.resolved.subject(*index);
        let is_telling = subject.hook().is_none() && !subject.object.is_from_crds();
        let is_known = inputs.entry(*index).is_some() || inputs.state.left_behind.contains(subject.id());
        exists && is_telling && !is_adopted && !is_known
    });
    let mut ids = unrecorded.map(|(index, _)| &inputs.resolved[index].id).filter(|id| !id.is_namespace());
    let which = match (ids.next()?, ids.count()) {
        (first, 0) => format!("{first} was"),
        (first, more) => format!("{first} and {more} more were"),
    };
    let warning = Diagnostic::new(format!("{which} applied under this stack's name, but not with this state"));
    Some(warning.help("an apply records them here; if the stack has its state elsewhere, use that one"))
}
