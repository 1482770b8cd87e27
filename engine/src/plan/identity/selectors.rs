//! Saying so where a consent names nothing. It is no error: the same command has to work again once the object is gone.

use crate::{
    manifest::{Diagnostic, ObjectId, ObjectSelector, names::unknown_object},
    plan::{Action, Approval, Grant, Plan},
    policy::{Policies, idle_waivers},
};

pub(super) fn misses(plan: &Plan) -> Vec<Diagnostic> {
    if plan.options.consent.is_shared {
        return Vec::new();
    }
    let miss = |selector: &ObjectSelector| {
        let miss = idle_deletion(plan, selector)?;
        Some(Diagnostic { message: format!("deleting `{selector}` is allowed, but {}", miss.message), ..miss })
    };
    let consent = &plan.options.consent;
    let named = consent.named.iter().filter(|(_, selector)| !plan.has_any(selector)).map(|(grant, selector)| {
        let miss =
            selector.unknown_kind(&plan.aliases).unwrap_or_else(|| unknown_object(&selector.to_string(), known(plan)));
        Diagnostic { message: format!("{}, but {}", allowed(*grant, selector), miss.message), ..miss }
    });
    consent.allow_delete.iter().filter_map(miss).chain(named).collect()
}

fn known(plan: &Plan) -> impl Iterator<Item = &ObjectId> {
    plan.state.entries.keys().chain(plan.resolved.objects().iter().map(|object| &object.id))
}

/// Why the consent to delete what `selector` names does nothing in this plan.
fn idle_deletion(plan: &Plan, selector: &ObjectSelector) -> Option<Diagnostic> {
    let mut needs = plan.changes.iter().flat_map(|change| &change.blocked).map(|blocker| &blocker.needs);
    let is_blocked = needs.any(|needs| matches!(needs, Approval::Delete(_) | Approval::DeleteKind(_)));
    // It may name what a change takes along, which is no object of the stack.
    let may_have_served = !is_blocked && plan.changes.iter().any(|change| change.action != Action::Create);
    let is_idle = selector.has_name() && !may_have_served && !known(plan).any(|id| selector.covers(id));
    selector.unknown_kind(&plan.aliases).or_else(|| is_idle.then(|| unknown_object(&selector.to_string(), known(plan))))
}

/// The warnings about the consent and the waivers that all these `plans` were given, and that name nothing in any.
pub(crate) fn shared_misses(plans: &[&Plan]) -> Vec<Diagnostic> {
    let Some(consent) = plans.first().map(|plan| &plan.options.consent) else { return Vec::new() };
    // Each plan has worked out for its own cluster which kind a selector stands for.
    let is_used = |at: usize, plan: &Plan| plan.options.consent.named.get(at).is_some_and(|(_, it)| plan.has_any(it));
    let idle = consent.named.iter().enumerate().filter(|(at, _)| !plans.iter().any(|plan| is_used(*at, plan)));
    let named = idle.map(|(_, (grant, selector))| allowed(*grant, selector));
    let deletes_nothing = |at: usize, plan: &Plan| {
        plan.options.consent.allow_delete.get(at).is_some_and(|selector| {
            !selector.covers(&ObjectId::of_stack(plan.stack())) && idle_deletion(plan, selector).is_some()
        })
    };
    let idle =
        consent.allow_delete.iter().enumerate().filter(|(at, _)| plans.iter().all(|it| deletes_nothing(*at, it)));
    let named = (idle.map(|(_, selector)| format!("deleting `{selector}` is allowed")).chain(named))
        .map(|allowed| Diagnostic::new(format!("{allowed}, but no stack of this run has such an object")));
    let mut policies = Policies::default();
    plans.iter().for_each(|plan| policies.extend(plan.policies()));
    named.chain(idle_waivers(&consent.waive, &policies)).collect()
}

fn allowed(grant: Grant, selector: &ObjectSelector) -> String {
    let what = match grant {
        Grant::Adopt => "adopting",
        Grant::ForceConflicts => "forcing conflicts in",
        Grant::Replace => "replacing",
        Grant::PruneFields => "pruning fields of",
    };
    format!("{what} `{selector}` is allowed")
}

impl Plan {
    fn has_any(&self, selector: &ObjectSelector) -> bool {
        let declared = self.resolved.objects().iter().map(|object| &object.id).chain(self.delete_hooks.ids());
        self.state.entries.keys().chain(declared).any(|id| selector.covers(id))
    }
}
