//! The state during an apply. Every intent is stored before the first write, so a kill at any moment loses nothing,
//! and progress needs only an occasional checkpoint.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::{
    Failed,
    decide::{
        late::{amend_releases, amend_whole},
        releases::{notes_of_finished, releases_begun, releases_ended},
    },
    late::Filling,
    locked,
};
use crate::{
    fields::Gate,
    history::{Filled, Recording},
    manifest::{Object, ObjectId, Role},
    plan::{Action, Plan, Work, orders},
    state::{Entry, LastWrite, Lock, Outcome, Share, State, StateError, remember_serial},
};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
/// A large state is saved less often: the pause between checkpoints is at least this many times what one takes.
const CHECKPOINT_SPACING: u32 = 20;

pub(super) struct Recorder<'a> {
    plan: &'a Plan,
    lock: &'a Lock,
    revision: &'a Recording<'a>,
    /// A hook stays due until it has run, whatever becomes of the changes that it was due for. So its intent is kept
    /// even if nothing was written.
    hooks: HashSet<&'a ObjectId>,
    working: Mutex<WorkingState>,
    /// Held during a save, so that an older state never overwrites a newer one.
    saving: tokio::sync::Mutex<()>,
}

struct WorkingState {
    state: State,
    /// It differs from what is stored in more than resourceVersions.
    is_dirty: bool,
    /// This run has stored it at least once.
    was_saved: bool,
    /// The caller may have deleted their own right to store it.
    may_be_locked_out: bool,
    /// Objects with an intent that are as they were before the run. Their old entries come back at its end.
    untouched: HashSet<ObjectId>,
    /// Objects that may have been written to or deleted.
    tried: HashSet<ObjectId>,
    /// Each object whose scope the plan guessed wrong, with the id that it has there.
    planned_as: HashMap<ObjectId, ObjectId>,
    /// The objects whose late values are filled in, each with the compilation that gave those.
    filled: HashMap<ObjectId, (Object, Arc<Filling>)>,
    /// The stack with all the late values that the run has got, once all of it is written.
    concluded: Option<Arc<Filling>>,
}

/// The plan's state, with a pending entry for each object that is to be written.
fn with_intents(plan: &Plan) -> State {
    let mut state = plan.state.clone();
    for (index, order) in plan.resolved.indices().zip(orders(&plan.graph, plan.resolved.objects())) {
        let (subject, step) = (plan.resolved.subject(index), &plan.steps[index]);
        let recorded = state.entries.get(subject.id()).cloned();
        let entry = match &step.work {
            Work::Leave => None,
            Work::Keep { entry: Some(entry), .. } => Some(plan.concealed(subject.id(), (**entry).clone())),
            // An earlier release may have recorded a secret.
            Work::Keep { .. } if !subject.object.sensitive.is_empty() => {
                recorded.map(|entry| plan.concealed(subject.id(), entry))
            }
            Work::Keep { .. } => recorded,
            Work::Create { .. } | Work::Update { .. } | Work::Replace { .. } => {
                let plural = step.resource.as_ref().map_or("", |resource| &resource.plural);
                let mut entry = recorded.unwrap_or_else(|| Entry::intent(&subject, plural));
                entry.set_last_write(LastWrite::Pending);
                entry.share = match step.work {
                    _ if plan.precautions.adopted_in_part.contains(subject.id()) => Share::Part,
                    Work::Update { .. } => entry.share,
                    _ => Share::Whole,
                };
                entry.hook = plan.hook_runs.get(index).map(|run| run.record.clone());
                Some(entry)
            }
        };
        if let Some(mut entry) = entry {
            if !step.work.writes() {
                entry.generated = subject.object.generated.clone();
                entry.pod_settings = Entry::pod_settings_of(&subject);
                plan.state.entries.get(subject.id()).into_iter().for_each(|earlier| entry.inherit(earlier));
            }
            entry.generated.claims.extend(plan.state.claims_needing(subject.object));
            // A recovery could not tell where the values come from, and the files can.
            entry.generated.drawn &= subject.object.chart.is_some();
            (entry.order, entry.component) = (order, subject.object.component.clone());
            if subject.object.chart.is_some() || entry.in_crds == Some(true) {
                entry.in_crds = Entry::intent(&subject, "").in_crds;
            }
            state.entries.insert(subject.id().clone(), entry);
        }
    }
    if !plan.is_partial() {
        state.conditions = plan.conditions().to_vec();
    }
    state.releases = releases_begun(plan);
    (state.parameters, state.forgotten) = (plan.parameters_after(Outcome::Unfinished), plan.forgotten_after());
    state.left_behind.retain(|id| !plan.state.entries.contains_key(id));
    for input in plan.state.entries.values().filter(|it| it.uid().is_some()).flat_map(|it| it.generated.keys.keys()) {
        state.left_values.remove(input);
    }
    plan.changes().iter().filter(|it| it.action == Action::Forget).for_each(|it| state.leave_behind(&it.id));
    state.outputs = plan.outputs_after(Outcome::Unfinished, None);
    state.policies = plan.policies_after();
    state.delete_hooks.clone_from(&plan.delete_hooks.recorded);
    let changed = plan.changes().iter().map(|change| &change.component).filter(|name| !name.is_empty());
    state.applied.extend(changed.map(|name| (name.clone(), crate::state::now())));
    state
}

impl<'a> Recorder<'a> {
    /// Stores the plan's intents, if it has any.
    pub(super) async fn begin(plan: &'a Plan, lock: &'a Lock, revision: &'a Recording<'a>) -> Result<Self, StateError> {
        let recorder = Self::new(plan, lock, revision);
        if !plan.changes().is_empty() {
            recorder.save(Outcome::Unfinished).await?;
        }
        Ok(recorder)
    }

    fn new(plan: &'a Plan, lock: &'a Lock, revision: &'a Recording<'a>) -> Self {
        let (before, state) = (&plan.state, with_intents(plan));
        let (mut hooks, mut untouched) = (HashSet::new(), HashSet::new());
        for index in plan.resolved.indices().filter(|&index| plan.steps[index].work.writes()) {
            let id = &plan.resolved[index].id;
            match plan.resolved.policy(index).role {
                Role::Hook(_) => hooks.insert(id),
                _ => untouched.insert(id.clone()),
            };
        }
        let is_dirty = state.entries != before.entries
            || state.delete_hooks != before.delete_hooks
            || state.policies != before.policies
            || state.conditions != before.conditions
            || state.cluster != before.cluster;
        let working = WorkingState {
            state,
            is_dirty,
            was_saved: false,
            may_be_locked_out: false,
            untouched,
            tried: HashSet::new(),
            planned_as: HashMap::new(),
            filled: HashMap::new(),
            concluded: None,
        };
        Self { plan, lock, revision, hooks, working: Mutex::new(working), saving: Default::default() }
    }

    /// Moves an intent to the id that the object turns out to have. Returns false if another object has that id.
    pub(super) fn rescope(&self, planned: &ObjectId, actual: &ObjectId) -> bool {
        let working = &mut *locked(&self.working);
        if working.state.entries.contains_key(actual) || self.plan.resolved.index_of(actual).is_some() {
            return false;
        }
        let intent = working.state.entries.remove(planned);
        working.state.entries.extend(intent.map(|intent| (actual.clone(), intent)));
        working.untouched.insert(actual.clone());
        working.planned_as.insert(actual.clone(), planned.clone());
        true
    }

    pub(super) fn filled_in(&self, object: &Object, filling: Arc<Filling>) {
        locked(&self.working).filled.insert(object.id.clone(), (object.clone(), filling));
    }

    pub(super) fn concluded(&self, filling: Arc<Filling>) {
        locked(&self.working).concluded = Some(filling);
    }

    /// From here on, the object may have been written to.
    pub(super) fn trying(&self, id: &ObjectId) {
        let mut working = locked(&self.working);
        let planned = working.planned_as.get(id).cloned();
        for id in planned.iter().chain([id]) {
            working.untouched.remove(id);
            working.tried.insert(id.clone());
        }
    }

    pub(super) fn was_tried(&self, id: &ObjectId) -> bool {
        locked(&self.working).tried.contains(id)
    }

    /// The object is again as it was before this run.
    pub(super) fn revert(&self, id: &ObjectId) {
        let working = &mut *locked(&self.working);
        // An object that was rescoped may be named by either of its ids.
        let pairs = working.planned_as.iter().filter(|(actual, planned)| [*actual, *planned].contains(&id));
        working.untouched.extend(pairs.flat_map(|(actual, planned)| [actual, planned]).chain([id]).cloned());
    }

    /// The server has refused the only write that was tried.
    pub(super) fn refused(&self, id: &ObjectId) {
        if !self.hooks.contains(id) {
            self.revert(id);
        }
    }

    /// Puts the result of a write in the place of its intent, whose order it keeps.
    pub(super) fn record(&self, id: &ObjectId, entry: Entry) {
        let mut entry = self.plan.concealed(id, entry);
        let mut working = locked(&self.working);
        if let Some((object, filling)) = working.filled.get(working.planned_as.get(id).unwrap_or(id)) {
            entry.conceal(&Gate::for_recording(&filling.scrubber, object));
        }
        let intent = working.state.entries.remove(id).unwrap_or_default();
        entry.inherit(&intent);
        entry.order = intent.order;
        working.state.entries.insert(id.clone(), entry);
        working.is_dirty = true;
    }

    /// Changes what a wait has found out. That is worth a write of the state only if it changes whether it is pending.
    pub(super) fn amend(&self, id: &ObjectId, change: impl FnOnce(&mut Entry)) {
        let working = &mut *locked(&self.working);
        if let Some(entry) = working.state.entries.get_mut(id) {
            let was_pending = entry.is_pending();
            change(entry);
            working.is_dirty |= was_pending != entry.is_pending();
        }
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut State)) {
        let mut working = locked(&self.working);
        change(&mut working.state);
        working.is_dirty = true;
    }

    pub(super) fn remove(&self, id: &ObjectId) {
        let mut working = locked(&self.working);
        working.is_dirty |= working.state.entries.remove(id).is_some();
    }

    pub(super) fn uid(&self, id: &ObjectId) -> Option<String> {
        locked(&self.working).state.entries.get(id)?.uid().map(Into::into)
    }

    pub(super) fn is_unchecked(&self, id: &ObjectId) -> bool {
        locked(&self.working).state.entries.get(id).is_some_and(Entry::is_unchecked)
    }

    /// Saves checkpoints for as long as it is polled.
    pub(super) async fn keep_saving(&self) {
        let mut interval = CHECKPOINT_INTERVAL;
        loop {
            tokio::time::sleep(interval).await;
            let started = Instant::now();
            if locked(&self.working).is_dirty {
                // The intents are stored already, so a checkpoint that fails loses nothing.
                let _ = self.save(Outcome::Unfinished).await;
            }
            interval = CHECKPOINT_INTERVAL.max(started.elapsed() * CHECKPOINT_SPACING);
        }
    }

    /// A run that has changed nothing leaves the stored state alone.
    pub(super) async fn end(&self, outcome: Outcome, failed: &[Failed]) -> Result<(), StateError> {
        let is_whole = outcome == Outcome::Succeeded && !self.plan.is_partial();
        let filled = {
            let working = &mut *locked(&self.working);
            working.state.releases = releases_ended(self.plan, &working.state, &working.untouched, failed, outcome);
            for filling in working.filled.values().map(|(_, it)| it).chain(&working.concluded) {
                amend_releases(&mut working.state.releases, &filling.resolved.desired);
            }
            working.is_dirty |= working.state.releases != self.plan.state.releases;
            working.state.parameters = self.plan.parameters_after(outcome);
            working.is_dirty |= self.revision.history_after(outcome) != self.plan.state.history;
            let filled = working.concluded.as_ref().map(|it| &it.resolved.desired);
            if let Some(filled) = filled.filter(|_| is_whole) {
                amend_whole(&mut working.state, filled);
            }
            working.state.outputs = self.plan.outputs_after(outcome, filled.and_then(|it| it.stored_outputs.as_ref()));
            working.is_dirty |= working.state.outputs != self.plan.state.outputs;
            // A state that has none gains them with its next write.
            let recorded = &self.plan.state.parameters;
            working.is_dirty |= !recorded.is_empty() && working.state.parameters != *recorded;
            for id in working.untouched.drain() {
                match self.plan.state.entries.get(&id) {
                    Some(before) => working.state.entries.insert(id, before.clone()),
                    None => working.state.entries.remove(&id),
                };
            }
            let is_new_outcome = working.state.last_run.as_ref().is_some_and(|last| last.outcome != outcome);
            if !(working.is_dirty || working.was_saved || is_new_outcome) {
                return Ok(());
            }
            (filled.is_some() || !working.filled.is_empty()).then(|| Filled {
                objects: working.filled.iter().map(|(id, (object, _))| (id.clone(), object.clone())).collect(),
                state: working.state.clone(),
                is_whole: is_whole && filled.is_some(),
            })
        };
        if let Some(filled) = filled {
            Box::pin(self.revision.fill_in(self.lock, filled)).await;
        }
        let saved = self.save(outcome).await;
        saved.or_else(|error| if locked(&self.working).may_be_locked_out { Ok(()) } else { Err(error) })
    }

    /// Stores the state as that of a finished run, before the caller deletes their own access. If it cannot be stored
    /// again, it lists those last objects, which the next run finds gone.
    pub(super) async fn save_while_allowed(&self) -> Result<(), StateError> {
        self.end(Outcome::Succeeded, &[]).await?;
        locked(&self.working).may_be_locked_out = self.lock.store().namespace().is_some();
        Ok(())
    }

    /// For after [`Self::end`].
    pub(super) fn notes(&self) -> Vec<super::ReleaseNotes> {
        let working = locked(&self.working);
        let resolved = working.concluded.as_ref().map_or(&self.plan.resolved, |it| &it.resolved);
        notes_of_finished(&resolved.desired, &working.state.releases)
    }

    pub(super) async fn save(&self, outcome: Outcome) -> Result<(), StateError> {
        let _saving = self.saving.lock().await;
        let (encoded, serial) = {
            let mut working = locked(&self.working);
            (working.is_dirty, working.was_saved) = (false, true);
            working.state.advance();
            working.state.conclude(outcome);
            working.state.history = self.revision.history_after(outcome);
            (working.state.encode(), working.state.serial)
        };
        self.lock.write(&encoded).await.inspect(|()| remember_serial(&self.plan.state.lineage, serial))
    }
}
