//! The last phase of an apply that went well: what has left the stack is deleted, in reverse order.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;

use super::{
    decide::deletion_order::{DeletionNode, DeletionOrder},
    delete::Deleter,
    delete_hooks::DeleteHookRunner,
    error::StepError,
    precautions,
    record::Recorder,
    report::Reporter,
};
use crate::{
    cluster::{Failure, Listed},
    graph::{Need, Progress, Visitor, walk},
    manifest::ObjectId,
    plan::{Action, Consequence, Consequences, Handling, Plan},
};

pub(super) async fn prune(
    plan: &Plan,
    hooks: &DeleteHookRunner<'_>,
    deleter: &Deleter<'_>,
    recorder: &Recorder<'_>,
    reporter: &Reporter<'_>,
) {
    let disowned: HashSet<_> = plan.precautions.disowned.iter().map(Listed::id).collect();
    let (mut entries, mut seen) = (Vec::new(), HashMap::new());
    for removal in plan.removals.iter().filter(|removal| !disowned.contains(&removal.id)) {
        match (&removal.delete, plan.state.entries.get(&removal.id)) {
            (Some(live), Some(entry)) => {
                entries.push((&removal.id, entry));
                seen.insert(&removal.id, live);
            }
            _ => recorder.remove(&removal.id),
        }
    }
    for change in plan.changes().iter().filter(|it| it.action == Action::Forget && !disowned.contains(&it.id)) {
        reporter.done(&change.id, Action::Forget);
    }
    let mut disowning = Vec::new();
    for live in &plan.precautions.disowned {
        disowning.push(precautions::disown(deleter, live));
    }
    join_all(disowning).await;

    let consequences = match survey(plan, deleter, &seen).await {
        Ok(consequences) => consequences,
        Err(failure) => {
            return entries.first().into_iter().for_each(|(id, _)| reporter.failed(id, failure.clone().into()));
        }
    };
    let last: HashSet<_> = plan.precautions.access.iter().flatten().collect();
    entries.retain(|(id, _)| !last.contains(id));
    let (hosts, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(id, _)| hooks.needs(id));
    let mut prune = Prune { order: DeletionOrder::of(&entries), hooks, seen, consequences, deleter, reporter };
    walk(prune.order.nodes(), &prune).await;
    if hooks.has_ended() && !reporter.has_failures() && !deleter.throttle.is_stopping() {
        prune.order = DeletionOrder::of(&hosts);
        walk(prune.order.nodes(), &prune).await;
    }
    prune.end_access().await;
}

/// The plan could only foresee what its writes would lead to, so the cluster is asked again.
async fn survey(
    plan: &Plan,
    deleter: &Deleter<'_>,
    seen: &HashMap<&ObjectId, &Listed>,
) -> Result<Consequences, Failure> {
    let doomed: Vec<_> = seen.iter().map(|(id, live)| (*id, &*live.head.uid)).collect();
    let seen = Vec::from_iter(seen.values().copied());
    plan.survey(deleter.cluster).settled(plan.scene(doomed), &seen, plan.deletion(), &plan.options.consent).await
}

struct Prune<'a, 'h> {
    order: DeletionOrder<'a>,
    hooks: &'a DeleteHookRunner<'h>,
    /// Each object to delete, as the plan saw it.
    seen: HashMap<&'a ObjectId, &'a Listed>,
    consequences: Consequences,
    deleter: &'a Deleter<'a>,
    reporter: &'a Reporter<'a>,
}

impl<'a> Visitor for Prune<'a, '_> {
    type Node = DeletionNode<'a>;

    fn dependencies(&self, node: DeletionNode<'a>) -> Vec<(DeletionNode<'a>, Need)> {
        self.order.gone_before(node).iter().map(|&first| (first, Need::Ready)).collect()
    }

    async fn visit(&self, node: DeletionNode<'a>, progress: &Progress) {
        if let DeletionNode::Object(id) = node
            && !self.deleter.was_deleted_early(id).await
            && let Err(error) = self.remove(id).await
        {
            return self.reporter.failed(id, error);
        }
        if let DeletionNode::Object(id) = node
            && !self.hooks.after_deletion(id).await
        {
            return;
        }
        progress.reach(Need::Ready);
    }
}

impl Prune<'_, '_> {
    async fn remove(&self, id: &ObjectId) -> Result<(), StepError> {
        if self.prepare(id).await? { self.deleter.remove_from_stack(id, self.seen[id]).await } else { Ok(()) }
    }

    /// Avoids the consequences that can be avoided. Returns whether the object may be deleted now.
    async fn prepare(&self, id: &ObjectId) -> Result<bool, StepError> {
        let (plan, all) = (self.deleter.plan, self.consequences.get(id).map_or(&[][..], Vec::as_slice));
        match Consequence::gravest(all, id, plan.deletion(), &plan.options.consent) {
            None => precautions::detach(self.deleter, all.iter().filter_map(Consequence::detachment).collect()).await?,
            Some((Handling::Postpone, reason)) => {
                self.reporter.warn_each(id, &format!("not deleted yet, because {reason}; a later apply deletes it"));
                return Ok(false);
            }
            Some((_, reason)) => return Err(StepError::Failed(format!("not deleted, because by now {reason}"))),
        }
        Ok(true)
    }

    /// The caller gives up their access only once nothing else is left to do with it.
    async fn end_access(&self) {
        for group in &self.deleter.plan.precautions.access {
            if self.reporter.has_failures() || self.deleter.throttle.is_stopping() {
                return;
            }
            let mut members = Vec::new();
            for id in group {
                match self.prepare(id).await {
                    Ok(true) => members.extend(self.seen.get(id).copied()),
                    Ok(false) => return,
                    Err(error) => return self.reporter.failed(id, error),
                }
            }
            if let Err(error) = precautions::delete_at_once(self.deleter, &members).await {
                group.first().into_iter().zip([error]).for_each(|(id, error)| self.reporter.failed(id, error));
            }
        }
    }
}
