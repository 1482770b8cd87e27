//! Putting a stack together with its cluster and its state.

use std::{path::Path, time::Duration};

use keelson_engine::{
    cluster::Cluster,
    drift::AllStacks,
    instance::{
        Backend, ClusterLifetime, Configuration, Instance, InstanceOptions, Notifier, StateChoice, StateManager,
    },
    stack::Desired,
};
use serde::{Deserialize, Serialize};

use super::{
    cluster,
    environment::{Environment, Environments},
};
use crate::{
    args::{InstanceArgs, LockArgs, TargetArgs},
    error::CommandError,
    terminal::Ui,
};

/// How a later run finds the same cluster and state. Plan files hold it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Location {
    local: bool,
    pub(super) context: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    environment: Option<String>,
    state: Backend,
    state_is_default: bool,
}

impl Location {
    /// Fills in what `args` leave open. The relative paths of the result start at `base`.
    pub(super) fn pass_on(self, args: &mut InstanceArgs, base: &Path) -> Self {
        let cluster = &mut args.cluster;
        if !cluster.is_chosen() && cluster.env.is_none() {
            cluster.local = self.local;
            let is_known = |name: &String| Environments::read().is_ok_and(|all| all.get(name).is_ok());
            cluster.env = self.environment.clone().filter(|name| !self.local && is_known(name));
        }
        Self { state: self.state.starting_at(base), ..self }
    }

    /// For a state that was found elsewhere.
    pub(crate) fn follow(&mut self, state: &StateManager) {
        (self.state, self.state_is_default) = (state.backend(), state.is_default());
    }

    fn state_choice(&self) -> StateChoice {
        match &self.state {
            Backend::File(path) if self.state_is_default => StateChoice::EarlierDefault(path.clone()),
            backend => StateChoice::Exactly(backend.clone()),
        }
    }
}

/// An instance, with what the command line knows of how it was reached.
pub(crate) struct Opened {
    pub(crate) instance: Instance,
    pub(crate) environment: Option<Environment>,
    pub(crate) location: Location,
}

/// Opens an instance for a command that takes no lock.
pub(crate) async fn open(args: &InstanceArgs, configuration: Configuration, ui: &Ui) -> Result<Instance, CommandError> {
    Ok(open_with(args, None, None, configuration, ui).await?.instance)
}

/// For a report. Given a name alone, it finds the state where `history` and `rollback` do.
pub(crate) async fn open_to_report(
    args: &InstanceArgs,
    target: &TargetArgs,
    configuration: Configuration,
    ui: &Ui,
) -> Result<Instance, CommandError> {
    let instance = open(args, configuration, ui).await?;
    let is_plain = !target.flags.files.is_empty() || target.flags.kustomize.is_some();
    Ok(if is_plain { instance } else { instance.with_state_found().await? })
}

/// `recorded` comes from a plan file.
pub(crate) async fn open_with(
    args: &InstanceArgs,
    lock: Option<&LockArgs>,
    recorded: Option<&Location>,
    configuration: Configuration,
    ui: &Ui,
) -> Result<Opened, CommandError> {
    open_on(connect(args, recorded, ui).await?, args, lock, recorded, configuration, ui)
}

/// The cluster, with the name and the settings of its environment.
pub(crate) type Connection = (Cluster, Option<(String, Environment)>);

/// For a command that needs the cluster before it has a configuration.
pub(crate) async fn connect(
    args: &InstanceArgs,
    recorded: Option<&Location>,
    ui: &Ui,
) -> Result<Connection, CommandError> {
    cluster::connect(&args.cluster, recorded.map(|it| &*it.context), ui).await
}

pub(crate) fn open_on(
    (cluster, environment): Connection,
    args: &InstanceArgs,
    lock: Option<&LockArgs>,
    recorded: Option<&Location>,
    configuration: Configuration,
    ui: &Ui,
) -> Result<Opened, CommandError> {
    let (name, environment) = environment.unzip();
    let mut options = options(lock, *ui);
    options.state = match (&args.state, recorded, &environment) {
        (Some(backend), ..) => StateChoice::Exactly(backend.clone()),
        (_, Some(recorded), _) => recorded.state_choice(),
        (.., Some(named)) if args.cluster.env.is_some() => StateChoice::InCluster(named.state_namespace.clone()),
        // A stack that has a state file is not cut off from it just because an environment has become current.
        (.., Some(current)) => StateChoice::InClusterUnlessFileExists(current.state_namespace.clone()),
        _ => StateChoice::Usual,
    };
    if args.cluster.local {
        options.cluster = ClusterLifetime::Throwaway;
    }
    let instance = Instance::open(&cluster, within(environment.as_ref(), configuration), options)?;
    let location = Location {
        local: args.cluster.local,
        context: cluster.context().into(),
        environment: name,
        state: instance.state().backend(),
        state_is_default: instance.state().is_default(),
    };
    Ok(Opened { instance, environment, location })
}

/// The stacks whose states are in the cluster that the flags choose.
pub(crate) async fn open_all(args: &InstanceArgs, hand_tools: &[String], ui: &Ui) -> Result<AllStacks, CommandError> {
    let namespace = match &args.state {
        None => None,
        Some(Backend::Cluster(namespace)) => Some(namespace.clone()),
        Some(file) => {
            let error = CommandError::new(format!("--all goes by the states in a cluster, and {file} is a file"));
            return Err(error.hint("leave out --state, or pass --state cluster:NAMESPACE"));
        }
    };
    let (cluster, environment) = cluster::connect(&args.cluster, None, ui).await?;
    let mut all = AllStacks::of(&cluster);
    (all.namespace, all.hand_tools) = (namespace, hand_tools.into());
    all.likely_namespaces.extend(environment.map(|(_, environment)| environment.state_namespace));
    Ok(all)
}

/// A state file that is named needs no cluster.
pub(crate) async fn open_state(
    args: &InstanceArgs,
    lock: &LockArgs,
    configuration: Configuration,
    ui: &Ui,
) -> Result<StateManager, CommandError> {
    Ok(match &args.state {
        Some(Backend::File(path)) => StateManager::of_file(configuration.name(), path, &options(Some(lock), *ui)),
        _ => open_with(args, Some(lock), None, configuration, ui).await?.instance.state().clone(),
    })
}

/// For commands that use a cluster only if a flag names one, and only for a stack file's lookups.
pub(crate) async fn compile(
    args: &InstanceArgs,
    configuration: Configuration,
    ui: &Ui,
) -> Result<Desired, CommandError> {
    Ok(match configuration.stack() {
        None => configuration.compile_offline().await?,
        Some(_) if args.cluster.is_chosen() => open(args, configuration, ui).await?.compile().await?,
        Some(_) => {
            let environment = cluster::environment(&args.cluster)?.map(|(_, environment)| environment);
            within(environment.as_ref(), configuration).compile_offline().await?
        }
    })
}

/// Gives the stack the environment's default inputs and settings.
pub(crate) fn within(environment: Option<&Environment>, configuration: Configuration) -> Configuration {
    let stack = configuration.name().to_owned();
    configuration.with_options(|options| environment.iter().for_each(|it| it.configure(&stack, options)))
}

pub(super) fn options(lock: Option<&LockArgs>, ui: Ui) -> InstanceOptions {
    let mut options = InstanceOptions::default();
    options.lock_timeout = lock.map_or(Duration::ZERO, |lock| lock.lock_timeout);
    options.notifier = Notifier::new(move |notification| ui.notify(notification));
    options
}
