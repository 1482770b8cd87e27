//! The only code that speaks to an API server.

mod catalog;
mod config;
mod create;
mod credential;
mod difference;
mod discovery;
mod events;
mod failure;
mod fence;
mod kubeconfig;
mod list;
mod login;
mod open_api;
mod proxy;
mod proxy_rules;
mod request;
mod schema;
mod shared_lists;
mod snapshot;
mod tls;
mod transport;
mod unaggregated;
mod watch;

use std::sync::Arc;

use http::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use catalog::{Catalog, ContextEntry};
pub use config::{ConnectError, ConnectOptions};
pub use credential::Credential;
pub(crate) use discovery::{Discovery, Resource, Served};
pub(crate) use events::{Event, Events};
pub(crate) use failure::unless_refused;
pub use failure::{Cause, Failure, Refusal};
pub(crate) use fence::Fence;
pub use kube::Config;
pub(crate) use list::{Detail, Head, Listed, Listing, Query};
pub(crate) use proxy::{Offer, Reading, with_proxy};
use request::Request;
use transport::Transport;
pub(crate) use watch::WatchEvent;

use crate::manifest::{Json, ObjectId};

const MOST_PARALLELISM: usize = 1024;
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A connection to one cluster. Clones share it, and its limit on requests in flight.
#[derive(Clone)]
pub struct Cluster {
    transport: Transport,
    endpoint: Arc<config::Endpoint>,
    parallelism: usize,
    snapshot: Option<Arc<snapshot::Snapshot>>,
    shared_lists: Option<Arc<shared_lists::SharedLists>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Write,
    DryRun,
}

/// What the server answered to a write.
pub(crate) struct Reply {
    pub(crate) object: Value,
    pub(crate) warnings: Vec<String>,
}

/// One object's address at one API version.
#[derive(Clone, Copy)]
pub(crate) struct Address<'a> {
    pub(crate) resource: &'a Resource,
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    /// Such as `status`; empty for the object itself.
    pub(crate) subresource: &'a str,
}

impl Resource {
    pub(crate) fn named<'a>(&'a self, namespace: &'a str, name: &'a str) -> Address<'a> {
        Address { resource: self, namespace, name, subresource: "" }
    }

    pub(crate) fn at<'a>(&'a self, id: &'a ObjectId) -> Address<'a> {
        self.named(&id.namespace, &id.name)
    }
}

/// The name of the context in the local cluster's kubeconfig.
pub(crate) const LOCAL_CONTEXT: &str = "keelson-local";

impl Cluster {
    /// Reads the kubeconfig and prepares credentials. It sends nothing yet.
    pub async fn connect(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let (config, endpoint) = config::load(options)?;
        Self::new(config, endpoint, options).await
    }

    /// Like [`Self::connect`], but reads no kubeconfig. `options.context` only names the connection, and defaults to
    /// the server's URL. keelson's own retries and deadlines take the place of those in `config`.
    pub async fn from_config(config: Config, options: &ConnectOptions) -> Result<Self, ConnectError> {
        let (config, endpoint) = config::accept(config, options)?;
        Self::new(config, endpoint, options).await
    }

    async fn new(config: Config, endpoint: config::Endpoint, options: &ConnectOptions) -> Result<Self, ConnectError> {
        let transport = Transport::new(config, options).await?;
        Ok(Self {
            transport,
            endpoint: Arc::new(endpoint),
            parallelism: options.parallelism.clamp(1, MOST_PARALLELISM),
            snapshot: None,
            shared_lists: None,
        })
    }

    /// A new connection to the same server, with the credentials that the kubeconfig has by now. `None` if it did not
    /// come from a kubeconfig, or that no longer leads there.
    pub(crate) async fn reconnect(&self) -> Option<Self> {
        let options = self.endpoint.loaded_with.as_ref()?;
        let (config, endpoint) = config::load(options).ok().filter(|(_, new)| new.server == self.server())?;
        Self::new(config, endpoint, options).await.ok()
    }

    /// The kubeconfig context, `in-cluster`, or the name that [`Self::from_config`] gave the connection.
    pub fn context(&self) -> &str {
        &self.endpoint.context
    }

    pub fn server(&self) -> &str {
        &self.endpoint.server
    }

    /// The context's namespace.
    pub fn namespace(&self) -> &str {
        &self.endpoint.namespace
    }

    /// What tells this cluster from every other: the uid of its Namespace `kube-system`. `None` if the user may not read
    /// that.
    pub async fn uid(&self) -> Result<Option<String>, Failure> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.uid.clone());
        }
        match self.get(Resource::of(crate::kinds::NAMESPACES).named("", "kube-system")).await {
            Err(failure) if failure.is_forbidden() => Ok(None),
            namespace => Ok(namespace?.map(|namespace| namespace.uid().to_owned())),
        }
    }

    pub(crate) fn parallelism(&self) -> usize {
        self.parallelism
    }

    /// The same connection with its own limit on requests in flight, for those that must not queue behind a busy apply.
    pub(crate) fn priority_lane(&self) -> Self {
        Self { transport: self.transport.with_own_limit(), ..self.clone() }
    }

    /// The same connection, whose writes wait at `fence`.
    pub(crate) fn behind(&self, fence: Fence) -> Self {
        Self { transport: self.transport.behind(fence), ..self.clone() }
    }

    /// `None` only on proof that the object is absent.
    pub(crate) async fn get(&self, address: Address<'_>) -> Result<Option<Value>, Failure> {
        self.read(Request::to(Method::GET, address), address).await
    }

    /// Like [`Self::get`], but reads only the object's metadata.
    pub(crate) async fn get_head(&self, address: Address<'_>) -> Result<Option<Head>, Failure> {
        let request = Request::to(Method::GET, address).accept(METADATA_ONLY);
        Ok(self.read(request, address).await?.map(|item: list::Item| item.metadata))
    }

    async fn read<T: DeserializeOwned>(&self, request: Request, address: Address<'_>) -> Result<Option<T>, Failure> {
        match self.transport.send(&request).await {
            Ok(response) => response.json().map(Some),
            Err(failure) if failure.proves_absence_of(address.name) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// A forced server-side apply. Callers resolve conflicts first, and send the resourceVersion that they saw as a
    /// precondition.
    pub(crate) async fn apply(
        &self,
        address: Address<'_>,
        manager: &str,
        body: &Value,
        mode: Mode,
    ) -> Result<Reply, Failure> {
        let request = Request::to(Method::PATCH, address).param("force", "true").apply_body(body);
        self.write(request, manager, mode).await
    }

    /// A server-side apply that conflicts if it would change a field of another manager.
    pub(crate) async fn apply_unforced(
        &self,
        address: Address<'_>,
        manager: &str,
        body: &Value,
    ) -> Result<Reply, Failure> {
        self.write(Request::to(Method::PATCH, address).apply_body(body), manager, Mode::Write).await
    }

    pub(crate) async fn create(
        &self,
        resource: &Resource,
        namespace: &str,
        manager: &str,
        body: &Value,
        mode: Mode,
    ) -> Result<Reply, Failure> {
        let request = Request::new(Method::POST, resource.collection_path(namespace));
        self.write(request.param("fieldValidation", "Strict").body(request::JSON, body), manager, mode).await
    }

    /// Replaces the whole object, if it still has the resourceVersion in `body`.
    pub(crate) async fn update(
        &self,
        address: Address<'_>,
        manager: &str,
        body: &Value,
        mode: Mode,
    ) -> Result<Reply, Failure> {
        self.write(Request::to(Method::PUT, address).body(request::JSON, body), manager, mode).await
    }

    /// An RFC 7386 patch. A resourceVersion in it is a precondition.
    pub(crate) async fn merge_patch(
        &self,
        address: Address<'_>,
        manager: &str,
        patch: &Value,
        mode: Mode,
    ) -> Result<Reply, Failure> {
        self.write(Request::to(Method::PATCH, address).body("application/merge-patch+json", patch), manager, mode).await
    }

    /// Deletes the object with that uid and, in the background, what it owns. `options` adds to the DeleteOptions.
    /// Returns the object if it lingers, and `None` if it is gone.
    pub(crate) async fn delete(
        &self,
        address: Address<'_>,
        uid: &str,
        mut options: Value,
    ) -> Result<Option<Value>, Failure> {
        options["preconditions"]["uid"] = uid.into();
        options["propagationPolicy"] = "Background".into();
        match self.transport.send(&Request::to(Method::DELETE, address).body(request::JSON, &options)).await {
            Ok(response) => response.json().map(|reply: Value| reply.is_terminating().then_some(reply)),
            Err(failure) if failure.proves_absence_of(address.name) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// Whether the user may use `verb` there. An empty name asks about the whole collection.
    pub(crate) async fn may(&self, verb: &str, address: Address<'_>) -> Result<bool, Failure> {
        let Address { resource, namespace, name, .. } = address;
        // The server takes a request for a Namespace as one inside it, so a RoleBinding there can allow it.
        let namespace = if resource.group.is_empty() && resource.plural == "namespaces" { name } else { namespace };
        let review = json!({"spec": {"resourceAttributes": {
            "verb": verb, "group": resource.group, "resource": resource.plural, "namespace": namespace, "name": name,
        }}});
        let request = Request::new(Method::POST, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".into());
        let reply: Value = self.transport.send(&request.body(request::JSON, &review)).await?.json()?;
        Ok(reply.at("status.allowed") == true)
    }

    /// The `UserInfo` of the caller. `None` if the server does not tell.
    pub(crate) async fn user(&self) -> Result<Option<Value>, Failure> {
        for version in ["v1", "v1beta1"] {
            let request =
                Request::new(Method::POST, format!("/apis/authentication.k8s.io/{version}/selfsubjectreviews"));
            match self.transport.send(&request.body(request::JSON, &json!({}))).await {
                Err(Failure::Refused(_)) => {}
                reply => return Ok(Some(reply?.json::<Value>()?.at("status.userInfo").clone())),
            }
        }
        Ok(None)
    }

    /// Such as `v1.34.3`; empty if the server does not say.
    pub(crate) async fn version(&self) -> Result<String, Failure> {
        let version: Value = serde_json::from_slice(&self.read_path("/version").await?).unwrap_or_default();
        Ok(version.text("gitVersion").into())
    }

    /// What the `log` subresource of a pod returns for these query parameters.
    pub(crate) async fn log(&self, pod: Address<'_>, parameters: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
        let request = Request::to(Method::GET, Address { subresource: "log", ..pod });
        let request = parameters.iter().fold(request, |request, (name, value)| request.param(name, value));
        Ok(self.transport.send(&request).await?.body)
    }

    /// The body of a path that is no object, such as `/readyz`.
    pub(crate) async fn read_path(&self, path: &str) -> Result<Vec<u8>, Failure> {
        Ok(self.transport.send(&Request::new(Method::GET, path.into())).await?.body)
    }

    async fn write(&self, request: Request, manager: &str, mode: Mode) -> Result<Reply, Failure> {
        let request = match mode {
            Mode::Write => request,
            Mode::DryRun => request.param("dryRun", "All"),
        };
        let response = self.transport.send(&request.param("fieldManager", manager)).await?;
        Ok(Reply { object: response.json()?, warnings: response.warnings })
    }
}
