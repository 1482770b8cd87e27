//! Finding the pinned programs, and fetching those that are missing.

mod conda;
mod kubernetes;
mod release;
mod table;

use std::env;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::error::{IoContext, LocalError};
use super::{OnProgress, Progress, files};
use crate::host::folders;
pub(super) use kubernetes::minor;
pub use kubernetes::{KubernetesVersion, UnknownKubernetesVersion};
pub use table::Program;

const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

/// Where programs are looked for: a folder of the user's, the cache, PATH, conda-forge, and release downloads.
#[derive(Debug)]
pub struct Programs {
    chosen: Option<PathBuf>,
    cache: PathBuf,
    kubernetes: KubernetesVersion,
}

impl Programs {
    /// Reads `KEELSON_PROGRAMS` and `KEELSON_CACHE_DIR`.
    pub fn from_env() -> Result<Self, LocalError> {
        let cache =
            folders::cache_folder().ok_or(LocalError::NoHome { variable: folders::CACHE_VARIABLE })?.join("programs");
        match folders::path_from("KEELSON_PROGRAMS") {
            Some(folder) if !folder.is_dir() => Err(LocalError::NoProgramFolder(folder)),
            chosen => Ok(Self { chosen, cache, kubernetes: KubernetesVersion::DEFAULT }),
        }
    }

    /// The same, with the control plane of another version.
    #[must_use]
    pub fn with_kubernetes(self, kubernetes: KubernetesVersion) -> Self {
        Self { kubernetes, ..self }
    }

    /// The version of `program` at `path`, where it was found. Only one in the user's folder can differ from the pin.
    pub(super) async fn version_at(&self, program: Program, path: &Path) -> String {
        let is_chosen = self.chosen.as_deref() == path.parent();
        let reported = if is_chosen { reported_version(program, path).await } else { None };
        reported.unwrap_or_else(|| self.version(program).into())
    }

    /// The path of `program`, fetched if need be.
    pub async fn get(&self, program: Program, progress: OnProgress<'_>) -> Result<PathBuf, LocalError> {
        let [path] = self.get_all([program], progress).await?;
        Ok(path)
    }

    pub(super) async fn get_all<const N: usize>(
        &self,
        programs: [Program; N],
        progress: OnProgress<'_>,
    ) -> Result<[PathBuf; N], LocalError> {
        let mut paths = programs.map(|program| self.cached(program));
        let mut missing = Vec::new();
        for (program, path) in programs.into_iter().zip(&mut paths) {
            match self.find(program).await {
                Some(found) => *path = found,
                None => missing.push(program),
            }
        }
        if !missing.is_empty() {
            self.fetch(missing, progress).await?;
        }
        Ok(paths)
    }

    fn version(&self, program: Program) -> &'static str {
        program.version_with(self.kubernetes)
    }

    fn cached(&self, program: Program) -> PathBuf {
        self.cache.join(format!("{program}-{}", self.version(program))).join(program.name())
    }

    async fn find(&self, program: Program) -> Option<PathBuf> {
        let chosen = self.chosen.iter().map(|folder| folder.join(program.name()));
        if let Some(path) = chosen.chain([self.cached(program)]).find(|path| path.is_file()) {
            return Some(path);
        }
        for path in on_path(program.name()) {
            if reported_version(program, &path).await.as_deref() == Some(self.version(program)) {
                return Some(path);
            }
        }
        None
    }

    async fn fetch(&self, mut missing: Vec<Program>, progress: OnProgress<'_>) -> Result<(), LocalError> {
        fs::create_dir_all(&self.cache).cannot("create", &self.cache)?;
        let lock = File::open(&self.cache).cannot("open", &self.cache)?;
        files::lock(&lock, || progress(Progress::WaitingForAnotherRun)).await.cannot("lock", &self.cache)?;
        missing.retain(|&program| !self.cached(program).is_file());

        // Under the lock, whatever is here was left by a run that was killed.
        let scratch = self.cache.join("incomplete");
        files::remove(&scratch)?;
        fs::create_dir(&scratch).cannot("create", &scratch)?;
        let fetched = self.fetch_through(&scratch, &missing, progress).await;
        fetched.and(files::remove(&scratch))
    }

    async fn fetch_through(
        &self,
        scratch: &Path,
        missing: &[Program],
        progress: OnProgress<'_>,
    ) -> Result<(), LocalError> {
        if missing.is_empty() {
            return Ok(());
        }
        let installed = conda::install(missing, self.kubernetes, scratch, progress).await;
        for &program in missing {
            let staged = scratch.join(program.name());
            if let Some(bin) = &installed {
                let source = bin.join(program.name());
                fs::copy(&source, &staged).cannot("copy", &source)?;
            } else {
                let downloaded = release::download(program, self.kubernetes, &staged, progress).await;
                downloaded.map_err(|cause| LocalError::Fetch { program, version: self.version(program), cause })?;
            }
            let cached = self.cached(program);
            publish(&staged, &cached).cannot("write", &cached)?;
        }
        Ok(())
    }
}

/// Moves a whole program into the cache in one step, so that being there proves it complete.
fn publish(staged: &Path, cached: &Path) -> std::io::Result<()> {
    fs::set_permissions(staged, Permissions::from_mode(0o755))?;
    File::open(staged)?.sync_all()?;
    fs::create_dir_all(cached.parent().unwrap_or(cached))?;
    fs::rename(staged, cached)
}

fn on_path(name: &str) -> Vec<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let paths = env::split_paths(&folders).filter_map(|folder| Some(path::absolute(folder).ok()?.join(name)));
    paths.filter(|path| path.is_file()).collect()
}

async fn reported_version(program: Program, path: &Path) -> Option<String> {
    let args = program.pin().version_args?;
    let output = Command::new(path).args(args).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(VERSION_TIMEOUT, output).await.ok()?.ok().filter(|it| it.status.success())?;
    first_version(&String::from_utf8_lossy(&output.stdout)).map(Into::into)
}

fn first_version(output: &str) -> Option<&str> {
    output.split(|c: char| !c.is_ascii_digit() && c != '.').find(|word| word.matches('.').count() == 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_from_each_style_of_output() {
        for (output, version) in [
            ("etcd Version: 3.4.16\nGo Version: go1.13.15", Some("3.4.16")),
            ("Kubernetes v1.34.30", Some("1.34.30")),
            ("v4.2.0+g3e5ed4b", Some("4.2.0")),
            ("(devel)", None),
        ] {
            assert_eq!(first_version(output), version);
        }
    }
}
