//! `drift`, `status`, `history` and `output`: one report on all chosen instances.

use keelson_engine::{
    drift::{AcceptOptions, DriftOptions},
    instance::Instance,
    offline::Secrets,
    project::{Fleet, Report},
    status::StatusOptions,
};

use crate::{
    args::Format,
    commands::{drift, drift_accept},
    error::{CommandError, Exit},
    render::{self, plan::Detail, project},
    terminal::Ui,
};

fn unless_errors<T>(report: Report<T>) -> Result<Exit, CommandError> {
    CommandError::of_report(report, |_| None).map_or(Ok(Exit::Success), Err)
}

pub(in crate::commands) async fn drift(
    fleet: &Fleet,
    options: &DriftOptions,
    format: drift::Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let report = fleet.each(|instance| async move { instance.drift(options).await }).await?;
    ui.warn_at(project::scoped_warnings(&report, |it| &it.warnings));
    match format {
        drift::Format::Text => ui.result(&project::drift::text(&report))?,
        drift::Format::Json => ui.json(&project::json(&report, render::drift::json))?,
        drift::Format::Markdown => ui.data(&render::markdown::project::drift(&report, options))?,
        drift::Format::Github => ui.annotate(&render::github::project_drift(&report)),
        drift::Format::Junit => ui.data(&render::junit::project_drift(&report, options.require_files))?,
    }
    let verdict = drift::conclude(&Vec::from_iter(report.values().map(|(_, it)| it)), options, ui);
    // What was found outweighs what could not be checked.
    match (verdict, unless_errors(report)) {
        (Ok(Exit::Differences), unchecked) => {
            unchecked.err().iter().for_each(|error| ui.error(error));
            Ok(Exit::Differences)
        }
        (verdict, unchecked) => unchecked.and(verdict),
    }
}

pub(in crate::commands) async fn accept(
    fleet: &Fleet,
    options: &AcceptOptions,
    format: drift::Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let report = fleet.each(|instance| async move { instance.accept_drift(options).await }).await?;
    ui.warn_at(project::scoped_warnings(&report, |it| &it.report.warnings));
    match format {
        drift::Format::Json => ui.json(&project::json(&report, render::accept::json))?,
        _ => ui.result(&project::text(&report, render::accept::text))?,
    }
    let verdict = drift_accept::conclude(&Vec::from_iter(report.values().map(|(_, it)| it)));
    unless_errors(report).and(verdict)
}

pub(in crate::commands) async fn status(
    fleet: &Fleet,
    options: &StatusOptions,
    format: Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let report = fleet.each(|instance| async move { instance.status(options).await }).await?;
    match format {
        Format::Text => ui.result(&project::text(&report, render::status::text))?,
        Format::Json => ui.json(&project::json(&report, |status| serde_json::json!(status)))?,
    }
    unless_errors(report)
}

pub(in crate::commands) async fn history(fleet: &Fleet, format: Format, ui: &Ui) -> Result<Exit, CommandError> {
    let read = |instance: Instance| async move {
        let state = instance.state().store().read().await?;
        Ok(state.map(|state| state.revisions().to_vec()).unwrap_or_default())
    };
    let report = fleet.each(read).await?;
    match format {
        Format::Text => ui.result(&project::text(&report, |revisions| render::history::text(revisions)))?,
        Format::Json => ui.json(&project::json(&report, |revisions| render::history::listing(revisions)))?,
    }
    unless_errors(report)
}

pub(in crate::commands) async fn revision(
    fleet: &Fleet,
    number: u64,
    format: Format,
    detail: Detail,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let report = fleet.each(|instance| async move { instance.state().revision(number).await }).await?;
    match format {
        Format::Text => {
            ui.result(&project::text(&report, |(it, changes)| render::history::revision_text(it, changes, detail)))?;
        }
        Format::Json => ui.json(&project::json(&report, |(it, changes)| render::history::with_changes(it, changes)))?,
    }
    unless_errors(report)
}

pub(in crate::commands) async fn outputs(
    fleet: &Fleet,
    secrets: Secrets,
    format: Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let report = fleet.each(|instance| async move { instance.outputs(secrets).await }).await?;
    if !report.has_errors() && report.values().all(|(_, outputs)| outputs.is_empty()) {
        ui.warn("no state has outputs; an apply of a whole stack records them, once it has succeeded");
    }
    match format {
        Format::Text => ui.result(&project::text(&report, |outputs| render::outputs::text(outputs, secrets)))?,
        Format::Json => ui.json(&project::json(&report, |outputs| render::outputs::json(outputs, secrets)))?,
    }
    unless_errors(report)
}

/// The one chosen instance that has such an output.
pub(in crate::commands) async fn holder_of(fleet: &Fleet, name: &str) -> Result<Instance, CommandError> {
    let holding = |instance: Instance| async move {
        Ok(instance.outputs(Secrets::Masked).await?.contains_key(name).then_some(instance))
    };
    let report = fleet.each(holding).await?;
    let holders: Vec<_> = report.values().filter_map(|(id, instance)| Some((id, instance.clone()?))).collect();
    unless_errors(report)?;
    match &holders[..] {
        [(_, instance)] => Ok(instance.clone()),
        [] => Err(CommandError::new(format!("no state has an output `{name}`")).hint("without --name, all are listed")),
        _ => {
            let ids: Vec<_> = holders.iter().map(|(id, _)| id.to_string()).collect();
            let error = CommandError::new(format!("several stacks have an output `{name}`: {}", ids.join(", ")));
            Err(error.hint("choose one with --cluster and --stack"))
        }
    }
}
