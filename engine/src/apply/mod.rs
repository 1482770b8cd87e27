//! Carrying out a plan: writes in dependency order, waits, then deletions in reverse.

mod converge;
mod delete;
mod event;
mod ledger;
mod outage;
mod prune;
mod rollback;
mod schedule;
mod wait;
mod watches;
mod write;

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::sync::{Semaphore, SemaphorePermit, watch};

pub use event::{ApplyReport, Event, Failed};
use ledger::Ledger;
use watches::Watches;

use crate::{
    Error,
    cluster::{Cluster, Failure},
    manifest::ObjectId,
    plan::{Action, Plan},
    state::{Lock, Outcome, State},
};

#[derive(Clone)]
#[non_exhaustive]
pub struct ApplyOptions {
    pub waits: Waits,
    /// The limit on each wait.
    pub timeout: Duration,
    pub on_failure: OnFailure,
    pub interrupt: Interrupt,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self {
            waits: Waits::default(),
            on_failure: OnFailure::default(),
            timeout: Duration::from_secs(300),
            interrupt: Interrupt::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Waits {
    #[default]
    Everything,
    /// Only for what other changes cannot go on without.
    Dependencies,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// What was done stays, and the next apply goes on from there.
    #[default]
    Stay,
    /// What was overwritten is restored, and what was created is deleted. A replacement cannot be undone.
    RollBack,
}

/// Asks an apply to finish the requests in flight, save the state and return.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<watch::Sender<bool>>);

impl Interrupt {
    pub fn trigger(&self) {
        self.0.send_replace(true);
    }

    pub fn is_triggered(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn triggered(&self) {
        let _ = self.0.subscribe().wait_for(|triggered| *triggered).await;
    }
}

/// Does what `plan` shows. The objects that fail are in the report; an error means that nothing was written.
pub async fn apply(
    cluster: &Cluster,
    plan: &Plan,
    lock: &Lock,
    options: &ApplyOptions,
    on_event: &(dyn Fn(Event) + Sync),
) -> Result<ApplyReport, Error> {
    if !plan.is_applicable() {
        return Err(Error::NotApplicable);
    }
    let stored = lock.store().accept(lock.store().read().await?, plan.stack(), plan.state.cluster.clone())?;
    if State::version(&stored) != plan.state.version() {
        return Err(Error::Stale(vec!["the state has been written since the plan was made".into()]));
    }
    drop(stored);
    let run = Run {
        cluster,
        plan,
        options,
        on_event,
        ledger: Ledger::begin(plan, lock).await?,
        watches: Watches::new(cluster, plan),
        turns: Semaphore::new(cluster.parallelism()),
        report: Mutex::new(ApplyReport::new()),
        warned: Mutex::default(),
        diagnoses: Default::default(),
        cut_off: AtomicBool::new(false),
        cleared: Default::default(),
    };
    let lost_lock = tokio::select! {
        biased;
        error = lock.lost() => Some(error),
        () = run.carry_out() => None,
        () = run.ledger.keep_saving() => None,
    };
    let mut report = std::mem::replace(&mut *locked(&run.report), ApplyReport::new());
    if lost_lock.is_some() {
        run.fail_what_was_in_flight(&mut report);
    }
    let accounted: HashSet<_> =
        report.done.iter().map(|(id, _)| id).chain(report.failed.iter().map(|it| &it.id)).collect();
    let not_tried = plan.changes().iter().filter(|change| !accounted.contains(&change.id));
    report.not_tried = not_tried.map(|change| (change.id.clone(), change.action)).collect();
    report.outcome = match () {
        () if options.interrupt.is_triggered() => Outcome::Interrupted,
        () if report.failed.is_empty() => Outcome::Succeeded,
        () if !report.rolled_back.is_empty() && report.not_rolled_back.is_empty() => Outcome::RolledBack,
        () => Outcome::Failed,
    };
    let state_error = match lost_lock {
        None => run.ledger.end(report.outcome).await.err(),
        lost => lost,
    };
    if let Some(error) = state_error {
        report.state_error = Some(error.to_string());
        if report.outcome != Outcome::Interrupted {
            report.outcome = Outcome::Failed;
        }
    }
    Ok(report)
}

struct Run<'a> {
    cluster: &'a Cluster,
    plan: &'a Plan,
    options: &'a ApplyOptions,
    on_event: &'a (dyn Fn(Event) + Sync),
    ledger: Ledger<'a>,
    watches: Watches,
    /// Taken before a request is built, so that an interrupt finds few of them queued.
    turns: Semaphore,
    report: Mutex<ApplyReport>,
    warned: Mutex<HashSet<String>>,
    diagnoses: wait::Allowance,
    /// A request has run out of retries without reaching the server, so no further ones are begun.
    cut_off: AtomicBool,
    cleared: outage::Cleared,
}

/// Why the work on one object ended early.
enum Halt {
    Interrupted,
    Failed(String),
    Unreachable(String),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unreachable { .. } | Failure::Credentials(_) => Self::Unreachable(failure.to_string()),
            _ => Self::Failed(failure.to_string()),
        }
    }
}

impl Run<'_> {
    async fn carry_out(&self) {
        self.converge().await;
        // Nothing is deleted until everything that replaces it is ready.
        if self.is_going_well() {
            self.prune().await;
        } else if self.options.on_failure == OnFailure::RollBack && !self.is_stopping() {
            self.roll_back().await;
        }
    }

    /// Losing the lock abandons the requests in flight, which the server may have carried out all the same.
    fn fail_what_was_in_flight(&self, report: &mut ApplyReport) {
        let failed = report.failed.iter().map(|it| &it.id);
        let accounted: HashSet<_> = report.done.iter().map(|(id, _)| id).chain(failed).cloned().collect();
        let ids = self.plan.changes().iter().map(|change| &change.id);
        for id in ids.filter(|id| !accounted.contains(id) && self.ledger.was_tried(id)) {
            report.failed.push(Failed { id: id.clone(), reason: "the run stopped before the server answered".into() });
        }
    }

    fn is_going_well(&self) -> bool {
        locked(&self.report).failed.is_empty() && !self.options.interrupt.is_triggered()
    }

    fn is_stopping(&self) -> bool {
        self.options.interrupt.is_triggered() || self.cut_off.load(Ordering::Relaxed)
    }

    async fn turn(&self) -> Result<SemaphorePermit<'_>, Halt> {
        let turn = self.turns.acquire().await.ok().filter(|_| !self.is_stopping());
        turn.ok_or(Halt::Interrupted)
    }

    fn done(&self, id: &ObjectId, action: Action) {
        locked(&self.report).done.push((id.clone(), action));
        (self.on_event)(Event::Done { id: id.clone(), action });
    }

    fn halted(&self, id: &ObjectId, halt: Halt) {
        self.cut_off.fetch_or(matches!(halt, Halt::Unreachable(_)), Ordering::Relaxed);
        if let Halt::Failed(reason) | Halt::Unreachable(reason) = halt {
            let failed = Failed { id: id.clone(), reason: self.clean(id, reason) };
            locked(&self.report).failed.push(failed.clone());
            (self.on_event)(Event::Failed(failed));
        }
    }

    /// Passes on the server's warnings that neither the plan nor this run has shown.
    fn warn(&self, id: &ObjectId, warnings: Vec<String>) {
        for text in warnings.into_iter().map(|text| self.clean(id, text)) {
            let in_plan = self.plan.warnings().iter().any(|shown| shown.message.ends_with(&text));
            if !in_plan && locked(&self.warned).insert(text.clone()) {
                (self.on_event)(Event::Warning { id: id.clone(), text });
            }
        }
    }

    fn clean(&self, id: &ObjectId, text: String) -> String {
        self.plan.scrubber.clean(id, &text)
    }
}

/// Nothing panics under these locks, and their data would be sound if something did.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
