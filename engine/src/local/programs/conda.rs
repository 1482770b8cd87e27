//! Fetching programs from conda-forge, through whichever of its clients is installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use super::{KubernetesVersion, Program, on_path};
use crate::local::{OnProgress, Progress};

#[derive(Clone, Copy)]
enum CliSyntax {
    Conda,
    Pixi,
}

const CLIENTS: [(&str, CliSyntax); 4] = [
    ("micromamba", CliSyntax::Conda),
    ("mamba", CliSyntax::Conda),
    ("conda", CliSyntax::Conda),
    ("pixi", CliSyntax::Pixi),
];

/// The folder that now holds all of `programs`, if any client could install them.
pub(super) async fn install(
    programs: &[Program],
    kubernetes: KubernetesVersion,
    scratch: &Path,
    progress: OnProgress<'_>,
) -> Option<PathBuf> {
    let packages: BTreeSet<_> = programs
        .iter()
        .map(|program| format!("{}=={}", program.pin().conda_package, program.version_with(kubernetes)))
        .collect();
    for (client, syntax) in CLIENTS {
        let Some(path) = on_path(client).into_iter().next() else { continue };
        progress(Progress::Installing { programs, kubernetes, client });
        match run(&path, syntax, &packages, &scratch.join(client)).await {
            Ok(bin) if programs.iter().all(|program| bin.join(program.name()).is_file()) => return Some(bin),
            Ok(_) => progress(Progress::InstallFailed { client, output: "  the packages lack a program" }),
            Err(output) => progress(Progress::InstallFailed { client, output: &output }),
        }
    }
    None
}

async fn run(client: &Path, syntax: CliSyntax, packages: &BTreeSet<String>, prefix: &Path) -> Result<PathBuf, String> {
    let mut command = Command::new(client);
    match syntax {
        // The programs are self-contained, and their packages' dependencies are several hundred megabytes.
        CliSyntax::Conda => command
            .args(["create", "--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"])
            .arg("--prefix")
            .arg(prefix)
            .args(packages),
        CliSyntax::Pixi => command
            .args(["exec", "--channel", "conda-forge"])
            .args(packages.iter().flat_map(|package| ["--spec", package]))
            .args(["--", "printenv", "CONDA_PREFIX"]),
    };
    let output =
        command.stdin(Stdio::null()).kill_on_drop(true).output().await.map_err(|error| format!("  {error}"))?;
    if !output.status.success() {
        return Err(crate::host::tail(&[output.stdout, output.stderr].concat()));
    }
    Ok(match syntax {
        CliSyntax::Conda => prefix.join("bin"),
        CliSyntax::Pixi => Path::new(String::from_utf8_lossy(&output.stdout).trim()).join("bin"),
    })
}
