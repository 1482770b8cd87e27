//! Undoing a failed apply, in reverse order: what it overwrote is restored, and what it created is deleted.

use std::{collections::HashMap, sync::Mutex};

use super::{
    Waits,
    decide::waits::WaitReason,
    decide::{conflicts::Precondition, restore::next_write, retry::MOST_CONFLICTS},
    delete::Deleter,
    error::StepError,
    locked, precautions,
    record::Recorder,
    report::Reporter,
    throttle::Throttle,
    wait::Waiter,
    write::overwrite,
};
use crate::{
    cluster::{Cluster, Discovery, Failure, Listed, Resource},
    fields::{FieldManagers, Subject},
    graph::{Need, Node, Progress, Visitor, walk},
    kinds,
    manifest::{Generated, Json, Object, ObjectIndex, RemovalCause, keep_marker},
    plan::{Consequence, Consequences, Deletion, Guard, Plan, Work, credentials, scale_down_objection},
};

pub(super) struct Rollback<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) plan: &'a Plan,
    pub(super) waits: Waits,
    pub(super) throttle: &'a Throttle,
    pub(super) waiter: &'a Waiter<'a>,
    pub(super) deleter: &'a Deleter<'a>,
    pub(super) recorder: &'a Recorder<'a>,
    pub(super) reporter: &'a Reporter<'a>,
}

enum Undo {
    Done,
    NotNeeded,
}

/// The plan's graph with its edges turned around.
struct Reversed<'a> {
    rollback: &'a Rollback<'a>,
    dependents: HashMap<Node, Vec<(Node, Need)>>,
    /// Those of deleting what the run has created. They grow with each workload that is not undone.
    consequences: Mutex<Result<Consequences, Failure>>,
}

impl Visitor for Reversed<'_> {
    type Node = Node;

    fn dependencies(&self, node: Node) -> Vec<(Node, Need)> {
        self.dependents.get(&node).cloned().unwrap_or_default()
    }

    async fn visit(&self, node: Node, progress: &Progress) {
        if let Some(index) = node.object() {
            let (id, reporter) = (&self.rollback.plan.resolved[index].id, self.rollback.reporter);
            let consequences = match &*locked(&self.consequences) {
                Ok(all) => Ok(all.get(id).cloned().unwrap_or_default()),
                Err(failure) => Err(failure.clone()),
            };
            match self.rollback.undo(index, consequences).await.map_err(StepError::into_reason) {
                Ok(Undo::NotNeeded) => {}
                Ok(Undo::Done) => reporter.rolled_back(id),
                // The rest is undone all the same. Its Namespace and CRD stay, since their guards will find it.
                Err(Some(reason)) => {
                    self.keep_what_it_uses(&self.rollback.plan.resolved[index]);
                    reporter.not_rolled_back(id, &reason);
                }
                Err(None) => return,
            }
        }
        progress.reach(Need::Ready);
    }
}

impl Reversed<'_> {
    fn keep_what_it_uses(&self, object: &Object) {
        if let Ok(all) = &mut *locked(&self.consequences)
            && !kinds::runs_to_completion(&object.id)
        {
            for needed in kinds::needs_of_pods(object) {
                all.entry(needed).or_default().push(Consequence::Breaks(object.id.clone()));
            }
        }
    }
}

impl Rollback<'_> {
    pub(super) async fn run(&self) {
        let mut order = self.plan.graph.order();
        let mut dependents: HashMap<_, Vec<_>> = HashMap::new();
        for &node in &order {
            for (dependency, _) in self.plan.graph.dependencies(node) {
                dependents.entry(dependency).or_default().push((node, Need::Ready));
            }
        }
        order.reverse();
        self.reporter.rolling_back();
        let consequences = Mutex::new(self.survey().await);
        walk(&order, &Reversed { rollback: self, dependents, consequences }).await;
        for id in self.deleter.all_deleted_early().await {
            self.reporter.deletion_not_rolled_back(id);
        }
    }

    /// What would follow from deleting the objects that the run has created, once its updates are undone.
    async fn survey(&self) -> Result<Consequences, Failure> {
        let Plan { resolved, steps, precautions, .. } = self.plan;
        let (mut created, mut restored) = (Vec::new(), Vec::new());
        for (object, step) in resolved.objects().iter().zip(steps) {
            // These may stay, so no owner may take them along.
            let may_stay = keep_marker(&object.body, RemovalCause::Prune).is_some()
                || precautions.recreated.contains(&object.id)
                || has_new_credentials(object);
            match &step.work {
                _ if !self.recorder.was_tried(&object.id) => {}
                Work::Create { .. } if !may_stay => {
                    created.extend(self.recorder.uid(&object.id).map(|it| (&object.id, it)))
                }
                Work::Update { seen, .. } => restored.push(&*seen.head.uid),
                _ => {}
            }
        }
        let mut scene = self.plan.scene(created.iter().map(|(id, uid)| (*id, uid.as_str())).collect());
        scene.rewritten.extend(&restored);
        scene.rolled_out.extend(&restored);
        self.plan.survey(self.cluster).settled(scene, &[], Deletion::Rollback, &self.plan.options.consent).await
    }

    /// Fails if data that stays may have been set up with a value that only this Secret has.
    async fn keep_credentials(&self, secret: &Object) -> Result<(), StepError> {
        let secrets = Resource::of(kinds::SECRETS);
        let Some(live) = self.cluster.get(secrets.at(&secret.id)).await? else { return Ok(()) };
        let claims = self.plan.survey(self.cluster).claims(&secret.id.namespace).await?;
        let neighbours = self.plan.resolved.objects().iter().filter(|it| it.id.namespace == secret.id.namespace);
        let written = neighbours.filter(|it| self.recorder.was_tried(&it.id));
        let mounted = Generated { claims: written.flat_map(kinds::mounted_claims).collect(), ..Generated::default() };
        let is_locked =
            |claim: &Object| mounted.unlocks(&claim.id.name) || credentials::is_no_older(&claim.body, &live);
        let found = credentials::locked_out(&self.plan.scene(Vec::new()), claims.as_deref(), is_locked);
        match found.filter(|_| claims.is_some() || !mounted.claims.is_empty()) {
            Some(consequence) => self.heed(secret, &[consequence]).await,
            None => Ok(()),
        }
    }

    /// Avoids the consequences of undoing `object`, or fails.
    async fn heed(&self, object: &Object, all: &[Consequence]) -> Result<(), StepError> {
        if let Some((_, reason)) = Consequence::gravest(all, &object.id, Deletion::Rollback, &self.plan.options.consent)
        {
            return Err(StepError::Failed(reason.to_string()));
        }
        precautions::detach(self.deleter, all.iter().filter_map(Consequence::detachment).collect()).await
    }

    async fn undo(
        &self,
        index: ObjectIndex,
        consequences: Result<Vec<Consequence>, Failure>,
    ) -> Result<Undo, StepError> {
        let step = &self.plan.steps[index];
        let subject = self.plan.resolved.subject(index).autoscaled(step.autoscaled);
        if step.work.writes() && self.recorder.was_tried(subject.id()) && has_new_credentials(subject.object) {
            self.keep_credentials(subject.object).await?;
        }
        let undo = match &step.work {
            Work::Leave | Work::Keep { .. } => return Ok(Undo::NotNeeded),
            _ if !self.recorder.was_tried(subject.id()) => Undo::NotNeeded,
            Work::Update { seen, .. } => self.restore(&subject, seen).await?,
            Work::Replace { .. } => return Err(StepError::Failed("a replacement cannot be undone".into())),
            Work::Create { .. } if self.plan.precautions.recreated.contains(subject.id()) => {
                return Err(StepError::Failed("it takes the place of one that went with a replacement".into()));
            }
            Work::Create { .. } => self.delete_created(index, &subject, &consequences?).await?,
        };
        self.recorder.revert(subject.id());
        Ok(undo)
    }

    async fn delete_created(
        &self,
        index: ObjectIndex,
        subject: &Subject<'_>,
        consequences: &[Consequence],
    ) -> Result<Undo, StepError> {
        let id = subject.id();
        let resource = match self.plan.steps[index].resource.clone() {
            Some(resource) => resource,
            None => match self.cluster.discover().await?.versions(&id.group, &id.kind).first() {
                Some(resource) => resource.clone(),
                None => return Ok(Undo::NotNeeded),
            },
        };
        let rescoped = self.plan.resolved.rescoped(index, resource.scope);
        let id = rescoped.as_ref().map_or(id, |object| &object.id);
        let live = match self.cluster.get(resource.at(id)).await {
            Err(failure) if failure.is_unserved() && self.recorder.uid(id).is_none() => None,
            live => live?,
        };
        let Some(live) = live.filter(|live| FieldManagers::of(live).named(subject.rules.manager).is_some()) else {
            return Ok(Undo::NotNeeded);
        };
        if let Some(marker) = keep_marker(&live, RemovalCause::Prune) {
            return Err(StepError::Failed(format!("it is marked {marker}")));
        }
        let live = Listed::new(&resource, &live)?;
        let discovery =
            if id.is_namespace() || id.is_crd() { self.cluster.discover().await? } else { Discovery::default() };
        // The guard is told of no object as ours: whatever is still inside could not be undone, and has to stay.
        let guard = Guard::new(self.cluster, &discovery, &self.plan.options.consent, [].into_iter(), [].into_iter());
        if let Some(objection) = guard.objection(&live).await? {
            return Err(StepError::Failed(objection));
        }
        self.heed(subject.object, consequences).await?;
        self.deleter.delete(&resource, id, &live.head.uid, Some(&live)).await.map(|()| Undo::Done)
    }

    async fn restore(&self, subject: &Subject<'_>, seen: &Listed) -> Result<Undo, StepError> {
        let (before, address) = (seen.parse()?, seen.resource().at(subject.id()));
        let (mut undo, mut precondition) = (Undo::NotNeeded, Precondition::Version);
        for attempts in 1..=MOST_CONFLICTS {
            let permit = self.throttle.permit().await?;
            let live = self.cluster.get(address).await?.filter(|live| live.uid() == before.uid());
            let live = live.ok_or_else(|| StepError::Failed("it has been deleted meanwhile".into()))?;
            let Some(next) = next_write(&before, &live, &subject.rules) else {
                drop(permit);
                // An object that was not ready before the run is not expected to be now.
                let was_ready = || subject.is_awaited() && subject.needs_no_wait(&before);
                if matches!(undo, Undo::Done) && self.waits == Waits::Everything && was_ready() {
                    self.waiter
                        .until_ready(subject, seen.resource(), before.uid(), Some(live), WaitReason::UNWRITTEN)
                        .await?;
                }
                return Ok(undo);
            };
            if let Some(objection) = scale_down_objection(subject.id(), &live, &next, &self.plan.options.consent) {
                return Err(StepError::Failed(objection));
            }
            match overwrite(self.cluster, address, subject.rules.manager, &live, &next, precondition).await {
                Err(failure) if !failure.is_conflict() => return Err(failure.into()),
                Err(conflict) => precondition = Precondition::after(attempts, &conflict),
                Ok(_) => {}
            }
            undo = Undo::Done;
        }
        Err(StepError::too_many_conflicts())
    }
}

/// Whether this is a Secret with a value that was made up in this run, by the stack or by a chart.
fn has_new_credentials(object: &Object) -> bool {
    object.id.is_secret() && !object.fresh.is_empty()
}
