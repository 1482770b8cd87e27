//! What the prompt asks.

use keelson_engine::{
    plan::{Action, Change, PlanView},
    project::ProjectView,
};

use super::tally;
use crate::render::{counted, project::plan::clusters};

pub(crate) fn of_stack(plan: &PlanView) -> String {
    let goal = if plan.destroys { Goal::Destroy } else { Goal::of(plan.restores) };
    question(goal, plan.changes.iter(), &format!("{} on {}", plan.stack, plan.cluster()))
}

/// It names only the clusters where something changes.
pub(crate) fn of_project(project: &ProjectView) -> String {
    let changes = project.stacks.values().flat_map(|(_, plan)| plan.changes.iter());
    let clusters = clusters(project, |plan| !plan.changes.is_empty(), str::to_owned);
    let changed = project.stacks.values().filter(|(_, plan)| !plan.changes.is_empty());
    let goal = if project.destroys() { Goal::Destroy } else { Goal::of(changed.filter_map(|(_, plan)| plan.restores)) };
    question(goal, changes, &format!("{} on {clusters}", project.stacks.project))
}

#[derive(Clone, Copy)]
enum Goal {
    Apply,
    Revision(u64),
    /// Each instance counts its own.
    Revisions,
    Destroy,
}

impl Goal {
    fn of(restored: impl IntoIterator<Item = u64>) -> Self {
        let mut restored = restored.into_iter();
        match restored.next() {
            None => Self::Apply,
            Some(first) if restored.all(|other| other == first) => Self::Revision(first),
            Some(_) => Self::Revisions,
        }
    }
}

fn question<'a>(goal: Goal, changes: impl Iterator<Item = &'a Change>, subject: &str) -> String {
    let counts = tally(changes.map(|change| change.action));
    let count = |action| counts.get(&action).copied().unwrap_or_default();
    let losses =
        [(Action::Delete, "deleting"), (Action::Replace, "replacing")].into_iter().filter(|it| count(it.0) > 0);
    let losses = Vec::from_iter(losses.map(|(action, verb)| format!("{verb} {}", counted(count(action), "object"))));
    let losses = if losses.is_empty() { String::new() } else { format!(", {}", losses.join(" and ")) };
    let changes = counted(counts.values().sum(), "change");
    match goal {
        Goal::Destroy if count(Action::Delete) > 0 => {
            format!("Destroy {} of {subject}?", counted(count(Action::Delete), "object"))
        }
        Goal::Revision(number) => format!("Take {subject} back to revision {number} with {changes}{losses}?"),
        Goal::Revisions => format!("Take {subject} back to earlier revisions with {changes}{losses}?"),
        Goal::Apply | Goal::Destroy => format!("Apply {changes} to {subject}{losses}?"),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::tests::change, *};

    #[test]
    fn a_question_says_what_is_lost_and_where() {
        let ask = |goal, actions: &str| {
            let changes = Vec::from_iter(actions.split(' ').map(|action| change(action, "ConfigMap", "a", &[])));
            question(goal, changes.iter(), "shop on prod-eu")
        };
        assert_eq!(ask(Goal::Destroy, "create delete delete forget"), "Destroy 2 objects of shop on prod-eu?");
        assert_eq!(ask(Goal::Apply, "create"), "Apply 1 change to shop on prod-eu?");
        assert_eq!(
            ask(Goal::Apply, "update replace delete"),
            "Apply 3 changes to shop on prod-eu, deleting 1 object and replacing 1 object?"
        );
        assert_eq!(ask(Goal::of([3, 5]), "update"), "Take shop on prod-eu back to earlier revisions with 1 change?");
        assert_eq!(ask(Goal::of([3, 3]), "update"), "Take shop on prod-eu back to revision 3 with 1 change?");
    }
}
