use std::{
    io::{self, Read},
    path::PathBuf,
};

use clap::Args;
use keelson_engine::{
    manifest::MAX_FILE_BYTES,
    stack::{Desired, Manifests},
};

use crate::error::CommandError;

#[derive(Args)]
#[command(next_help_heading = "Target")]
pub(crate) struct TargetArgs {
    /// Manifests: a file, a folder (read recursively), or - for stdin
    #[arg(short, long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,

    /// The stack's name, which identifies its objects and its state
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,

    /// The namespace of objects that name none [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,

    /// A field manager whose edits count as made by hand, besides kubectl and the usual dashboards
    #[arg(long = "hand-tool", value_name = "MANAGER")]
    hand_tools: Vec<String>,
}

impl TargetArgs {
    pub(crate) fn load(&self) -> Result<Desired, CommandError> {
        self.read(self.name()?)
    }

    /// For commands that can work from the state alone.
    pub(crate) fn load_or_name(&self) -> Result<Desired, CommandError> {
        match &self.stack {
            Some(stack) if self.files.is_empty() => Ok(Desired::named(stack)?.with_hand_tools(&self.hand_tools)),
            _ => self.load(),
        }
    }

    /// For commands that touch neither a cluster nor a state, and so need no name.
    pub(crate) fn load_unnamed(&self) -> Result<Desired, CommandError> {
        self.read(self.stack.as_deref().unwrap_or("manifests"))
    }

    fn name(&self) -> Result<&str, CommandError> {
        self.stack.as_deref().ok_or_else(|| {
            CommandError::new("plain manifests need a stack name")
                .hint("pass --stack NAME, and the same name on every run: what leaves the stack is deleted")
        })
    }

    fn read(&self, stack: &str) -> Result<Desired, CommandError> {
        if self.files.is_empty() {
            return Err(CommandError::new("no manifests were given").hint("pass -f PATH"));
        }
        let source = |path: &PathBuf| match path.to_str() {
            Some("-") => Ok(Manifests::Bytes { name: "<stdin>".into(), bytes: read_stdin()? }),
            _ => Ok(Manifests::Path(path.clone())),
        };
        let sources: Vec<_> = self.files.iter().map(source).collect::<Result<_, CommandError>>()?;
        let desired = Desired::from_manifests(stack, &sources)?.with_hand_tools(&self.hand_tools);
        match &self.namespace {
            Some(namespace) => Ok(desired.with_namespace(namespace)?),
            None => Ok(desired),
        }
    }
}

fn read_stdin() -> Result<Vec<u8>, CommandError> {
    let mut bytes = Vec::new();
    // One byte beyond the limit is enough for the reader to refuse it.
    let read = io::stdin().take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| CommandError::new(format!("cannot read stdin: {error}")))
}
