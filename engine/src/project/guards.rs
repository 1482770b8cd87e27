//! What holds back a whole stack of a project, whatever its plan says of single objects.

use super::{
    Project, Report,
    layout::{Goal, Part, Role},
    roster::{Roster, Rosters},
    session::Session,
};
use crate::{
    manifest::{Diagnostic, ObjectId},
    plan::{Approval, Consent, Grant, Plan, shared_misses},
};

pub(super) async fn guard(session: &Session<'_>, at: usize, plan: &mut Plan, consent: &Consent) {
    let (goal, part) = (session.layout.goal, &session.layout.parts[at]);
    let stack = ObjectId::of_stack(&part.id.stack);
    if let Some(rival) = session.rival(at) {
        plan.block_adoption(&claim_of(rival));
    }
    let objection = match (goal, part.role) {
        _ if plan.changes().is_empty() || consent.allows_deleting(&stack) => None,
        (Goal::Apply, Role::Leaving) => Some("the project no longer has this stack here".into()),
        (Goal::Apply, _) => None,
        (Goal::Destroy, _) => consumer(session, at).await.map(|it| format!("{it} still uses this stack's outputs")),
    };
    if let Some(reason) = objection {
        plan.block(&Approval::Delete(stack), &reason);
    }
}

fn claim_of(Roster { project, cluster, .. }: &Roster) -> String {
    format!("the project {project} has applied this stack here, as its cluster {cluster}")
}

/// An apply takes a stack from another's roster, also if it has no change that could be blocked.
pub(super) fn idle_adoption(session: &Session<'_>, at: usize, plan: &Plan, consent: &Consent) -> Option<Diagnostic> {
    let id = &session.layout.parts[at].id;
    let is_unguarded = plan.changes().is_empty() && !session.layout.removes(at);
    let rival =
        session.rival(at).filter(|_| is_unguarded && !consent.allows(Grant::Adopt, &ObjectId::of_stack(&id.stack)))?;
    Some(Diagnostic::new(format!("{id}: {}", claim_of(rival))).help("to take it over, pass --adopt"))
}

/// An instance that stays, and has been given outputs of this one.
async fn consumer(session: &Session<'_>, at: usize) -> Option<String> {
    let parts = &session.layout.parts;
    for (other, part) in parts.iter().enumerate() {
        let uses_it = part.role == Role::Bystander && session.uses(other).iter().any(|need| need.on == parts[at].id);
        if uses_it && session.may_be_applied(other).await {
            return Some(part.id.to_string());
        }
    }
    None
}

pub(super) fn warnings(session: &Session<'_>, plans: &Report<Plan>) -> Vec<Diagnostic> {
    let mut warnings: Vec<_> = session.project.into_iter().flat_map(Project::warnings).cloned().collect();
    for site in session.layout.chosen_sites() {
        let Ok(link) = session.link(&site.name) else { continue };
        match &link.rosters {
            Some(rosters) => {
                let parts = session.layout.chosen_on(site).map(|at| &session.layout.parts[at]);
                warnings.extend(parts.filter_map(|part| moved_state(rosters, part)));
            }
            None => warnings.push(
                Diagnostic::new(format!("cannot tell whether a stack has left the cluster {}", site.name))
                    .help(format!("let this user read the ConfigMaps in {}", site.roster_namespace)),
            ),
        }
    }
    if !plans.has_errors() {
        warnings.extend(shared_misses(&Vec::from_iter(plans.values().map(|(_, plan)| plan))));
    }
    if let (Some(project), Goal::Apply) = (session.project, session.layout.goal) {
        warnings.extend(outdated_consumers(project, plans));
    }
    warnings
}

fn moved_state(rosters: &Rosters, Part { id, state, .. }: &Part) -> Option<Diagnostic> {
    let before = rosters.own().stacks.get(&id.stack).filter(|before| *before != state)?;
    let warning = Diagnostic::new(format!("{id} was applied with the state {before}, and now has {state}"));
    Some(warning.help("what only the earlier one lists is never deleted; `keelson state move` brings it along"))
}

/// The instances that the run leaves with the earlier value of an output.
fn outdated_consumers(project: &Project, plans: &Report<Plan>) -> Vec<Diagnostic> {
    let left_out = project.members().iter().filter(|member| plans.iter().all(|(id, _)| id != member.id));
    let mut warnings = Vec::new();
    for (member, need) in left_out.flat_map(|member| member.needs.iter().map(move |need| (member, need))) {
        let Some((_, plan)) = plans.values().find(|(id, _)| *id == need.on) else { continue };
        let changes = plan.output_changes();
        for name in &need.outputs {
            let verb = match changes.iter().any(|it| it.name == *name && it.before.is_some()) {
                true => "changes",
                false if plan.may_change_sensitive_output(name) => "may change",
                false => continue,
            };
            let warning = format!("the output `{name}` of {} {verb}, and {} uses it", need.on, member.id);
            warnings.push(Diagnostic::at(&need.origin, warning).help("apply that stack too"));
        }
    }
    warnings
}
