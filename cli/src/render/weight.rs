//! How much a reviewer needs each line. Where there is no room for all, the lightest are left out.

use keelson_engine::{manifest::ObjectId, plan::FieldChange};
use serde_json::Value;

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
/// How words start that suggest a security setting in a program's own configuration.
const SECURITY_STEMS: &str = "acl admin allow anonym auth cert cipher cors credential csrf deny encrypt insecure login \
    mtls oauth oidc passw permi privileg public rbac root secret secur ssl sudo tls token trust unsafe verif";
const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn is_crd(id: &ObjectId) -> bool {
    (&*id.group, &*id.kind) == ("apiextensions.k8s.io", "CustomResourceDefinition")
}

pub(super) fn is_rbac(id: &ObjectId) -> bool {
    id.group == RBAC
}

/// Whether the object is there to say who may do what.
pub(super) fn is_guard(id: &ObjectId) -> bool {
    is_rbac(id) || id.group == "admissionregistration.k8s.io" || id.kind.ends_with("NetworkPolicy")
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
        let usual = match names {
            _ if names.contains(&"metadata") => Self::Background,
            // A schema only speaks of such fields.
            _ if is_crd(id) => return Self::Field,
            _ if is_guard(id) => Self::Critical,
            ["spec", "type"] if id.kind == "Service" => Self::Critical,
            _ => Self::Field,
        };
        let inside = values.into_iter().flatten().filter_map(Self::within);
        names.iter().copied().filter_map(Self::of_name).chain(inside).fold(usual, Self::max)
    }

    /// A line of a text, which may be YAML or JSON.
    pub(super) fn of_line(line: &str) -> Option<Self> {
        let known = line.split(':').rev().skip(1).filter_map(|lead| Self::of_name(last_word(lead))).max();
        // A guess is shown, but must not crowd out what is certain.
        known.or_else(|| sounds_like_security(line).then_some(Self::Object))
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

fn sounds_like_security(line: &str) -> bool {
    let (bytes, stems) = (line.as_bytes(), || SECURITY_STEMS.split(' ').map(str::as_bytes));
    let starts_word = |at: &usize| match at.checked_sub(1).map(|before| bytes[before]) {
        Some(before) if before.is_ascii_alphabetic() => before.is_ascii_lowercase() && bytes[*at].is_ascii_uppercase(),
        _ => bytes[*at].is_ascii_alphabetic(),
    };
    let has_stem =
        |at: usize| stems().any(|stem| bytes[at..].get(..stem.len()).is_some_and(|it| it.eq_ignore_ascii_case(stem)));
    (0..bytes.len()).filter(starts_word).any(has_stem)
}

fn last_word(text: &str) -> &str {
    text.trim_end_matches('"').rsplit([' ', '"', '{', ',']).next().unwrap_or_default()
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
        for line in ["auth_enabled: false", "skipTLSVerify = true", "- --insecure", "é ssl_protocols SSLv3;"] {
            assert_eq!(Weight::of_line(line), Some(Weight::Object), "{line}");
        }
        assert_eq!(Weight::of_line("oracle: shallow"), None);
    }
}
