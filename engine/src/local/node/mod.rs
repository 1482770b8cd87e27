//! The stand-in node. It runs no container: it binds pods, and reports what would have become of them.

mod logs;
mod pod;

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::stream::{self, FuturesUnordered, StreamExt};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::cluster::{Address, Cluster, Failure, Mode, Query, Resource, WatchEvent};
use crate::fields::digest;
use crate::kinds;
use crate::manifest::Json;
pub(super) use logs::LogServer;
use pod::{PodAction, WarningEvent};

const NAME: &str = "keelson-local";
/// The field manager, as on a real cluster.
const MANAGER: &str = "kubelet";
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn register(cluster: &Cluster, logs: &LogServer, kubernetes: &str) -> Result<(), Failure> {
    let nodes = Resource::of(kinds::NODES);
    let address = nodes.named("", NAME);
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let labels = json!({"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": arch});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NAME, "labels": labels}});
    cluster.apply(address, MANAGER, &node, Mode::Write).await?;

    let room = json!({"cpu": "1000", "memory": "1Ti", "pods": "100000"});
    let version = format!("v{kubernetes}");
    let status = json!({"status": {
        "capacity": room,
        "allocatable": room,
        "addresses": [{"type": "InternalIP", "address": logs.address.ip()}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": logs.address.port()}},
        "nodeInfo": {"operatingSystem": "linux", "architecture": arch, "kubeletVersion": version},
        "conditions": [{"type": "Ready", "status": "True", "reason": "StandIn", "lastTransitionTime": now()}],
    }});
    cluster.merge_patch(Address { subresource: "status", ..address }, MANAGER, &status, Mode::Write).await.map(drop)
}

/// Watches all pods and simulates each independently, for as long as the future is polled.
pub(super) async fn run(cluster: &Cluster) -> Infallible {
    let pods = Resource::of(kinds::PODS);
    // A stream keeps its place when `select!` turns to the other branch.
    let events = stream::unfold(cluster.watch(&pods, Query::default()), |mut watch| async {
        loop {
            match watch.next().await {
                Ok(event) => return Some((event, watch)),
                Err(_) => sleep(RETRY_PAUSE).await,
            }
        }
    });
    let mut events = std::pin::pin!(events);
    let mut work = FuturesUnordered::new();
    // By uid, the pods being worked on, each with the newer form that has arrived since.
    let mut busy: HashMap<String, Option<Value>> = HashMap::new();
    loop {
        let due = tokio::select! {
            Some(event) = events.next() => match event {
                WatchEvent::Listed(pods) => pods,
                WatchEvent::Changed(pod) => vec![pod],
                WatchEvent::Deleted(_) => Vec::new(),
            },
            Some((uid, retry)) = work.next() => Vec::from_iter(busy.remove(&uid).flatten().or(retry)),
        };
        for pod in due {
            if let Some(newer) = busy.get_mut(pod.uid()) {
                *newer = Some(pod);
            } else if let Some(action) = pod::next_action(&pod, &now()) {
                busy.insert(pod.uid().to_owned(), None);
                work.push(attempt(cluster, &pods, pod, action));
            }
        }
    }
}

/// Returns the pod's uid, and the pod too if it must be tried again.
async fn attempt(cluster: &Cluster, pods: &Resource, pod: Value, action: PodAction) -> (String, Option<Value>) {
    let uid = pod.uid().to_owned();
    match take(cluster, pods, &pod, action).await {
        // A pod that has changed or gone comes through the watch again.
        Err(failure) if !matches!(failure.code(), Some(404 | 409)) => {
            sleep(RETRY_PAUSE).await;
            (uid, Some(pod))
        }
        _ => (uid, None),
    }
}

async fn take(cluster: &Cluster, pods: &Resource, pod: &Value, action: PodAction) -> Result<(), Failure> {
    let (namespace, name) = (pod.text("metadata.namespace"), pod.text("metadata.name"));
    let address = pods.named(namespace, name);
    match action {
        PodAction::Bind => {
            let binding = json!({"metadata": {"name": name, "uid": pod.uid()}, "target": {"name": NAME}});
            cluster.create(&Resource::of(kinds::BINDINGS), namespace, MANAGER, &binding, Mode::Write).await?;
        }
        PodAction::Report { status, warning } => {
            // The Event goes first, so whoever sees the status can find it. As with a kubelet, losing an Event is no
            // failure.
            if let Some(warning) = warning {
                let events = Resource::of(kinds::EVENTS);
                let _ = cluster.create(&events, namespace, MANAGER, &event(pod, warning), Mode::Write).await;
            }
            let patch = json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status});
            cluster.merge_patch(Address { subresource: "status", ..address }, MANAGER, &patch, Mode::Write).await?;
        }
        PodAction::FinishDeletion => drop(cluster.delete(address, pod.uid(), json!({"gracePeriodSeconds": 0})).await?),
    }
    Ok(())
}

fn event(pod: &Value, WarningEvent { reason, message }: WarningEvent) -> Value {
    let (namespace, name) = (pod.text("metadata.namespace"), pod.text("metadata.name"));
    json!({
        // Named for the pod's spec, so that a report which is tried again adds no second Event.
        "metadata": {"name": format!("{}.{}", pod.uid(), &digest(&pod["spec"])[..16])},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": pod.uid()},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": MANAGER, "host": NAME},
        "count": 1,
        "firstTimestamp": now(),
        "lastTimestamp": now(),
    })
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
