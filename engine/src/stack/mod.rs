//! From what the user wrote to the desired state.

mod amend;
mod chart;
mod compile;
mod computed;
mod defaults;
mod delete_hooks;
mod desired;
mod edit;
mod expr;
mod facts;
mod file;
mod foreign;
mod inputs;
mod late;
mod layers;
mod lookup;
mod namesakes;
mod neighbours;
mod overlay;
mod parameters;
mod pedigree;
mod policies;
mod read_ahead;
mod resolved;
mod schemas;
mod secrets;
mod shared_crds;
mod sources;
#[cfg(test)]
pub(crate) mod testing;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    manifest::{Diagnostic, Diagnostics, Origin, read_contents},
    policy::Policies,
};
use file::{API_VERSION, StackFile};
use foreign::Foreign;

pub(crate) use amend::{EditAction, EditedFiles, FieldEdit};
pub(crate) use chart::{Capabilities, chart_objects, decode_release};
pub use compile::CompileOptions;
pub(crate) use compile::Purpose;
pub use computed::{Computed, Outputs};
pub use defaults::{Preset, read_presets};
pub(crate) use desired::no_objects;
pub use desired::{Desired, Manifests};
pub(crate) use edit::{restart_cause, roll_annotation, roll_digests, roll_key};
pub(crate) use expr::{Expression, Scope, escaped};
pub(crate) use facts::{Facts, Recorded, RecordedObject, Search};
pub(crate) use file::{FromSecret, Place, Policy as WrittenPolicy, schema_of, single_document, typed};
pub use file::{Input, InputType};
pub(crate) use inputs::Given;
pub use inputs::{Assignment, MissingSecrets};
pub(crate) use late::{AwaitedLookup, Source, Unknowns};
pub(crate) use layers::merge_deep;
pub(crate) use lookup::{Foreseen, LookedUp, Question, Reader};
pub(crate) use neighbours::{Definition, Neighbours};
pub(crate) use overlay::Overlay;
pub(crate) use parameters::{DefaultNamespace, Parameters};
pub use pedigree::Holes;
pub(crate) use pedigree::Pedigree;
#[cfg(test)]
pub(crate) use policies::parse_policies;
pub(crate) use policies::policies_of;
pub use policies::read_policies;
pub(crate) use read_ahead::ReadAhead;
pub(crate) use resolved::Resolved;
pub(crate) use schemas::GuessedAtomic;
pub(crate) use secrets::mark_repeats;
pub(crate) use sources::{ChartReference, Fetcher, GitReference, version_at};
pub use sources::{FetchOptions, KustomizeOptions, LoadRestrictor, Mirror};

/// A stack file that has been read and checked for shape. [`Self::compile`] evaluates it.
#[derive(Clone)]
pub struct Stack {
    file: Arc<StackFile>,
    /// The content of `file`, untyped.
    document: Arc<Value>,
    root: Place,
    name: String,
    folder: PathBuf,
    /// Where the files of a bundled stack are, with the name that messages give that folder.
    unpacked: Option<Arc<(TempDir, String)>>,
    foreign: Option<Arc<Foreign>>,
    policies: Policies,
    warnings: Vec<Diagnostic>,
}

impl Stack {
    pub const FILE_NAME: &str = "keelson.yaml";
    const LOCK_FILE: &str = "keelson.lock";

    /// `path` is a stack file, or a folder that holds [`Self::FILE_NAME`].
    pub fn open(path: &Path) -> Result<Self, Diagnostics> {
        let path = if path.is_dir() { path.join(Self::FILE_NAME) } else { path.into() };
        let path = path.strip_prefix(".").unwrap_or(&path);
        Self::parse(&path.to_string_lossy(), &read_contents(path)?, path.parent().unwrap_or(Path::new("")).into())
    }

    /// A stack that a program carries within it, as paths and contents. Its folder is the working folder.
    pub fn bundled(label: &str, files: &[(&str, &str)]) -> Result<Self, Diagnostics> {
        let text = files.iter().find(|(path, _)| *path == Self::FILE_NAME).map_or("", |(_, text)| text);
        let mut stack = Self::parse(label, text.as_bytes(), PathBuf::new())?;
        let unpack = || {
            let folder = tempfile::tempdir()?;
            for (path, text) in files {
                let path = folder.path().join(path);
                path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&path, text))?;
            }
            Ok::<_, std::io::Error>(Arc::new((folder, label.into())))
        };
        if files.len() > 1 {
            stack.unpacked =
                Some(unpack().map_err(|error| Diagnostic::new(format!("cannot unpack {label}: {error}")))?);
        }
        Ok(stack)
    }

    /// One that declares nothing.
    fn blank() -> Result<Self, Diagnostics> {
        Self::parse("", b"{apiVersion: keelson/v1, kind: Stack, name: blank, components: {}}", PathBuf::new())
    }

    /// A bundled stack, as if `folder` were the working folder.
    pub(crate) fn in_folder(self, folder: &Path) -> Self {
        Self { folder: folder.into(), ..self }
    }

    fn parse(name: &str, bytes: &[u8], folder: PathBuf) -> Result<Self, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let (document, root) = single_document(name, bytes, &mut diagnostics).ok_or_else(|| diagnostics.clone())?;
        if document["kind"] == "Project" && document["apiVersion"] == API_VERSION {
            let error = root.key("kind").error("this is a project file, and one stack is needed here");
            return Err(error.help("name the folder of one of its stacks").into());
        }
        if document["kind"] != "Stack" && !document["kind"].is_null() && document["apiVersion"] != API_VERSION {
            return Err(root
                .error("this is no stack file")
                .help("plain manifests are passed with -f PATH --stack NAME")
                .into());
        }
        let file: StackFile = typed(&document, &root, &mut diagnostics).ok_or_else(|| diagnostics.clone())?;
        let stack = Self {
            name: String::new(),
            policies: policies_of(&file.policies, &root)?,
            file: file.into(),
            document: document.into(),
            root,
            folder,
            unpacked: None,
            foreign: None,
            warnings: diagnostics.warnings,
        };
        let (name, place) = (stack.file.name.clone(), stack.root.key("name"));
        stack.named(&name).map_err(|mut refusal| {
            refusal.errors.iter_mut().for_each(|error| error.origin = Some(place.origin()));
            refusal
        })
    }

    /// Installs it under another name than its file gives it.
    pub fn named(self, name: &str) -> Result<Self, Diagnostics> {
        Desired::named(name).map(|_| Self { name: name.into(), ..self })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn description(&self) -> &str {
        &self.file.description
    }

    /// Where its relative paths start, and where its lock file is. Empty for the working folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where it wants its state: a path from its folder, or `cluster[:NAMESPACE]`.
    pub fn state(&self) -> Option<&str> {
        self.file.state.as_deref()
    }

    /// With the policies of its project besides its own.
    pub(crate) fn under(mut self, policies: &Policies) -> Self {
        self.policies.extend(policies);
        self
    }

    pub(crate) fn policies(&self) -> &Policies {
        &self.policies
    }

    pub(crate) fn hand_tools(&self) -> &[String] {
        &self.file.hand_tools
    }

    /// Whether it has a lookup that is taken as absent there.
    pub(crate) fn guesses_without_a_cluster(&self) -> bool {
        self.file.lookups.values().any(|lookup| !lookup.is_awaited())
    }

    pub(crate) fn names_its_namespace(&self) -> bool {
        self.file.namespace.is_some()
    }

    pub fn inputs(&self) -> impl Iterator<Item = (&str, &Input)> {
        self.file.inputs.iter().map(|(name, input)| (name.as_str(), input))
    }

    /// The names of its outputs.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.file.outputs.keys().map(String::as_str)
    }

    /// A JSON Schema of stack files, for editors.
    pub fn schema() -> Value {
        schema_of::<StackFile>()
    }

    /// Every path that the stack names goes through here.
    fn locate(&self, path: &str) -> Result<PathBuf, Diagnostic> {
        if let Some(foreign) = &self.foreign {
            return foreign.locate(path);
        }
        let bundled = self.unpacked.as_ref().map(|unpacked| unpacked.0.path().join(path));
        Ok(bundled.filter(|path| path.exists()).unwrap_or_else(|| self.folder.join(path)))
    }

    /// Hides the temporary folder of a bundled stack.
    fn presentable(&self, origin: Origin) -> Origin {
        let Some((folder, label)) = self.unpacked.as_deref() else { return origin };
        match Path::new(&*origin.file).strip_prefix(folder.path()) {
            Ok(inner) => Origin::new(format!("{label}/{}", inner.display()), origin.line),
            Err(_) => origin,
        }
    }
}
