//! The sandbox's own stack: `app.yaml`, under the sandbox's name, in a namespace of that name.

use serde_json::{Value, json};

use super::{Output, Sandbox};

/// RBAC rules for [`Sandbox::user`].
pub const READ_ONLY: &str = "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]";

pub const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: $NAME}}";

pub fn config_map(name: &str, data: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {data}}}")
}

pub fn deployment(name: &str, image: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: 1, selector: {{matchLabels: {{app: {name}}}}},
  template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: main, image: '{image}'}}]}}}}}}}}"
    )
}

/// The CRD of `Widget` in the group `$NAME.test`, whose spec takes anything.
pub const WIDGET_CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NAME.test},
  spec: {group: $NAME.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";

pub fn widget(name: &str, spec: &str) -> String {
    format!("{{apiVersion: $NAME.test/v1, kind: Widget, metadata: {{name: {name}}}, spec: {spec}}}")
}

impl Sandbox {
    /// On the shared cluster, with the namespace `$NAME` made by someone else.
    pub fn in_namespace() -> Self {
        let sandbox = Self::new();
        let (api, namespace) = (sandbox.cluster().api(), json!({"metadata": {"name": sandbox.name}}));
        api.post(&api.token, "/api/v1/namespaces?fieldManager=kubectl-create", &namespace);
        sandbox
    }

    /// Writes the objects to `app.yaml`.
    pub fn declare(&self, objects: &[&str]) {
        self.write("app.yaml", &documents(objects));
    }

    /// Runs a command line such as `plan --full` on the stack.
    pub fn stack(&self, line: &str) -> Output {
        self.keelson(&format!("{line} -f app.yaml --stack $NAME -n $NAME"))
    }

    /// Declares the objects and applies them.
    #[track_caller]
    pub fn apply(&self, objects: &[&str]) -> Output {
        self.declare(objects);
        self.stack("apply --yes").success()
    }

    /// Runs `kubectl <verb>`, such as `create` or `apply --server-side`, on the objects, in the stack's namespace.
    #[track_caller]
    pub fn kubectl_on(&self, verb: &str, objects: &[&str]) {
        self.write("other.yaml", &documents(objects));
        self.kubectl(&format!("{verb} -f other.yaml -n $NAME"));
    }

    /// An object in the stack's namespace, such as `deploy/web`.
    #[track_caller]
    pub fn live(&self, what: &str) -> Option<Value> {
        self.get(&format!("{what} -n $NAME"))
    }

    /// Neither kind of plan has a change, and there is no drift.
    #[track_caller]
    pub fn assert_converged(&self) {
        for line in ["plan --detailed-exitcode", "plan --detailed-exitcode --full", "drift"] {
            self.stack(line).success();
        }
    }

    pub fn state_file(&self) -> &'static str {
        ".keelson/keelson-local/$NAME.json"
    }
}

fn documents(objects: &[&str]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}
