//! Running an exec plugin. No error quotes its arguments or its standard output, which may hold credentials.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
    sync::Mutex,
};

use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use super::{Login, bearer};
use crate::{
    cluster::{kubeconfig::documents, tls::Identity},
    manifest::Json,
};

const GO_ZERO_TIME: i64 = -62_135_596_800;

/// The plugins of a project's clusters take turns at the keyboard.
static TERMINAL: Mutex<()> = Mutex::new(());

pub(super) fn run(exec: &ExecConfig) -> Result<Login, String> {
    let program = exec.command.as_deref().unwrap_or_default();
    let login = output(program, exec).and_then(|output| parse(&output));
    login.map_err(|problem| format!("the credential plugin `{program}` {problem}").trim().into())
}

fn output(program: &str, exec: &ExecConfig) -> Result<Vec<u8>, String> {
    let never_asks = exec.interactive_mode == Some(ExecInteractiveMode::Never);
    let is_interactive = !never_asks && io::stdin().is_terminal();
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
        return Err("needs a terminal (`interactiveMode: Always`), and standard input is not one".into());
    }
    let mut request =
        json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if let Some(cluster) = exec.cluster.as_ref().filter(|_| exec.provide_cluster_info) {
        request["spec"]["cluster"] = json!(cluster);
    }
    let mut command = Command::new(program);
    command.args(exec.args.iter().flatten());
    command.envs(exec.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value"))));
    command.env("KUBERNETES_EXEC_INFO", request.to_string());
    for name in exec.drop_env.iter().flatten() {
        command.env_remove(name);
    }
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    // Even one that reads no input may show an address to log in at, and wait.
    command.stderr(if never_asks && !io::stderr().is_terminal() { Stdio::piped() } else { Stdio::inherit() });

    let _turn = is_interactive.then(|| TERMINAL.lock());
    let hint = exec.install_hint.as_deref().unwrap_or_default();
    let output = command.output().map_err(|cause| format!("cannot be started: {cause}\n{hint}"))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(format!("failed ({}) {}", output.status, String::from_utf8_lossy(&output.stderr))),
    }
}

fn parse(output: &[u8]) -> Result<Login, String> {
    let credential = documents(output).unwrap_or_default().into_iter().next().filter(|it| it.at("status").is_object());
    let credential: Value = credential.ok_or("did not print an ExecCredential")?;
    let field = |name| Some(credential.at("status").text(name)).filter(|text| !text.is_empty());
    let identity = match (field("clientCertificateData"), field("clientKeyData")) {
        (Some(certificate), Some(key)) => Some(Identity { certificate: certificate.into(), key: key.into() }),
        (None, None) if field("token").is_some() => None,
        (None, None) => return Err("printed neither a token nor a client certificate".into()),
        _ => return Err("printed only one of a client certificate and its key".into()),
    };
    let authorization = field("token").map(bearer).transpose().map_err(|_| "printed a token that cannot be sent")?;
    let expires = field("expirationTimestamp").map(str::parse::<jiff::Timestamp>).transpose();
    let expires = expires.map_err(|_| "printed an expirationTimestamp that is no time")?;
    // Go writes a time that was never set as the year 1.
    Ok(Login { authorization, identity, expires: expires.filter(|time| time.as_second() > GO_ZERO_TIME) })
}
