//! A project's plan file, and what it records of the command line that made it.

use std::{
    env,
    path::{Path, PathBuf},
};

use keelson_engine::project::{Project, ProjectPlan, SavedProjectPlan};
use serde::{Deserialize, Serialize};

use super::{plan_file, project};
use crate::{
    args::{InstanceArgs, TargetArgs},
    error::CommandError,
    terminal::Ui,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Invocation {
    /// Where its relative paths started.
    folder: PathBuf,
    target: TargetArgs,
    project_folder: PathBuf,
    local: bool,
}

pub(crate) fn write(
    path: &Path,
    plan: &ProjectPlan,
    project: &Project,
    target: &TargetArgs,
    instance: &InstanceArgs,
    ui: &Ui,
) -> Result<(), CommandError> {
    let target = target.recordable(project.members().iter().map(|member| member.stack()));
    let plans = Vec::from_iter(plan.stacks().values().map(|(_, plan)| plan));
    let invocation = Invocation {
        folder: env::current_dir()?,
        target: plan_file::without_secrets(target, &plans, ui),
        project_folder: project.folder().into(),
        local: instance.cluster.local,
    };
    plan_file::write_with(path, &invocation, |invocation| Ok(plan.save(invocation)?.encode()))
}

pub(crate) struct Read {
    pub(crate) saved: SavedProjectPlan,
    /// `None` if its files cannot be read, and the plan can do without them.
    pub(crate) project: Option<Project>,
    pub(crate) folder: PathBuf,
}

/// Fills in what the command line leaves open from the one that made the plan.
pub(crate) fn read(
    saved: SavedProjectPlan,
    target: &mut TargetArgs,
    instance: &mut InstanceArgs,
    ui: &Ui,
) -> Result<Read, CommandError> {
    let flags = &target.flags;
    if !(flags.clusters.is_empty() && flags.stages.is_empty() && flags.stacks.is_empty()) {
        let error = CommandError::new("a saved plan is applied whole");
        return Err(error.hint("pass --cluster, --stage and --stack to `keelson plan`"));
    }
    let Invocation { folder, target: recorded, project_folder, local } =
        serde_json::from_value(saved.invocation().clone()).unwrap_or_default();
    let base = plan_file::base(&recorded, folder);
    target.inherit_sources(recorded, &base);
    instance.cluster.local |= local && !instance.cluster.is_chosen();
    let project = project::open(target).and_then(|opened| {
        let project = opened.map(|(project, _)| project).filter(|project| project.name() == saved.project());
        project.ok_or_else(|| CommandError::new(format!("the file of the project {} is not here", saved.project())))
    });
    let project = match project {
        Ok(project) => Some(project),
        Err(error) if saved.needs_sources() => {
            return Err(
                error.hint("a plan holds no value that is sensitive or known only after apply; the files give those")
            );
        }
        Err(_) => {
            ui.warn("the plan's project cannot be read here, so the checks of its stacks are not run again");
            None
        }
    };
    Ok(Read { saved, project, folder: base.join(project_folder) })
}
