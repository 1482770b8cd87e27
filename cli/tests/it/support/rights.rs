//! Users with limited rights.

use serde_json::json;

use super::{Sandbox, eventually};

impl Sandbox {
    /// The path of a kubeconfig for a new ServiceAccount that has `rules` throughout the cluster. They are a YAML flow
    /// list, such as `[{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]`, and are in force on return.
    pub fn user(&self, rules: &str) -> String {
        self.user_with(rules, None)
    }

    /// The same with rights in one namespace only, which must exist and becomes the context's.
    pub fn user_in(&self, namespace: &str, rules: &str) -> String {
        self.user_with(rules, Some(&self.expand(namespace)))
    }

    fn user_with(&self, rules: &str, namespace: Option<&str>) -> String {
        // Numbered within the sandbox, so that snapshots can show the name.
        let number = (1..).find(|number| !self.home().join(format!("user-{number}")).exists()).unwrap();
        let name = format!("{}-user-{number}", self.name);
        let (role, place) = match namespace {
            Some(namespace) => ("Role", format!("namespace: {namespace}")),
            None => ("ClusterRole", String::new()),
        };
        // The account and the role live elsewhere, so that only the binding is a stranger in the namespace.
        // The last rule shows when the server has taken in both role and binding, whatever the other rules are.
        let rules =
            rules.trim().strip_suffix(']').expect("the rules must be a flow list").trim_end().trim_end_matches(',');
        let separator = if rules == "[" { "" } else { "," };
        let manifests = format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}, namespace: kube-system}}}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}}},
  rules: {rules}{separator} {{apiGroups: [''], resources: [configmaps], resourceNames: [rights-probe], verbs: [probe]}}]}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: {role}Binding, metadata: {{name: {name}, {place}}},
  roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {name}}},
  subjects: [{{kind: ServiceAccount, name: {name}, namespace: kube-system}}]}}"
        );
        let file = self.home().join("rights.yaml");
        // A file that starts with a brace would be read as JSON.
        std::fs::write(&file, self.expand(&format!("---\n{manifests}"))).unwrap();
        self.kubectl(&format!("create -f '{}'", file.display()));

        let (api, account) = (self.cluster().api(), format!("/api/v1/namespaces/kube-system/serviceaccounts/{name}"));
        let issued = api.post(&api.token, &format!("{account}/token"), &json!({"spec": {"expirationSeconds": 7200}}));
        let (token, mut config) = (issued["status"]["token"].as_str().unwrap(), self.cluster().config());
        config["users"][0]["user"] = json!({"token": token});
        config["contexts"][0]["context"]["namespace"] = namespace.unwrap_or("default").into();
        let path = self.home().join(format!("user-{number}")).display().to_string();
        std::fs::write(&path, config.to_string()).unwrap();

        let probe = json!({"spec": {"resourceAttributes":
            {"verb": "probe", "resource": "configmaps", "name": "rights-probe", "namespace": namespace.unwrap_or("default")}}});
        let reviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        eventually(|| api.post(token, reviews, &probe)["status"]["allowed"] == true);
        path
    }
}
