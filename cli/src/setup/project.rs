//! Opening a project, and choosing how its clusters are reached.

use std::{collections::BTreeMap, path::Path};

use keelson_engine::{
    cluster::Cluster,
    instance::ClusterLifetime,
    project::{CompiledProject, Fleet, FleetOptions, Narrowing, OpenOptions, Project},
    stack::MissingSecrets,
};

use super::{builtin, instance, local};
use crate::{
    args::{InstanceArgs, LockArgs, TargetArgs},
    error::CommandError,
    render::escape::shell_word,
    terminal::Ui,
};

/// `None` if the target is no project.
pub(crate) fn open(target: &TargetArgs) -> Result<Option<(Project, Narrowing)>, CommandError> {
    open_with(target, MissingSecrets::default())
}

fn open_with(
    TargetArgs { target, flags }: &TargetArgs,
    missing_secrets: MissingSecrets,
) -> Result<Option<(Project, Narrowing)>, CommandError> {
    let path = target.as_deref().unwrap_or(Path::new("."));
    if !flags.files.is_empty() || flags.kustomize.is_some() || !Project::is_at(path) {
        return Ok(None);
    }
    if flags.namespace.is_some() {
        return Err(CommandError::new("a project takes no --namespace").hint("set `namespace` on one of its stacks"));
    }
    let mut options = OpenOptions::default();
    (options.compile, options.builtins) = (flags.inputs.compile_options()?, builtin::STACKS);
    options.compile.missing_secrets = missing_secrets;
    options.hand_tools.clone_from(&flags.hand_tools);
    let mut narrowing = Narrowing::default();
    (narrowing.clusters, narrowing.stages, narrowing.stacks) =
        (flags.clusters.clone(), flags.stages.clone(), flags.stacks.clone());
    Ok(Some((Project::open(path, &options)?, narrowing)))
}

/// For work that takes no lock. `None` if the target is no project.
pub(crate) async fn fleet(target: &TargetArgs, args: &InstanceArgs, ui: &Ui) -> Result<Option<Fleet>, CommandError> {
    let Some((project, narrowing)) = open(target)? else { return Ok(None) };
    connect(&project, narrowing, args, None, ui).await.map(Some)
}

/// For commands that use the clusters only if a flag says so. `None` if the target is no project.
pub(crate) async fn compile(
    target: &TargetArgs,
    args: &InstanceArgs,
    missing_secrets: MissingSecrets,
    ui: &Ui,
) -> Result<Option<CompiledProject>, CommandError> {
    let Some((project, narrowing)) = open_with(target, missing_secrets)? else { return Ok(None) };
    refuse_flags_of_one_stack(args)?;
    Ok(Some(match args.cluster.is_chosen() {
        true => connect(&project, narrowing, args, None, ui).await?.compile().await?,
        false => project.compile_offline(&narrowing).await?,
    }))
}

pub(crate) async fn connect(
    project: &Project,
    narrowing: Narrowing,
    args: &InstanceArgs,
    lock: Option<&LockArgs>,
    ui: &Ui,
) -> Result<Fleet, CommandError> {
    let mut options = options(&project.select(&narrowing)?.clusters, args, lock, ui).await?;
    options.narrowing = narrowing;
    Ok(Fleet::new(project.clone(), options))
}

/// For a run on these `clusters` of a project.
pub(crate) async fn options(
    clusters: &[String],
    args: &InstanceArgs,
    lock: Option<&LockArgs>,
    ui: &Ui,
) -> Result<FleetOptions, CommandError> {
    refuse_flags_of_one_stack(args)?;
    let cluster = &args.cluster;
    let mut options = FleetOptions::default();
    (options.connect, options.instance) = (cluster.connect_options(), instance::options(lock, *ui));
    if cluster.local {
        let [only] = clusters else {
            let error =
                CommandError::new(format!("--local stands in for one cluster, and not for {}", clusters.join(", ")));
            return Err(error.hint("choose one with --cluster"));
        };
        options.connect.kubeconfig = Some(local::ensure_up(cluster.kubernetes_version, ui).await?);
        options.stand_ins = BTreeMap::from([(only.clone(), Cluster::connect(&options.connect).await?)]);
        options.instance.cluster = ClusterLifetime::Throwaway;
    }
    Ok(options)
}

/// Completes each `state` command in the hints, so that it can be run as it is.
pub(crate) fn aim_hints(error: CommandError, project: &Project, args: &InstanceArgs) -> CommandError {
    error.with_state_flags(|name| {
        let member = project.members().iter().find(|member| member.id.to_string() == name)?;
        let context = &project.clusters().iter().find(|cluster| cluster.name == member.id.cluster)?.context;
        let cluster = match args.cluster.local {
            true => "--local".into(),
            false => format!("--context {}{}", shell_word(context), args.cluster.kubeconfig_flag()),
        };
        Some(format!("--stack {} {cluster} --state {}", member.id.stack, shell_word(&member.state.to_string())))
    })
}

fn refuse_flags_of_one_stack(args: &InstanceArgs) -> Result<(), CommandError> {
    let (cluster, choose) = (&args.cluster, "its file names each cluster's context; choose one with --cluster");
    for (is_given, flag, hint) in [
        (cluster.context.is_some(), "--context", choose),
        (cluster.env.is_some(), "--env", choose),
        (args.state.is_some(), "--state", "set `state` in the project file"),
    ] {
        if is_given {
            return Err(CommandError::new(format!("a project takes no {flag}")).hint(hint));
        }
    }
    Ok(())
}
