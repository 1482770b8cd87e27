//! From the entries that a context names to the settings of a connection.

use std::{collections::HashMap, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use kube::config::{AuthInfo, AuthProviderConfig, Config, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::Value;

use super::entry::{Entry, scalar};
use crate::{
    cluster::{proxy_rules::parse_proxy, tls::certificates},
    host::redacted,
    manifest::Json,
};

/// The extension of a cluster that is meant for exec plugins.
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub(in crate::cluster) fn settings(cluster: &Entry, user: Option<&Entry>) -> Result<Config, String> {
    let server = cluster.text("server")?.ok_or_else(|| cluster.fault("server", "is missing"))?;
    let (data, file) = (cluster.text("certificate-authority-data")?, cluster.path("certificate-authority")?);
    let authority = data_or_file("certificate-authority", data.as_deref(), file.as_deref())?;
    let is_insecure = cluster.flag("insecure-skip-tls-verify")?;

    // kubectl takes `host:port` for plain HTTP, and sends no credentials there. With TLS settings that is a mistake.
    let is_bare = !server.contains("://") && authority.is_none() && !is_insecure;
    let url = if is_bare { format!("http://{server}") } else { server.clone() };
    let not_a_url =
        |_| format!("the server `{}` must be a URL that starts with https:// or http://", redacted(&server));
    let mut config = Config::new(url.trim().parse::<Uri>().map_err(not_a_url)?);

    config.accept_invalid_certs = is_insecure;
    config.tls_server_name = cluster.text("tls-server-name")?;
    config.disable_compression = cluster.flag("disable-compression")?;
    config.root_cert = authority.as_ref().map(|pem| certificates(pem).iter().map(|der| der.to_vec()).collect());
    if config.root_cert.as_ref().is_some_and(Vec::is_empty) {
        return Err(cluster.fault("certificate-authority", "holds no certificate in PEM"));
    }
    let proxy = cluster.text("proxy-url")?;
    let not_a_proxy = || cluster.fault("proxy-url", "is not an http, https or socks5 URL");
    config.proxy_url = proxy.as_ref().map(|url| parse_proxy(url).ok_or_else(not_a_proxy)).transpose()?;

    if let Some(user) = user.filter(|_| !is_bare) {
        config.auth_info = auth_info(user)?;
    }
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        let mut extensions = cluster.at("extensions").as_array().into_iter().flatten();
        exec.cluster = Some(ExecAuthCluster {
            server: Some(server),
            insecure_skip_tls_verify: is_insecure.then_some(true),
            certificate_authority_data: authority,
            proxy_url: proxy,
            tls_server_name: config.tls_server_name.clone(),
            config: extensions.find(|it| it.text("name") == EXEC_EXTENSION).map(|it| it.at("extension").clone()),
        });
    }
    Ok(config)
}

/// What a kubeconfig gives as `FIELD-data`, or else in the file that `FIELD` names.
pub(in crate::cluster) fn data_or_file(
    field: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, String> {
    let data: String = data.unwrap_or_default().split_whitespace().collect();
    match file {
        _ if !data.is_empty() => {
            BASE64_STANDARD.decode(data).map(Some).map_err(|_| format!("`{field}-data` is not base64"))
        }
        Some(path) => fs::read(path).map(Some).map_err(|error| format!("cannot read the {field} {path}: {error}")),
        None => Ok(None),
    }
}

fn auth_info(user: &Entry) -> Result<AuthInfo, String> {
    let secret = |field| user.text(field).map(|text| text.map(Into::into));
    let texts =
        |value: &Value| if value.is_null() { Some(Vec::new()) } else { value.as_array()?.iter().map(scalar).collect() };
    let provider = |name| {
        let config = user.map("auth-provider.config", scalar)?.unwrap_or_default();
        Ok::<_, String>(AuthProviderConfig { name, config, other: Default::default() })
    };
    Ok(AuthInfo {
        username: user.text("username")?,
        password: secret("password")?,
        token: secret("token")?,
        token_file: user.path("tokenFile")?,
        client_certificate: user.path("client-certificate")?,
        client_certificate_data: user.text("client-certificate-data")?,
        client_key: user.path("client-key")?,
        client_key_data: secret("client-key-data")?,
        impersonate: user.text("as")?,
        impersonate_uid: user.text("as-uid")?,
        impersonate_groups: user.list("as-groups", scalar)?,
        impersonate_user_extra: user.map("as-user-extra", texts)?,
        auth_provider: user.text("auth-provider.name")?.map(provider).transpose()?,
        exec: (!user.at("exec").is_null()).then(|| exec(user)).transpose()?,
        ..AuthInfo::default()
    })
}

fn exec(user: &Entry) -> Result<ExecConfig, String> {
    let command = user.text("exec.command")?.ok_or_else(|| user.fault("exec.command", "is missing"))?;
    let variable = |it: &Value| -> Option<HashMap<_, _>> {
        ["name", "value"]
            .into_iter()
            .map(|key| Some((key.into(), scalar(it.as_object().map(|_| it.at(key))?)?)))
            .collect()
    };
    let interactive_mode = match user.text("exec.interactiveMode")?.as_deref() {
        None | Some("IfAvailable") => ExecInteractiveMode::IfAvailable,
        Some("Never") => ExecInteractiveMode::Never,
        Some("Always") => ExecInteractiveMode::Always,
        Some(_) => return Err(user.fault("exec.interactiveMode", "is none of Never, IfAvailable and Always")),
    };
    Ok(ExecConfig {
        api_version: user.text("exec.apiVersion")?,
        // A bare name is looked up in PATH.
        command: if command.contains('/') { user.path("exec.command")? } else { Some(command) },
        args: user.list("exec.args", scalar)?,
        env: user.list("exec.env", variable)?,
        install_hint: user.text("exec.installHint")?,
        interactive_mode: Some(interactive_mode),
        provide_cluster_info: user.flag("exec.provideClusterInfo")?,
        ..ExecConfig::default()
    })
}
