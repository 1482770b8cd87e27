//! The errors of a project's instances, as one.

use keelson_engine::{
    manifest::Diagnostic,
    plan::Plan,
    project::{ProjectPlan, Report},
};

use super::CommandError;
use crate::render::{consent::missing_rights, grouped};

const NOTHING_WRITTEN: &str = "nothing was written";

impl CommandError {
    /// `objection` says what is wrong with a result that is no error. `None` if nothing is.
    pub(crate) fn of_report<T>(report: Report<T>, objection: impl Fn(T) -> Option<Self>) -> Option<Self> {
        let mut found = Vec::new();
        for cluster in report.clusters {
            let unusable =
                |error| Self::from(error).hint("to go on without a cluster, choose others with --cluster or --stage");
            found.extend(cluster.error.map(|error| (format!("cluster {}", cluster.name), unusable(error))));
            for (stack, result) in cluster.stacks {
                let error = result.map_or_else(|error| Some(error.into()), &objection);
                found.extend(error.map(|error| (format!("{}/{stack}", cluster.name), error)));
            }
        }
        (!found.is_empty()).then(|| Self::of_instances(found))
    }

    /// Why a plan is not sound.
    pub(crate) fn of_project_plan(plan: ProjectPlan) -> Self {
        Self::objections_in(plan, |plan| (!plan.is_sound()).then(|| Self::objections(&plan)))
    }

    pub(super) fn of_refused_project(plan: ProjectPlan) -> Self {
        let refusal = |plan: Plan| {
            let mut error = Self::objections(&plan);
            error.messages.extend(missing_rights(&plan));
            (!plan.is_applicable()).then_some(error)
        };
        let error = Self::objections_in(plan, refusal);
        let says_so = error.messages.iter().any(|message| message.contains(NOTHING_WRITTEN));
        if says_so { error } else { error.hint(NOTHING_WRITTEN) }
    }

    fn objections_in(plan: ProjectPlan, objection: impl Fn(Plan) -> Option<Self>) -> Self {
        let between_stacks = plan.errors().to_vec();
        let mut error = Self::of_report(plan.into_stacks(), objection).unwrap_or_else(|| Self::of(Vec::new()));
        error.diagnostics.splice(..0, between_stacks);
        error
    }

    /// The `state` commands take one instance. `flags` gives those that lead to the instance of that name.
    pub(crate) fn with_state_flags(mut self, flags: impl Fn(&str) -> Option<String>) -> Self {
        let for_each_instance = |hint: String| {
            let start = hint.find("`keelson state ").map(|at| at + 1);
            let end = start.and_then(|start| Some(start + hint[start..].find('`')?));
            let Some((end, names)) = end.zip(self.subjects.get(&hint)) else { return vec![hint] };
            let (command, rest) = (&hint[..end], &hint[end + 1..]);
            let aimed = |name: &String| match flags(name) {
                Some(flags) => format!("{command} {flags}`{rest}"),
                None => format!("{command}` with the --stack, --context and --state of {name}{rest}"),
            };
            names.iter().map(aimed).collect()
        };
        self.hints = self.hints.into_iter().flat_map(for_each_instance).collect();
        self
    }

    /// Each error once, with the names of all that have it.
    pub(super) fn of_instances(found: Vec<(String, Self)>) -> Self {
        let diagnostics = found.iter().flat_map(|(name, error)| error.diagnostics.iter().map(move |it| (it, &**name)));
        let named = |(diagnostic, names): (&Diagnostic, Vec<&str>)| {
            let mut diagnostic = diagnostic.clone();
            diagnostic.message.insert_str(0, &format!("{}: ", names.join(", ")));
            diagnostic
        };
        let messages = found.iter().flat_map(|(name, error)| error.messages.iter().map(move |it| (it, &**name)));
        let hints =
            grouped(found.iter().flat_map(|(name, error)| error.hints.iter().map(|it| (it.clone(), name.clone()))));
        Self {
            messages: grouped(messages)
                .into_iter()
                .map(|(text, names)| format!("{}: {text}", names.join(", ")))
                .collect(),
            hints: hints.iter().map(|(hint, _)| hint.clone()).collect(),
            subjects: hints.into_iter().collect(),
            ..Self::of(grouped(diagnostics).into_iter().map(named).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_command_in_a_hint_leads_to_each_of_its_instances() {
        let error = |name: &str, hint: &str| (name.to_owned(), CommandError::new("blocked").hint(hint).hint("wait"));
        let forget = "run `keelson state forget Pod/a`";
        let found =
            vec![error("eu/db", forget), error("us/db", forget), error("eu/old", "`keelson state recover` helps")];
        let error = CommandError::of_instances(found)
            .with_state_flags(|it| Some(format!("--context {}", it.strip_suffix("/db")?)));
        let other = "`keelson state recover` with the --stack, --context and --state of eu/old helps";
        let aimed = |context| format!("run `keelson state forget Pod/a --context {context}`");
        assert_eq!(error.hints, [&aimed("eu"), &aimed("us"), "wait", other]);
    }
}
