//! What came of a project's plan.

use keelson_engine::{apply::ApplyReport, project::ProjectRun, state::Outcome};
use serde_json::{Value, json};

use crate::render::{
    Page, apply, counted,
    plan::{tally, wording},
    style::{BOLD, DIM},
};

pub(crate) fn text(run: &ProjectRun) -> String {
    let mut page = Page::default();
    page.stacks(&run.stacks, |report| match report {
        Some(report) => Page::of_text(apply::text(report)),
        None => Page::of(|page| page.line(0, DIM, "Not started.")),
    });
    if let Some(summary) = summary(run) {
        page.gap();
        page.line(0, BOLD, summary);
    }
    page.0
}

/// `None` if there was nothing to do.
pub(in crate::render) fn summary(run: &ProjectRun) -> Option<String> {
    let reports: Vec<&ApplyReport> = run.stacks.values().filter_map(|(_, report)| report.as_ref()).collect();
    let done = tally(reports.iter().flat_map(|report| &report.done).map(|(_, action)| *action));
    let done: Vec<_> = done.iter().map(|(action, count)| format!("{count} {}", wording(*action).past)).collect();
    let all = run.stacks.iter().count();
    if run.outcome == Outcome::Succeeded {
        let extent = format!("in {}", super::extent(&run.stacks));
        return (!done.is_empty()).then(|| format!("Done: {}, {extent}.", done.join(", ")));
    }
    let succeeded = reports.iter().filter(|report| report.outcome == Outcome::Succeeded).count();
    let untouched = run.stacks.values().filter(|(_, report)| report.is_none()).count();
    let (verdict, others) =
        if run.outcome == Outcome::Interrupted { ("Interrupted", "unfinished") } else { ("Failed", "failed") };
    let failed = all - succeeded - untouched;
    Some(format!("{verdict}: {} done, {failed} {others}, {untouched} not started.", counted(succeeded, "stack")))
}

/// Each stack's document has only its `result`.
pub(crate) fn json(run: &ProjectRun) -> Value {
    let result = |report: &Option<ApplyReport>| report.as_ref().map_or(json!({"outcome": "notStarted"}), apply::json);
    let mut json = super::json(&run.stacks, |report| json!({"result": result(report)}));
    json["outcome"] = json!(run.outcome);
    json
}

/// `plan` is the document of the plan that was run.
pub(crate) fn json_with_plan(run: &ProjectRun, mut plan: Value) -> Value {
    let results = json(run);
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter().enumerate();
    for (at, cluster) in items(&results["clusters"]) {
        plan["clusters"][at]["errors"] = cluster["errors"].clone();
        for (nth, stack) in items(&cluster["stacks"]) {
            let document = &mut plan["clusters"][at]["stacks"][nth];
            match stack.get("errors") {
                Some(errors) => {
                    (document["errors"], document["result"]) = (errors.clone(), json!({"outcome": "failed"}))
                }
                None => document["result"] = stack["result"].clone(),
            }
        }
    }
    plan["outcome"] = results["outcome"].clone();
    plan
}
