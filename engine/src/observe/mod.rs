//! Reading the live objects that matter, in as few requests as possible.

mod autoscalers;
mod contents;
mod facts;
mod fetch;
mod location;
mod search;
mod secrets;

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::{TryFutureExt, future::try_join};

pub(crate) use autoscalers::{Autoscalers, Scaled};
pub(crate) use contents::{Contents, contents};
pub(crate) use facts::{live_facts, search};
pub(crate) use fetch::{Observed, Wanted, observe, observe_with_others};
pub(crate) use location::{Location, locate_entry, locate_kind};
pub(crate) use search::{Unlisted, is_instances, labelled};
pub(crate) use secrets::SensitiveValues;

use crate::{
    Error,
    cluster::{Cluster, Discovery},
    kinds::{Aliases, Scope},
    manifest::{Diagnostics, ObjectId},
    parallel::in_parallel,
    stack::{Desired, Resolved},
    state::{ClusterIdentity, State, Store},
};

/// What every command reads before it looks at any object: the kinds that the cluster serves, and the stored state.
pub(crate) struct Baseline {
    pub(crate) discovery: Discovery,
    /// A new, empty one if none is stored.
    pub(crate) state: State,
    /// The namespace that holds the state, if one does.
    pub(crate) state_namespace: Option<String>,
}

impl Baseline {
    /// Fails if the state belongs to another stack or another cluster.
    pub(crate) async fn read(cluster: &Cluster, store: &Store, stack: &str) -> Result<Self, Error> {
        // On a task of its own, the connection is made while this one decodes a state from a file.
        let own = cluster.clone();
        let discovering =
            in_parallel(Box::pin(async move { try_join(own.discover().err_into(), identify(&own)).await }));
        // A cluster that is down fails all three reads. The error of this one is held back, so that the state is not
        // blamed for that.
        let state = async { Ok(store.read().await) };
        let ((discovery, identity), state) = try_join(discovering, state).await?;
        Ok(Self {
            discovery,
            state: store.accept(state?, stack, identity)?,
            state_namespace: store.namespace().map(Into::into),
        })
    }

    /// Gives each desired object its final namespace, which depends on the scope of its kind.
    pub(crate) fn resolve(&self, cluster: &Cluster, desired: Desired, diagnostics: &mut Diagnostics) -> Resolved {
        // While a kind's server is down, only the state knows its scope.
        let scope_of = |id: &ObjectId| if id.namespace.is_empty() { Scope::Cluster } else { Scope::Namespaced };
        let recorded: HashMap<_, _> = self.state.entries.keys().map(|id| (id.group_kind(), scope_of(id))).collect();
        let scope = |id: &ObjectId| match self.discovery.versions(&id.group, &id.kind).first() {
            Some(resource) => Some(resource.scope),
            None => recorded.get(&id.group_kind()).copied(),
        };
        let mut resolved = desired.resolve(scope, cluster.namespace(), diagnostics);
        resolved.plurals = self.discovery.plurals();
        resolved
    }
}

/// The names of the kinds that the cluster serves, and of those that the files or the state have besides.
pub(crate) fn aliases(discovery: &Discovery, files: &Resolved, state: &State) -> Aliases {
    let mut aliases = discovery.aliases().clone();
    files.objects().iter().filter(|object| object.id.is_crd()).for_each(|crd| aliases.add_definition(&crd.body));
    let declared = files.objects().iter().map(|object| (object.id.group_kind(), ""));
    let recorded = state.entries.iter().map(|(id, entry)| (id.group_kind(), &*entry.resource));
    // Thousands of objects have a handful of kinds, so sorting comes second.
    let kinds: HashSet<_> = declared.chain(recorded).collect();
    BTreeSet::from_iter(kinds).into_iter().for_each(|(kind, plural)| aliases.add(kind, [plural]));
    aliases
}

/// What tells this cluster from others, as far as the user may read it.
pub(crate) async fn identify(cluster: &Cluster) -> Result<ClusterIdentity, Error> {
    Ok(ClusterIdentity { server: cluster.server().into(), uid: cluster.uid().await? })
}
