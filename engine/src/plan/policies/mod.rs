//! The last review of every plan: holding it against the policies. A failure blocks its change. For an object that does
//! not change, and for the plan as a whole, it is an error.

mod cases;
mod evidence;

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use serde_json::Value;

pub(super) use cases::surroundings;
pub(super) use evidence::Evidence;

use super::{Approval, Coverage, Goal, Plan, PlanOptions};
use crate::{
    manifest::{Diagnostic, Object, ObjectId},
    policy::{Declared, Effect, Judge, KindListing, Policies, Rules, Surroundings, Violation},
    stack::Desired,
    state::State,
};

/// The policies of a plan, and what they have found.
#[derive(Default)]
pub(super) struct Judgement {
    pub(super) rules: Rules,
    pub(super) violations: Vec<Violation>,
    /// Kept for the objects that are asked about again during the apply.
    pub(super) surroundings: Surroundings,
}

/// Those of the files, those in the state that the files cannot end, and those of the caller.
pub(super) fn in_force(
    goal: &Goal,
    files: &Desired,
    state: &State,
    options: &PlanOptions,
    coverage: &Coverage,
) -> Policies {
    if matches!(coverage, Coverage::Undo(_)) {
        return Policies::default();
    }
    let mut policies = match goal {
        Goal::Destroy { .. } => files.policies.besides(&state.policies),
        _ => files.policies.over(&state.policies),
    };
    policies.extend(&options.policies);
    policies
}

pub(super) fn review(mut plan: Plan, evidence: Evidence, surroundings: Surroundings) -> Result<Plan, Diagnostic> {
    let (rules, waivers) = (&plan.judgement.rules, &plan.options.consent.waive);
    let mut warnings = rules.idle_waivers(waivers);
    if let Declared::InFiles(_) = plan.resolved.desired.policies {
        warnings.extend(rules.policies.ending(&plan.state.policies));
    }
    if !rules.is_empty() {
        warnings.extend(rules.misspelt_kinds(&Vec::from_iter(plan.aliases.kinds()), KindListing::Whole));
        plan.judgement.violations = Judge::session(rules, waivers, &surroundings, |judge| {
            [judge.plan(), cases::judge_objects(judge, &plan, &evidence)].concat()
        })?;
    }
    plan.judgement.surroundings = surroundings;
    plan.warnings.append(&mut warnings);
    Ok(show(plan))
}

/// Puts each violation where those who know nothing of policies find it.
fn show(mut plan: Plan) -> Plan {
    let Plan { judgement: Judgement { violations, .. }, changes, errors, warnings, .. } = &mut plan;
    let places: HashMap<ObjectId, _> = match violations.is_empty() {
        true => HashMap::new(),
        false => changes.iter().enumerate().map(|(at, change)| (change.id.clone(), at)).collect(),
    };
    let mut waived = IndexMap::<_, Vec<_>>::new();
    for violation @ Violation { policy, id, message, effect, .. } in &*violations {
        match (effect, id.as_ref().and_then(|id| places.get(id)).map(|at| &mut changes[*at])) {
            (Effect::Blocks, Some(change)) => change.block(Approval::Waive(policy.clone()), message),
            (Effect::Deferred, Some(change)) => {
                change.notes.push(format!("policy `{policy}` is checked before the write, once all values are known"));
            }
            (Effect::Blocks, None) => errors.push(violation.diagnostic()),
            (Effect::Warns | Effect::Deferred, _) => warnings.push(violation.diagnostic()),
            (Effect::Waived, _) => waived.entry(policy).or_default().push(violation),
        }
    }
    for all in waived.into_values() {
        let mut first = all[0].diagnostic();
        first.message.extend((all.len() > 1).then(|| format!(" (and {} more)", all.len() - 1)));
        warnings.push(first);
    }
    plan
}

impl Plan {
    /// Every policy that does not hold. One that blocks is also among a change's blockers, or else among the errors.
    pub fn violations(&self) -> &[Violation] {
        &self.judgement.violations
    }

    /// The names of the plan's policies that are waived.
    pub fn waivers(&self) -> Vec<String> {
        let waived = self.policies().names().filter(|name| self.options.consent.waive.iter().any(|it| it == name));
        BTreeSet::from_iter(waived).into_iter().map(Into::into).collect()
    }

    /// Asks again about an object whose unknown values are `filled` in, and which would go from `live` to `after`.
    /// All of its policies are asked, since the plan had no dry run of it. The messages have yet to be masked by value.
    pub(crate) fn violations_of_filled(
        &self,
        filled: &Object,
        live: Option<&Value>,
        after: &Value,
    ) -> Result<Vec<Violation>, Diagnostic> {
        let (Judgement { rules, surroundings, .. }, id) = (&self.judgement, &filled.id);
        if !rules.are_about(id) {
            return Ok(Vec::new());
        }
        let change = self.changes.iter().find(|change| change.id == *id);
        let objects = Ok([after.clone(), live.cloned().unwrap_or_default()]);
        Judge::session(rules, &self.options.consent.waive, surroundings, |judge| {
            cases::ask(judge, self, id, Some(filled), change, objects)
        })
    }

    pub(super) fn policies(&self) -> &Policies {
        &self.judgement.rules.policies
    }

    pub(super) fn is_stopped_by_a_policy(&self) -> bool {
        self.violations().iter().any(|violation| violation.effect == Effect::Blocks)
    }

    /// What the state records from the start of the apply, so that it holds for taking a failed one back.
    pub(crate) fn policies_after(&self) -> Policies {
        // An empty saved plan counts as partial once another run has overtaken it.
        let is_idle = self.is_partial() && self.changes.is_empty();
        match is_idle || matches!(self.coverage, Coverage::Undo(_)) {
            true => self.state.policies.clone(),
            false => self.policies().lasting(),
        }
    }
}
