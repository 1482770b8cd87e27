//! Plan files, and what they record of the command line that made them.

use std::{
    env,
    fmt::Display,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use keelson_engine::{
    host::{self, Readers},
    plan::{Plan, SavedPlan},
    project::SavedProjectPlan,
};
use serde::{Deserialize, Serialize};

use super::instance::Location;
use crate::{
    args::{InstanceArgs, TargetArgs},
    error::CommandError,
    terminal::Ui,
};

/// Enough to recognise a plan file by.
const HEAD_BYTES: u64 = 64;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Invocation {
    /// Where its relative paths started.
    folder: PathBuf,
    target: TargetArgs,
    #[serde(rename = "whereabouts")]
    location: Option<Location>,
}

pub(crate) fn write(
    path: &Path,
    plan: &Plan,
    target: TargetArgs,
    location: Location,
    ui: &Ui,
) -> Result<(), CommandError> {
    let target = without_secrets(target, &[plan], ui);
    let invocation = Invocation { folder: env::current_dir()?, target, location: Some(location) };
    write_with(path, &invocation, |invocation| Ok(plan.save(invocation)?.encode()))
}

/// Only a plan knows which inputs have gone into a Secret.
pub(super) fn without_secrets(mut target: TargetArgs, plans: &[&Plan], ui: &Ui) -> TargetArgs {
    for name in target.flags.inputs.withhold(|value| plans.iter().any(|plan| plan.is_sensitive(value))) {
        ui.warn(format_args!(
            "a Secret holds the value of `--set {name}`, so the plan file does not; give it to the apply too"
        ));
    }
    target
}

pub(super) fn write_with(
    path: &Path,
    invocation: &impl Serialize,
    encode: impl FnOnce(serde_json::Value) -> Result<Vec<u8>, CommandError>,
) -> Result<(), CommandError> {
    // A slip of the shell's completion must not cost a manifest or the state. `mktemp` makes an empty file.
    if fs::metadata(path).is_ok_and(|it| !it.is_file() || it.len() > 0) && !is_plan_file(path) {
        let message = format!("{} exists and is no plan file, so it was left alone", path.display());
        return Err(CommandError::new(message).hint("give --out another name"));
    }
    let unwritable =
        |cause: &dyn Display| CommandError::new(format!("cannot write the plan {}: {cause}", path.display()));
    let bytes = encode(serde_json::to_value(invocation).map_err(|error| unwritable(&error))?)?;
    check_size(bytes.len() as u64).map_err(|error| unwritable(&error).hint("split the stack"))?;
    host::replace_file(path, &bytes, Readers::Owner).map_err(|error| unwritable(&error))
}

pub(crate) fn is_plan_file(path: &Path) -> bool {
    let mut start = Vec::new();
    // Opening a pipe would wait for a writer.
    path.is_file()
        && fs::File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut start)).is_ok()
        && starts_as_a_plan(&start)
}

fn starts_as_a_plan(bytes: &[u8]) -> bool {
    SavedPlan::is_one(bytes) || SavedProjectPlan::is_one(bytes)
}

fn check_size(bytes: u64) -> io::Result<()> {
    match bytes > SavedPlan::MAX_BYTES as u64 {
        true => Err(io::Error::other(format!("it is larger than {} GiB", SavedPlan::MAX_BYTES >> 30))),
        false => Ok(()),
    }
}

/// It may be a pipe, which can be read only once, tells no length, and need not end.
fn contents(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (fs::File::open(path)?, Vec::new());
    check_size(file.metadata()?.len())?;
    (&file).take(HEAD_BYTES).read_to_end(&mut bytes)?;
    if !starts_as_a_plan(&bytes) {
        return Err(io::Error::other("it is no plan file"));
    }
    file.take(SavedPlan::MAX_BYTES as u64).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64).map(|()| bytes)
}

pub(crate) enum Saved {
    Stack(Box<SavedPlan>),
    Project(Box<SavedProjectPlan>),
}

pub(crate) fn read(path: &Path, ui: &Ui) -> Result<Saved, CommandError> {
    let name = path.display().to_string();
    let bytes = contents(path).map_err(|error| CommandError::new(format!("cannot read the plan {name}: {error}")))?;
    let saved = match SavedProjectPlan::is_one(&bytes) {
        true => Saved::Project(SavedProjectPlan::decode(&bytes, &name)?.into()),
        false => Saved::Stack(SavedPlan::decode(&bytes, &name)?.into()),
    };
    let invocation = match &saved {
        Saved::Stack(saved) => saved.invocation(),
        Saved::Project(saved) => saved.invocation(),
    };
    if let Some(folder) = invocation["folder"].as_str() {
        ui.start_paths_at(folder.into());
    }
    Ok(saved)
}

/// The context that the plan was made with.
pub(crate) fn context(saved: &SavedPlan) -> Option<String> {
    Some(serde_json::from_value::<Invocation>(saved.invocation().clone()).ok()?.location?.context)
}

/// Fills in what the command line leaves open from the one that made the plan.
pub(crate) fn inherit(
    saved: &SavedPlan,
    target: &mut TargetArgs,
    instance: &mut InstanceArgs,
) -> Result<Option<Location>, CommandError> {
    let Invocation { folder, target: recorded, location } =
        serde_json::from_value(saved.invocation().clone()).unwrap_or_default();
    let base = base(&recorded, folder);
    target.inherit(recorded, &base, saved.stack())?;
    Ok(location.map(|location| location.pass_on(instance, &base)))
}

/// Where the relative paths start that were `recorded` in `folder`.
pub(super) fn base(recorded: &TargetArgs, folder: PathBuf) -> PathBuf {
    // In another checkout, as in a later CI job, the same relative paths mean that checkout's files.
    if recorded.is_found_from_here() || !folder.is_dir() { PathBuf::new() } else { folder }
}
