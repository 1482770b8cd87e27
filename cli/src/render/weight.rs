//! How much a reviewer needs each line. Where there is no room for all, the lightest are left out.

use keelson_engine::{manifest::ObjectId, plan::FieldChange};
use serde_json::Value;

use super::outputs::inline;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// It is shown if anything is, from here to the next heading.
    Heading,
    /// It is also said elsewhere, or is part of a whole object.
    Repeated,
    /// Labels, annotations, and what a CRD gains.
    Background,
    Field,
    /// An object's name, or a remark.
    Object,
    Image,
    /// A loss, an error, or what bears on security.
    Critical,
}

const IMAGE_FIELDS: [&str; 3] = ["image", "images", "imageName"];
const SECURITY_FIELDS: [&str; 19] = [
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "capabilities",
    "externalIPs",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPath",
    "hostPort",
    "hostUsers",
    "loadBalancerSourceRanges",
    "podSecurityContext",
    "privileged",
    "runAsUser",
    "secretName",
    "secretRef",
    "securityContext",
    "serviceAccountName",
    "shareProcessNamespace",
];
/// Labels and annotations that grant something, by how their keys start.
const SECURITY_KEYS: [&str; 3] =
    ["pod-security.kubernetes.io/", "rbac.authorization.k8s.io/", "container.apparmor.security."];
const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn is_crd(id: &ObjectId) -> bool {
    (&*id.group, &*id.kind) == ("apiextensions.k8s.io", "CustomResourceDefinition")
}

pub(super) fn is_rbac(id: &ObjectId) -> bool {
    id.group == RBAC
}

impl Weight {
    pub(super) fn of_change(id: &ObjectId, field: &FieldChange) -> Self {
        let names: Vec<_> = field.path.names().collect();
        let weight = Self::of_field(id, &names, [&field.before, &field.after]);
        match (field.forces_replacement, &field.manager) {
            (true, _) => Self::Critical,
            (_, Some(_)) => weight.max(Self::Object),
            _ => weight,
        }
    }

    /// `names` lead to the field.
    pub(super) fn of_field(id: &ObjectId, names: &[&str], values: [&Option<Value>; 2]) -> Self {
        let guards = is_rbac(id) || id.group == "admissionregistration.k8s.io" || id.kind.ends_with("NetworkPolicy");
        let usual = match names {
            _ if names.contains(&"metadata") => Self::Background,
            // A schema only speaks of such fields.
            _ if is_crd(id) => return Self::Field,
            _ if guards => Self::Critical,
            ["spec", "type"] if id.kind == "Service" => Self::Critical,
            _ => Self::Field,
        };
        let inside = values.into_iter().flatten().filter_map(Self::within);
        names.iter().copied().filter_map(Self::of_name).chain(inside).fold(usual, Self::max)
    }

    /// A line of a text, which may be YAML or JSON.
    pub(super) fn of_line(line: &str) -> Option<Self> {
        line.split(':').rev().skip(1).filter_map(|lead| Self::of_name(last_word(lead))).max()
    }

    fn of_name(name: &str) -> Option<Self> {
        let is_security = SECURITY_FIELDS.contains(&name) || SECURITY_KEYS.iter().any(|key| name.starts_with(key));
        is_security.then_some(Self::Critical).or(IMAGE_FIELDS.contains(&name).then_some(Self::Image))
    }

    fn within(value: &Value) -> Option<Self> {
        match value {
            Value::Array(items) => items.iter().filter_map(Self::within).max(),
            Value::Object(map) => map.iter().filter_map(|(key, it)| Self::of_name(key).max(Self::within(it))).max(),
            _ => None,
        }
    }
}

fn last_word(text: &str) -> &str {
    text.trim_end_matches('"').rsplit([' ', '"', '{', ',']).next().unwrap_or_default()
}

/// What is shown of an object that is created: its images, and what gives it power over a node or the cluster.
pub(super) fn highlights(id: &ObjectId, manifest: &Value) -> Vec<(Weight, String)> {
    let mut found = Vec::new();
    if is_rbac(id) {
        let rules = manifest["rules"].as_array().into_iter().flatten().filter(|rule| is_sweeping(rule));
        found.extend(rules.map(|rule| (Weight::Critical, format!("rule: {rule}"))));
        if manifest["roleRef"]["name"] == "cluster-admin" {
            found.push((Weight::Critical, format!("grants cluster-admin to {}", manifest["subjects"])));
        }
    } else {
        search(manifest, &mut found);
        found.sort_by_key(|(weight, _)| *weight);
    }
    found
}

/// Whether an object of this kind can have any.
pub(super) fn may_have_highlights(id: &ObjectId) -> bool {
    !is_crd(id) && !matches!((&*id.group, &*id.kind), ("", "ConfigMap" | "Secret"))
}

fn is_sweeping(rule: &Value) -> bool {
    let mut granted = ["verbs", "resources"].into_iter().filter_map(|key| rule[key].as_array()).flatten();
    granted.any(|it| matches!(it.as_str(), Some("*" | "bind" | "escalate" | "impersonate")))
}

fn search(value: &Value, found: &mut Vec<(Weight, String)>) {
    value.as_array().into_iter().flatten().for_each(|item| search(item, found));
    for (key, value) in value.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata") {
        let weight = match &**key {
            "image" | "imageName" => Some(Weight::Image),
            "privileged" | "allowPrivilegeEscalation" | "hostNetwork" | "hostPID" | "hostIPC" if value != false => {
                Some(Weight::Critical)
            }
            "hostPath" => Some(Weight::Critical),
            "runAsUser" if value == 0 => Some(Weight::Critical),
            "capabilities" if value["add"].as_array().is_some_and(|it| !it.is_empty()) => Some(Weight::Critical),
            _ => None,
        };
        match weight.filter(|_| !value.is_null()).map(|weight| (weight, format!("{key}: {}", inline(value)))) {
            Some(line) if found.contains(&line) => {}
            Some(line) => found.push(line),
            None => search(value, found),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_weighs_what_the_most_important_thing_in_it_does() {
        let (pod, role) = (ObjectId::new("", "Pod", "a", "b"), ObjectId::new(RBAC, "Role", "a", "b"));
        for (id, path, value, expected) in [
            (&pod, "metadata labels team", json!("a"), Weight::Background),
            (&pod, "metadata labels pod-security.kubernetes.io/enforce", json!("privileged"), Weight::Critical),
            (&pod, "spec containers env value", json!("image"), Weight::Field),
            (&pod, "spec containers image", json!("web:1"), Weight::Image),
            (&pod, "spec containers", json!({"name": "a", "image": "web:1"}), Weight::Image),
            (&pod, "spec volumes", json!([{"name": "a", "hostPath": {"path": "/"}}]), Weight::Critical),
            (&role, "rules verbs", json!(["get"]), Weight::Critical),
        ] {
            let names: Vec<_> = path.split(' ').collect();
            assert_eq!(Weight::of_field(id, &names, [&None, &Some(value)]), expected, "{path}");
        }
        let lines = ["  - image: a:1", r#"{"a":1,"privileged":true}"#, "name: image"].map(Weight::of_line);
        assert_eq!(lines, [Some(Weight::Image), Some(Weight::Critical), None]);
    }
}
