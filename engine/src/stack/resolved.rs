//! The desired state once each object's scope and namespace are known.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::{Value, json};

use super::{Definition, Desired, namesakes};
use crate::{
    fields::{Rules, STACK_LABEL, Subject, manager_of},
    graph::Graph,
    kinds::{self, KnownKind, Plurals, Scope},
    manifest::{
        Diagnostic, Diagnostics, FieldPath, Json, Object, ObjectId, ObjectIndex, Origin, PerObject, Policy, Role,
        split_api_version,
    },
};

pub(crate) struct Resolved {
    pub(crate) desired: Desired,
    policies: PerObject<Policy>,
    pub(crate) manager: String,
    indices: HashMap<ObjectId, ObjectIndex>,
    /// The CRD of each group and kind that has one here.
    definitions: HashMap<(String, String), ObjectIndex>,
    kinds: PerObject<Arc<KnownKind>>,
    /// Empty without a cluster.
    pub(crate) plurals: Plurals,
    /// The targets of the stack's own autoscalers.
    autoscaled: HashSet<ObjectIndex>,
    /// For the objects that name none.
    pub(crate) namespace: String,
}

impl Desired {
    /// `served` gives the scope of a kind that the cluster has. An empty `namespace` leaves objects without one.
    pub(crate) fn resolve(
        mut self,
        served: impl Fn(&ObjectId) -> Option<Scope>,
        namespace: &str,
        diagnostics: &mut Diagnostics,
    ) -> Resolved {
        diagnostics.warnings.append(&mut self.warnings);
        let objects =
            super::shared_crds::keep_one_of_each(std::mem::take(&mut self.objects), &self.components, diagnostics);
        let scopes: HashMap<_, _> = (objects.iter().filter(|object| object.id.is_crd()))
            .map(|crd| (defined_kind(&crd.body), kinds::defined_scope(&crd.body)))
            .collect();
        let namespace = self.namespace.clone().unwrap_or_else(|| namespace.into());
        let mut resolved = Resolved {
            manager: manager_of(&self.name),
            desired: self,
            policies: PerObject::new(),
            indices: HashMap::new(),
            definitions: HashMap::new(),
            kinds: PerObject::new(),
            plurals: Plurals::new(),
            autoscaled: HashSet::new(),
            namespace: namespace.clone(),
        };
        let mut placed = Vec::with_capacity(objects.len());
        resolved.desired.objects.reserve(objects.len());
        for mut object in objects {
            let id = &object.id;
            let defined = scopes.get(&(id.group.clone(), id.kind.clone())).copied();
            let defined = defined.or_else(|| resolved.desired.neighbours.definition(id).map(Definition::scope));
            // Where nothing says which scope a kind has, holding pods is a sign of a namespace.
            let likely = || (!kinds::pod_specs(id, &object.body).is_empty()).then_some(Scope::Namespaced);
            match defined.or_else(|| served(id)).or_else(|| kinds::built_in_scope(id)).or_else(likely) {
                Some(Scope::Cluster) => object.set_namespace(""),
                Some(Scope::Namespaced) if id.namespace.is_empty() => object.set_namespace(&namespace),
                _ => {}
            }
            let mut policy = Policy::of(&object, diagnostics);
            policy.ignore.extend_from_slice(&object.ignore);
            policy.ready = object.ready.clone().or(policy.ready);
            if !matches!(policy.role, Role::Omitted) {
                placed.push((object, policy));
            }
        }
        let placed = resolved.desired.set_delete_hooks_aside(placed);
        for (object, policy) in namesakes::merge(placed, &resolved.desired.releases, diagnostics) {
            resolved.add(object, policy, diagnostics);
        }
        resolved.share_custom_kinds();
        resolved.yield_to_autoscalers();
        resolved
    }
}

fn defined_kind(crd: &Value) -> (String, String) {
    let (group, kind) = kinds::defined_kind(crd);
    (group.into(), kind.into())
}

impl Resolved {
    fn add(&mut self, object: Object, policy: Policy, diagnostics: &mut Diagnostics) {
        if let Some(first) = self.object(&object.id) {
            let message = format!("{} is defined twice; it is also at {}", object.id, first.origin);
            return diagnostics.error(Diagnostic::at(&object.origin, message).help("keep one of the two"));
        }
        let index = self.policies.next_key();
        if object.id.is_crd() {
            self.definitions.insert(defined_kind(&object.body), index);
        }
        self.indices.insert(object.id.clone(), index);
        self.desired.objects.push(object);
        self.policies.push(policy);
        self.kinds.push(Arc::default());
    }

    fn share_custom_kinds(&mut self) {
        let mut known = HashMap::new();
        for (index, object) in self.indices().zip(&self.desired.objects).filter(|(_, it)| kinds::is_custom(&it.id)) {
            let first = || {
                let defined = |crd| KnownKind::defined_by(&self[crd].body, split_api_version(object.api_version()).1);
                Arc::new(self.definition(&object.id).map(defined).unwrap_or_default())
            };
            let kind = known.entry((object.api_version(), &object.id.kind)).or_insert_with(first);
            self.kinds[index] = kind.clone();
        }
    }

    fn yield_to_autoscalers(&mut self) {
        for autoscaler in self.desired.objects.iter().filter(|object| kinds::scales_replicas(&object.id)) {
            if let Some(&index) = kinds::scale_target(&autoscaler.body).and_then(|target| self.indices.get(&target)) {
                self.policies[index].ignore.push(self.kinds[index].replicas().clone());
                self.autoscaled.insert(index);
            }
        }
    }

    pub(crate) fn has_own_autoscaler(&self, index: ObjectIndex) -> bool {
        self.autoscaled.contains(&index)
    }

    /// The object as it has to be for a kind of that scope, if that is not the scope which was assumed.
    pub(crate) fn rescoped(&self, index: ObjectIndex, scope: Scope) -> Option<Object> {
        let is_cluster_scoped = scope == Scope::Cluster;
        (is_cluster_scoped != self[index].id.namespace.is_empty()).then(|| {
            let mut object = self[index].clone();
            object.set_namespace(if is_cluster_scoped { "" } else { &self.namespace });
            object
        })
    }

    pub(crate) fn add_implicit_namespace(&mut self, name: &str) {
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        self.add(Object::new(body, Origin::new(Origin::IMPLICIT, 0)), Policy::default(), &mut Diagnostics::default());
    }

    /// Gives each object the form in which it is sent.
    pub(crate) fn prepare_for_sending(&mut self) {
        let label = FieldPath::of(&["metadata", "labels", STACK_LABEL]);
        for object in &mut self.desired.objects {
            label.set(&mut object.body, self.desired.name.as_str().into());
            object.mirror_service_account();
            // The server ignores `status` in a built-in kind. Some custom resources keep their content there.
            if !kinds::is_custom(&object.id) {
                FieldPath::of(&["status"]).remove(&mut object.body);
            }
        }
    }

    /// What waits for what. A cycle in the declared order is an error.
    pub(crate) fn graph(&self, diagnostics: &mut Diagnostics) -> Graph {
        Graph::build(self.objects(), &self.policies.raw, &self.desired.components, &self.plurals, diagnostics)
    }

    pub(crate) fn objects(&self) -> &[Object] {
        &self.desired.objects
    }

    pub(crate) fn indices(&self) -> impl DoubleEndedIterator<Item = ObjectIndex> + Clone + use<> {
        (0..self.policies.len()).map(ObjectIndex::from)
    }

    pub(crate) fn index_of(&self, id: &ObjectId) -> Option<ObjectIndex> {
        self.indices.get(id).copied()
    }

    pub(crate) fn policy(&self, index: ObjectIndex) -> &Policy {
        &self.policies[index]
    }

    /// The CRD here that defines the object's kind.
    pub(crate) fn definition(&self, id: &ObjectId) -> Option<ObjectIndex> {
        self.definitions.get(&(id.group.clone(), id.kind.clone())).copied()
    }

    pub(crate) fn object(&self, id: &ObjectId) -> Option<&Object> {
        self.index_of(id).map(|index| &self[index])
    }

    /// The plural and scope of the object's kind, if a CRD here serves its version.
    pub(crate) fn defined_resource(&self, object: &Object) -> Option<(&str, Scope)> {
        let crd = &self[self.definition(&object.id)?].body;
        let (_, version) = split_api_version(object.api_version());
        let serves = crd.items("spec.versions").iter().any(|it| it["name"] == version && it["served"] == true);
        serves.then(|| (crd.text("spec.names.plural"), kinds::defined_scope(crd)))
    }

    pub(crate) fn subject(&self, index: ObjectIndex) -> Subject<'_> {
        self.subject_of(&self[index], &self.policies[index], &self.kinds[index])
    }

    /// For an object that need not be among the desired ones.
    pub(crate) fn subject_of<'a>(&'a self, object: &'a Object, policy: &'a Policy, kind: &'a KnownKind) -> Subject<'a> {
        let rules = Rules {
            id: &object.id,
            kind,
            manager: &self.manager,
            hand_tools: &self.desired.hand_tools,
            ignore: &policy.ignore,
            autoscaled: false,
        };
        Subject { object, policy, rules, once_sensitive: self.desired.neighbours.sensitive_paths(&object.id) }
    }
}

impl std::ops::Index<ObjectIndex> for Resolved {
    type Output = Object;

    fn index(&self, index: ObjectIndex) -> &Object {
        &self.desired.objects[usize::from(index)]
    }
}
