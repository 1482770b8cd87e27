//! The objects of the model and the ways to edit them. Every mix of edits is a valid object.

use fastrand::Rng;
use serde_json::{Value, json};

use super::oracle::holds;
use super::path::Path;

pub(super) const RESOURCES: &str =
    "configmaps,secrets,services,deployments,cronjobs,roles,rolebindings,gadgets.$NAME.test";

pub(super) const GADGET_CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.$NAME.test},
  spec: {group: $NAME.test, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      model: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: pick another gadget}]},
      size: {type: integer, default: 1},
      tags: {type: array, items: {type: string}},
      extras: {type: object, x-kubernetes-preserve-unknown-fields: true},
      parts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, required: [name],
        properties: {name: {type: string}, count: {type: integer}, finish: {type: string, default: plain}}}}}}}}}}]}}";

/// One thing about an object that can be edited.
pub(super) enum Knob {
    /// No value is the default, so that a removal always shows.
    Optional(String, Vec<Value>),
    Required(String, Vec<Value>),
    Order(String),
}

impl Knob {
    pub(super) fn path(&self) -> &str {
        let (Self::Optional(path, _) | Self::Required(path, _) | Self::Order(path)) = self;
        path
    }

    /// Edits the object, and says how.
    pub(super) fn turn(&self, object: &mut Value, rng: &mut Rng) -> String {
        let path = Path::parse(self.path());
        match self {
            Self::Optional(..) if rng.bool() && path.get(object).is_some() => path.remove(object),
            Self::Optional(_, values) | Self::Required(_, values) => {
                path.set(object, rng.choice(values).unwrap().clone());
            }
            Self::Order(_) => {
                path.get_mut(object).and_then(Value::as_array_mut).into_iter().for_each(|items| items.reverse());
            }
        }
        format!("{} = {}", self.path(), path.get(object).unwrap_or(&Value::Null))
    }
}

pub(super) struct Template {
    pub(super) base: Value,
    pub(super) knobs: Vec<Knob>,
}

impl Template {
    fn new(api_version: &str, kind: &str, name: &str, mut base: Value) -> Self {
        (base["apiVersion"], base["kind"], base["metadata"]) = (json!(api_version), json!(kind), json!({"name": name}));
        Self { base, knobs: Vec::new() }
            .optional("metadata.labels.team", json!(["red", "blue"]))
            .optional(r#"metadata.annotations["example.test/note"]"#, json!(["short", "long ".repeat(60)]))
    }

    fn optional(mut self, path: &str, values: Value) -> Self {
        self.knobs.push(Knob::Optional(path.into(), values.as_array().unwrap().clone()));
        self
    }

    fn required(mut self, path: &str, values: Value) -> Self {
        self.knobs.push(Knob::Required(path.into(), values.as_array().unwrap().clone()));
        self
    }

    fn order(mut self, path: &str) -> Self {
        self.knobs.push(Knob::Order(path.into()));
        self
    }

    fn with_pod(mut self, pod: &str) -> Self {
        let main = format!("{pod}.containers[name=main]");
        Path::parse(&format!("{main}.image")).set(&mut self.base, json!("app:1"));
        for name in ["A", "B", "C"] {
            let from_field = json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
            let forms = json!([{"name": name, "value": "1"}, {"name": name, "value": "2"}, from_field]);
            self = self.optional(&format!("{main}.env[name={name}]"), forms);
        }
        self.required(&format!("{main}.image"), json!(["app:1", "app:2", "app:3"]))
            .optional(&format!("{main}.args"), json!([["-a"], ["-a", "-b"], ["-b", "-a"]]))
            .optional(&format!("{main}.resources.requests.cpu"), json!(["1m", "2m"]))
            .optional(&format!("{pod}.containers[name=side]"), json!([{"name": "side", "image": "side:1"}]))
            .optional(&format!("{pod}.terminationGracePeriodSeconds"), json!([1, 2]))
            .optional(&format!("{pod}.serviceAccountName"), json!(["one", "two"]))
            .order(&format!("{main}.env"))
            .order(&format!("{pod}.containers"))
    }

    /// The object with about half of its knobs turned.
    pub(super) fn sample(&self, rng: &mut Rng) -> Value {
        let mut object = self.base.clone();
        for knob in &self.knobs {
            if rng.bool() {
                knob.turn(&mut object, rng);
            }
        }
        object
    }
}

fn keyed_data(kind: &str, values: &Value) -> Template {
    let keys = ["data.a", "data.b", r#"data["c.txt"]"#];
    let template = Template::new("v1", kind, "settings", json!({})).optional("immutable", json!([true]));
    keys.iter().fold(template, |template, key| template.optional(key, values.clone()))
}

fn service(name: &str) -> Template {
    let port =
        |port, target| json!({"name": format!("p{port}"), "port": port, "protocol": "TCP", "targetPort": target});
    Template::new("v1", "Service", name, json!({"spec": {"selector": {"app": "one"}, "ports": [port(80, 8080)]}}))
        .required("spec.ports[port=80,protocol=TCP].targetPort", json!([8080, 9090, "http"]))
        .optional("spec.ports[port=81,protocol=TCP]", json!([port(81, 8081), port(81, 9091)]))
        .optional("spec.ports[port=82,protocol=TCP]", json!([port(82, 8082), port(82, 9092)]))
        .required("spec.selector.app", json!(["one", "two"]))
        .optional("spec.sessionAffinity", json!(["ClientIP"]))
        .order("spec.ports")
}

pub(super) fn templates(group: &str) -> Vec<Template> {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let rule = |verb| json!({"apiGroups": [""], "resources": ["pods"], "verbs": [verb]});
    let account = |name| json!({"kind": "ServiceAccount", "name": name, "namespace": "nowhere"});
    let part = |name, count| json!({"name": name, "count": count});
    let deployment = json!({"spec": {"selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web", "tier": "front"}}}}});
    // No schedule ever comes due.
    let cron_job = json!({"spec": {"schedule": "0 0 30 2 *",
        "jobTemplate": {"spec": {"template": {"spec": {"restartPolicy": "Never"}}}}}});
    let binding = json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"}});
    vec![
        keyed_data("ConfigMap", &json!(["", "one", "two\nlines\n", "long ".repeat(60)])),
        keyed_data("Secret", &json!(["Zmlyc3Q=", "c2Vjb25k", "dGhpcmQ="]))
            .optional("type", json!(["example.test/own"])),
        service("inner").optional("spec.clusterIP", json!(["None"])),
        service("outer").optional("spec.type", json!(["NodePort"])),
        Template::new("apps/v1", "Deployment", "web", deployment)
            .optional("spec.replicas", json!([0, 2]))
            .optional("spec.strategy", json!([{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 2}}]))
            .optional("spec.selector.matchLabels.tier", json!(["front"]))
            .with_pod("spec.template.spec"),
        Template::new("batch/v1", "CronJob", "nightly", cron_job)
            .required("spec.schedule", json!(["0 0 30 2 *", "0 0 31 2 *"]))
            .optional("spec.suspend", json!([true]))
            .with_pod("spec.jobTemplate.spec.template.spec"),
        Template::new(RBAC, "Role", "reader", json!({}))
            .optional("rules", json!([[rule("get")], [rule("list")], [rule("get"), rule("watch")]]))
            .order("rules"),
        Template::new(RBAC, "RoleBinding", "reader", binding)
            .required("roleRef.name", json!(["reader", "other"]))
            .optional("subjects", json!([[account("a")], [account("b")], [account("a"), account("b")]]))
            .order("subjects"),
        Template::new(&format!("{group}/v1"), "Gadget", "thing", json!({"spec": {"model": "x"}}))
            .required("spec.model", json!(["x", "y"]))
            .optional("spec.size", json!([2, 3]))
            .optional("spec.tags", json!([["a"], ["a", "b"]]))
            .optional("spec.extras.any", json!([1, "text", {"deep": true}]))
            .optional("spec.parts[name=a]", json!([part("a", 1), part("a", 2)]))
            .optional("spec.parts[name=b]", json!([part("b", 1), part("b", 2)]))
            .order("spec.parts"),
    ]
}

/// Whether `declared` sets a field that `live` cannot change.
pub(super) fn needs_replacing(live: &Value, declared: &Value) -> bool {
    let fixed = ["type", "roleRef", "spec.clusterIP", "spec.model", "spec.selector.matchLabels"];
    let frozen = (live["immutable"] == true).then_some("data");
    fixed
        .into_iter()
        .chain(frozen)
        .map(Path::parse)
        .any(|path| path.get(declared).is_some_and(|value| !holds(path.get(live).unwrap_or(&Value::Null), value)))
}
