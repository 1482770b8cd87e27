//! A project file, resolved to the instances that it describes. Nothing here touches a cluster.
//!
//! ```text
//! types → layout → entries → sources → inputs → order
//! ```

mod entries;
mod inputs;
mod layout;
mod member;
mod narrowing;
mod order;
mod sources;
#[cfg(test)]
mod tests;
mod types;
mod vars;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use serde_json::Value;

pub use layout::ProjectCluster;
pub(crate) use layout::Stage;
pub(crate) use member::Dependency;
pub use member::{InstanceId, Member};
pub use narrowing::{Narrowing, Selection};
pub use sources::Builtins;

use crate::{
    host::decode,
    manifest::{Diagnostic, Diagnostics, read_contents, read_values_leniently},
    policy::{Policies, ProjectSite, Rules},
    stack::{CompileOptions, Place, Stack, policies_of, schema_of, single_document, typed},
};
use types::ProjectFile;

/// A project file that has been checked: its stacks are opened, and they can be put in an order.
#[derive(Clone)]
pub struct Project {
    name: String,
    folder: PathBuf,
    clusters: Vec<ProjectCluster>,
    stages: Vec<Stage>,
    /// The keys of `stacks`, also those that are on no cluster.
    stacks: Vec<String>,
    members: Arc<[Member]>,
    policies: Policies,
    warnings: Vec<Diagnostic>,
}

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// What every stack starts from. An assignment goes to each stack that has its input. Values files and a namespace
    /// belong in the project file, and are refused.
    pub compile: CompileOptions,
    pub hand_tools: Vec<String>,
    pub builtins: Builtins,
}

/// A project file that has been checked for shape.
struct Document {
    file: ProjectFile,
    root: Place,
    folder: PathBuf,
}

impl Project {
    /// Whether `path` is a file, or a folder with a `keelson.yaml`, that says `kind: Project`, valid or not. With
    /// `clusters` and `stacks`, its kind may be misspelt.
    pub fn is_at(path: &Path) -> bool {
        let path = file_at(path);
        // A pipe can be read only once.
        let Some(bytes) = path.is_file().then(|| read_contents(&path).ok()).flatten() else { return false };
        let may_be_one = |text: &str| text.contains("Project") || text.contains("stacks");
        let Some(text) = decode(&bytes).ok().filter(|text| may_be_one(text)) else { return false };
        match read_values_leniently("", &bytes, &mut Diagnostics::default()).first() {
            Some((document, _)) => {
                document["kind"] == "Project" || ["clusters", "stacks"].iter().all(|key| document[key].is_object())
            }
            None => text.lines().any(|line| line.trim_end() == "kind: Project"),
        }
    }

    /// `path` is a project file, or a folder that holds `keelson.yaml`. It blocks while stacks are fetched from git.
    pub fn open(path: &Path, options: &OpenOptions) -> Result<Self, Diagnostics> {
        let (path, mut found) = (file_at(path), Diagnostics::default());
        let path = path.strip_prefix(".").unwrap_or(&path);
        let parsed = single_document(&path.to_string_lossy(), &read_contents(path)?, &mut found)
            .and_then(|(value, root)| Some((typed(&value, &root, &mut found)?, root)));
        let Some((file, root)) = parsed else { return Err(found) };
        let document = Document { file, root, folder: path.parent().unwrap_or(Path::new("")).into() };

        let policies = policies_of(&document.file.policies, &document.root)?;
        let (mut clusters, stages) = layout::of(&document)?;
        let rules = Rules::new(policies.clone())?;
        found.warnings.extend(rules.misspelt_sites("stage", &Vec::from_iter(stages.iter().map(|it| &*it.name))));
        found.warnings.extend(rules.misspelt_sites("name", &Vec::from_iter(clusters.iter().map(|it| &*it.name))));
        found.warnings.extend(vars::misspelt(&document));
        let evaluated = entries::evaluate(&document, &mut clusters)?;
        let stacks = sources::open(&document, &evaluated.entries, options)?;
        let members = member::all(&document, evaluated, &stacks, options)?;
        let governed = |member: Member| {
            let policies = on_cluster(&policies, &clusters, &member.id.cluster);
            member.under(&policies)
        };
        let members = order::sorted(members, &stages)?.into_iter().map(governed).collect();
        let Document { file, folder, .. } = document;
        let stacks = file.stacks.into_keys().collect();
        Ok(Self { name: file.name, folder, clusters, stages, stacks, members, policies, warnings: found.warnings })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where its relative paths start, and where its lock file is. Empty for the working folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// In the order of the stages.
    pub fn clusters(&self) -> &[ProjectCluster] {
        &self.clusters
    }

    pub(crate) fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// Stage by stage, and each after all that it needs.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub(crate) fn member(&self, id: &InstanceId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == *id)
    }

    /// Each member's stack has them already. One that has left the file is held against them too.
    pub(super) fn policies_on(&self, cluster: &str) -> Policies {
        on_cluster(&self.policies, &self.clusters, cluster)
    }

    /// A JSON Schema of project files, for editors.
    pub fn schema() -> Value {
        schema_of::<ProjectFile>()
    }
}

fn on_cluster(policies: &Policies, clusters: &[ProjectCluster], name: &str) -> Policies {
    match clusters.iter().find(|cluster| cluster.name == name) {
        Some(cluster) => policies.clone().on_cluster(ProjectSite { name: name.into(), stage: cluster.stage.clone() }),
        None => policies.clone(),
    }
}

fn file_at(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(Stack::FILE_NAME) } else { path.into() }
}

fn unless_any(errors: impl IntoIterator<Item = Diagnostic>) -> Result<(), Diagnostics> {
    let errors: Vec<_> = errors.into_iter().collect();
    if errors.is_empty() { Ok(()) } else { Err(Diagnostics { errors, warnings: Vec::new() }) }
}

/// The results of one piece of work for each of several subjects, such as clusters. An error is reported once, and
/// names its subjects unless all have it.
fn all_or_errors<T>(results: Vec<(String, Result<T, Diagnostics>)>) -> Result<Vec<T>, Diagnostics> {
    let (count, mut values, mut errors) = (results.len(), Vec::new(), Vec::new());
    for (subject, result) in results {
        match result {
            Ok(value) => values.push(value),
            Err(found) => errors.extend(found.errors.into_iter().map(|error| (subject.clone(), error))),
        }
    }
    unless_any(once_each(errors, count)).map(|()| values)
}

/// Each diagnostic once. One that fewer than `count` subjects have names them.
fn once_each(found: Vec<(String, Diagnostic)>, count: usize) -> impl Iterator<Item = Diagnostic> {
    let mut grouped: IndexMap<String, (Diagnostic, Vec<String>)> = IndexMap::new();
    for (subject, diagnostic) in found {
        let (_, subjects) = grouped.entry(diagnostic.to_string()).or_insert((diagnostic, Vec::new()));
        subjects.extend((subjects.last() != Some(&subject)).then_some(subject));
    }
    grouped.into_values().map(move |(diagnostic, subjects)| match subjects.len() < count {
        true => Diagnostic { message: format!("for {}: {}", subjects.join(", "), diagnostic.message), ..diagnostic },
        false => diagnostic,
    })
}
