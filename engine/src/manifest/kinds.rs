//! What keelson knows about single kinds without asking a cluster.

use serde_json::Value;

use super::{Json, ObjectId, split_api_version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Scope {
    Namespaced,
    Cluster,
}

/// Each built-in API group, with its cluster-scoped kinds.
const BUILT_IN_GROUPS: &[(&str, &[&str])] = &[
    ("", &["ComponentStatus", "Namespace", "Node", "PersistentVolume"]),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("apps", &[]),
    ("autoscaling", &[]),
    ("batch", &[]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("coordination.k8s.io", &[]),
    ("discovery.k8s.io", &[]),
    ("events.k8s.io", &[]),
    ("flowcontrol.apiserver.k8s.io", &["FlowSchema", "PriorityLevelConfiguration"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("policy", &["PodSecurityPolicy"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"]),
];

/// The scope of a built-in kind, and `None` for a custom one.
pub(crate) fn built_in_scope(id: &ObjectId) -> Option<Scope> {
    let (_, cluster_scoped) = BUILT_IN_GROUPS.iter().find(|(group, _)| *group == id.group)?;
    Some(if cluster_scoped.contains(&id.kind.as_str()) { Scope::Cluster } else { Scope::Namespaced })
}

pub(crate) fn is_custom(id: &ObjectId) -> bool {
    built_in_scope(id).is_none()
}

/// Where a built-in kind keeps its pod spec, as a dotted path.
pub(crate) fn pod_spec(id: &ObjectId) -> Option<&'static str> {
    match id.group_kind() {
        ("", "Pod") => Some("spec"),
        ("", "PodTemplate") => Some("template.spec"),
        ("", "ReplicationController")
        | ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | ("batch", "Job") => Some("spec.template.spec"),
        ("batch", "CronJob") => Some("spec.jobTemplate.spec.template.spec"),
        _ => None,
    }
}

/// The workload that an autoscaler of any make scales.
pub(crate) fn scale_target(autoscaler: &Value) -> Option<ObjectId> {
    let is_vertical = split_api_version(autoscaler.text("apiVersion")).0 == "autoscaling.k8s.io";
    let target = autoscaler.at(if is_vertical { "spec.targetRef" } else { "spec.scaleTargetRef" });
    let (name, kind) = (target["name"].as_str()?, target["kind"].as_str().unwrap_or("Deployment"));
    let group = match (target.text("apiVersion"), kind) {
        ("", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet") => "apps",
        (api_version, _) => split_api_version(api_version).0,
    };
    Some(ObjectId::new(group, kind, autoscaler.text("metadata.namespace"), name))
}

/// The fields that tell apart the items of the built-in list called `list`. Where a name has several entries, the
/// first whose leading field the items have applies.
pub(crate) fn list_keys(list: &str) -> &'static [&'static [&'static str]] {
    match list {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "secrets"
        | "webhooks"
        | "resourceClaims"
        | "schedulingGates"
        | "matchConditions"
        | "variables" => &[&["name"]],
        "ports" => &[&["containerPort", "protocol"], &["port", "protocol"]],
        "volumeMounts" => &[&["mountPath"]],
        "volumeDevices" => &[&["devicePath"]],
        "hostAliases" => &[&["ip"]],
        "topologySpreadConstraints" => &[&["topologyKey", "whenUnsatisfiable"]],
        "ownerReferences" => &[&["uid"]],
        _ => &[],
    }
}
