use clap::{Args, ValueEnum};

use crate::{
    error::CommandError,
    render::{markdown::Diagram, plan::Detail},
};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Args)]
pub(crate) struct OutputArgs {
    /// The format of the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    pub(crate) format: PlanFormat,

    /// Fold nothing: show every field of every object, and the whole objects
    #[arg(long)]
    verbose: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(crate) enum PlanFormat {
    #[default]
    Text,
    Json,
    Markdown,
    Github,
}

#[derive(Args)]
pub(crate) struct DiagramArgs {
    /// With -o markdown, add a Mermaid graph of the changes
    #[arg(long)]
    diagram: bool,
}

impl DiagramArgs {
    pub(crate) fn choice(&self, output: &OutputArgs) -> Result<Diagram, CommandError> {
        match (self.diagram, output.format) {
            (false, _) => Ok(Diagram::Omitted),
            (true, PlanFormat::Markdown) => Ok(Diagram::Shown),
            (true, _) => Err(CommandError::new("only Markdown output can hold a diagram").hint("pass -o markdown")),
        }
    }
}

impl OutputArgs {
    pub(crate) fn detail(&self) -> Detail {
        if self.verbose { Detail::WholeObjects } else { Detail::Changes }
    }
}
