//! Sending a request: the limit on requests in flight, deadlines, retries and fresh credentials.

mod client;
mod connector;
mod retry;
mod stall;

use std::{
    error::Error,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use http::header;
use http_body_util::BodyExt;
use kube::client::{AuthError, Body};
use serde::Deserialize;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use super::{
    ConnectError, ConnectOptions, Failure, Fence, Refusal,
    config::server_of,
    proxy_rules::shown_proxy,
    request::{Persistence, Request},
    tls,
};
use crate::{host::is_loopback, test_mode::TestMode};
use client::{Current, Renewable};
pub(super) use retry::BACKOFF;
use retry::{Contact, FailedAttempt, History};
use stall::Unfinished;

/// A server that has never answered gets this long, so that a wrong address fails quickly.
const FIRST_CONTACT_DEADLINE: Duration = Duration::from_secs(8);
/// An API server lets one connection have 100 streams. The watches of many stacks would fill it, and stall all else.
const STREAMS_PER_CONNECTION: usize = 48;

#[derive(Clone)]
pub(super) struct Transport {
    shared: Arc<Connection>,
    in_flight: Arc<Semaphore>,
    fence: Option<Fence>,
}

struct Connection {
    client: Renewable,
    server: String,
    /// As it may be shown.
    proxy: Option<String>,
    compress: bool,
    request_timeout: Duration,
    history: History,
    /// How many long responses have been opened.
    streams: AtomicUsize,
}

pub(super) struct Response {
    pub(super) body: Vec<u8>,
    pub(super) warnings: Vec<String>,
}

impl Response {
    pub(super) fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Failure> {
        parse(&self.body)
    }
}

pub(super) fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Failure> {
    // serde's own message may quote the body, which may be a Secret.
    serde_json::from_slice(body).map_err(|error| {
        Failure::Malformed(match error.to_string().starts_with("recursion limit") {
            true => "an object in it is nested deeper than the 127 levels that keelson reads".into(),
            false => format!("it is not the JSON that was expected (column {})", error.column()),
        })
    })
}

impl Transport {
    pub(super) async fn new(config: kube::Config, options: &ConnectOptions) -> Result<Self, ConnectError> {
        let shared = Connection {
            server: server_of(&config),
            proxy: config.proxy_url.as_ref().map(shown_proxy),
            compress: !config.disable_compression
                && (!is_loopback(config.cluster_url.host()) || TestMode::Remote.is_on()),
            client: Renewable::new(config).await.map_err(ConnectError::Unusable)?,
            request_timeout: options.request_timeout,
            history: History::default(),
            streams: AtomicUsize::new(0),
        };
        let in_flight = Semaphore::new(options.parallelism.clamp(1, Semaphore::MAX_PERMITS));
        Ok(Self { shared: Arc::new(shared), in_flight: Arc::new(in_flight), fence: None })
    }

    pub(super) fn with_own_limit(&self) -> Self {
        Self { in_flight: Arc::new(Semaphore::new(2)), ..self.clone() }
    }

    pub(super) fn behind(&self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    pub(super) async fn send(&self, request: &Request) -> Result<Response, Failure> {
        self.retrying(request, |Current { client, .. }| async move {
            let (head, body) = self.open(&client, request, self.shared.compress).await?.into_parts();
            let warnings = head.headers.get_all(header::WARNING).iter().filter_map(warning_text).collect();
            Ok(Response { body: self.read(body).await?, warnings })
        })
        .await
    }

    /// Opens a response whose body goes on for long. It counts as in flight only until its head has arrived.
    pub(super) async fn stream(&self, request: &Request) -> Result<Body, Failure> {
        self.retrying(request, |Current { client, pool, .. }| async move {
            if (self.shared.streams.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(STREAMS_PER_CONNECTION) {
                pool.abandon();
            }
            Ok(self.open(&client, request, false).await?.into_body())
        })
        .await
    }

    async fn retrying<T, F>(&self, request: &Request, attempt: impl Fn(Current) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, FailedAttempt>>,
    {
        // The permit is held through the pauses, so a server that sheds load sees fewer requests, not just later ones.
        let _permit = self.in_flight.acquire().await;
        let (started, history) = (Instant::now(), &self.shared.history);
        let answers_before = history.answers();
        let mut renewed = false;
        let mut attempts = 0;
        loop {
            // Before the fence, since a login can outlast a lock.
            let current = self.shared.client.current().await.map_err(Failure::Credentials)?;
            let generation = current.generation;
            if let Some(fence) = self.fence.as_ref().filter(|_| request.method != http::Method::GET) {
                fence.pass().await;
            }
            let deadline = match history.contact() {
                Contact::Established => self.shared.request_timeout,
                Contact::Never | Contact::Lost => {
                    self.shared.request_timeout.min(TestMode::ShortFirstContact.scale(FIRST_CONTACT_DEADLINE))
                }
            };
            let watched = async {
                let unfinished = Unfinished::new(current.pool.clone(), history);
                let result = attempt(current).await;
                unfinished.finish();
                result
            };
            let failed = match timeout(deadline, watched).await {
                Ok(Ok(done)) => return Ok(done),
                Ok(Err(failed)) => failed,
                Err(_) => FailedAttempt::TimedOut(self.unreachable(format!("no answer within {deadline:?}"))),
            };
            if failed.may_be_expired_credentials() && !renewed && self.shared.client.is_renewable() {
                renewed = true;
                self.shared.client.renew(generation).await.map_err(Failure::Credentials)?;
                continue;
            }
            attempts += 1;
            if request.persistence == Persistence::Brief && failed.ends_brief_request(attempts) {
                return Err(failed.into_failure());
            }
            match failed.pause(attempts, started.elapsed(), history.contact()) {
                Some(pause) => sleep(pause).await,
                None if matches!(failed, FailedAttempt::Permanent(_)) => return Err(failed.into_failure()),
                None => {
                    history.gave_up(answers_before);
                    return Err(failed.into_failure());
                }
            }
        }
    }

    async fn open(
        &self,
        client: &kube::Client,
        request: &Request,
        gzip: bool,
    ) -> Result<http::Response<Body>, FailedAttempt> {
        let http = http::Request::builder()
            .method(&request.method)
            .uri(&request.uri)
            .header(header::USER_AGENT, concat!("keelson/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, request.accept)
            .header(header::ACCEPT_ENCODING, if gzip { "gzip" } else { "identity" })
            .header(header::CONTENT_TYPE, request.content_type)
            .body(Body::from(request.body.clone()))
            .map_err(|error| FailedAttempt::Permanent(self.unreachable(error.to_string())))?;
        let history = &self.shared.history;
        // Bodies are never logged, and an address holds nothing sensitive.
        let (method, uri, started) = (&request.method, &request.uri, Instant::now());
        tracing::trace!("{method} {uri}");
        let response = client.send(http).await.map_err(|error| {
            tracing::debug!("{method} {uri}: no answer after {:.1?}", started.elapsed());
            history.unanswered();
            self.broken(&error)
        })?;
        tracing::debug!("{method} {uri}: {} in {:.1?}", response.status().as_u16(), started.elapsed());
        history.answered();
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let refusal = Refusal::parse(head.status.as_u16(), &self.read(body).await?);
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let is_transient = refusal.is_transient() || (matches!(refusal.code, 401 | 403) && history.is_warming_up());
        let failure = Failure::Refused(Box::new(refusal));
        Err(match is_transient {
            true => FailedAttempt::Transient(failure, retry_after.map(Duration::from_secs)),
            false => FailedAttempt::Permanent(failure),
        })
    }

    async fn read(&self, body: Body) -> Result<Vec<u8>, FailedAttempt> {
        Ok(body.collect().await.map_err(|error| self.broken(&error))?.to_bytes().into())
    }

    fn broken(&self, error: &kube::Error) -> FailedAttempt {
        let of_credentials = match error {
            kube::Error::Auth(error) => Some(error),
            // A refresh fails inside the HTTP stack.
            kube::Error::Service(error) => error.downcast_ref::<AuthError>(),
            _ => None,
        };
        if let Some(error) = of_credentials {
            return FailedAttempt::Permanent(Failure::Credentials(client::describe(error)));
        }
        let mut cause: &(dyn Error + 'static) = error;
        // An io::Error skips its own payload when asked for its source.
        while let Some(deeper) = match cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(payload) => Some(payload as &(dyn Error + 'static)),
            None => cause.source(),
        } {
            cause = deeper;
        }
        match cause.downcast_ref::<rustls::Error>() {
            Some(error @ (rustls::Error::InvalidCertificate(_) | rustls::Error::AlertReceived(_))) => {
                FailedAttempt::Permanent(self.unreachable(format!("TLS: {}", tls::explain(error))))
            }
            _ => FailedAttempt::Transient(self.unreachable(cause.to_string()), None),
        }
    }

    fn unreachable(&self, mut cause: String) -> Failure {
        cause.extend(self.shared.proxy.iter().map(|proxy| format!(" (through the proxy {proxy})")));
        Failure::Unreachable { server: self.shared.server.clone(), cause }
    }
}

/// A header reads `299 - "text"`.
fn warning_text(header: &http::HeaderValue) -> Option<String> {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.get(header.find('"')? + 1..header.rfind('"')?)?;
    Some(quoted.replace("\\\"", "\"").replace("\\\\", "\\"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_is_too_deep_to_read_says_so() {
        let read = |levels| parse::<serde_json::Value>(("[".repeat(levels) + &"]".repeat(levels)).as_bytes());
        assert!(read(127).is_ok());
        assert!(read(128).unwrap_err().to_string().contains("nested deeper than the 127 levels"));
    }
}
