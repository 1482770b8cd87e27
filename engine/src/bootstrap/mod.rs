//! Installing several stacks in order, as one step that can be taken back.

mod undo;

use std::time::{Duration, Instant};

use crate::{
    Error,
    apply::{ApplyOptions, ApplyReport, Event, Interrupt, apply},
    cluster::{Cluster, Failure, Resource},
    manifest::{Diagnostics, ObjectId},
    plan::{Action, Plan, PlanOptions, plan},
    stack::{CompileOptions, Stack},
    state::{Lock, Outcome, Store},
};

/// How far past the deadline a run may go to say why a wait has failed.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Installation {
    stack: Stack,
    options: CompileOptions,
    store: Store,
}

impl Installation {
    pub fn new(stack: Stack, options: CompileOptions, store: Store) -> Self {
        Self { stack, options, store }
    }
}

/// Why an installation did not succeed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Setback {
    #[error(transparent)]
    Error(#[from] Error),
    #[error("the plan has errors, blocked changes or missing rights")]
    Refused(Box<Plan>),
    #[error("the apply has failed")]
    Failed(Box<ApplyReport>),
    #[error("the time is up")]
    TimedOut,
    #[error("interrupted")]
    Interrupted,
}

pub struct Bootstrap<'a> {
    cluster: &'a Cluster,
    deadline: Option<Instant>,
    interrupt: Interrupt,
    on_event: &'a (dyn Fn(Event) + Sync),
    footprints: Vec<Footprint>,
    /// Those that taking a lock has made.
    state_namespaces: Vec<String>,
}

/// What one installation may have left.
struct Footprint {
    stack: String,
    store: Store,
    had_state: bool,
    created: Vec<ObjectId>,
    updated: Vec<ObjectId>,
}

impl<'a> Bootstrap<'a> {
    /// `timeout` is for all installations together.
    pub fn new(
        cluster: &'a Cluster,
        timeout: Duration,
        interrupt: Interrupt,
        on_event: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        let deadline = Instant::now().checked_add(timeout);
        Self { cluster, deadline, interrupt, on_event, footprints: Vec::new(), state_namespaces: Vec::new() }
    }

    /// Checks versions, inputs and sources, and writes nothing. Lookups wait, since one stack may provide for the next.
    pub async fn check(&self, installations: &[Installation]) -> Result<(), Setback> {
        let checking = async {
            let version = self.cluster.version().await?;
            let mut found = Diagnostics::default();
            for Installation { stack, options, .. } in installations {
                let unmet = stack.unmet_requirements(Some(&version));
                match unmet.is_empty() {
                    true => found
                        .errors
                        .extend(stack.compile_offline(options).await.err().into_iter().flat_map(|it| it.errors)),
                    false => found.errors.extend(unmet),
                }
            }
            if found.errors.is_empty() { Ok(()) } else { Err(Error::from(found)) }
        };
        self.in_time(checking).await
    }

    /// Applies the stack, creating the namespaces that it needs, and waits until it is ready.
    pub async fn install(&mut self, installation: &Installation) -> Result<(), Setback> {
        if let Some(namespace) = installation.store.namespace()
            && self.in_time(self.is_absent(namespace)).await?
        {
            self.state_namespaces.push(namespace.into());
        }
        let lock = self.in_time(installation.store.lock(self.remaining(), |_| {})).await?;
        let installed = self.install_under(installation, &lock).await;
        lock.release().await;
        installed
    }

    async fn is_absent(&self, namespace: &str) -> Result<bool, Failure> {
        match self.cluster.get(Resource::namespaces().named("", namespace)).await {
            Err(failure) if failure.is_forbidden() => Ok(false),
            live => Ok(live?.is_none()),
        }
    }

    async fn install_under(
        &mut self,
        Installation { stack, options, store }: &Installation,
        lock: &Lock,
    ) -> Result<(), Setback> {
        let planning = async {
            let mut planning = PlanOptions::default();
            planning.consent.create_namespace = true;
            plan(self.cluster, stack.compile(options, self.cluster, store).await?, store, &planning).await
        };
        let plan = self.in_time(planning).await?;
        if !plan.is_applicable() {
            return Err(Setback::Refused(plan.into()));
        }
        let (created, updated): (Vec<_>, Vec<_>) =
            plan.changes().iter().partition(|change| change.action == Action::Create);
        let [created, updated] =
            [created, updated].map(|changes| changes.into_iter().map(|change| change.id.clone()).collect());
        self.footprints.push(Footprint {
            stack: stack.name().into(),
            store: store.clone(),
            had_state: plan.had_state(),
            created,
            updated,
        });

        let options = ApplyOptions { timeout: self.remaining(), ..ApplyOptions::default() };
        let stopping = async {
            let setback = self.stopped(GRACE).await;
            options.interrupt.trigger();
            setback
        };
        let mut applying = std::pin::pin!(apply(self.cluster, &plan, lock, &options, self.on_event));
        let report = tokio::select! {
            report = &mut applying => report?,
            setback = stopping => return applying.await.map_or_else(|error| Err(error.into()), |_| Err(setback)),
        };
        if report.outcome == Outcome::Succeeded { Ok(()) } else { Err(Setback::Failed(report.into())) }
    }

    fn remaining(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }

    async fn stopped(&self, grace: Duration) -> Setback {
        tokio::select! {
            () = self.interrupt.triggered() => Setback::Interrupted,
            () = tokio::time::sleep(self.remaining().saturating_add(grace)) => Setback::TimedOut,
        }
    }

    /// For work that can be dropped at any point.
    async fn in_time<T, E: Into<Error>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, Setback> {
        tokio::select! {
            biased;
            setback = self.stopped(Duration::ZERO) => Err(setback),
            result = work => result.map_err(|error| Setback::Error(error.into())),
        }
    }
}
