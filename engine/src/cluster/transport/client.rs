//! The HTTP stack under a connection, built anew when its credentials run out.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http::header::AUTHORIZATION;
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{AuthError, Body, ConfigExt},
    config::AuthInfo,
};
use tokio::{sync::RwLock, task::spawn_blocking};
use tower::{BoxError, ServiceBuilder, service_fn};
use tower_http::decompression::DecompressionLayer;

use super::connector::{Connector, connector};
use crate::cluster::{login::Login, tls};

/// A connection that is silent for this long is pinged, and is given up if it stays silent for as long again.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

type Http = legacy::Client<Connector, Body>;

/// The connections of a client. With HTTP/2 that is one, which all requests share.
#[derive(Clone, Default)]
pub(super) struct Connections(Arc<Mutex<Option<Http>>>);

impl Connections {
    fn http(&self) -> MutexGuard<'_, Option<Http>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Later requests open a new connection. Those under way keep theirs.
    pub(super) fn abandon(&self) {
        self.http().take();
    }
}

#[derive(Clone)]
pub(super) struct Current {
    pub(super) client: Client,
    pub(super) pool: Connections,
    /// How often new credentials have been asked for.
    pub(super) generation: u64,
    login: Arc<Login>,
    /// Why the last time failed.
    failure: Option<String>,
}

pub(super) struct Renewable {
    config: Arc<Config>,
    current: Arc<RwLock<Current>>,
}

impl Renewable {
    pub(super) async fn new(config: Config) -> Result<Self, String> {
        let built = spawn_blocking(move || {
            let current = build(&config, None)?;
            Ok(Self { config: Arc::new(config), current: Arc::new(RwLock::new(current)) })
        });
        built.await.map_err(|error| error.to_string())?
    }

    /// With new credentials, if the last ones have expired.
    pub(super) async fn current(&self) -> Result<Current, String> {
        let current = self.current.read().await.clone();
        if current.login.has_expired() { self.renew(current.generation).await } else { Ok(current) }
    }

    pub(super) fn is_renewable(&self) -> bool {
        let user = &self.config.auth_info;
        user.exec.is_some() || user.token_file.is_some() || user.auth_provider.is_some()
    }

    /// Fetches new credentials. If another request has tried since `generation`, its outcome holds.
    pub(super) async fn renew(&self, generation: u64) -> Result<Current, String> {
        let (mut current, config) = (self.current.clone().write_owned().await, self.config.clone());
        // The task keeps the lock and stores the result, so a login is not lost with a request that is given up.
        let renewed = spawn_blocking(move || {
            if current.generation == generation {
                match build(&config, Some(&current)) {
                    Ok(built) => *current = built,
                    Err(failure) => current.failure = Some(failure),
                }
                current.generation = generation + 1;
            }
            current.failure.clone().map_or_else(|| Ok(current.clone()), Err)
        });
        renewed.await.map_err(|error| error.to_string())?
    }
}

/// kube's own stack speaks HTTP/1.1, which costs a socket per request in flight. It blocks while a plugin runs.
fn build(config: &Config, previous: Option<&Current>) -> Result<Current, String> {
    let login = Login::obtain(&config.auth_info, previous.map(|it| &*it.login))?;
    // A connection stays with the client certificate that it was opened with.
    let pool = previous.filter(|it| it.login.identity == login.identity).map(|it| it.pool.clone()).unwrap_or_default();
    let connector = connector(config, tls::client(config, login.identity.as_ref())?)?;
    let connect = move || {
        legacy::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .http2_keep_alive_interval(KEEP_ALIVE)
            .http2_keep_alive_timeout(KEEP_ALIVE)
            .build(connector.clone())
    };
    let (connections, authorization) = (pool.clone(), login.authorization.clone());
    let http = service_fn(move |mut request: http::Request<Body>| {
        request.headers_mut().extend(authorization.clone().map(|value| (AUTHORIZATION, value)));
        connections.http().get_or_insert_with(&connect).request(request)
    });
    let mut provided = config.clone();
    let auth_provider = config.auth_info.auth_provider.clone().filter(|_| login.authorization.is_none());
    provided.auth_info = AuthInfo { auth_provider, ..AuthInfo::default() };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new())
        .option_layer(provided.auth_layer().map_err(explain)?)
        .layer(config.extra_headers_layer().map_err(explain)?)
        .map_err(BoxError::from)
        .service(http);
    let client = Client::new(service, &config.default_namespace);
    Ok(Current { client, pool, generation: 0, login: Arc::new(login), failure: None })
}

fn explain(error: kube::Error) -> String {
    match error {
        kube::Error::Auth(error) => describe(&error),
        other => other.to_string(),
    }
}

/// kube's own wording dumps what the command of an `auth-provider` has printed, which may hold credentials.
pub(super) fn describe(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { cmd, out } => {
            format!("the credential plugin `{cmd}` failed ({}) {}", out.status, String::from_utf8_lossy(&out.stderr))
                .trim()
                .into()
        }
        other => other.to_string(),
    }
}
