//! `validate`, `export` and `graph`: what the files of all chosen instances say.

use keelson_engine::{
    manifest::{Diagnostic, Diagnostics, ObjectSelector},
    offline::{Outline, Secrets},
    project::{CompiledProject, InstanceId, Report},
};
use serde_json::json;

use crate::{
    commands::{
        export, graph,
        validate::{self, Format},
    },
    error::{CommandError, Exit},
    render::{counted, project},
    terminal::Ui,
};

/// `Err` has every error of the instances, after those between them.
fn unless_errors<T>(report: Report<T>, between: Vec<Diagnostic>) -> Result<Report<T>, CommandError> {
    if !report.has_errors() && between.is_empty() {
        return Ok(report);
    }
    let mut error = CommandError::of_report(report, |_| None).unwrap_or_else(|| CommandError::of(Vec::new()));
    error.diagnostics.splice(..0, between);
    Err(error)
}

fn warn<T>(outline: &Outline, report: &Report<T>, of_stack: impl Fn(&T) -> &[Diagnostic], ui: &Ui) {
    ui.warn_of(&outline.warnings);
    ui.warn_at(project::scoped_warnings(report, of_stack));
}

pub(in crate::commands) fn validate(
    CompiledProject { stacks, outline, errors, .. }: CompiledProject,
    checks: &validate::Checks,
    format: Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let report = stacks.and_then(|desired| checks.run(desired));
    let (mut json, objects) = (project::json(&report, validate::json), report.values().map(|(_, it)| it.objects).sum());
    let checked = unless_errors(report, errors);
    if format == Format::Json {
        (json["valid"], json["objects"]) = (checked.is_ok().into(), json!(objects));
        json["errors"] = checked.as_ref().err().map_or(json!([]), CommandError::to_json);
        json["warnings"] = json!(outline.warnings);
        ui.json(&json)?;
    }
    let report = checked?;
    warn(&outline, &report, |it| &it.warnings, ui);
    if format != Format::Json {
        let (stacks, clusters) = (counted(report.values().count(), "stack"), counted(report.clusters.len(), "cluster"));
        let subject = format!("{}, in {stacks} on {clusters}", counted(objects, "object"));
        validate::print(&validate::text(&subject, report.values().map(|(_, it)| it)), format, ui)?;
    }
    Ok(Exit::Success)
}

pub(in crate::commands) fn export(
    CompiledProject { stacks, outline, errors, .. }: CompiledProject,
    secrets: Secrets,
    format: export::Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let report = unless_errors(stacks.and_then(|desired| desired.export(secrets)), errors)?;
    warn(&outline, &report, |it| &it.warnings, ui);
    export::warn_of_placeholders(&Vec::from_iter(report.values().map(|(_, it)| it)), ui);
    match format {
        export::Format::Yaml => {
            if report.clusters.iter().filter(|it| !it.stacks.is_empty()).count() > 1 {
                ui.warn("these are the objects of several clusters; choose one with --cluster to pass them to kubectl");
            }
            ui.data(&report.values().map(|(id, it)| export::yaml(it, &format!("# {id}\n"))).collect::<String>())?
        }
        export::Format::Json => ui.json(&project::json(&report, export::json))?,
    }
    Ok(Exit::Success)
}

pub(in crate::commands) fn graph(
    CompiledProject { stacks, outline, errors, .. }: CompiledProject,
    why: Option<&ObjectSelector>,
    format: graph::Format,
    ui: &Ui,
) -> Result<Exit, CommandError> {
    let mut report = unless_errors(stacks.and_then(|desired| desired.outline()), errors)?;
    warn(&outline, &report, |it| &it.warnings, ui);
    if let Some(selector) = why {
        keep_holders(&mut report, selector)?;
    }
    let instances = graph::View::of(&outline, None)?;
    match (format, &Vec::from_iter(report.values())[..]) {
        (graph::Format::Json, _) => {
            let mut json =
                project::json(&report, |it| graph::View::of(it, why).map(|it| it.json()).unwrap_or_default());
            json["nodes"] = instances.json()["nodes"].take();
            ui.json(&json)?
        }
        (graph::Format::Text | graph::Format::Tree, _) => {
            let objects =
                project::text(&report, |it| graph::View::of(it, why).map(|it| it.text(format)).unwrap_or_default());
            ui.result(&if why.is_some() { objects } else { format!("{}\n{objects}", instances.text(format)) })?
        }
        (_, [(_, only)]) => graph::View::of(only, why)?.print(format, ui)?,
        (_, several) if why.is_some() => return Err(ambiguous(several.iter().map(|(id, _)| id))),
        _ => instances.print(format, ui)?,
    }
    Ok(Exit::Success)
}

/// It is an error if no instance has such an object.
fn keep_holders(report: &mut Report<Outline>, selector: &ObjectSelector) -> Result<(), Diagnostics> {
    if let Some((_, first)) = report.values().next() {
        let mut all = first.clone();
        all.nodes = report.values().flat_map(|(_, it)| it.nodes.clone()).collect();
        all.find(selector)?;
    }
    for cluster in &mut report.clusters {
        cluster.stacks.retain(|(_, outline)| outline.as_ref().is_ok_and(|it| it.find(selector).is_ok()));
    }
    Ok(())
}

fn ambiguous<'a>(holders: impl Iterator<Item = &'a InstanceId>) -> CommandError {
    let holders = Vec::from_iter(holders.map(ToString::to_string)).join(", ");
    CommandError::new(format!("several stacks have that object: {holders}"))
        .hint("choose one with --cluster and --stack")
}
