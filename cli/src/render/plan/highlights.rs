//! What is shown of an object that is created: its images, its powers, and what it grants or sees.

use keelson_engine::manifest::ObjectId;
use serde_json::Value;

use crate::render::{
    counted, grouped,
    outputs::inline,
    weight::{Weight, is_crd, is_rbac},
};

/// More ordinary rules of a role than this are counted, unless all are asked for.
const MOST_ORDINARY_RULES: usize = 3;
const SWEEPING_VERBS: [&str; 6] = ["*", "approve", "bind", "escalate", "impersonate", "sign"];
const READING_VERBS: [&str; 3] = ["get", "list", "watch"];
/// Any access to these gives credentials, or a way into a container or a node.
const SENSITIVE_RESOURCES: &str = "secrets serviceaccounts/token pods/exec pods/attach pods/portforward pods/proxy \
    pods/ephemeralcontainers nodes/proxy services/proxy certificatesigningrequests/approval";
/// Whoever writes these can run code as another, or change who may do what.
const POWERFUL_RESOURCES: &str = "pods deployments daemonsets statefulsets replicasets jobs cronjobs nodes \
    persistentvolumes roles rolebindings clusterroles clusterrolebindings networkpolicies \
    mutatingwebhookconfigurations validatingwebhookconfigurations";
const POWERFUL_ROLES: [&str; 3] = ["cluster-admin", "admin", "edit"];

#[derive(Default)]
pub(super) struct Highlights {
    pub(super) lines: Vec<(Weight, String)>,
    /// Whether some rules are only counted.
    pub(super) is_summed_up: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    All,
    Sensitive,
}

/// Whether an object of this kind can have any.
pub(super) fn may_have_highlights(id: &ObjectId) -> bool {
    !is_crd(id) && !matches!((&*id.group, &*id.kind), ("", "ConfigMap" | "Secret"))
}

pub(super) fn highlights(id: &ObjectId, manifest: &Value, rules: Rules) -> Highlights {
    let lines = match (&*id.group, &*id.kind) {
        (_, "Role" | "ClusterRole") if is_rbac(id) => return role(manifest, rules),
        _ if is_rbac(id) => vec![binding(id, manifest)],
        ("admissionregistration.k8s.io", kind) => admission(kind, manifest),
        ("networking.k8s.io", "NetworkPolicy") => network_policy(&manifest["spec"]),
        _ => {
            let mut found = Vec::new();
            search(manifest, &mut found);
            found.sort_by_key(|(weight, _)| *weight);
            found
        }
    };
    Highlights { lines, is_summed_up: false }
}

fn weighed(is_sensitive: bool, text: String) -> (Weight, String) {
    (if is_sensitive { Weight::Critical } else { Weight::Object }, text)
}

/// A list that is masked, or not known yet, is a string. It counts as one item.
fn items(list: &Value) -> &[Value] {
    match list {
        Value::Array(items) => items,
        Value::Null => &[],
        other => std::slice::from_ref(other),
    }
}

fn words(list: &Value) -> Vec<&str> {
    items(list).iter().filter_map(Value::as_str).collect()
}

fn word<'a>(item: &'a Value, key: &str) -> &'a str {
    item[key].as_str().or(item.as_str()).unwrap_or_default()
}

fn is_among(resources: &[&str], listed: &str) -> bool {
    resources.iter().any(|it| it.contains('*') || listed.split(' ').any(|known| known == *it))
}

fn role(manifest: &Value, rules: Rules) -> Highlights {
    let labels = manifest["metadata"]["labels"].as_object().into_iter().flatten();
    let into = Vec::from_iter(labels.filter_map(|(key, _)| Some(key.split_once("/aggregate-to-")?.1)));
    let mut lines =
        Vec::from_iter((!into.is_empty()).then(|| weighed(true, format!("aggregates to {}", into.join(", ")))));
    let selectors = items(&manifest["aggregationRule"]["clusterRoleSelectors"]).iter();
    lines.extend(selectors.map(|it| weighed(true, format!("has the rules of each role that matches {}", inline(it)))));
    let (sensitive, ordinary): (Vec<_>, Vec<_>) =
        items(&manifest["rules"]).iter().map(rule).partition(|(weight, _)| *weight == Weight::Critical);
    let noun = if sensitive.is_empty() { "ordinary rule" } else { "other rule" };
    let is_summed_up = rules == Rules::Sensitive && ordinary.len() > MOST_ORDINARY_RULES;
    lines.extend(sensitive);
    match is_summed_up {
        true => lines.push(weighed(false, format!("has {}", counted(ordinary.len(), noun)))),
        false => lines.extend(ordinary.into_iter().map(|(_, text)| (Weight::Field, text))),
    }
    Highlights { lines, is_summed_up }
}

fn rule(rule: &Value) -> (Weight, String) {
    if !rule.is_object() {
        return weighed(true, format!("allows {}", inline(rule)));
    }
    let (verbs, resources) =
        (words(&rule["verbs"]), [words(&rule["resources"]), words(&rule["nonResourceURLs"])].concat());
    let is_sensitive = verbs.iter().any(|verb| SWEEPING_VERBS.contains(verb))
        || is_among(&resources, SENSITIVE_RESOURCES)
        || (is_among(&resources, POWERFUL_RESOURCES) && verbs.iter().any(|verb| !READING_VERBS.contains(verb)));
    let mut text = format!("allows {} on {}", verbs.join(", "), resources.join(", "));
    let groups = words(&rule["apiGroups"]);
    if groups.iter().any(|group| !group.is_empty()) {
        let groups = Vec::from_iter(groups.into_iter().map(|group| if group.is_empty() { "core" } else { group }));
        text += &format!(" in {}", groups.join(", "));
    }
    if let names @ [_, ..] = &words(&rule["resourceNames"])[..] {
        text += &format!(" named {}", names.join(", "));
    }
    weighed(is_sensitive, text)
}

fn binding(id: &ObjectId, manifest: &Value) -> (Weight, String) {
    let (role, subjects) = (&manifest["roleRef"], items(&manifest["subjects"]));
    let named = subjects.iter().map(|it| match (word(it, "kind"), it["namespace"].as_str().unwrap_or(&id.namespace)) {
        ("ServiceAccount", namespace) => format!("ServiceAccount {namespace}/{}", word(it, "name")),
        (kind, _) if it.is_object() => format!("{kind} {}", word(it, "name")),
        _ => inline(it),
    });
    let named = if subjects.is_empty() { "nobody".into() } else { Vec::from_iter(named).join(", ") };
    let is_sensitive =
        POWERFUL_ROLES.contains(&word(role, "name")) || subjects.iter().any(|it| it["kind"] != "ServiceAccount");
    weighed(is_sensitive, format!("grants {} {} to {named}", word(role, "kind"), word(role, "name")))
}

/// Webhooks that have one target share a line.
fn admission(kind: &str, manifest: &Value) -> Vec<(Weight, String)> {
    let matched = |rules: &[&Value]| {
        let distinct = |key: &str| {
            let all = rules.iter().flat_map(|rule| words(&rule[key])).map(|word| (word, ()));
            Vec::from_iter(grouped(all).into_iter().map(|(word, _)| word))
        };
        let resources = distinct("resources");
        let is_sensitive = kind.starts_with("Mutating") || is_among(&resources, SENSITIVE_RESOURCES);
        let text = format!("{} of {}", distinct("operations").join(", "), resources.join(", "));
        (is_sensitive, if rules.is_empty() { "nothing".into() } else { text })
    };
    let webhooks = items(&manifest["webhooks"]).iter().map(|webhook| {
        let (client, service) = (&webhook["clientConfig"], &webhook["clientConfig"]["service"]);
        let in_cluster = || format!("Service {}/{}", word(service, "namespace"), word(service, "name"));
        let target = if service.is_null() { word(client, "url").into() } else { in_cluster() };
        ((target, service.is_null()), items(&webhook["rules"]))
    });
    let mut lines = Vec::new();
    for ((target, is_outside), rules) in grouped(webhooks) {
        let (is_sensitive, what) = matched(&Vec::from_iter(rules.into_iter().flatten()));
        lines.push(weighed(is_sensitive || is_outside, format!("sends {what} to {target}")));
    }
    if let rules @ [_, ..] = items(&manifest["spec"]["matchConstraints"]["resourceRules"]) {
        let (is_sensitive, what) = matched(&Vec::from_iter(rules));
        lines.push(weighed(is_sensitive, format!("applies to {what}")));
    }
    lines
        .extend(manifest["spec"]["policyName"].as_str().map(|name| weighed(false, format!("binds the policy {name}"))));
    lines
}

fn network_policy(spec: &Value) -> Vec<(Weight, String)> {
    let (pods, types) = (selected(&spec["podSelector"], "pods"), words(&spec["policyTypes"]));
    let mut lines = Vec::new();
    for (direction, ours, theirs) in [("ingress", "to", "from"), ("egress", "from", "to")] {
        let rules = items(&spec[direction]);
        let holds = match types.is_empty() {
            true => direction == "ingress" || !rules.is_empty(),
            false => types.iter().any(|it| it.eq_ignore_ascii_case(direction)),
        };
        if !holds {
            continue;
        }
        if rules.is_empty() {
            lines.push(weighed(false, format!("allows no {direction} {ours} {pods}")));
        }
        for rule in rules {
            let peers = Vec::from_iter(items(&rule[theirs]).iter().map(peer));
            let is_open =
                peers.is_empty() || peers.iter().any(|it| it.ends_with("/0") || it == "all pods in all namespaces");
            let peers = if peers.is_empty() { "anywhere".into() } else { peers.join(", ") };
            let ports = items(&rule["ports"]).iter().map(|it| match (&it["port"], &it["endPort"]) {
                (Value::Null, _) => "any".into(),
                (port, Value::Null) => inline(port),
                (first, last) => format!("{first}-{last}"),
            });
            let ports = Vec::from_iter(ports).join(", ");
            let ports = if ports.is_empty() { "any port".into() } else { format!("port {ports}") };
            lines.push(weighed(is_open, format!("allows {direction} {ours} {pods} {theirs} {peers} on {ports}")));
        }
    }
    lines
}

fn peer(peer: &Value) -> String {
    let pods = selected(&peer["podSelector"], "pods");
    match (peer["ipBlock"]["cidr"].as_str().or(peer.as_str()), &peer["namespaceSelector"]) {
        (Some(addresses), _) => addresses.into(),
        (None, Value::Null) => format!("{pods} in its namespace"),
        (None, namespaces) => format!("{pods} in {}", selected(namespaces, "namespaces")),
    }
}

fn selected(selector: &Value, noun: &str) -> String {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
    let others = items(&selector["matchExpressions"]).iter().chain(selector.is_string().then_some(selector));
    let terms = Vec::from_iter(labels.chain(others.map(inline)));
    if terms.is_empty() { format!("all {noun}") } else { format!("{noun} {}", terms.join(",")) }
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
    use insta::assert_snapshot;
    use serde_json::json;

    use super::*;

    const RBAC: &str = "rbac.authorization.k8s.io";

    /// A line that bears on security starts with `!`.
    fn shown(group: &str, kind: &str, manifest: &Value, rules: Rules) -> String {
        let lines = highlights(&ObjectId::new(group, kind, "shop", "a"), manifest, rules).lines.into_iter();
        lines.map(|(weight, text)| format!("{} {text}\n", if weight == Weight::Critical { '!' } else { '.' })).collect()
    }

    #[test]
    fn a_role_shows_its_sensitive_rules_and_counts_many_others() {
        let rule = |group, resource, verb| json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]});
        let mut rules = Vec::from_iter(["pods", "nodes", "services", "events"].map(|it| rule("", it, "get")));
        rules.extend([
            rule("", "secrets", "get"),
            rule("", "pods/exec", "create"),
            rule("apps", "daemonsets", "patch"),
        ]);
        rules.push(json!("(sensitive)"));
        let role =
            json!({"metadata": {"labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}, "rules": rules});
        assert_snapshot!(shown(RBAC, "ClusterRole", &role, Rules::Sensitive), @r"
        ! aggregates to view
        ! allows get on secrets
        ! allows create on pods/exec
        ! allows patch on daemonsets in apps
        ! allows (sensitive)
        . has 4 other rules
        ");
        assert!(shown(RBAC, "ClusterRole", &role, Rules::All).ends_with(". allows get on events\n"));
    }

    #[test]
    fn a_binding_shows_its_role_and_its_subjects() {
        for (role, kind, name, expected) in [
            ("view", "Group", "system:unauthenticated", "! grants ClusterRole view to Group system:unauthenticated\n"),
            ("admin", "ServiceAccount", "web", "! grants ClusterRole admin to ServiceAccount shop/web\n"),
            ("web", "ServiceAccount", "web", ". grants ClusterRole web to ServiceAccount shop/web\n"),
        ] {
            let binding =
                json!({"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [{"kind": kind, "name": name}]});
            assert_eq!(shown(RBAC, "RoleBinding", &binding, Rules::Sensitive), expected);
        }
    }

    #[test]
    fn webhooks_show_what_they_send_where() {
        let hook = |client: &Value, resource| json!({"clientConfig": client, "rules": [{"operations": ["CREATE"], "resources": [resource]}]});
        let (service, url) =
            (json!({"service": {"namespace": "a", "name": "b"}}), json!({"url": "https://example.com/"}));
        let hooks = json!({"webhooks": [hook(&service, "pods"), hook(&url, "secrets"), hook(&service, "jobs")]});
        assert_snapshot!(shown("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", &hooks, Rules::All), @r"
        . sends CREATE of pods, jobs to Service a/b
        ! sends CREATE of secrets to https://example.com/
        ");
    }

    #[test]
    fn a_network_policy_shows_what_it_lets_through() {
        let web = json!({"matchLabels": {"app": "web"}});
        let ingress = json!([{}, {"from": [{"podSelector": web}], "ports": [{"port": 80}]}]);
        let policy = json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress", "Egress"], "ingress": ingress}});
        assert_snapshot!(shown("networking.k8s.io", "NetworkPolicy", &policy, Rules::All), @r"
        ! allows ingress to all pods from anywhere on any port
        . allows ingress to all pods from pods app=web in its namespace on port 80
        . allows no egress from all pods
        ");
    }
}
