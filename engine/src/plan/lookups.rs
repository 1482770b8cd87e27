//! A plan that changes what its own lookups have read. The objects that are made from those do not follow in the same
//! apply, and the plan has to say so.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Action, Change, Plan, object::successor::allocated, rolls::withhold_rolls_as_in};
use crate::{
    cluster::Failure,
    fields::Lists,
    kinds,
    manifest::{Diagnostic, Diagnostics, FieldPath, KNOWN_AFTER_APPLY, Object, ObjectId, Origin},
    stack::{Desired, Foreseen, Reader, Resolved},
};

impl Plan {
    /// The looked-up objects that this plan changes, as they will be afterwards.
    pub(crate) fn foreseen(&self) -> Result<Foreseen, Failure> {
        let mut foreseen = Foreseen::new();
        for change in self.changes.iter().filter(|change| self.outdates_a_lookup(change)) {
            let Some(index) = self.resolved.index_of(&change.id) else {
                foreseen.insert(change.id.clone(), None);
                continue;
            };
            let body = &self.resolved[index].body;
            let mut object = match self.steps[index].work.seen() {
                Some(seen) => change.applied_to(seen.parse()?, body),
                None => created(body, &self.resolved.manager),
            };
            if matches!(change.action, Action::Create | Action::Replace) {
                forget_what_the_server_chooses(&change.id, &mut object, body);
            }
            FieldPath::of(&["metadata", "resourceVersion"]).set(&mut object, KNOWN_AFTER_APPLY.into());
            foreseen.insert(change.id.clone(), Some(object));
        }
        Ok(foreseen)
    }

    fn outdates_a_lookup(&self, change: &Change) -> bool {
        let questions = self.resolved.desired.lookups.iter().map(|lookup| &lookup.question);
        let readers: Vec<_> = questions.filter(|it| it.is_about(&change.id)).map(|it| it.reader).collect();
        match change.action {
            _ if readers.is_empty() => false,
            Action::Forget => false,
            Action::Replace | Action::Delete => true,
            _ if self.resolved.object(&change.id).is_some_and(Object::has_placeholders) => true,
            // A chart is shown these as they will be. What it finds of its own objects, it has mostly put there.
            _ => {
                let is_from_chart = self.resolved.object(&change.id).is_some_and(|it| it.chart.is_some());
                let is_shown = change.id.is_secret()
                    || matches!(change.id.group_kind(), kinds::CONFIG_MAP | kinds::NAMESPACE | kinds::CRD);
                readers.contains(&Reader::Stack) || !(is_from_chart || is_shown)
            }
        }
    }

    /// Warns of the objects that come out differently in `later`, which is the stack compiled against `foreseen`. Returns
    /// whether any object or output does.
    pub(crate) fn warn_of_outdated_lookups(
        &mut self,
        foreseen: &Foreseen,
        later: Result<Desired, Diagnostics>,
    ) -> bool {
        let (changed, now) = (listed(foreseen.keys()), &self.resolved);
        let consumers = match later {
            Err(_) => "whatever is made from that".into(),
            Ok(later) => {
                let later = resolved_like(now, later);
                let mut outdated: BTreeSet<_> = differing(now.objects(), &later);
                outdated.extend(now.objects().iter().filter(|it| has_other_secrets(it, &later)).map(|it| &it.id));
                let outputs =
                    later.desired.outputs.iter().filter(|(name, it)| now.desired.outputs.get(*name) != Some(it));
                let outputs = outputs.map(|(name, _)| format!("output `{name}`"));
                let outdated: Vec<_> = outdated.into_iter().map(ToString::to_string).chain(outputs).collect();
                if outdated.is_empty() {
                    return false;
                }
                listed(outdated.into_iter())
            }
        };
        let message = format!(
            "this plan changes {changed}, which a lookup has read as it is now; {consumers} will not follow in this apply"
        );
        self.warnings.push(Diagnostic::new(message).help("apply once more afterwards"));
        true
    }
}

fn created(body: &Value, manager: &str) -> Value {
    let mut object = body.clone();
    let entry = json!({"manager": manager, "operation": "Apply", "apiVersion": body["apiVersion"], "fieldsV1": {}});
    FieldPath::of(&["metadata", "managedFields"]).set(&mut object, json!([entry]));
    object
}

fn forget_what_the_server_chooses(id: &ObjectId, object: &mut Value, body: &Value) {
    fn forget(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(forget),
            Value::Object(map) => map.values_mut().for_each(forget),
            Value::String(text) => *text = KNOWN_AFTER_APPLY.into(),
            Value::Number(number) => *number = (-1).into(),
            Value::Bool(_) | Value::Null => {}
        }
    }
    let chosen = allocated(id, object, &Lists::new(id, [])).into_iter().chain([FieldPath::of(&["status"])]);
    for path in chosen.filter(|path| path.get(body).is_none_or(|given| given.is_null() || given == "" || given == 0)) {
        path.get_mut(object).into_iter().for_each(forget);
    }
    FieldPath::of(&["metadata", "uid"]).set(object, KNOWN_AFTER_APPLY.into());
}

/// `desired`, with each kind in the scope that it has in `model`, and ready for sending.
pub(super) fn resolved_like(model: &Resolved, desired: Desired) -> Resolved {
    let placed: BTreeSet<_> = model.objects().iter().map(|it| &it.id).collect();
    let cluster_scoped: BTreeSet<_> =
        placed.iter().filter(|id| id.namespace.is_empty()).map(|id| id.group_kind()).collect();
    let namespaced: BTreeSet<_> = placed.iter().map(|id| id.group_kind()).collect();
    let scope = |id: &ObjectId| match id.group_kind() {
        kind if cluster_scoped.contains(&kind) => Some(kinds::Scope::Cluster),
        kind => namespaced.contains(&kind).then_some(kinds::Scope::Namespaced),
    };
    let mut resolved = desired.resolve(scope, &model.namespace, &mut Diagnostics::default());
    resolved.prepare_for_sending();
    withhold_rolls_as_in(model.objects(), &mut resolved);
    resolved
}

/// The objects that only one side has, or that differ in more than sensitive values.
pub(super) fn differing<'a>(before: &'a [Object], after: &'a Resolved) -> BTreeSet<&'a ObjectId> {
    let has_changed = |old: &&Object| match after.object(&old.id) {
        None => &*old.origin.file != Origin::IMPLICIT,
        Some(new) => {
            // A field that has only now become sensitive was shown, so it is compared.
            let sensitive = [&old.sensitive[..], &new.fresh].concat();
            let blanked = |object: &Object| Object { sensitive: sensitive.clone(), ..object.clone() }.blanked();
            old.body != new.body && blanked(old) != blanked(new)
        }
    };
    let known: BTreeSet<_> = before.iter().map(|it| &it.id).collect();
    let added = after.objects().iter().filter(|it| !known.contains(&it.id));
    before.iter().filter(has_changed).chain(added).map(|it| &it.id).collect()
}

fn has_other_secrets(old: &Object, after: &Resolved) -> bool {
    let mut decided = old.sensitive.iter().filter(|path| !old.fresh.contains(path));
    after.object(&old.id).is_some_and(|new| decided.any(|path| path.get(&old.body) != path.get(&new.body)))
}

/// The first few by name, and a count of the rest.
pub(super) fn listed(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    const MOST: usize = 5;
    let more = items.len().saturating_sub(MOST);
    let named = items.take(MOST).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}
