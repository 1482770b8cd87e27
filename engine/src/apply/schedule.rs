//! Running the nodes of a graph, each the moment that its own dependencies are met.

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::sync::watch;

use crate::graph::Need;

#[derive(Clone, Copy, Default)]
struct Progress {
    reached: Option<Need>,
    ended: bool,
}

/// How a node tells its dependents that they may start. Dropping it stops those that still wait.
pub(super) struct Milestones<'a>(&'a watch::Sender<Progress>);

impl Milestones<'_> {
    pub(super) fn reach(&self, need: Need) {
        self.0.send_modify(|progress| progress.reached = progress.reached.max(Some(need)));
    }
}

impl Drop for Milestones<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|progress| progress.ended = true);
    }
}

/// Calls `work` for each node whose dependencies get as far as it needs them to. The graph has no cycles.
pub(super) async fn walk<D>(order: &[usize], dependencies: impl Fn(usize) -> D, work: impl AsyncFn(usize, &Milestones))
where
    D: Iterator<Item = (usize, Need)>,
{
    walk_and_tell(order, dependencies, |_, _| {}, work).await;
}

/// The same, and tells `on_queue` each node that has to wait, with the dependency that it waits for.
pub(super) async fn walk_and_tell<D>(
    order: &[usize],
    dependencies: impl Fn(usize) -> D,
    on_queue: impl Fn(usize, usize),
    work: impl AsyncFn(usize, &Milestones),
) where
    D: Iterator<Item = (usize, Need)>,
{
    let progress: Vec<watch::Sender<Progress>> = order.iter().map(|_| watch::Sender::default()).collect();
    let (progress, dependencies, on_queue, work) = (&progress, &dependencies, &on_queue, &work);
    let visits = order.iter().map(|&node| async move {
        let milestones = Milestones(&progress[node]);
        for (dependency, need) in dependencies(node) {
            let is_met = |progress: &Progress| progress.reached >= Some(need);
            let mut updates = progress[dependency].subscribe();
            if !is_met(&updates.borrow()) {
                on_queue(node, dependency);
            }
            if !updates.wait_for(|it| is_met(it) || it.ended).await.is_ok_and(|it| is_met(&it)) {
                return;
            }
        }
        // Boxed, so that the many nodes that wait do not each hold room for their work.
        Box::pin(work(node, &milestones)).await;
    });
    visits.collect::<FuturesUnordered<_>>().collect::<()>().await;
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test]
    async fn a_failure_stops_only_the_dependents_that_needed_more() {
        // Node 0 comes to exist, but never gets ready.
        let edges = [vec![], vec![(0, Need::Exists)], vec![(0, Need::Ready)], vec![(2, Need::Exists)], vec![]];
        let visited = RefCell::new(Vec::new());
        let work = async |node, milestones: &Milestones| {
            visited.borrow_mut().push(node);
            milestones.reach(if node == 0 { Need::Exists } else { Need::Ready });
        };
        walk(&[3, 2, 1, 0, 4], |node| edges[node].iter().copied(), work).await;
        visited.borrow_mut().sort();
        assert_eq!(*visited.borrow(), [0, 1, 4]);
    }
}
