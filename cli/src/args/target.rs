use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::Args;
use keelson_engine::{
    manifest::MAX_FILE_BYTES,
    stack::{Desired, Manifests},
};

use serde::{Deserialize, Serialize};

use crate::error::CommandError;

/// A plan file records these, so they hold no values.
#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[command(next_help_heading = "Target", about = None, long_about = None)]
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

    /// For commands that need no objects.
    pub(crate) fn stack_name(&self) -> Result<String, CommandError> {
        Ok(Desired::named(self.name()?)?.name().into())
    }

    /// For commands that touch neither a cluster nor a state, and so need no name.
    pub(crate) fn load_unnamed(&self) -> Result<Desired, CommandError> {
        self.read(self.stack.as_deref().unwrap_or("manifests"))
    }

    pub(crate) fn is_found_from_here(&self) -> bool {
        self.files.iter().all(|path| path.exists() || path == Path::new("-"))
    }

    /// Takes what was not given from a plan file. Its relative paths start at `base`.
    pub(crate) fn inherit(&mut self, recorded: Self, base: &Path, stack: &str) -> Result<(), CommandError> {
        if let Some(other) = self.stack.replace(stack.into()).filter(|given| given != stack) {
            return Err(CommandError::new(format!("the plan is for the stack `{stack}`, not for `{other}`")));
        }
        if self.files.is_empty() {
            let rebase = |path: PathBuf| if path == Path::new("-") { path } else { base.join(path) };
            self.files = recorded.files.into_iter().map(rebase).collect();
        }
        self.namespace = recorded.namespace;
        Ok(())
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
