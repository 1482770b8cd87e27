//! The way to a server: TCP, a proxy's tunnel if there is one, and TLS.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use kube::Config;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

use crate::host::login_in;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// It has TLS of its own only to an `https` proxy.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
pub(super) type Connector = HttpsConnector<Route>;

pub(super) fn connector(config: &Config, tls: ClientConfig) -> Result<Connector, String> {
    let name = config.tls_server_name.as_ref().map(|name| {
        ServerName::try_from(name.clone()).map_err(|_| format!("tls-server-name `{name}` is not a host name"))
    });
    let name = name.transpose()?;
    let secure = || {
        let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        match &name {
            Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name.clone())),
            None => builder,
        }
    };
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Nagle's algorithm would hold up each HTTP/2 request for 40 ms.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let route = match &config.proxy_url {
        None => Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)),
        Some(proxy) if matches!(proxy.scheme_str(), Some("socks5" | "socks5h")) => {
            let mut socks = SocksV5::new(proxy.clone(), tcp);
            if let Some((user, password)) = login_in(proxy) {
                socks = socks.with_auth(user, password);
            }
            Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
        }
        Some(proxy) => {
            // As in kubectl, the cluster's TLS settings hold for the proxy too.
            let mut tunnel = Tunnel::new(proxy.clone(), secure().enable_http1().wrap_connector(tcp));
            if let Some((user, password)) = login_in(proxy) {
                let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
                tunnel = tunnel.with_auth(HeaderValue::try_from(basic).map_err(|error| error.to_string())?);
            }
            Route::new(tunnel.map_err(BoxError::from))
        }
    };
    Ok(secure().enable_http1().enable_http2().wrap_connector(route))
}
