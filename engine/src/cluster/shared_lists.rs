//! One list of a kind for all the stacks that a project reads on a cluster, in place of one for each.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::OnceCell;

use super::{Cluster, Detail, Failure, Listed, Query, Resource, unless_refused};
use crate::fields::STACK_LABEL;

/// So many stacks are not worth a list of every namespace. Whole objects are mostly needed by the few that have changed,
/// so the first that ask for those list them by themselves.
const MOST_ALONE: usize = 2;
/// A stack that asks later, after a slow chart say, makes a list of its own.
const MOST_AGE: Duration = Duration::from_secs(10);

pub(super) struct SharedLists {
    stacks: BTreeSet<String>,
    lists: Mutex<HashMap<(Resource, Detail), SharedList>>,
}

#[derive(Clone, Default)]
struct SharedList {
    alone: BTreeSet<String>,
    shares: Arc<OnceCell<Shares>>,
}

/// What each stack has not taken yet. There is nothing to take if the list was refused.
struct Shares {
    begun: Instant,
    by_stack: Mutex<HashMap<String, Vec<Listed>>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SharedLists {
    /// The list that `stack` has a share in, if it has one.
    fn join(&self, resource: &Resource, detail: Detail, stack: &str) -> Option<SharedList> {
        let (mut lists, stack) = (locked(&self.lists), self.stacks.get(stack)?);
        let list = lists.entry((resource.clone(), detail)).or_default();
        if list.alone.len() < MOST_ALONE && (detail == Detail::Full || self.stacks.len() <= MOST_ALONE) {
            list.alone.insert(stack.clone());
        }
        (!list.alone.contains(stack)).then(|| list.clone())
    }
}

impl Cluster {
    /// The same connection, for reading `stacks` side by side. It is not for a run that writes.
    pub(crate) fn sharing_lists(self, stacks: BTreeSet<String>) -> Self {
        Self { shared_lists: Some(SharedLists { stacks, lists: Mutex::default() }.into()), ..self }
    }

    /// The objects with the label of `stack`, in all namespaces. A stack gets them once, so whoever looks again sees what
    /// has happened since. `None` if it has to list them itself.
    pub(crate) async fn take_share(
        &self,
        resource: &Resource,
        detail: Detail,
        stack: &str,
    ) -> Result<Option<Vec<Listed>>, Failure> {
        let Some(shared) = &self.shared_lists else { return Ok(None) };
        let Some(SharedList { alone, shares }) = shared.join(resource, detail, stack) else { return Ok(None) };
        let list = || self.shares(resource, detail, shared.stacks.difference(&alone).map(String::as_str).collect());
        let Shares { begun, by_stack } = shares.get_or_try_init(list).await?;
        let share = locked(by_stack).remove(stack);
        Ok(share.filter(|_| begun.elapsed() < MOST_AGE))
    }

    async fn shares(&self, resource: &Resource, detail: Detail, stacks: Vec<&str>) -> Result<Shares, Failure> {
        let (begun, mut by_stack) = (Instant::now(), HashMap::new());
        let query = Query::default().labels(format!("{STACK_LABEL} in ({})", stacks.join(","))).detail(detail);
        // If it is refused, each stack may yet be allowed a list of its own namespaces.
        if let Some(listing) = unless_refused(self.list(resource, &query).await)? {
            by_stack.extend(stacks.into_iter().map(|stack| (stack.to_owned(), Vec::new())));
            for live in listing.items {
                if let Some(share) = by_stack.get_mut(live.head.stack()) {
                    share.push(live);
                }
            }
        }
        Ok(Shares { begun, by_stack: by_stack.into() })
    }
}
