//! Gathering the sensitive values of a run, from the files and from the live objects.

use std::collections::HashSet;

use serde_json::Value;

use super::{Observed, Wanted, observe};
use crate::{
    cluster::{Cluster, Failure},
    fields::{FieldManagers, Owned, Scrubber, manager_of},
    manifest::ObjectId,
    stack::Resolved,
    state::{Entry, State},
};

pub(crate) struct SensitiveValues<'a> {
    files: &'a Resolved,
    state: &'a State,
    scrubber: Scrubber,
    /// The objects with sensitive fields that were not read, since they have not moved.
    unread: HashSet<ObjectId>,
}

impl<'a> SensitiveValues<'a> {
    pub(crate) fn new(files: &'a Resolved, state: &'a State) -> Self {
        let mut scrubber = Scrubber::clone(&files.desired.scrubber);
        files.objects().iter().for_each(|object| scrubber.learn_manifest(object));
        Self { files, state, scrubber, unread: HashSet::new() }
    }

    pub(crate) fn is_sensitive(&self, id: &ObjectId) -> bool {
        id.is_secret()
            || !self.files.desired.neighbours.sensitive_paths(id).is_empty()
            || self.files.object(id).is_some_and(|it| !it.sensitive.is_empty())
            || self.state.entries.get(id).is_some_and(Entry::has_sensitive_fields)
    }

    pub(crate) fn learn(&mut self, id: &ObjectId, observed: &Observed) -> Result<(), Failure> {
        let (manifest, entry) = (self.files.object(id), self.state.entries.get(id));
        let is_sensitive = self.is_sensitive(id);
        let once_sensitive = self.files.desired.neighbours.sensitive_paths(id);
        let listed = match observed {
            Observed::Present(listed) => listed,
            Observed::Unmoved if is_sensitive => {
                self.unread.insert(id.clone());
                return Ok(());
            }
            _ => return Ok(()),
        };
        // Only the other stack's state says which of its fields are sensitive, and only in a project is that at hand.
        let is_another_stacks = entry.is_none()
            && !["", &self.state.stack].contains(&listed.head.stack())
            && self.files.desired.neighbours.incoming.stacks_of(id).next().is_none();
        let is_in_doubt = is_another_stacks || self.may_lack_a_write(entry, &listed.head.resource_version);
        if !is_sensitive && !is_in_doubt {
            return Ok(());
        }
        let mut live = listed.parse()?;
        // Those are masked by path, and their secret is learnt where it comes from.
        let repeated = entry.map(|it| &it.owned().repeated).or(manifest.map(|it| &it.repeated));
        repeated.into_iter().flatten().for_each(|path| drop(path.get_mut(&mut live).map(Value::take)));
        if is_sensitive {
            self.scrubber.learn(id, &self.state.mask(id, manifest).with(once_sensitive), &live, manifest);
        }
        if is_in_doubt {
            let (managers, nothing) = (FieldManagers::of(&live), Owned::default());
            let ignored = entry.map_or(&[][..], |entry| &entry.ignore);
            let writer = if is_another_stacks { &manager_of(listed.head.stack()) } else { &self.files.manager };
            let mut ours = managers.leaves_of(writer).to_vec();
            ours.retain(|leaf| !ignored.iter().any(|it| it.covers(leaf)));
            let mut values = entry.map_or(&nothing, Entry::owned).unaccounted(id, &live, &ours, manifest);
            if is_another_stacks {
                // A plain word stays readable, or an adoption could not be reviewed.
                let all = Scrubber::knowing(&values.clone().into());
                values.retain(|value| value.as_str().is_some_and(|text| all.is_surely_in(text)));
            }
            self.scrubber.suspect(id, &values.into());
        }
        Ok(())
    }

    /// Whether the stack may have written a sensitive value to the object that the state does not know of. A state may
    /// always be lost or old, but plain manifests are often planned without one, and have no sensitive inputs.
    fn may_lack_a_write(&self, entry: Option<&Entry>, version: &str) -> bool {
        let has_stack_file = !self.files.desired.components.is_empty();
        match entry {
            Some(entry) if entry.is_pending() || entry.is_recovered() => true,
            Some(entry) => (has_stack_file || !entry.component.is_empty()) && entry.settled_version() != Some(version),
            None => has_stack_file,
        }
    }

    /// Reads those of `wanted` that have sensitive fields and were passed over. Without the inputs, only the cluster
    /// knows their values.
    pub(crate) async fn read_the_rest(&mut self, cluster: &Cluster, wanted: &[Wanted<'_>]) -> Result<(), Failure> {
        let mut rest = Vec::new();
        for Wanted { id, location, .. } in wanted {
            if self.unread.remove(*id) {
                rest.push(Wanted { id, location: location.clone(), unless: None });
            }
        }
        let observed = observe(cluster, &self.state.stack, &rest).await?;
        rest.iter().zip(observed).try_for_each(|(wanted, observed)| self.learn(wanted.id, &observed))
    }

    pub(crate) fn into_scrubber(mut self) -> Scrubber {
        let declared = self.files.objects().iter().map(|object| &object.id);
        declared.chain(self.state.entries.keys()).for_each(|id| self.scrubber.publish(id));
        self.scrubber
    }
}
