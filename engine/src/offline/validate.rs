//! Every check that needs no cluster, with the policies that need none.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    fields::{Gate, Mask},
    kinds::{self, Scope},
    manifest::{Diagnostic, Diagnostics, FieldPath, Object, Role},
    policy::{Case, Effect, Judge, KindListing, Policies, Rules, Surroundings, Violation},
    stack::{Desired, Resolved},
};

#[non_exhaustive]
pub struct Validated {
    pub objects: usize,
    pub warnings: Vec<Diagnostic>,
    /// The policies that only a plan can decide.
    pub unchecked_policies: Vec<String>,
}

pub(crate) fn validate(desired: Desired, more: &Policies, waivers: &[String]) -> Result<Validated, Diagnostics> {
    let (mut resolved, _, warnings) = super::check(desired)?;
    let mut policies = resolved.desired.policies.over(&Policies::default());
    policies.extend(more);
    let mut rules = Rules::new(policies)?;
    let mut found = Diagnostics { errors: Vec::new(), warnings };
    let kinds = BTreeSet::from_iter(resolved.objects().iter().map(|object| &*object.id.kind));
    found.warnings.extend(rules.misspelt_kinds(&Vec::from_iter(kinds), KindListing::Partial));
    let mut unchecked_policies = rules.without_a_cluster();
    found.warnings.extend(rules.idle_waivers(waivers));
    resolved.prepare_for_sending();
    for violation in violations(&resolved, &rules, waivers)? {
        match violation.effect {
            Effect::Blocks => found.error(violation.diagnostic()),
            Effect::Warns | Effect::Waived => found.warn(violation.diagnostic()),
            Effect::Deferred => unchecked_policies.push(violation.policy),
        }
    }
    resolved.desired.scrubber.clean_diagnostics(found.errors.iter_mut().chain(&mut found.warnings));
    unchecked_policies.sort();
    unchecked_policies.dedup();
    match found.errors.is_empty() {
        true => Ok(Validated { objects: resolved.objects().len(), warnings: found.warnings, unchecked_policies }),
        false => Err(found),
    }
}

fn violations(resolved: &Resolved, rules: &Rules, waivers: &[String]) -> Result<Vec<Violation>, Diagnostic> {
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let Desired { name, namespace, parameters, scrubber, .. } = &resolved.desired;
    let surroundings = Surroundings {
        stack: json!({"name": name, "namespace": namespace.as_deref().unwrap_or("default")}),
        inputs: parameters.whole_inputs(),
        ..Surroundings::default()
    };
    Judge::session(rules, waivers, &surroundings, |judge| {
        let applied = resolved.indices().filter(|index| resolved.policy(*index).role != Role::Untouched);
        let of_object = |object: &Object| {
            let conceal = &|body| {
                let mut body = Mask::of(object).whole(body);
                Gate::for_showing(scrubber, &object.id, Some(object), None).value("", &mut body);
                body
            };
            let (objects, unknown) = (Ok([object.body.clone(), Value::Null]), unknown(object));
            judge.object(Case {
                id: &object.id,
                origin: Some(&object.origin),
                objects,
                unknown,
                change: Value::Null,
                conceal,
            })
        };
        judge.plan().into_iter().chain(applied.map(|index| &resolved[index]).flat_map(of_object)).collect()
    })
}

/// Besides late values, sensitive inputs may be missing here, and only a context can say which namespace is the default.
fn unknown(object: &Object) -> Vec<FieldPath> {
    let is_unplaced = object.id.namespace.is_empty() && kinds::built_in_scope(&object.id) != Some(Scope::Cluster);
    let missing = object.sensitive.iter().filter(|_| object.has_unknowns).chain(&object.late.fields).cloned();
    missing.chain(is_unplaced.then(|| FieldPath::of(&["metadata", "namespace"]))).collect()
}
