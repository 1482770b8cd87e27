//! Has the cluster moved since the last apply? Finding out takes `get` and `list`, and no other permission.

mod accept;
mod all;
mod compare;
mod expected;
mod report;
mod skip;
#[cfg(test)]
mod tests;
mod unmanaged;
mod watch;

pub use accept::{AcceptOptions, Acceptance, AcceptedField, NotAccepted, Way};
pub(crate) use accept::{Editable, Proposal, Verdict, not_compiling, refuse_strange_patches, upgrades};
pub use all::{AllDrift, AllStacks, StackDrift};
use compare::Finding;
pub(crate) use expected::edited;
use expected::{Expected, are_at_hand};
pub use report::{Drift, DriftReport, DriftStatus, FieldDrift};
use skip::Skipped;
pub use watch::{DriftCounts, WatchEvent, WatchUpdate, Watcher};

use crate::{
    Error,
    cluster::Cluster,
    fields::{FieldManagers, Gate},
    manifest::{Diagnostic, Diagnostics, Json, ObjectId, Role},
    observe::{
        Autoscalers, Baseline, Observed, Scaled, SensitiveValues, Unlisted, Wanted, locate_kind, observe_with_others,
    },
    stack::{Desired, Resolved},
    state::{Entry, State, Store, has_later_serial},
};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DriftOptions {
    /// Kinds that are not looked at, such as `Secret`, by any name that kubectl takes.
    pub skip: Vec<String>,
    /// Also looks for objects with the status [`DriftStatus::Unmanaged`]. That takes a list of every kind.
    pub unmanaged: bool,
    /// Makes [`DriftReport::unapplied`] something to rely on. Files that are missing or do not compile are then an error,
    /// and an object whose sensitive values they give is read although it has not moved.
    pub require_files: bool,
    sensitive_fields: SensitiveFields,
}

impl DriftOptions {
    /// For work that has to come to a verdict without the stack's sensitive values.
    pub(crate) fn without_secrets(self) -> Self {
        Self { sensitive_fields: SensitiveFields::ByFieldManager, ..self }
    }
}

/// How a sensitive field is judged when the files do not give its value. The state never has it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum SensitiveFields {
    /// Once anything has written to the object, it is unknown: a run with the files can tell.
    #[default]
    ByValue,
    /// Whoever changes a field takes it from its manager. This is for work that never has files.
    ByFieldManager,
}

/// Compares the cluster with the state, or with `desired` if there is no state.
pub async fn drift(
    cluster: &Cluster,
    desired: Desired,
    store: &Store,
    options: &DriftOptions,
) -> Result<DriftReport, Error> {
    let baseline = Baseline::read(cluster, store, desired.name()).await?;
    let mut diagnostics = Diagnostics::default();
    let mut resolved = baseline.resolve(cluster, desired, &mut diagnostics);
    let Baseline { discovery, state, .. } = &baseline;
    let has_state = state.version().is_some();
    if !has_state && resolved.objects().is_empty() {
        diagnostics.error(Diagnostic::new(format!("there is no state at {store}, and no files to compare instead")));
    } else if options.require_files && !are_at_hand(&resolved) {
        let error = Diagnostic::new("there are no objects in the files, so nothing tells whether they are applied");
        diagnostics.error(error.help("name the stack file or the manifests"));
    }
    let skipped = Skipped::new(&options.skip, discovery, &resolved, state, &mut diagnostics);
    if !diagnostics.errors.is_empty() {
        return Err(diagnostics.into());
    }
    resolved.prepare_for_sending();
    crate::plan::withhold_first_rolls(&mut resolved, state);

    let mut report = DriftReport::new(&state.stack, has_state);
    let mut wanted = Vec::new();
    for (id, entry) in &state.entries {
        match skipped.covers(id) {
            true => report.skipped += 1,
            false => wanted.push(Wanted::recorded(cluster, discovery, id, entry).await),
        }
    }
    for subject in resolved.indices().filter(|_| !has_state).map(|index| resolved.subject(index)) {
        let id = subject.id();
        if skipped.covers(id) {
            report.skipped += 1;
        } else if matches!(subject.policy.role, Role::Ordinary) {
            wanted.push(Wanted {
                id,
                location: locate_kind(discovery, id, subject.object.api_version()),
                unless: None,
            });
        }
    }

    let edited = edited(&resolved, state);
    let autoscalers = Autoscalers::new(cluster, [].into());
    let mut values = SensitiveValues::new(&resolved, state);
    // The state has no digest of a sensitive value, so only the object tells whether the files have another.
    let gives_a_sensitive_value = |id| {
        values.is_sensitive(id) && resolved.object(id).is_some_and(|it| !it.has_unknowns && !it.has_placeholders())
    };
    for wanted in wanted.iter_mut().filter(|it| options.require_files && gives_a_sensitive_value(it.id)) {
        wanted.unless = None;
    }
    let (observed, others) = observe_with_others(cluster, &state.stack, &wanted).await?;
    let mut is_behind = has_later_serial(state);
    for (wanted, observed) in wanted.iter().zip(observed) {
        let live = if let Observed::Present(live) = &observed { Some(live.clone()) } else { None };
        let found = report.drift.len();
        values.learn(wanted.id, &observed)?;
        let expected = Expected::new(wanted.id, &resolved, state, &edited).judging(options.sensitive_fields);
        report.add(wanted.id, check(&expected, observed, &autoscalers).await?);
        if let Some((live, entry)) = live.zip(state.entries.get(wanted.id)).filter(|_| report.drift.len() > found) {
            is_behind = is_behind || entry.is_behind(wanted.id, &live.parse()?, &resolved.manager);
        }
    }
    if report.count(DriftStatus::Modified) > 0 {
        values.read_the_rest(cluster, &wanted).await?;
    }
    conceal(report.drift.iter_mut(), values, &resolved, state);
    if options.unmanaged {
        let unmanaged = unmanaged::search(cluster, discovery, &resolved, state, &skipped).await?;
        report.drift.extend(unmanaged.found);
        report.unsearched = unmanaged.unsearched;
    }
    if has_state {
        let unlisted = Unlisted { state, files: &resolved };
        report.unlisted =
            if is_behind { unlisted.search(cluster, discovery).await? } else { unlisted.among(&others)? };
        report.unlisted.retain(|id| !skipped.covers(id));
    }
    let declared = report.drift.iter().filter_map(|it| resolved.object(&it.id));
    report.origins = declared.map(|object| (object.id.clone(), object.origin.clone())).collect();
    report.warnings = skipped.warnings;
    report.unapplied.extend(edited);
    report.unapplied.sort();
    report.unapplied.dedup();
    report.rolled_back_to = state.rolled_back_to();
    report.files_ahead = files_are_ahead(state, &resolved, &report.unapplied);
    // A manifest with placeholders matches no digest, whether or not it has been edited.
    let is_undecided = |id: &mut ObjectId| {
        resolved.object(id).is_some_and(|it| it.has_placeholders())
            && state.entries.get(id).is_some_and(|it| it.sent().is_some())
    };
    report.awaiting_values = report.unapplied.extract_if(.., is_undecided).collect();
    Ok(report)
}

/// Whether a rollback has left the files ahead of the cluster. If they are not at hand, they are until the next apply.
pub(crate) fn files_are_ahead(state: &State, files: &Resolved, unapplied: &[ObjectId]) -> bool {
    state.rolled_back_to().is_some() && (!are_at_hand(files) || !unapplied.is_empty())
}

/// Masks by value what has been masked only by path.
fn conceal<'a>(found: impl Iterator<Item = &'a mut Drift>, values: SensitiveValues, files: &Resolved, state: &State) {
    let scrubber = values.into_scrubber();
    for Drift { id, fields, reason, .. } in found {
        let gate = Gate::for_showing(&scrubber, id, files.object(id), state.entries.get(id).map(Entry::owned));
        for field in fields {
            field.sensitive |= gate.field(&mut field.path, [&mut field.expected, &mut field.actual]);
        }
        reason.iter_mut().for_each(|reason| gate.text(reason));
    }
}

/// Compares one object. The only thing that it may ask the cluster is whether an autoscaler sets its replicas.
async fn check(expected: &Expected<'_>, observed: Observed, autoscalers: &Autoscalers<'_>) -> Result<Finding, Error> {
    let live = match observed {
        Observed::Unmoved => return Ok(Finding::IN_SYNC),
        Observed::Unknown(reason) => return Ok(Finding::Unknown(reason)),
        Observed::Present(listed) => Some(listed.parse()?).filter(|live| !live.is_terminating()),
        Observed::Absent => None,
    };
    let Some(live) = live else { return Ok(expected.when_absent()) };
    let (managers, mut rules) = (FieldManagers::of(&live), expected.rules());
    rules.learn_replicas(&managers);
    let replicas = expected.replicas();
    rules.autoscaled =
        replicas.is_some() && autoscalers.scaling(&live, &managers, replicas, &rules).await != Scaled::No;
    Ok(expected.compare(&live, &managers, &rules))
}
