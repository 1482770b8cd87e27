//! GitHub shows only the first annotations of a step, so they are held until they can be put in order.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use super::live::locked;
use crate::render::github::{Annotation, Checkout, Moment, take_due};

/// The files that may speak for a folder.
const INDEX_FILES: [&str; 4] = ["kustomization.yaml", "kustomization.yml", "Kustomization", "Chart.yaml"];

static HELD: Mutex<Vec<Annotation>> = Mutex::new(Vec::new());
/// The working folder in which a saved plan was made.
static PLAN_FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

pub(super) fn hold(annotations: &[Annotation]) {
    locked(&HELD).extend_from_slice(annotations);
}

pub(super) fn start_paths_at(folder: PathBuf) {
    *locked(&PLAN_FOLDER) = Some(folder);
}

/// The workflow commands that are due.
pub(super) fn release(moment: Moment) -> io::Result<String> {
    let due = take_due(&mut locked(&HELD), moment);
    if due.is_empty() {
        return Ok(String::new());
    }
    let here = env::current_dir()?;
    let root = env::var_os("GITHUB_WORKSPACE").and_then(|root| fs::canonicalize(root).ok());
    let (root, plan_folder) = (root.unwrap_or_else(|| here.clone()), locked(&PLAN_FOLDER).clone());
    Ok(due.into_iter().map(|annotation| command(annotation, &root, &here, plan_folder.as_deref())).collect())
}

fn command(mut annotation: Annotation, root: &Path, here: &Path, plan_folder: Option<&Path>) -> String {
    let mut folder = here;
    if let Some(origin) = &mut annotation.origin {
        let file = PathBuf::from(&*origin.file);
        // A plan from another checkout is taken to have been made at the same place in this one.
        let is_its = |it: &&Path| it.starts_with(root) && (it.join(&file).exists() || !here.join(&file).exists());
        folder = plan_folder.filter(is_its).unwrap_or(here);
        if folder.join(&file).is_dir() {
            match INDEX_FILES.iter().map(|name| file.join(name)).find(|index| folder.join(index).is_file()) {
                Some(index) => (origin.file, origin.line) = (index.to_string_lossy().into(), 0),
                None => annotation.origin = None,
            }
        }
    }
    annotation.command(&Checkout { root: root.into(), working_folder: folder.into() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::github::Level;

    #[test]
    fn a_path_starts_where_the_plan_was_made_and_is_never_a_folder() {
        let root = tempfile::tempdir().unwrap();
        let (root, deploy) = (root.path(), root.path().join("deploy"));
        fs::create_dir_all(deploy.join("kz")).unwrap();
        for file in ["app.yaml", "deploy/app.yaml", "deploy/kz/kustomization.yml", "policy.yaml"] {
            fs::write(root.join(file), "").unwrap();
        }
        for (file, plan_folder, expected) in [
            ("app.yaml", &*deploy, "file=deploy/app.yaml,"),
            ("kz", &deploy, "file=deploy/kz/kustomization.yml,"),
            ("policy.yaml", &deploy, "file=policy.yaml,"),
            ("app.yaml", Path::new("/another/checkout"), "file=app.yaml,"),
            ("deploy", root, ""),
        ] {
            let origin = serde_json::from_value(serde_json::json!({"file": file, "line": 0})).unwrap();
            let annotation = Annotation::new(Level::Error, Some(&origin), "m");
            assert_eq!(
                command(annotation, root, root, Some(plan_folder)),
                format!("::error {expected}title=keelson::m\n")
            );
        }
    }
}
