//! Running the user's own `helm`, and reading what it prints.

use std::{
    env, fs, io,
    path::Path,
    process::Command,
    sync::{Mutex, OnceLock, PoisonError},
};

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Capabilities, lenient};
use crate::{
    cluster::{Offer, with_proxy},
    host::{Readers, replace_file},
    manifest::{ChartVersion, Diagnostic, Diagnostics, Json, Object, Origin, to_yaml},
    stack::sources::{program, read_unencrypted_with},
};

type Version = (u64, u64);

/// Before it, `--api-versions` takes no list.
const OLDEST: Version = (3, 11);
const FIRST_WITH_SERVER_DRY_RUN: Version = (3, 13);
/// Linux limits one argument to 128 KiB, and an API's name has at most about 400 bytes.
const APIS_PER_ARGUMENT: usize = 200;

/// One run of a chart.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    /// A folder or an archive.
    pub(super) path: &'a Path,
    /// The chart, as messages name it.
    pub(super) shown: &'a str,
    pub(super) release: &'a str,
    pub(super) namespace: &'a str,
    pub(super) values: &'a Value,
    pub(super) install: bool,
    pub(super) revision: u64,
}

/// A release as Helm prints and stores it.
#[derive(Deserialize)]
pub(super) struct HelmRelease {
    #[serde(default)]
    pub(super) manifest: String,
    #[serde(default)]
    hooks: Vec<HelmHook>,
    #[serde(default)]
    chart: HelmChart,
    #[serde(default)]
    info: Value,
}

#[derive(Default, Deserialize)]
struct HelmChart {
    #[serde(default)]
    metadata: Value,
}

impl HelmRelease {
    pub(super) fn chart_version(&self) -> Option<ChartVersion> {
        ChartVersion::deserialize(&self.chart.metadata).ok()
    }
}

/// What one run of a chart gave.
#[derive(Default)]
pub(super) struct Printed {
    pub(super) manifests: Vec<u8>,
    /// Empty without a cluster.
    pub(super) notes: String,
}

#[derive(Deserialize)]
struct HelmHook {
    path: String,
    manifest: String,
    #[serde(default)]
    events: Vec<String>,
}

#[derive(Default)]
pub(super) struct Helm {
    /// `None` for a build that does not tell.
    version: OnceLock<Option<Version>>,
    /// Runs of a chart start side by side, and one of them asking is enough.
    asking: Mutex<()>,
}

impl Helm {
    /// Changes when the `helm` on PATH does, and costs less than asking for its version.
    pub(super) fn identity() -> Option<String> {
        let path = env::split_paths(&env::var_os("PATH")?).map(|it| it.join("helm")).find(|it| it.is_file())?;
        let metadata = path.metadata().ok()?;
        Some(format!("{:?} {} {:?}", path.canonicalize().ok()?, metadata.len(), metadata.modified().ok()?))
    }

    fn version(&self, call: Call) -> Result<Option<Version>, Diagnostic> {
        let _asking = self.asking.lock().unwrap_or_else(PoisonError::into_inner);
        let version = match self.version.get() {
            Some(known) => *known,
            None => {
                let printed = run(command("version").arg("--short"), b"", call)?;
                *self.version.get_or_init(|| parse_version(&String::from_utf8_lossy(&printed)))
            }
        };
        match version {
            Some((major, minor)) if (major, minor) < OLDEST => {
                let message = format!("the chart `{}` cannot be rendered by Helm {major}.{minor}", call.shown);
                Err(Diagnostic::new(message).help(format!("install Helm {}.{} or later", OLDEST.0, OLDEST.1)))
            }
            _ => Ok(version),
        }
    }

    /// Renders without a cluster, `crds/` included. The revision is always 1.
    pub(super) fn template(&self, call: Call, capabilities: Option<&Capabilities>) -> Result<Printed, Diagnostic> {
        self.version(call)?;
        let mut command = command("template");
        command.args(["--include-crds", "--skip-tests"]).args((!call.install).then_some("--is-upgrade"));
        if let Some(capabilities) = capabilities {
            command.arg(format!("--kube-version={}", capabilities.version));
            let apis = capabilities.api_versions();
            command.args(apis.chunks(APIS_PER_ARGUMENT).map(|apis| format!("--api-versions={}", apis.join(","))));
        }
        Ok(Printed { manifests: run_chart(command, call)?, notes: String::new() })
    }

    /// Renders as an install or an upgrade on the cluster that `offer` describes, without `crds/`.
    ///
    /// With its memory driver, Helm takes earlier releases from a file, and neither checks objects against the cluster
    /// nor writes any. It still asks the cluster for `.Capabilities` and for `lookup`.
    pub(super) fn rehearse(&self, call: Call, offer: &Offer) -> Result<Printed, Diagnostic> {
        let is_recent = |version: Option<Version>| version.is_none_or(|it| it >= FIRST_WITH_SERVER_DRY_RUN);
        // Asking for the version costs half as much as a run. An older Helm refuses the flag, so only a failure asks.
        if self.version.get().is_none_or(|known| is_recent(*known)) {
            let outcome = Self::install_or_upgrade(call, offer, Some("--dry-run=server"));
            if outcome.is_ok() || is_recent(self.version(call)?) {
                return outcome;
            }
        }
        self.version(call)?;
        // In the dry run of an older Helm, `lookup` finds nothing.
        Self::install_or_upgrade(call, offer, None)
    }

    fn install_or_upgrade(call: Call, offer: &Offer, dry_run: Option<&str>) -> Result<Printed, Diagnostic> {
        let mut command = command(if call.install { "install" } else { "upgrade" });
        command.args(["--output=json", "--no-hooks", "--skip-crds"]).args(dry_run);
        let previous = json!({
            "name": call.release,
            "namespace": call.namespace,
            "version": call.revision.saturating_sub(1),
            "info": {"status": "deployed"},
            "chart": {"metadata": {"name": "previous", "version": "0.0.0"}},
        });
        let history = Value::from_iter((!call.install).then_some(previous));
        let unprepared =
            |error: io::Error| Diagnostic::new(format!("cannot prepare to render `{}`: {error}", call.shown));
        let folder = TempDir::new().map_err(unprepared)?;
        let printed = with_proxy(offer, |kubeconfig| {
            let (kubeconfig_file, history_file) = (folder.path().join("kubeconfig"), folder.path().join("history"));
            replace_file(&kubeconfig_file, kubeconfig.to_string().as_bytes(), Readers::Owner).map_err(unprepared)?;
            fs::write(&history_file, history.to_string()).map_err(unprepared)?;
            command.env("KUBECONFIG", kubeconfig_file).env("KUBECACHEDIR", "/dev/null");
            command.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", history_file);
            run_chart(command, call)
        });
        let release: HelmRelease = serde_json::from_slice(&printed.map_err(unprepared)??).map_err(|error| {
            Diagnostic::new(format!("`helm` printed no release for `{}`: see its line {}", call.shown, error.line()))
        })?;
        let hooks = release.hooks.iter().filter(|hook| hook.events.iter().all(|event| event != "test"));
        let hooks = hooks.map(|hook| format!("---\n# Source: {}\n{}\n", hook.path, hook.manifest));
        let manifests = [release.manifest].into_iter().chain(hooks).collect::<String>().into_bytes();
        Ok(Printed { manifests, notes: release.info.text("notes").into() })
    }
}

/// A helm that knows no cluster, and does not log the values.
fn command(verb: &str) -> Command {
    let mut command = Command::new("helm");
    let is_unwanted =
        |name: &str| ["HELM_KUBE", "HELM_DRIVER", "HELM_DEBUG", "HELM_QPS"].iter().any(|it| name.starts_with(it));
    for (name, _) in env::vars_os().filter(|(name, _)| is_unwanted(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    // Discovery takes a request for each API version, which Helm would otherwise space out.
    command.arg(verb).env("KUBECONFIG", "/dev/null").env("HELM_BURST_LIMIT", "100000");
    command
}

fn run_chart(mut command: Command, call: Call) -> Result<Vec<u8>, Diagnostic> {
    command.arg("--values=-").arg(format!("--namespace={}", call.namespace)).args(["--", call.release]).arg(call.path);
    let values = if call.values.is_null() { "{}".into() } else { to_yaml(call.values) };
    run(&mut command, values.as_bytes(), call)
}

fn run(command: &mut Command, input: &[u8], call: Call) -> Result<Vec<u8>, Diagnostic> {
    program::output(command, input).map_err(|failure| {
        let mut error = failure.explain("helm", &format!("render the chart `{}`", call.shown));
        // Nothing was installed or upgraded.
        error.message = error.message.replace("INSTALLATION FAILED: ", "").replace("UPGRADE FAILED: ", "");
        error
    })
}

/// From `v3.19.0+g5a0d4fe`, `v3.14+unreleased` or `Client: v2.17.0`.
fn parse_version(printed: &str) -> Option<Version> {
    let mut numbers = printed.split_once('v')?.1.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// The objects in Helm's output, each with the template that it comes from as its origin.
pub(crate) fn objects_of(chart: &str, namespace: &str, output: &[u8], diagnostics: &mut Diagnostics) -> Vec<Object> {
    let lines: Vec<&[u8]> = output.split_inclusive(|&byte| byte == b'\n').collect();
    let is_marker = |line: &[u8]| line.trim_ascii_end() == b"---";
    // Every manifest follows a marker. What comes before the first is helm's own talk.
    let lines = &lines[lines.iter().position(|line| is_marker(line)).unwrap_or(lines.len())..];
    let templates: Vec<_> = (lines.windows(2).zip(1..))
        .filter(|(pair, _)| is_marker(pair[0]))
        .filter_map(|(pair, line)| Some((line, pair[1].strip_prefix(b"# Source: ")?.trim_ascii())))
        .collect();
    let locate = |line: usize| match templates[..templates.partition_point(|(start, _)| *start <= line)].last() {
        Some((_, template)) => Origin::new(String::from_utf8_lossy(template), 0),
        None => Origin::new(chart, 0),
    };
    let objects = read_unencrypted_with(lenient::read, &lines.concat(), &locate, diagnostics);
    lenient::without_repeats(objects, namespace, diagnostics)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_traced_to_their_templates_past_other_output() {
        let output = "Pulled: example.test/app:1\nDigest: sha256:00\n\
             ---\n# Source: app/crds/both.yaml\n{apiVersion: v1, kind: Pod, metadata: {name: a}}\n\
             ---\n{apiVersion: v1, kind: Pod, metadata: {name: b}}\n\
             ---\n# Source: app/templates/secret.yaml\n{apiVersion: v1, kind: Secret, metadata: {name: c}}\n";
        let mut diagnostics = Diagnostics::default();
        assert_eq!(
            format!("{:?}", objects_of("app", "ns", output.as_bytes(), &mut diagnostics)),
            "[Pod a (app/crds/both.yaml), Pod b (app/crds/both.yaml), Secret c (app/templates/secret.yaml)]"
        );
        assert_eq!(diagnostics, Diagnostics::default());
    }

    #[test]
    fn the_version_is_read_from_each_style_of_build() {
        let printed = ["v3.19.0+g5a0d4fe", "v3.9+unreleased+g7f24dda", "Client: v2.17.0+ga690bad", "(devel)"];
        assert_eq!(printed.map(parse_version), [Some((3, 19)), Some((3, 9)), Some((2, 17)), None]);
    }
}
