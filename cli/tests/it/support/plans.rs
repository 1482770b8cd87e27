//! Short forms for tests that are about what a plan says, and whether it is true.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Sandbox, eventually};

/// The kinds that have a pod template.
pub const WORKLOADS: [&str; 4] = ["Deployment", "DaemonSet", "StatefulSet", "CronJob"];

/// `spec` and `pod` are further entries of a flow map, each with a comma after it.
pub fn workload(kind: &str, name: &str, spec: &str, pod: &str) -> String {
    let template = |policy| format!("template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{{policy} {pod}}}}}");
    let (group, rest) = match kind {
        "Job" => ("batch", template("restartPolicy: Never,")),
        "CronJob" => (
            "batch",
            format!("schedule: '0 0 1 1 *', jobTemplate: {{spec: {{{}}}}}", template("restartPolicy: Never,")),
        ),
        _ => ("apps", format!("selector: {{matchLabels: {{app: {name}}}}}, {}", template(""))),
    };
    format!("{{apiVersion: {group}/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec} {rest}}}}}")
}

/// A pod's only container, with further entries.
pub fn container(entries: &str) -> String {
    format!("containers: [{{name: main, image: 'web:1', {entries}}}],")
}

/// `kind` may be preceded by its API version, as in `policy/v1 PodDisruptionBudget`.
pub fn object(kind: &str, name: &str, entries: &str) -> String {
    let (api_version, kind) = kind.split_once(' ').unwrap_or(("v1", kind));
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, {entries}}}")
}

/// A `Widget` with a schema: keyed and atomic lists and maps, defaults, and rules against change.
pub const TYPED_WIDGET_CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NAME.test},
  spec: {group: $NAME.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      text: {type: string},
      mode: {type: string, default: auto},
      optional: {type: string, nullable: true, default: set},
      map: {type: object, additionalProperties: {type: string}},
      whole: {type: object, x-kubernetes-map-type: atomic, properties: {a: {type: string}, b: {type: string, default: b}}},
      nested: {type: object, properties: {inner: {type: object, properties: {a: {type: string}}}}},
      set: {type: array, x-kubernetes-list-type: set, items: {type: string}},
      atomic: {type: array, items: {type: object, properties: {id: {type: string}, weight: {type: integer, default: 1}}}},
      keyed: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id, zone], items: {type: object, required: [id],
        properties: {id: {type: string}, zone: {type: string, default: a}, note: {type: string}, weight: {type: integer, default: 1}}}},
      source: {type: object, properties: {git: {type: string}, oci: {type: string}},
        x-kubernetes-validations: [{rule: '!(has(self.git) && has(self.oci))'}]},
      fixed: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]},
      once: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: pick once, reason: FieldValueForbidden}]}}}}}}}]}}";

impl Sandbox {
    /// Installs [`TYPED_WIDGET_CRD`] from outside the stack.
    pub fn install_typed_widgets(&self) {
        self.kubectl_on("create", &[TYPED_WIDGET_CRD]);
        eventually(|| self.try_kubectl("get widgets.$NAME.test").code == 0);
    }

    /// What a command on the stack prints, for a snapshot, without the cluster's line or the times of edits.
    #[track_caller]
    pub fn shown(&self, line: &str, code: i32) -> String {
        let output = self.stack(line).code(code);
        let lines = output.stdout.lines().chain(output.stderr.lines().filter(|line| !line.starts_with("Cluster: ")));
        let timeless = |line: &str| line.split_once(" at 2").map_or(format!("{line}\n"), |it| format!("{})\n", it.0));
        output.normalize(&lines.map(timeless).collect::<String>())
    }

    /// Applies with `flags`, and asserts that nothing is left to do.
    #[track_caller]
    pub fn converge(&self, flags: &str) {
        self.stack(&format!("apply --yes {flags}")).success();
        self.assert_converged();
    }

    /// The declared objects as they are in the cluster, by `Kind/name`.
    #[track_caller]
    pub fn declared_objects(&self) -> BTreeMap<String, Value> {
        let found = self.get("-f app.yaml -n $NAME").unwrap();
        let objects = found["items"].as_array().cloned().unwrap_or_else(|| vec![found]);
        let key = |it: &Value| format!("{}/{}", it["kind"].as_str().unwrap(), it["metadata"]["name"].as_str().unwrap());
        objects.into_iter().map(|object| (key(&object), object)).collect()
    }

    /// One field of an object in the stack's namespace, by JSON pointer. Null if it is absent.
    #[track_caller]
    pub fn field(&self, what: &str, pointer: &str) -> Value {
        self.live(what).unwrap().pointer(pointer).cloned().unwrap_or_default()
    }
}

pub fn refs(objects: &[String]) -> Vec<&str> {
    objects.iter().map(String::as_str).collect()
}
