//! Planning every instance of a run at once.
//!
//! Each is first planned as if it stood alone, which in most runs is all that it takes. The plans of a cluster are then
//! joined, and those that another stack affects are made again, until none is.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::future::join_all;

use super::{
    ProjectPlan, guards,
    join::{Joined, Party, join},
    layout::{Goal, Role, Site},
    order::Order,
    outputs::Given,
    session::Session,
};
use crate::{
    Error,
    graph::{Need, Progress, Visitor, walk},
    instance::Instance,
    manifest::Diagnostic,
    parallel::in_parallel,
    plan::{Action, Consent, Footprint, Plan, PlanOptions},
    stack::Neighbours,
};

/// Three are enough for a custom resource that needs one stack's CRD to find that it needs another's Namespace.
const MOST_ROUNDS: usize = 8;

/// A plan, with each of its instances as it was planned, by position.
pub(super) struct Planned {
    pub(super) plan: ProjectPlan,
    pub(super) instances: BTreeMap<usize, Instance>,
}

/// The plan of one instance, and the instance with the inputs that it was given.
pub(super) type Attempt = Result<(Plan, Instance), Error>;

/// The latest plan of one instance, and what it was told.
struct Draft {
    neighbours: Arc<Neighbours>,
    given: Given,
    result: Attempt,
}

struct Planner<'a> {
    session: &'a Session<'a>,
    options: PlanOptions,
    neighbours: BTreeMap<usize, Arc<Neighbours>>,
    drafts: Mutex<BTreeMap<usize, Draft>>,
    /// Of the instances that the run leaves as they are, each with the reason if its files could not be read.
    bystanders: BTreeMap<usize, (Footprint, Option<String>)>,
}

pub(super) async fn plan(session: &Session<'_>, declared: &Order, options: &PlanOptions) -> Planned {
    let mut planner = Planner {
        session,
        options: PlanOptions { consent: Consent { is_shared: true, ..options.consent.clone() }, ..options.clone() },
        neighbours: BTreeMap::new(),
        drafts: Mutex::default(),
        bystanders: BTreeMap::new(),
    };
    let (chosen, mut rounds) = (session.chosen(), 0);
    let (order, mut errors) = loop {
        walk(&chosen, &planner).await;
        planner.look_at_bystanders().await;
        let mut order = declared.clone();
        let Joined { neighbours, mut errors } = planner.join(declared, &mut order);
        let is_settled = neighbours.iter().all(|(at, now)| *planner.neighbours_of(*at) == *now);
        rounds += 1;
        if !is_settled && rounds == MOST_ROUNDS {
            errors.push(Diagnostic::new("the stacks keep changing each other's plans").help("apply them one by one"));
        }
        if is_settled || rounds == MOST_ROUNDS {
            break (order, errors);
        }
        planner.neighbours.extend(neighbours.into_iter().map(|(at, now)| (at, Arc::new(now))));
    };
    errors.extend(planner.doubts());

    let (mut plans, mut instances) = (Vec::from_iter(session.layout.parts.iter().map(|_| None)), BTreeMap::new());
    for (at, Draft { result, .. }) in planner.drafts.into_inner().unwrap_or_else(PoisonError::into_inner) {
        plans[at] = Some(match result {
            Ok((mut plan, instance)) => {
                guards::guard(session, at, &mut plan, &options.consent).await;
                errors.extend(guards::idle_adoption(session, at, &plan, &options.consent));
                instances.insert(at, instance);
                Ok(plan)
            }
            Err(error) => Err(error),
        });
    }
    let (stacks, layout) = (session.report(plans), session.layout.clone());
    let warnings = guards::warnings(session, &stacks);
    Planned { plan: ProjectPlan { stacks, errors, warnings, layout, order }, instances }
}

impl Visitor for Planner<'_> {
    type Node = usize;

    fn dependencies(&self, at: usize) -> Vec<(usize, Need)> {
        self.producers(at).into_iter().map(|producer| (producer, Need::Ready)).collect()
    }

    async fn visit(&self, at: usize, progress: &Progress) {
        let (neighbours, given) = (self.neighbours_of(at), self.planned_outputs(at));
        let is_current = self.drafts().get(&at).is_some_and(|it| it.neighbours == neighbours && it.given == given);
        if !is_current {
            let result = self.plan_one(at, &neighbours, given.clone()).await;
            self.drafts().insert(at, Draft { neighbours, given, result });
        }
        progress.reach(Need::Ready);
    }
}

impl Planner<'_> {
    fn drafts(&self) -> MutexGuard<'_, BTreeMap<usize, Draft>> {
        self.drafts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn neighbours_of(&self, at: usize) -> Arc<Neighbours> {
        self.neighbours.get(&at).cloned().unwrap_or_default()
    }

    /// A removal goes by the outputs that the states have, and so waits for no other plan.
    fn producers(&self, at: usize) -> Vec<usize> {
        if self.session.layout.removes(at) { Vec::new() } else { self.session.producers(at) }
    }

    fn planned_outputs(&self, at: usize) -> Given {
        let drafts = self.drafts();
        let outputs = |producer: usize| {
            let (plan, _) = drafts.get(&producer)?.result.as_ref().ok()?;
            Some((self.session.layout.parts[producer].id.clone(), plan.outputs().clone()))
        };
        self.producers(at).into_iter().filter_map(outputs).collect()
    }

    async fn plan_one(&self, at: usize, neighbours: &Arc<Neighbours>, given: Given) -> Attempt {
        let (session, mut options, removes) = (self.session, self.options.clone(), self.session.layout.removes(at));
        options.policies.extend(&session.policies(at));
        let _turn = session.turns.acquire().await;
        let rollback = session.rollback.clone();
        let instance = match removes || rollback.is_some() {
            true => session.as_recorded(at).await?,
            false => session.with_outputs(at, &session.given(at, given).await?)?,
        };
        let instance = instance.among(neighbours);
        let reading = session.reading(at, &instance)?.taking(&session.read_ahead);
        let planning = async move {
            match &rollback {
                Some(rollback) => reading.plan_rollback(rollback, &options).await,
                None if removes => reading.plan_destroy(&options).await,
                None => reading.plan(&options).await,
            }
        };
        Ok((in_parallel(Box::pin(planning)).await?, instance))
    }

    /// They matter only on a cluster where something changes.
    async fn look_at_bystanders(&mut self) {
        let (session, mut wanted) = (self.session, Vec::new());
        for site in session.layout.chosen_sites() {
            if self.any_plan_on(site, |plan| !plan.changes().is_empty() || !plan.errors().is_empty()) {
                let is_new =
                    |at: &usize| session.layout.parts[*at].role == Role::Bystander && !self.bystanders.contains_key(at);
                wanted.extend(session.layout.parts_on(site).filter(is_new));
            }
        }
        let looks: Vec<_> = wanted.iter().map(|at| look_at(session, *at)).collect();
        self.bystanders.extend(wanted.into_iter().zip(join_all(looks).await));
    }

    fn any_plan_on(&self, site: &Site, test: impl Fn(&Plan) -> bool) -> bool {
        let drafts = self.drafts();
        let mut results = self.session.layout.chosen_on(site).filter_map(|at| drafts.get(&at)?.result.as_ref().ok());
        results.any(|(plan, _)| test(plan))
    }

    fn join(&self, declared: &Order, order: &mut Order) -> Joined {
        let (layout, drafts) = (&self.session.layout, self.drafts());
        let mut all = Joined { neighbours: BTreeMap::new(), errors: Vec::new() };
        for site in layout.chosen_sites() {
            let footprint = |at: usize| Some((at, drafts.get(&at)?.result.as_ref().ok()?.0.footprint()));
            let planned: BTreeMap<_, _> = layout.chosen_on(site).filter_map(footprint).collect();
            let party = |at: usize| {
                let footprint = planned.get(&at).or_else(|| self.bystanders.get(&at).map(|it| &it.0))?;
                let was_refused = footprint.has_errors || self.neighbours_of(at).awaited.is_some();
                Some(Party { at, part: &layout.parts[at], footprint, was_refused })
            };
            let joined = join(&Vec::from_iter(layout.parts_on(site).filter_map(party)), declared, order);
            all.neighbours.extend(joined.neighbours);
            all.errors.extend(joined.errors);
        }
        all
    }

    /// An object that seems to have left the files may have moved to a stack that cannot be read.
    fn doubts(&self) -> Vec<Diagnostic> {
        let (layout, mut doubts) = (&self.session.layout, Vec::new());
        let deletes = |plan: &Plan| plan.changes().iter().any(|change| change.action == Action::Delete);
        for site in layout.chosen_sites().filter(|it| layout.goal == Goal::Apply && self.any_plan_on(it, deletes)) {
            for at in layout.parts_on(site) {
                if let Some((_, Some(cause))) = self.bystanders.get(&at) {
                    let id = &layout.parts[at].id;
                    let message = format!("cannot tell whether what this plan deletes has moved to {id}: {cause}");
                    doubts.push(Diagnostic::new(message).help("mend that stack first"));
                }
            }
        }
        doubts
    }
}

/// Falls back on the state alone, and then on nothing.
async fn look_at(session: &Session<'_>, at: usize) -> (Footprint, Option<String>) {
    let from_files = async { session.reading(at, &session.as_recorded(at).await?)?.footprint().await };
    let error = match from_files.await {
        Ok(footprint) => return (footprint, None),
        Err(error) => error,
    };
    let from_state = match session.slot(at) {
        Some(slot) => slot.instance.footprint_of_state().await.unwrap_or_default(),
        None => Footprint::default(),
    };
    (from_state, Some(error.to_string()))
}
