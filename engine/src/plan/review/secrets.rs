//! The gate that a plan passes: what it learns from, and what of the plan it masks.

use crate::{
    cluster::Failure,
    fields::Scrubber,
    observe::SensitiveValues,
    plan::{Change, Plan, ask::Live, inputs::Inputs},
};

/// A message may quote an old value as well as a new one, or that of an object which is being deleted.
pub(crate) fn scrubber(inputs: &Inputs, live: &Live) -> Result<Scrubber, Failure> {
    let mut values = SensitiveValues::new(inputs.goal.files(&inputs.resolved), &inputs.state);
    for (index, observed) in &live.desired {
        values.learn(&inputs.resolved[*index].id, observed)?;
    }
    for (leaving, observed) in &live.leaving {
        values.learn(leaving.id, observed)?;
    }
    for (id, observed) in live.sensitive.iter().chain(&live.uncovered) {
        values.learn(id, observed)?;
    }
    Ok(values.into_scrubber())
}

/// Masks by value all that the plan shows, whichever pass has put it there.
pub(crate) fn conceal(mut plan: Plan) -> Plan {
    if plan.scrubber.is_empty() {
        return plan;
    }
    let mut changes = std::mem::take(&mut plan.changes);
    for Change { id, reason, fields, notes, blocked, .. } in &mut changes {
        let gate = plan.gate(id);
        for field in fields {
            field.sensitive |= gate.field(&mut field.path, [&mut field.before, &mut field.after]);
        }
        let blockers = blocked.iter_mut().map(|blocker| &mut blocker.reason);
        notes.iter_mut().chain(reason).chain(blockers).for_each(|text| gate.text(text));
    }
    let Plan { scrubber, notices, errors, warnings, judgement, resolved, .. } = &mut plan;
    resolved.desired.parameters.withhold(|text| scrubber.is_surely_in(text));
    judgement.violations.iter_mut().for_each(|it| scrubber.clean_own(it.id.as_ref(), &mut it.message));
    notices.iter_mut().for_each(|notice| scrubber.clean_own(Some(&notice.id), &mut notice.text));
    scrubber.clean_diagnostics(errors.iter_mut().chain(warnings));
    Plan { changes, ..plan }
}
