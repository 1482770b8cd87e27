//! Which fields name other objects.

use serde_json::Value;

use super::{Reason, index::GroupKind};
use crate::manifest::{Json, Object, kinds};

pub(super) const ACCOUNT: GroupKind = ("", "ServiceAccount");
pub(super) const CLAIM: GroupKind = ("", "PersistentVolumeClaim");
pub(super) const SECRET: GroupKind = ("", "Secret");
const CONFIG_MAP: GroupKind = ("", "ConfigMap");
const SERVICE: GroupKind = ("", "Service");
const VOLUME: GroupKind = ("", "PersistentVolume");
const INGRESS: GroupKind = ("networking.k8s.io", "Ingress");
const STATEFUL_SET: GroupKind = ("apps", "StatefulSet");
const INGRESS_CLASS: GroupKind = ("networking.k8s.io", "IngressClass");
const PRIORITY_CLASS: GroupKind = ("scheduling.k8s.io", "PriorityClass");
const STORAGE_CLASS: GroupKind = ("storage.k8s.io", "StorageClass");

/// A dotted path, which passes through lists, and the kind that it names.
type Field = (&'static str, GroupKind<'static>);

const IN_CONTAINERS: &[Field] = &[
    ("env.valueFrom.configMapKeyRef.name", CONFIG_MAP),
    ("env.valueFrom.secretKeyRef.name", SECRET),
    ("envFrom.configMapRef.name", CONFIG_MAP),
    ("envFrom.secretRef.name", SECRET),
];

const IN_POD_SPECS: &[Field] = &[
    ("imagePullSecrets.name", SECRET),
    ("priorityClassName", PRIORITY_CLASS),
    ("runtimeClassName", ("node.k8s.io", "RuntimeClass")),
    ("resourceClaims.resourceClaimName", ("resource.k8s.io", "ResourceClaim")),
    ("resourceClaims.resourceClaimTemplateName", ("resource.k8s.io", "ResourceClaimTemplate")),
    ("volumes.configMap.name", CONFIG_MAP),
    ("volumes.secret.secretName", SECRET),
    ("volumes.projected.sources.configMap.name", CONFIG_MAP),
    ("volumes.projected.sources.secret.name", SECRET),
    ("volumes.persistentVolumeClaim.claimName", CLAIM),
    ("volumes.ephemeral.volumeClaimTemplate.spec.storageClassName", STORAGE_CLASS),
    ("volumes.csi.driver", ("storage.k8s.io", "CSIDriver")),
    ("volumes.csi.nodePublishSecretRef.name", SECRET),
];

const IN_KINDS: &[(GroupKind, Field)] = &[
    (ACCOUNT, ("imagePullSecrets.name", SECRET)),
    (CLAIM, ("spec.storageClassName", STORAGE_CLASS)),
    (CLAIM, ("spec.volumeAttributesClassName", ("storage.k8s.io", "VolumeAttributesClass"))),
    (CLAIM, ("spec.volumeName", VOLUME)),
    (VOLUME, ("spec.storageClassName", STORAGE_CLASS)),
    (STATEFUL_SET, ("spec.serviceName", SERVICE)),
    (STATEFUL_SET, ("spec.volumeClaimTemplates.spec.storageClassName", STORAGE_CLASS)),
    (INGRESS, ("spec.ingressClassName", INGRESS_CLASS)),
    (INGRESS, ("spec.tls.secretName", SECRET)),
    (INGRESS, ("spec.defaultBackend.service.name", SERVICE)),
    (INGRESS, ("spec.rules.http.paths.backend.service.name", SERVICE)),
    (
        ("flowcontrol.apiserver.k8s.io", "FlowSchema"),
        ("spec.priorityLevelConfiguration.name", ("flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration")),
    ),
];

/// Classes that admission fills in, and only if they exist by then: the user, its spec, the field there, the class.
const DEFAULTED: &[(GroupKind, &str, Field)] = &[
    (CLAIM, "spec", ("storageClassName", STORAGE_CLASS)),
    (STATEFUL_SET, "spec.volumeClaimTemplates.spec", ("storageClassName", STORAGE_CLASS)),
    (INGRESS, "spec", ("ingressClassName", INGRESS_CLASS)),
];

pub(super) struct Reference<'a> {
    pub(super) kind: GroupKind<'static>,
    pub(super) name: &'a str,
}

impl Reference<'_> {
    pub(super) fn reason(&self) -> Reason {
        match self.kind {
            ACCOUNT => Reason::Account,
            (_, kind) if kind.ends_with("Class") => Reason::Class,
            _ => Reason::Reference,
        }
    }
}

/// What `object` names in its own namespace or at cluster scope.
pub(super) fn of(object: &Object) -> Vec<Reference<'_>> {
    let Object { id, body, .. } = object;
    let mut found = Vec::new();
    for (_, field) in IN_KINDS.iter().filter(|(kind, _)| *kind == id.group_kind()) {
        collect(body, field, &mut found);
    }
    if let Some(spec) = kinds::pod_spec(id).map(|path| body.at(path)) {
        IN_POD_SPECS.iter().for_each(|field| collect(spec, field, &mut found));
        for container in spec.items("initContainers").iter().chain(spec.items("containers")) {
            IN_CONTAINERS.iter().for_each(|field| collect(container, field, &mut found));
        }
    }
    // The server deletes a token Secret whose account is missing.
    let token_of = body.annotation("kubernetes.io/service-account.name").filter(|_| id.is_secret());
    found.extend(account(object).or(token_of).map(|name| Reference { kind: ACCOUNT, name }));
    found
}

/// The service account that a workload runs as.
pub(super) fn account(object: &Object) -> Option<&str> {
    let spec = object.body.at(kinds::pod_spec(&object.id)?);
    [spec.text("serviceAccountName"), spec.text("serviceAccount"), "default"].into_iter().find(|name| !name.is_empty())
}

/// The kinds of class whose default `object` relies on.
pub(super) fn defaulted_classes(object: &Object) -> Vec<GroupKind<'static>> {
    let own = DEFAULTED.iter().filter(|(kind, ..)| *kind == object.id.group_kind()).map(|(_, at, field)| (*at, *field));
    let of_pods = kinds::pod_spec(&object.id).map(|at| (at, ("priorityClassName", PRIORITY_CLASS)));
    let mut classes = Vec::new();
    for (at, (field, class)) in own.chain(of_pods) {
        visit(&object.body, at, &mut |spec| classes.extend(spec[field].is_null().then_some(class)));
    }
    classes
}

pub(super) fn is_default_class(Object { id, body, .. }: &Object) -> bool {
    match id.group_kind() {
        STORAGE_CLASS => body.annotation("storageclass.kubernetes.io/is-default-class") == Some("true"),
        INGRESS_CLASS => body.annotation("ingressclass.kubernetes.io/is-default-class") == Some("true"),
        PRIORITY_CLASS => body["globalDefault"] == true,
        _ => false,
    }
}

fn collect<'a>(root: &'a Value, &(path, kind): &Field, found: &mut Vec<Reference<'a>>) {
    visit(root, path, &mut |name| found.extend(name.as_str().map(|name| Reference { kind, name })));
}

fn visit<'a>(value: &'a Value, path: &str, found: &mut impl FnMut(&'a Value)) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| visit(item, path, found)),
        _ if path.is_empty() => found(value),
        _ => {
            let (field, rest) = path.split_once('.').unwrap_or((path, ""));
            visit(&value[field], rest, found);
        }
    }
}

/// The ConfigMaps and Secrets that a workload names.
pub(crate) fn configuration_of(object: &Object) -> impl Iterator<Item = crate::manifest::ObjectId> {
    let used = of(object).into_iter().filter(|it| matches!(it.kind, ("", "ConfigMap" | "Secret")));
    used.map(|it| crate::manifest::ObjectId::new("", it.kind.1, &object.id.namespace, it.name))
}
