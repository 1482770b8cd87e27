use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::Args;
use keelson_engine::{
    manifest::MAX_FILE_BYTES,
    stack::{Desired, Manifests, Stack},
};
use serde::{Deserialize, Serialize};

use super::inputs::{InputArgs, may_hold_credentials};
use crate::{
    builtin,
    error::CommandError,
    target::{Content, Target},
};

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TargetArgs {
    /// A stack file, a folder that holds keelson.yaml, or builtin:NAME [default: .]
    #[arg(value_name = "TARGET")]
    pub(crate) target: Option<PathBuf>,

    #[command(flatten)]
    #[serde(flatten)]
    pub(crate) flags: TargetFlags,
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[command(next_help_heading = "Target")]
pub(crate) struct TargetFlags {
    /// Plain manifests: a file, a folder (read recursively), a URL, or - for stdin
    #[arg(short, long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,

    /// Plain manifests from a folder with a kustomization
    #[arg(short, long, value_name = "DIR")]
    kustomize: Option<PathBuf>,

    /// The stack's name, which identifies its objects and its state [default: the stack file's]
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,

    /// The namespace of objects that name none [default: the stack file's, then the context's]
    #[arg(short, long)]
    namespace: Option<String>,

    /// A field manager whose edits count as made by hand, besides kubectl and the usual dashboards
    #[arg(long = "hand-tool", value_name = "MANAGER")]
    hand_tools: Vec<String>,

    #[command(flatten)]
    inputs: InputArgs,
}

/// What a command needs of its target.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    NameAndObjects,
    /// It touches neither a cluster nor a state.
    Objects,
    /// It can work from the state alone, and uses the objects if it is given them.
    NameAndAnyObjects,
    Name,
}

fn is_a_file_name(path: &Path) -> bool {
    path.to_str().is_none_or(|text| text != "-" && !text.contains("://") && !text.starts_with(builtin::PREFIX))
}

impl TargetArgs {
    pub(crate) async fn open(&self, need: Need) -> Result<Target, CommandError> {
        let flags = &self.flags;
        let is_plain = !flags.files.is_empty() || flags.kustomize.is_some();
        let is_name_enough = matches!(need, Need::Name | Need::NameAndAnyObjects);
        let content = match (&self.target, &flags.stack) {
            (Some(target), _) if is_plain => {
                let error =
                    CommandError::new(format!("both the target {} and plain manifests were given", target.display()));
                return Err(error.hint("repeat -f for each file or folder"));
            }
            (None, _) if is_plain => Content::Manifests(self.manifests(need).await?),
            (None, Some(name)) if is_name_enough && !Path::new(Stack::FILE_NAME).exists() => {
                Content::Manifests(Desired::named(name)?)
            }
            (target, name) => {
                let stack = open_stack(target.as_deref().unwrap_or(Path::new(".")))?;
                let stack = if let Some(name) = name { stack.named(name)? } else { stack };
                let mut options = flags.inputs.compile_options()?;
                options.namespace.clone_from(&flags.namespace);
                return Ok(Target::new(Content::Stack(stack, options.into()), &flags.hand_tools));
            }
        };
        if flags.inputs.sets_inputs() {
            return Err(
                CommandError::new("plain manifests have no inputs").hint("--set and --values are for stack files")
            );
        }
        Ok(Target::new(content.in_namespace(flags.namespace.as_deref())?, &flags.hand_tools))
    }

    async fn manifests(&self, need: Need) -> Result<Desired, CommandError> {
        let flags = &self.flags;
        let stack = flags.stack.as_deref().or((need == Need::Objects).then_some("manifests")).ok_or_else(|| {
            CommandError::new("plain manifests need a stack name")
                .hint("pass --stack NAME, and the same name on every run: what leaves the stack is deleted")
        })?;
        if need == Need::Name {
            return Ok(Desired::named(stack)?);
        }
        let mut sources = Vec::new();
        for path in &flags.files {
            sources.push(match path.to_str() {
                Some("-") => Manifests::Bytes { name: "<stdin>".into(), bytes: read_stdin()? },
                Some(url) if url.contains("://") => Manifests::fetch(url, &flags.inputs.fetch.fetch_options()?).await?,
                _ => Manifests::Path(path.clone()),
            });
        }
        sources.extend(flags.kustomize.clone().map(Manifests::Kustomize));
        Ok(Desired::from_manifests(stack, &sources)?)
    }

    /// The same stack with the same flags, read from `path`.
    pub(crate) fn earlier(&self, path: &Path, stack: &str) -> Self {
        let mut earlier = Self { target: None, flags: self.flags.clone() };
        let flags = &mut earlier.flags;
        flags.stack = Some(stack.into());
        let is_stack = path.to_string_lossy().starts_with(builtin::PREFIX)
            || path.ends_with(Stack::FILE_NAME)
            || path.join(Stack::FILE_NAME).exists();
        match (std::mem::take(&mut flags.files).is_empty(), flags.kustomize.take()) {
            (_, Some(_)) if !is_stack && path.is_dir() => flags.kustomize = Some(path.into()),
            (false, _) | (_, Some(_)) if !is_stack => flags.files.push(path.into()),
            _ => earlier.target = Some(path.into()),
        }
        earlier
    }

    /// Without what a plan file must not hold.
    pub(crate) fn recordable(&self, opened: &Target) -> Self {
        let mut recorded = self.clone();
        recorded.flags.inputs = recorded.flags.inputs.recordable(opened.stack());
        if opened.stack().is_some() {
            recorded.target.get_or_insert_with(|| Stack::FILE_NAME.into());
        }
        for url in recorded.flags.files.iter_mut().filter(|path| may_hold_credentials(&path.to_string_lossy())) {
            *url = "<a URL with credentials, to be given again>".into();
        }
        recorded
    }

    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let paths = self.target.iter_mut().chain(&mut self.flags.files).chain(&mut self.flags.kustomize);
        paths.filter(|path| is_a_file_name(path))
    }

    pub(crate) fn is_found_from_here(&self) -> bool {
        self.clone().paths().all(|path| path.exists())
    }

    /// Takes what was not given from a plan file. Its relative paths start at `base`.
    pub(crate) fn inherit(&mut self, mut recorded: Self, base: &Path, stack: &str) -> Result<(), CommandError> {
        if let Some(other) = self.flags.stack.replace(stack.into()).filter(|given| given != stack) {
            return Err(CommandError::new(format!("the plan is for the stack `{stack}`, not for `{other}`")));
        }
        recorded.paths().for_each(|path| *path = base.join(&path));
        self.target = None;
        if self.flags.files.is_empty() && self.flags.kustomize.is_none() {
            (self.target, self.flags.files, self.flags.kustomize) =
                (recorded.target, recorded.flags.files, recorded.flags.kustomize);
        }
        self.flags.namespace = recorded.flags.namespace;
        self.flags.inputs.inherit(recorded.flags.inputs, base);
        Ok(())
    }
}

pub(crate) fn open_stack(target: &Path) -> Result<Stack, CommandError> {
    match target.to_str().and_then(|text| text.strip_prefix(builtin::PREFIX)) {
        Some(name) => builtin::open(name),
        None if target.is_dir() && !target.join(Stack::FILE_NAME).exists() => {
            let folder = if target == Path::new(".") { "this folder".into() } else { target.display().to_string() };
            let error = CommandError::new(format!("there is no {} in {folder}", Stack::FILE_NAME));
            Err(error.hint("name a stack file or builtin:NAME, or pass plain manifests with -f PATH --stack NAME"))
        }
        None => Ok(Stack::open(target)?),
    }
}

fn read_stdin() -> Result<Vec<u8>, CommandError> {
    let mut bytes = Vec::new();
    // One byte beyond the limit is enough for the reader to refuse it.
    let read = io::stdin().take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| CommandError::new(format!("cannot read stdin: {error}")))
}
