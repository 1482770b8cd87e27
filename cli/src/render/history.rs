use anstyle::Style;
use keelson_engine::{
    history::{Operation, Revision},
    instance::Run,
    plan::Change,
    project::ProjectPlan,
    state::Outcome,
};
use serde_json::{Value, json};

use super::{
    Page, counted,
    plan::Detail,
    style::{BOLD, GREEN, RED, YELLOW},
    versioned,
};

const SHORT_COMMIT: usize = 8;

fn outcome(revision: &Revision) -> (&'static str, Style) {
    match revision.outcome {
        Outcome::Succeeded => ("succeeded", GREEN),
        Outcome::Unfinished => ("unfinished", YELLOW),
        Outcome::Interrupted => ("interrupted", YELLOW),
        Outcome::RolledBack => ("rolled back", RED),
        _ => ("failed", RED),
    }
}

/// Such as `rollback to 3, 2 changes`.
fn run(revision: &Revision) -> String {
    let what = match (revision.restores, revision.operation) {
        (Some(target), _) => format!("rollback to {target}"),
        (_, Operation::Destroy) => "destroy".into(),
        _ => "apply".into(),
    };
    let partial = if revision.partial { " for targets" } else { "" };
    let waived = revision.waivers.iter().map(|name| format!(", waived {name}")).collect::<String>();
    let unawaited = if revision.unawaited { ", not awaited" } else { "" };
    format!("{what}{partial}, {}{unawaited}{waived}", counted(revision.changed, "change"))
}

pub(crate) fn text(revisions: &[Revision]) -> String {
    if revisions.is_empty() {
        return "There is no history yet; the next apply that changes something starts it.\n".into();
    }
    let row = |it: &Revision| {
        let commit = it.commit.as_deref().unwrap_or_default();
        let dirty = if commit.ends_with("-dirty") { "-dirty" } else { "" };
        let commit = commit.chars().take(SHORT_COMMIT).collect::<String>() + dirty;
        let message = it.message.iter().flat_map(|it| it.lines()).next().unwrap_or_default().to_owned();
        let user = it.user.replace('\n', " ");
        (
            [it.revision.to_string(), it.time.clone(), user, commit, outcome(it).0.into(), run(it), message],
            outcome(it).1,
        )
    };
    let titles = ["REVISION", "TIME", "USER", "COMMIT", "OUTCOME", "RUN", "MESSAGE"].map(String::from);
    let rows: Vec<_> = [(titles, BOLD)].into_iter().chain(revisions.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|(cells, _)| cells[column].chars().count()).max().unwrap_or_default();
    let mut page = Page::default();
    for (cells, style) in &rows {
        let cells: Vec<_> =
            cells.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        page.line(0, *style, cells.join("  ").trim_end());
    }
    page.0
}

pub(crate) fn revision_text(revision: &Revision, changes: &[Change], detail: Detail) -> String {
    let (mut page, (word, style)) = (Page::default(), outcome(revision));
    page.line(0, style, format!("Revision {}: {}; {word}", revision.revision, run(revision)));
    page.line(2, Style::new(), format!("time:    {}", revision.time));
    page.line(2, Style::new(), format!("user:    {} (on {})", revision.user, revision.host));
    revision.commit.iter().for_each(|commit| page.line(2, Style::new(), format!("commit:  {commit}")));
    revision.message.iter().for_each(|message| page.line(2, Style::new(), format!("message: {message}")));
    revision.inputs.iter().for_each(|(name, value)| page.line(2, Style::new(), format!("input {name}: {value}")));
    page.gap();
    let entries = super::plan::entries(changes, &|_| None, detail);
    entries.iter().for_each(|entry| page.append(&entry.page));
    page.summed_up(&entries);
    if revision.outcome != Outcome::Succeeded {
        page.gap();
        page.line(
            0,
            YELLOW,
            "This is what its plan showed. It did not succeed, so some of that may not have been done.",
        );
    }
    page.0
}

fn summary(it: &Revision) -> Value {
    json!({
        "revision": it.revision, "time": it.time, "user": it.user, "host": it.host, "commit": it.commit,
        "message": it.message, "outcome": it.outcome, "operation": it.operation, "restores": it.restores,
        "partial": it.partial, "changed": it.changed, "inputs": it.inputs, "waivers": it.waivers,
        "unawaited": it.unawaited,
    })
}

pub(crate) fn listing(revisions: &[Revision]) -> Value {
    json!({"revisions": revisions.iter().map(summary).collect::<Value>()})
}

pub(crate) fn with_changes(revision: &Revision, changes: &[Change]) -> Value {
    json!({"revisions": [summary(revision)], "changes": changes})
}

/// The document of one stack, with the fields of `content`.
pub(crate) fn json(stack: &str, content: &Value) -> Value {
    let mut json = versioned(json!({"stack": stack}));
    content.as_object().into_iter().flatten().for_each(|(key, value)| json[key] = value.clone());
    json
}

pub(crate) fn files_ahead(revision: u64) -> String {
    format!(
        "The files are ahead of the cluster, which was rolled back to revision {revision}. Applying them undoes that."
    )
}

/// What a rollback or a destroy that has succeeded means for the next run.
pub(crate) fn afterword(Run { plan, report, .. }: &Run) -> Option<String> {
    let revision = report.revision.filter(|_| report.outcome == Outcome::Succeeded)?;
    match plan.restores() {
        Some(target) => Some(format!(
            "Revision {revision} restores revision {target}. Mend the files before they are applied again."
        )),
        None => plan.destroys().then(|| "The history stays with the state; `keelson history` shows it.".into()),
    }
}

/// The same for a project, whatever the outcome will be.
pub(crate) fn project_afterword(project: &ProjectPlan) -> Option<&'static str> {
    let mut plans = project.stacks().values().map(|(_, plan)| plan).filter(|plan| !plan.changes().is_empty());
    plans.find_map(|plan| match plan.restores() {
        Some(_) => Some("Mend the files before they are applied again."),
        None => plan.destroys().then_some("The history of a stack that is gone stays with its state."),
    })
}
