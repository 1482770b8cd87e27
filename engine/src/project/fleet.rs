//! A project on its clusters: the counterpart of an [`Instance`].

use std::collections::BTreeMap;

use super::{
    Member, Narrowing, Project, ProjectPlan, ProjectReview, ProjectRun, Report,
    layout::Goal,
    order::Order,
    planning::{self, Planned},
    promotion, rollback, run,
    session::Session,
};
use crate::{
    Error,
    cluster::{Cluster, ConnectOptions},
    history::RollbackOptions,
    instance::{Instance, InstanceOptions, RunOptions, until_interrupted},
    manifest::Diagnostic,
    plan::PlanOptions,
    stack::ReadAhead,
};

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct FleetOptions {
    pub narrowing: Narrowing,
    /// Its context is not used: each cluster of a project names its own.
    pub connect: ConnectOptions,
    /// Clusters that take the place of the project's, by their names. If there are any, no other is contacted.
    pub stand_ins: BTreeMap<String, Cluster>,
    /// Its choice of state is not used: the project says where each is.
    pub instance: InstanceOptions,
    /// See [`Fleet::after`].
    pub(super) after: Vec<String>,
}

/// The chosen instances of a project. Each run connects anew, and refuses a cluster whose context is missing or leads to
/// another `uid`. One that cannot be reached is an error in the result.
#[derive(Clone)]
pub struct Fleet {
    project: Project,
    options: FleetOptions,
}

#[derive(Clone, Copy)]
enum Task<'a> {
    Apply,
    Rollback(&'a RollbackOptions),
    Destroy,
}

impl Fleet {
    /// It sends nothing yet.
    pub fn new(project: Project, options: FleetOptions) -> Self {
        Self { project, options }
    }

    /// Makes its plans and applies a promotion: they have errors unless the same sources are what is ready on those
    /// `stages`, which are only read.
    pub fn after(mut self, stages: &[String]) -> Self {
        self.options.after = stages.into();
        self
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    pub(super) fn narrowing(&self) -> &Narrowing {
        &self.options.narrowing
    }

    /// Does work that only reads, such as [`Instance::drift`], on all chosen instances at once. Their inputs have the
    /// outputs that the states record.
    pub async fn each<T, F>(&self, work: impl Fn(Instance) -> F) -> Result<Report<T>, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        Ok(Box::pin(Session::open(&self.project, &self.options, Goal::Apply)).await?.each(work).await)
    }

    /// What an apply would do. It writes nothing and takes no lock.
    pub async fn plan(&self, options: &PlanOptions) -> Result<ProjectPlan, Error> {
        Ok(Box::pin(self.plan_for(Task::Apply, options)).await?.1.plan)
    }

    /// Plans everything, and then makes each cluster match in its turn. An error means that nothing was written.
    pub async fn apply<R: ProjectReview>(
        &self,
        planning: &PlanOptions,
        options: &RunOptions,
        review: &R,
    ) -> Result<ProjectRun, R::Error> {
        Box::pin(self.run(Task::Apply, planning, options, review)).await
    }

    /// What a rollback would do. It writes nothing and takes no lock.
    pub async fn plan_rollback(&self, rollback: &RollbackOptions, options: &PlanOptions) -> Result<ProjectPlan, Error> {
        Ok(Box::pin(self.plan_for(Task::Rollback(rollback), options)).await?.1.plan)
    }

    /// Takes instances back as [`Instance::rollback`] does, in the order of an apply. If several are chosen, only those go
    /// back that the last run has changed, and no revision may be named.
    pub async fn rollback<R: ProjectReview>(
        &self,
        rollback: &RollbackOptions,
        planning: &PlanOptions,
        options: &RunOptions,
        review: &R,
    ) -> Result<ProjectRun, R::Error> {
        Box::pin(self.run(Task::Rollback(rollback), planning, options, review)).await
    }

    /// Destroys the chosen instances, in the reverse order of an apply.
    pub async fn destroy<R: ProjectReview>(
        &self,
        planning: &PlanOptions,
        options: &RunOptions,
        review: &R,
    ) -> Result<ProjectRun, R::Error> {
        Box::pin(self.run(Task::Destroy, planning, options, review)).await
    }

    async fn plan_for(&self, task: Task<'_>, options: &PlanOptions) -> Result<(Session<'_>, Planned), Error> {
        if !options.targets.is_empty() {
            let refusal = Diagnostic::new("a project's plan cannot be limited to components or objects");
            return Err(Error::Input(refusal.help("choose whole stacks instead").into()));
        }
        let goal = if matches!(task, Task::Destroy) { Goal::Destroy } else { Goal::Apply };
        let chosen =
            if matches!(task, Task::Apply) { self.project.select(self.narrowing())?.members } else { [].into() };
        let read_ahead = ReadAhead::start(chosen.iter().filter_map(|id| self.project.member(id)).map(Member::stack));
        let mut session = Session::open(&self.project, &self.options, goal).await?;
        session.read_ahead = read_ahead;
        let warnings = match task {
            Task::Rollback(options) => rollback::prepare(&mut session, options).await?,
            Task::Apply | Task::Destroy => Vec::new(),
        };
        let mut planned = planning::plan(&session, &Order::declared(&self.project, &session.layout), options).await;
        planned.plan.warnings.extend(warnings);
        if matches!(task, Task::Apply) {
            Box::pin(promotion::check(&session, &self.project, &mut planned.plan)).await;
        }
        Ok((session, planned))
    }

    async fn run<R: ProjectReview>(
        &self,
        task: Task<'_>,
        planning: &PlanOptions,
        options: &RunOptions,
        review: &R,
    ) -> Result<ProjectRun, R::Error> {
        let (session, planned) = until_interrupted(&options.apply.interrupt, self.plan_for(task, planning)).await?;
        run::run(&session, planned, options, review).await
    }
}
