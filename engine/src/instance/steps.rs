//! The steps of a run, one by one, for a project: it plans all its instances before it locks any.

use std::sync::Arc;

use super::{Instance, Review, RunOptions, planning, run};
use crate::{
    Error,
    apply::ApplyReport,
    cluster::Cluster,
    manifest::Diagnostics,
    observe::Baseline,
    plan::{Footprint, Plan, PlanOptions, SavedPlan, recheck},
    stack::{Desired, Neighbours, ReadAhead},
    state::Lock,
};

impl Instance {
    /// The same instance, by way of another handle on its cluster.
    pub(crate) fn through(self, cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), ..self }
    }

    pub(crate) fn among(self, neighbours: &Arc<Neighbours>) -> Self {
        Self { configuration: self.configuration.among(neighbours), ..self }
    }

    pub(crate) fn taking(self, files: &ReadAhead) -> Self {
        Self { configuration: self.configuration.with_options(|options| options.read_ahead = files.clone()), ..self }
    }

    /// What it declares and has, without a plan.
    pub(crate) async fn footprint(&self) -> Result<Footprint, Error> {
        let configuration = self.configuration.clone().tolerating_missing_secrets();
        let configuration = configuration.with_options(|options| options.fetch.read_only_lock = true);
        self.footprint_with(Box::pin(self.compile_from(&configuration)).await?).await
    }

    /// For a stack whose files cannot be read, and so are not known to have given anything up.
    pub(crate) async fn footprint_of_state(&self) -> Result<Footprint, Error> {
        let Footprint { occupies, .. } = self.footprint_with(self.configuration.without_objects()?).await?;
        Ok(Footprint { occupies, ..Footprint::default() })
    }

    async fn footprint_with(&self, desired: Desired) -> Result<Footprint, Error> {
        let baseline = Baseline::read(&self.cluster, self.state.store(), desired.name()).await?;
        Ok(Footprint::at_rest(&baseline.resolve(&self.cluster, desired, &mut Diagnostics::default()), &baseline.state))
    }

    pub(crate) async fn plan_destroy(&self, options: &PlanOptions) -> Result<Plan, Error> {
        Box::pin(planning::destroy(self, options)).await
    }

    pub(crate) async fn resume(&self, saved: SavedPlan) -> Result<Plan, Error> {
        Box::pin(planning::saved(self, saved)).await
    }

    pub(crate) async fn lock(&self) -> Result<Lock, Error> {
        Ok(self.state.lock().await?)
    }

    /// For a plan that was made a moment ago, but without the lock.
    pub(crate) async fn check_state(&self, plan: &Plan) -> Result<(), Error> {
        plan.check_state(self.state.store()).await
    }

    /// Makes the plan again, after time has passed.
    pub(crate) async fn recheck(&self, plan: Plan) -> Result<Plan, Error> {
        let sources = planning::sources(self, false, plan.unknowns().sources.clone());
        let plan = Box::pin(recheck(plan, &self.cluster, self.state.store(), sources)).await?;
        if plan.is_sound() { Ok(plan) } else { Err(Error::Refused(plan.into())) }
    }

    pub(crate) async fn carry_out(
        &self,
        lock: &Lock,
        plan: Plan,
        options: &RunOptions,
        review: &impl Review<Error = Error>,
    ) -> Result<ApplyReport, Error> {
        Ok(Box::pin(run::run_under(lock, self, async { Ok(plan) }, options, review)).await?.report)
    }
}
