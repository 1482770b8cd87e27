use std::collections::BTreeSet;

use clap::{Args, ValueEnum};
use keelson_engine::{
    manifest::Diagnostics,
    offline::Validated,
    policy::Policies,
    project::CompiledProject,
    stack::{Desired, MissingSecrets},
};
use serde_json::{Value, json};

use crate::{
    args::{InstanceArgs, PolicyArgs, TargetArgs},
    error::{CommandError, Exit},
    render::{counted, github, versioned},
    setup::{
        configuration::{self, Need},
        instance, project,
    },
    terminal::Ui,
};

#[derive(Args)]
pub(crate) struct ValidateArgs {
    /// The format of the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    pub(super) format: Format,

    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    instance: InstanceArgs,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Github,
}

pub(crate) async fn run(args: &ValidateArgs, ui: &Ui) -> Result<Exit, CommandError> {
    let (checks, subject) = read(args, ui).await.inspect_err(|error| print_refusal(error, args.format, ui))?;
    let valid = match subject {
        Subject::Project(compiled) => return super::project::files::validate(compiled, &checks, args.format, ui),
        Subject::Stack(desired) => checks.run(*desired).map_err(CommandError::from),
    };
    let valid = valid.inspect_err(|error| print_refusal(error, args.format, ui))?;
    ui.warn_of(&valid.warnings);
    match args.format {
        Format::Text | Format::Github => print(&text(&counted(valid.objects, "object"), [&valid]), args.format, ui)?,
        Format::Json => ui.json(&versioned(json(&valid)))?,
    }
    Ok(Exit::Success)
}

pub(super) fn print(verdict: &str, format: Format, ui: &Ui) -> Result<(), CommandError> {
    if format != Format::Github {
        return ui.result(verdict);
    }
    ui.annotate(&github::notice(verdict));
    Ok(())
}

enum Subject {
    Stack(Box<Desired>),
    Project(CompiledProject),
}

async fn read<'a>(args: &'a ValidateArgs, ui: &Ui) -> Result<(Checks<'a>, Subject), CommandError> {
    let checks = Checks { policies: args.policy.policies()?, waivers: &args.policy.waive };
    if let Some(compiled) = project::compile(&args.target, &args.instance, MissingSecrets::default(), ui).await? {
        return Ok((checks, Subject::Project(compiled)));
    }
    let configuration = configuration::open(&args.target, Need::Objects).await?;
    Ok((checks, Subject::Stack(instance::compile(&args.instance, configuration, ui).await?.into())))
}

/// A script gets a document then too. If that cannot be printed, `error` is still the one to report.
fn print_refusal(error: &CommandError, format: Format, ui: &Ui) {
    if format == Format::Json {
        let _ = ui.json(&versioned(json!({"valid": false, "errors": error.to_json(), "warnings": []})));
    }
}

pub(super) struct Checks<'a> {
    policies: Policies,
    waivers: &'a [String],
}

impl Checks<'_> {
    pub(super) fn run(&self, desired: Desired) -> Result<Validated, Diagnostics> {
        desired.validate(&self.policies, self.waivers)
    }
}

pub(super) fn text<'a>(subject: &str, results: impl IntoIterator<Item = &'a Validated>) -> String {
    let mut text = format!("Valid: {subject}. Schemas are checked by the server, in a plan.\n");
    let unchecked: BTreeSet<_> = results.into_iter().flat_map(|it| it.unchecked_policies.iter().cloned()).collect();
    if !unchecked.is_empty() {
        text += &format!("Only a plan can check these policies: {}.\n", Vec::from_iter(unchecked).join(", "));
    }
    text
}

pub(super) fn json(valid: &Validated) -> Value {
    let mut json = json!({"valid": true, "objects": valid.objects, "errors": [], "warnings": valid.warnings});
    if !valid.unchecked_policies.is_empty() {
        json["uncheckedPolicies"] = json!(valid.unchecked_policies);
    }
    json
}
