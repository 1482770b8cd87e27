//! Planning to delete an object and create it anew, which happens only once the new one is known to be valid.

use serde_json::Value;

use super::{
    Decision, Existing, ObjectInput, READ_ONLY,
    diff::Diff,
    ownership::{NAMESAKE, Ownership},
    preview::predicted,
    successor::allocated,
    update::refused,
};
use crate::{
    cluster::Failure,
    fields::{Difference, FieldManagers, Lists},
    kinds,
    manifest::{Diagnostic, FieldPath, KNOWN_AFTER_APPLY, Replace},
    plan::{
        Action, Approval, Change, Check, Grant, Work,
        refusal::{blamed, blames_only, repeats},
    },
};

/// How many changed fields are tried on their own, to see whether they force a replacement.
const MOST_TRIALS: usize = 12;

/// The server refuses both to update the object and to create it anew.
pub(crate) fn impossible(input: &ObjectInput, existing: &Existing, update: Failure, create: Failure) -> Decision {
    // Of two failed validations, the one about the new object is free of complaints about immutability.
    if create.code() == Some(422) {
        return refused(input, existing, create, &None);
    }
    let is_news = create.to_string() != update.to_string();
    let mut decision = refused(input, existing, update, &None);
    decision.warnings.extend(is_news.then(|| format!("it cannot be replaced either: {create}")));
    decision
}

/// An update that the server refuses, although it would accept the manifest as a new object.
pub(crate) struct RefusedUpdate {
    refusal: Failure,
    diff: Diff,
    /// The differences that the refusal may be about.
    candidates: Vec<Difference>,
}

impl RefusedUpdate {
    /// It fails if the refusal is about something that the manifest does not change.
    pub(crate) fn new(input: &ObjectInput, existing: &Existing, refusal: Failure) -> Result<Self, Diagnostic> {
        let after = predicted(input, existing).after;
        let diff = Diff::new(input, existing, &after, &existing.managers);
        match candidates(input, existing, &after, &diff.differences, &refusal) {
            Some(candidates) => Ok(Self { refusal, diff, candidates }),
            None => Err(blames_no_change(input, &refusal)),
        }
    }

    /// The objects to dry-run, each of which is `live` with one field changed. A refusal often blames no more than `spec`.
    pub(crate) fn trials(&self, live: &Value) -> Vec<(FieldPath, Value)> {
        let trial = |Difference { path, after, .. }: &Difference| {
            let mut trial = live.clone();
            match after {
                Some(value) => path.set(&mut trial, value.clone()),
                None => drop(path.remove(&mut trial)),
            }
            (path.clone(), trial)
        };
        match &self.candidates[..] {
            [_] => Vec::new(),
            several => several.iter().filter(|it| !it.reordered).take(MOST_TRIALS).map(trial).collect(),
        }
    }

    /// `failed` has the trials that did not pass. Only an object that the state proves to be ours is ever replaced.
    pub(crate) fn judge(
        self,
        input: &ObjectInput,
        existing: &Existing,
        failed: Vec<(FieldPath, Failure)>,
    ) -> Judgement {
        let Self { refusal, diff, candidates } = self;
        let forcing: Vec<_> = match &candidates[..] {
            [only] => vec![only.path.clone()],
            _ => failed.into_iter().filter(|(_, failure)| repeats(failure, &refusal)).map(|(path, _)| path).collect(),
        };
        let names: Vec<_> = forcing.iter().map(ToString::to_string).collect();
        let cause = match names.is_empty() {
            true => "the server refuses to update it".into(),
            false => format!("{} cannot be changed in place", names.join(", ")),
        };
        // The fields say all that a failed validation does. Any other refusal is worth reading.
        let is_validation = refusal.code() == Some(422) && !refusal.is_webhook_denial();
        let is_explained = is_validation && candidates.len() <= MOST_TRIALS && !names.is_empty();
        let warnings = (!is_explained).then(|| refusal.to_string()).into_iter().collect();
        match not_ours_to_replace(input, existing, &cause) {
            Some(problem) => Judgement::Decided(Decision { warnings, ..problem }),
            None => Judgement::Replace(Replacement { predicted: diff, forcing, cause, warnings }),
        }
    }
}

#[expect(clippy::large_enum_variant, reason = "it is returned and matched at once")]
pub(crate) enum Judgement {
    Decided(Decision),
    /// Ask what the new object would look like.
    Replace(Replacement),
}

pub(crate) struct Replacement {
    predicted: Diff,
    forcing: Vec<FieldPath>,
    cause: String,
    warnings: Vec<String>,
}

impl Replacement {
    /// `successor` is the new object, if a dry run could show it.
    pub(crate) fn decide(self, input: &ObjectInput, existing: Existing, successor: Option<Value>) -> Decision {
        let mut change = input.change(Action::Replace);
        let after = successor.clone().map(Box::new);
        let diff = successor.map_or(self.predicted, |successor| diff_to_successor(input, &existing, successor));
        change.fields = diff.masked(&input.mask());
        for field in &mut change.fields {
            field.forces_replacement = self.forcing.iter().any(|path| path.overlaps(&field.path));
        }
        if !input.allows(Grant::Replace) && matches!(input.subject.policy.replace, Replace::WithConsent) {
            change.block(Approval::Replace, self.cause);
        }
        Decision { warnings: self.warnings, after, ..replacing(input, existing, change) }
    }
}

/// A replacement that the user has asked for already. `answer` is the dry run of the new object, if one could be sent.
pub(crate) fn rerun(
    input: &ObjectInput,
    existing: Existing,
    why: &str,
    answer: Option<Result<(), Failure>>,
) -> Decision {
    let mut change = input.change(Action::Replace);
    let after = predicted(input, &existing).after;
    change.fields = Diff::new(input, &existing, &after, &existing.managers).masked(&input.mask());
    change.notes.push(why.into());
    if answer.is_none() {
        change.unchecked(Check::None, READ_ONLY);
    }
    // A keep marker saves a hook from the deletion of its release, not from its own next run.
    let was_kept = crate::manifest::is_hook(&existing.live) && input.claim.once_listed(&existing.live);
    if existing.ownership != Ownership::Ours && !was_kept && !input.allows(Grant::Adopt) {
        change.block(Approval::Adopt, "an object of that name exists, and the state does not list it");
    }
    Decision { refusal: answer.and_then(Result::err), ..replacing(input, existing, change) }
}

/// A new object has fresh defaults and addresses, and nothing that others had added to the old one.
fn diff_to_successor(input: &ObjectInput, existing: &Existing, mut successor: Value) -> Diff {
    let (id, body) = (input.subject.id(), input.subject.body());
    let mut unknown = Vec::new();
    for path in allocated(id, &successor, &Lists::new(id, [&existing.managers])) {
        if path.get(&successor).is_some_and(|value| value[0] != "None") {
            path.set(&mut successor, path.get(body).cloned().unwrap_or_else(|| KNOWN_AFTER_APPLY.into()));
            unknown.extend(path.get(body).is_none().then_some(path));
        }
    }
    let mut diff = Diff::new(input, existing, &successor, &FieldManagers::of(&successor));
    diff.unknown.append(&mut unknown);
    diff
}

fn replacing(input: &ObjectInput, existing: Existing, mut change: Change) -> Decision {
    let id = input.subject.id();
    if kinds::is_stateful_set(id) {
        change.notes.push("its pods restart; existing claims are neither resized nor changed".into());
    }
    if (id.is_crd() || id.is_namespace()) && !input.consent.allows_deleting(id) {
        change.block(Approval::Delete(id.clone()), "replacing it deletes everything that it holds");
    }
    Decision::changing(Work::Replace { seen: existing.listed }, change)
}

fn not_ours_to_replace(input: &ObjectInput, existing: &Existing, cause: &str) -> Option<Decision> {
    let problem = match &existing.ownership {
        Ownership::Ours => return None,
        Ownership::Unrecorded => input
            .problem(format!("{cause}, and the state does not list the object, so it may not be deleted"))
            .help("run `keelson state recover` first, or apply the manifest once as it was"),
        Ownership::Foreign(holder) => {
            // A state that was put back, and has been applied since, shows no other sign of being behind.
            let recover =
                if holder == NAMESAKE { "if it is this instance's, run `keelson state recover`; if not, " } else { "" };
            input
                .problem(format!("it belongs to {holder} and cannot be adopted as it is: {cause}"))
                .help(format!("{recover}adopt it with a manifest that keeps those values, and change them afterwards"))
        }
    };
    Some(Decision::error(problem))
}

/// Which of `differences` the refusal may be about. `None` if it is about something else.
fn candidates(
    input: &ObjectInput,
    existing: &Existing,
    after: &Value,
    differences: &[Difference],
    refusal: &Failure,
) -> Option<Vec<Difference>> {
    let id = input.subject.id();
    let lists = Lists::new(id, [&existing.managers]);
    let mut blamed: Vec<_> = [&existing.live, after].iter().flat_map(|it| blamed(refusal, it, &lists)).collect();
    let copied: Vec<_> = blamed.iter().filter_map(|path| kinds::copied_from(id, path)).collect();
    blamed.extend(copied);
    let is_blamed = |difference: &&Difference| blamed.iter().any(|path| path.overlaps(&difference.path));
    let near: Vec<_> = differences.iter().filter(is_blamed).cloned().collect();
    // A webhook names fields as it likes.
    let is_validation = !refusal.is_webhook_denial();
    if is_validation && (blames_only(refusal, "status") || (near.is_empty() && !blamed.is_empty())) {
        return None;
    }
    Some(if near.is_empty() { differences.to_vec() } else { near })
}

fn blames_no_change(input: &ObjectInput, refusal: &Failure) -> Diagnostic {
    input.problem(refusal).help(if input.subject.id().is_crd() && blames_only(refusal, "status.storedVersions") {
        "keep that version in spec.versions; to drop it, first rewrite the objects in another storage version \
             and remove it from status.storedVersions"
    } else {
        "the manifest does not change what the server names; put that right in the cluster, \
             or change the manifest to agree with it"
    })
}
