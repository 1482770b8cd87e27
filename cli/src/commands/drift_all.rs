//! `drift --all`.

use keelson_engine::drift::{AllStacks, DriftOptions};

use super::drift::{Format, conclude};
use crate::{
    error::{CommandError, Exit},
    render,
    terminal::Ui,
};

pub(super) async fn run(
    all: &AllStacks,
    options: &DriftOptions,
    format: Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let found = all.drift(options).await?;
    let reports: Vec<_> = found.stacks.iter().filter_map(|stack| stack.report.as_ref().ok()).collect();
    let mut warnings: Vec<_> =
        reports.iter().flat_map(|report| &report.warnings).chain(&found.warnings).map(ToString::to_string).collect();
    warnings.sort();
    warnings.dedup();
    warnings.iter().for_each(|warning| ui.warn(warning));
    if found.stacks.is_empty() {
        let place = all.namespace.as_ref().map_or("the cluster".into(), |name| format!("the namespace {name}"));
        let error = CommandError::new(format!("no stack has its state in {place}, so nothing was checked"));
        return Err(error.hint("check a stack whose state is a file by itself, or `keelson state move --to cluster`"));
    }
    let cluster = all.cluster.context();
    match format {
        Format::Text => ui.result(&render::drift_all::text(&found))?,
        Format::Json => ui.json(&render::drift_all::json(&found))?,
        Format::Markdown => ui.data(&render::markdown::all_drift(&found, cluster))?,
        Format::Github => reports.iter().for_each(|it| ui.annotate(&render::github::drift(it, cluster))),
        Format::Junit => ui.data(&render::junit::all_drift(&found))?,
    }
    let failed = found.stacks.iter().filter_map(|it| Some(format!("{}: {}", it.stack, it.report.as_ref().err()?)));
    let mut error = CommandError::all(failed);
    match conclude(&reports, options, ui) {
        concluded if error.messages.is_empty() => return concluded,
        Ok(Exit::Differences) => error.exit = Exit::Differences,
        Ok(_) => {}
        Err(more) => {
            error.messages.extend(more.messages);
            error.hints = more.hints;
        }
    }
    Err(error)
}
