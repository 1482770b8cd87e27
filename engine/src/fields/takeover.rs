//! Removing fields that are not ours. An apply drops only what its manager owned, so they are first made ours.

use serde_json::{Value, json};

use super::{Owner, Owners, Rules, STACK_LABEL, mask::last_applied, owners::to_fields_v1};
use crate::manifest::{FieldPath, Json, Step};

#[derive(Clone, Debug, Default)]
pub(crate) struct Takeover {
    /// Fields that the apply is to remove.
    pub(crate) doomed: Vec<FieldPath>,
    /// Maps to be emptied beforehand: an apply that removes the last key of a custom resource's map turns it to null.
    pub(crate) emptied: Vec<FieldPath>,
    /// The tools that installed the object lose their claims, or nothing that they once set could ever be removed.
    pub(crate) evicts_installers: bool,
}

impl Takeover {
    pub(crate) fn is_needed(&self) -> bool {
        self.evicts_installers || !self.doomed.is_empty() || !self.emptied.is_empty()
    }

    /// What the previous installers set and we do not declare. `merged` is the object with our manifest applied.
    pub(crate) fn leftovers(merged: &Value, owners: &Owners, declared: &Value, rules: &Rules) -> Vec<FieldPath> {
        let is_evicted = |owner: &Owner| !owner.is(rules.manager) && owner.is_installer();
        let is_spared = |leaf: &FieldPath| spares(leaf, rules) || leaf.get(declared).is_some();
        let survivors: Vec<&FieldPath> = (owners.all())
            .flat_map(|owner| owner.leaves.iter().filter(move |leaf| !is_evicted(owner) || is_spared(leaf)))
            .collect();
        let is_free =
            |path: &FieldPath| path.get(declared).is_none() && !survivors.iter().any(|leaf| path.covers(leaf));
        let inherited = owners.all().filter(|owner| is_evicted(owner)).flat_map(|owner| &owner.leaves);
        let mut doomed = Vec::new();
        for leaf in inherited.chain([&last_applied()]).filter(|leaf| is_free(leaf)) {
            // The server takes a map or an item along with the last owned field in it.
            let mut prefixes = (1..=leaf.steps().len()).map(|length| leaf.prefix(length));
            let root = prefixes.find(is_free).filter(|path| !path.is_item_key() && path.get(merged).is_some());
            doomed.extend(root.filter(|path| !doomed.contains(path)));
        }
        doomed
    }

    /// `object` as it will be once the fields have gone, before the server's defaults come back.
    pub(crate) fn preview(&self, object: &Value) -> Value {
        let mut result = object.clone();
        for path in self.with_aliases() {
            path.remove(&mut result);
        }
        self.empty_maps(&mut result);
        result
    }

    /// `live`, with `managedFields` rewritten so that our next apply removes the doomed fields.
    pub(crate) fn prepare(&self, live: &Value, rules: &Rules) -> Value {
        let owners = Owners::of(live);
        let doomed = self.with_aliases();
        let mut ours = vec![FieldPath::of(&["metadata", "labels", STACK_LABEL])];
        let mut entries = Vec::new();
        for (owner, entry) in owners.all().zip(live.items("metadata.managedFields")) {
            let members = owner.leaves.iter().chain(&owner.branches);
            if owner.is(rules.manager) {
                ours.extend(members.cloned());
                continue;
            }
            let evicted = self.evicts_installers && owner.is_installer();
            let (taken, rest): (Vec<_>, Vec<_>) = members.partition(|path| doomed.iter().any(|gone| gone.covers(path)));
            let kept: Vec<_> = rest.into_iter().filter(|path| !evicted || spares(path, rules)).collect();
            ours.extend(taken.into_iter().cloned());
            if !kept.is_empty() {
                let mut entry = entry.clone();
                FieldPath::of(&["fieldsV1"]).set(&mut entry, to_fields_v1(kept));
                entries.push(entry);
            }
        }
        ours.extend(doomed);
        entries.push(json!({
            "manager": rules.manager, "operation": "Apply", "apiVersion": live["apiVersion"],
            "fieldsType": "FieldsV1", "fieldsV1": to_fields_v1(&ours),
        }));
        let mut prepared = live.clone();
        FieldPath::of(&["metadata", "managedFields"]).set(&mut prepared, entries.into());
        self.empty_maps(&mut prepared);
        prepared
    }

    fn empty_maps(&self, object: &mut Value) {
        self.emptied.iter().for_each(|path| path.set(object, json!({})));
    }

    /// The server refills `serviceAccountName` from its deprecated alias unless both go.
    fn with_aliases(&self) -> Vec<FieldPath> {
        let accounts = self.doomed.iter().filter(|path| path.ends_with_field("serviceAccountName"));
        let aliases = accounts.map(|path| path.parent().child(Step::field("serviceAccount")));
        self.doomed.iter().cloned().chain(aliases).collect()
    }
}

/// A Secret's keys may be the only copy there is, so adoption alone never removes them.
fn spares(path: &FieldPath, rules: &Rules) -> bool {
    rules.protects(path) || (rules.id.is_secret() && matches!(path.steps(), [Step::Field(data), _] if data == "data"))
}
