//! The description of one instance of a project.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    path::PathBuf,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Document, OpenOptions, all_or_errors,
    entries::{Entry, Evaluated},
    inputs::{Inputs, Surroundings},
    sources::Location,
    unless_any,
};
use crate::{
    instance::{Backend, Configuration},
    manifest::{Diagnostic, Diagnostics, Origin, names::suggestion},
    policy::Policies,
    stack::{Outputs, Scope, Stack},
    state::Store,
};

/// One stack of a project on one of its clusters. It is shown as `CLUSTER/STACK`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InstanceId {
    pub cluster: String,
    pub stack: String,
}

impl InstanceId {
    pub fn new(cluster: impl Into<String>, stack: impl Into<String>) -> Self {
        Self { cluster: cluster.into(), stack: stack.into() }
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.cluster, self.stack)
    }
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Member {
    pub id: InstanceId,
    pub state: Backend,
    /// One for each instance that must be ready first.
    pub(crate) needs: Vec<Dependency>,
    pub(crate) origin: Origin,
    source: Location,
    stack: Stack,
    namespace: Option<String>,
    values: Vec<(PathBuf, Origin)>,
    /// Those of them that no other instance has.
    own_values: Vec<PathBuf>,
    inputs: Inputs,
    options: Arc<OpenOptions>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dependency {
    pub(crate) on: InstanceId,
    /// Those that are used. Empty if it is only named in `dependsOn`.
    pub(crate) outputs: BTreeSet<String>,
    pub(crate) origin: Origin,
}

impl Member {
    /// Under the name that the project gives it.
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    pub(super) fn under(self, policies: &Policies) -> Self {
        Self { stack: self.stack.under(policies), ..self }
    }

    pub(in crate::project) fn has_source_of(&self, other: &Self) -> bool {
        self.source == other.source
    }

    /// The stack with its inputs. An output that `outputs` lacks is known only after an apply.
    pub(crate) fn configuration(&self, outputs: &BTreeMap<InstanceId, Outputs>) -> Result<Configuration, Diagnostics> {
        // Only now, since a run on other clusters may do without these files.
        let absent = self.values.iter().filter(|(path, _)| !path.exists());
        unless_any(
            absent.map(|(path, at)| Diagnostic::at(at, format!("there is no values file `{}`", path.display()))),
        )?;
        let mut options = self.options.compile.clone();
        options.is_promotable = true;
        options.namespace.clone_from(&self.namespace);
        options.values = self.values.iter().map(|(path, _)| path.clone()).collect();
        options.own_values = Some(self.own_values.clone());
        options.given = self.inputs.given(&self.id, &self.needs, outputs)?;
        options.assignments.retain(|assignment| self.stack.input_set_by(assignment.name()).is_some());
        Ok(Configuration::of_stack(self.stack.clone(), options).with_hand_tools(&self.options.hand_tools))
    }
}

/// In the order of the entries.
pub(super) fn all(
    document: &Document,
    Evaluated { entries, clusters }: Evaluated,
    stacks: &HashMap<Location, Stack>,
    options: &OpenOptions,
) -> Result<Vec<Member>, Diagnostics> {
    unless_any(unusable_options(options, stacks))?;
    let instances = entries.iter().map(|entry| (&entry.id, &stacks[&entry.source])).collect();
    let surroundings = Surroundings { document, instances, clusters: &clusters };
    let resolve = |entries: &[Entry]| {
        let resolved =
            Scope::run(|scope| Some(Vec::from_iter(entries.iter().map(|it| surroundings.resolve(scope, it)))));
        (format!("cluster {}", entries[0].id.cluster), resolved)
    };
    let resolved = all_or_errors(entries.chunk_by(|a, b| a.id.cluster == b.id.cluster).map(resolve).collect())?;

    let shared = shared_values(&entries);
    let (options, mut members) = (Arc::new(options.clone()), Vec::<Member>::new());
    for (entry, (inputs, needs)) in entries.into_iter().zip(resolved.into_iter().flatten()) {
        let stack = stacks[&entry.source].clone().named(&entry.id.stack)?;
        let state = state_of(&entry, &stack, &members)?;
        let Entry { id, source, place, namespace, values, .. } = entry;
        let (origin, options) = (place.origin(), options.clone());
        let own_values = values.iter().map(|(path, _)| path.clone()).filter(|path| !shared.contains(path)).collect();
        members.push(Member {
            id,
            state,
            needs,
            origin,
            source,
            stack,
            namespace,
            values,
            own_values,
            inputs,
            options,
        });
    }
    Ok(members)
}

/// The values files that several instances have, under any name.
fn shared_values(entries: &[Entry]) -> BTreeSet<PathBuf> {
    let mut names = HashMap::<_, Vec<_>>::new();
    for (path, _) in entries.iter().flat_map(|entry| &entry.values) {
        names.entry(path.canonicalize().ok()).or_default().push(path.clone());
    }
    names.into_values().filter(|names| names.len() > 1).flatten().collect()
}

fn unusable_options(OpenOptions { compile, .. }: &OpenOptions, stacks: &HashMap<Location, Stack>) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for (is_given, what, key) in [
        (!compile.values.is_empty(), "a values file", "values"),
        (compile.namespace.is_some(), "a namespace", "namespace"),
    ] {
        let error = Diagnostic::new(format!("{what} is for one stack, and this is a project"));
        errors.extend(is_given.then(|| error.help(format!("write it under that stack's `{key}` in the project file"))));
    }
    let declared: BTreeSet<_> = stacks.values().flat_map(|stack| stack.inputs().map(|(name, _)| name)).collect();
    for name in compile.assignments.iter().map(|it| it.name()) {
        if stacks.values().all(|stack| stack.input_set_by(name).is_none()) {
            let error = Diagnostic::new(format!("no stack of the project has an input `{name}`"));
            errors.push(error.help(suggestion(name, declared.iter().copied())));
        }
    }
    errors
}

/// What the project says, then what the stack file says, and otherwise the cluster.
fn state_of(entry: &Entry, stack: &Stack, earlier: &[Member]) -> Result<Backend, Diagnostic> {
    let (backend, origin) = match (&entry.state, stack.state().map(str::parse::<Backend>)) {
        (Some(chosen), _) => chosen.clone(),
        (None, Some(Ok(Backend::File(_)))) if stack.is_foreign() => {
            let error = entry.place.error("this stack wants its state in a file, and it comes from a git repository");
            return Err(error.help("give it a `state` here"));
        }
        (None, Some(Ok(declared))) => (declared.starting_at(stack.folder()), entry.place.origin()),
        (None, None) => return Ok(Backend::Cluster(Store::DEFAULT_NAMESPACE.into())),
    };
    let real =
        |backend: &Backend| if let Backend::File(path) = backend { std::path::absolute(path).ok() } else { None };
    match real(&backend).and_then(|file| earlier.iter().find(|it| real(&it.state).as_ref() == Some(&file))) {
        Some(other) => {
            Err(Diagnostic::at(&origin, format!("{} and {} would share the state {backend}", other.id, entry.id))
                .help("give each its own, as in `state: states/${ cluster.name }/${ stack.name }.json`"))
        }
        None => Ok(backend),
    }
}
