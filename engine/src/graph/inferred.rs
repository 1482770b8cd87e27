//! The links that follow from what objects say about each other.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    Link, Reason,
    index::Index,
    references::{self, ACCOUNT, CLAIM},
};
use crate::manifest::{Json, Object, kinds::scale_target};

const RBAC: &str = "rbac.authorization.k8s.io";

/// What an object cannot be created without: its Namespace and its CRD.
pub(super) fn structural(index: &Index) -> Vec<Link> {
    let mut links = Vec::new();
    for (node, Object { id, .. }) in index.all() {
        let namespace = index.find(("", "Namespace"), "", &id.namespace);
        links.extend(namespace.map(|namespace| Link::exists(node, namespace, Reason::Namespace)));
        links.extend(index.definition(id.group_kind()).map(|crd| Link::ready(node, crd, Reason::Definition)));
    }
    links
}

/// What an object names, and what grants or limits its pods.
pub(super) fn references(index: &Index) -> Vec<Link> {
    let mut links = Vec::new();
    let default_classes: Vec<_> = index.all().filter(|(_, object)| references::is_default_class(object)).collect();
    for (node, object) in index.all() {
        for reference in references::of(object) {
            let found = index.find(reference.kind, &object.id.namespace, reference.name);
            links.extend(found.map(|found| Link::exists(node, found, reference.reason())));
        }
        for kind in references::defaulted_classes(object) {
            let classes = default_classes.iter().filter(|(_, class)| class.id.group_kind() == kind);
            links.extend(classes.map(|(class, _)| Link::exists(node, *class, Reason::Class)));
        }
        let target = scale_target(&object.body).and_then(|it| index.find(it.group_kind(), &it.namespace, &it.name));
        links.extend(target.map(|target| Link::exists(node, target, Reason::ScaleTarget)));
    }
    bindings(index, &mut links);
    constraints(index, &mut links);
    links
}

/// The service accounts that a binding's subject covers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Accounts<'a> {
    One { namespace: &'a str, name: &'a str },
    InNamespace(&'a str),
    All,
}

impl<'a> Accounts<'a> {
    fn of(subject: &'a Value, home: &'a str) -> Option<Self> {
        match (subject.text("kind"), subject.text("namespace"), subject.text("name")) {
            ("ServiceAccount", "", name) => Some(Self::One { namespace: home, name }),
            ("ServiceAccount", namespace, name) => Some(Self::One { namespace, name }),
            ("User", _, user) => {
                let (namespace, name) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
                Some(Self::One { namespace, name })
            }
            ("Group", _, "system:serviceaccounts") => Some(Self::All),
            ("Group", _, group) => group.strip_prefix("system:serviceaccounts:").map(Self::InNamespace),
            _ => None,
        }
    }
}

fn bindings(index: &Index, links: &mut Vec<Link>) {
    let mut grants: HashMap<Accounts, Vec<usize>> = HashMap::new();
    let bindings = index.of_kind((RBAC, "RoleBinding")).chain(index.of_kind((RBAC, "ClusterRoleBinding")));
    for (binding, Object { id, body, .. }) in bindings {
        let role = index.find((RBAC, body.text("roleRef.kind")), &id.namespace, body.text("roleRef.name"));
        links.extend(role.map(|role| Link::exists(binding, role, Reason::Role)));
        for accounts in body.items("subjects").iter().filter_map(|subject| Accounts::of(subject, &id.namespace)) {
            grants.entry(accounts).or_default().push(binding);
            if let Accounts::One { namespace, name } = accounts {
                links.extend(index.find(ACCOUNT, namespace, name).map(|it| Link::exists(binding, it, Reason::Subject)));
            }
        }
    }
    for (workload, object) in index.all() {
        let Some(name) = references::account(object) else { continue };
        let namespace = object.id.namespace.as_str();
        for accounts in [Accounts::One { namespace, name }, Accounts::InNamespace(namespace), Accounts::All] {
            let bindings = grants.get(&accounts).into_iter().flatten();
            links.extend(bindings.map(|binding| Link::exists(workload, *binding, Reason::Binding)));
        }
    }
}

fn constraints(index: &Index, links: &mut Vec<Link>) {
    let mut limits: HashMap<&str, Vec<usize>> = HashMap::new();
    for (limit, object) in index.of_kind(("", "ResourceQuota")).chain(index.of_kind(("", "LimitRange"))) {
        limits.entry(&object.id.namespace).or_default().push(limit);
    }
    for (node, object) in index.all() {
        if references::account(object).is_some() || object.id.group_kind() == CLAIM {
            let limits = limits.get(object.id.namespace.as_str()).into_iter().flatten();
            links.extend(limits.map(|limit| Link::exists(node, *limit, Reason::Constraint)));
        }
    }
    for (policy, Object { id, body, .. }) in index.of_kind(("networking.k8s.io", "NetworkPolicy")) {
        let workloads = index.selected(&id.namespace, body.at("spec.podSelector"));
        links.extend(workloads.into_iter().map(|workload| Link::exists(workload, policy, Reason::Constraint)));
    }
}
