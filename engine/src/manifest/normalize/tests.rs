use insta::assert_snapshot;

use super::*;
use crate::manifest::{read_bytes, to_yaml};

/// Normalises twice, and shows the errors, or else each body with its sensitive paths.
fn normalized(yaml: &str, sensitive: &[&str]) -> String {
    let mut diagnostics = Diagnostics::default();
    let mut shown = Vec::new();
    for mut object in read_bytes("f", yaml.as_bytes(), &mut diagnostics) {
        object.sensitive = sensitive.iter().map(|path| path.parse().unwrap()).collect();
        object.normalize(&mut diagnostics);
        object.mirror_service_account();
        let once = (object.clone(), diagnostics.clone());
        object.normalize(&mut diagnostics);
        assert_eq!((&object, &diagnostics), (&once.0, &once.1));
        let paths: String = object.sensitive.iter().map(|path| format!("# sensitive: {path}\n")).collect();
        shown.push(to_yaml(&object.body) + &paths);
    }
    if diagnostics.errors.is_empty() { shown.join("---\n") } else { diagnostics.to_string() }
}

#[test]
fn server_metadata_goes_and_other_empty_values_stay() {
    let yaml = "
apiVersion: batch/v1
kind: CronJob
metadata:
  name: a
  uid: u
  resourceVersion: '1'
  generation: 1
  creationTimestamp: 2024-01-02T03:04:05Z
  deletionTimestamp: 2024-01-02T03:04:05Z
  deletionGracePeriodSeconds: 0
  managedFields: []
  selfLink: s
  labels: null
  annotations: {kubectl.kubernetes.io/last-applied-configuration: x, deployment.kubernetes.io/revision: '2'}
  finalizers: []
spec:
  jobTemplate:
    metadata: {creationTimestamp: null}
    spec:
      template:
        metadata: {creationTimestamp: null, labels: {}}
        spec: {volumes: [], affinity: null}
";
    assert_snapshot!(normalized(yaml, &[]), @r"
    apiVersion: batch/v1
    kind: CronJob
    metadata:
      name: a
      finalizers: []
    spec:
      jobTemplate:
        metadata: {}
        spec:
          template:
            metadata:
              labels: {}
            spec:
              volumes: []
              affinity: null
    ");
}

#[test]
fn string_data_is_folded_into_canonical_data() {
    let yaml = r#"
apiVersion: v1
kind: Secret
metadata: {name: a}
stringData: {both: new, tls.key: hi, empty: null}
data: {both: b2xk, wrapped: "aG\r\nl=\n"}
"#;
    assert_snapshot!(normalized(yaml, &["stringData.both", "data.both", "type"]), @r#"
    apiVersion: v1
    kind: Secret
    metadata:
      name: a
    data:
      both: bmV3
      wrapped: aGk=
      tls.key: aGk=
      empty: ""
    # sensitive: data.both
    # sensitive: type
    # sensitive: data.wrapped
    # sensitive: data["tls.key"]
    # sensitive: data.empty
    "#);
}

#[test]
fn a_bad_secret_is_reported_without_its_values() {
    let contents = [
        "stringData: {pin: 987654, p: {x: CANARY}, password:CANARY}",
        "stringData: [CANARY]\ndata: CANARY",
        "data: {a: CANARY, b: 'aG k='}",
    ];
    let yaml = contents.map(|content| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\n{content}\n"));
    assert_snapshot!(normalized(&yaml.join("---\n"), &[]), @r"
    f:1: Secret a: `stringData.pin` must be a string, not a number
      help: quote the value
    f:1: Secret a: `stringData.p` must be a string, not a map
    f:1: Secret a: key number 3 of `stringData` is not a valid key
      help: a key has only letters, digits, `-`, `_` and `.`
    f:6: Secret a: `data` must be a map, not a string
    f:6: Secret a: `stringData` must be a map, not a list
    f:12: Secret a: `data.a` is not valid base64
      help: encode the value, or put it under `stringData` as it is
    f:12: Secret a: `data.b` is not valid base64
      help: encode the value, or put it under `stringData` as it is
    ");
}

#[test]
fn service_accounts_are_mirrored_and_aggregated_rules_dropped_in_built_in_kinds_only() {
    let yaml = "
kind: List
items:
- {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {serviceAccountName: new, serviceAccount: old}}
- {apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {serviceAccount: old}}
- {apiVersion: x.io/v1, kind: Pod, metadata: {name: c}, spec: {serviceAccountName: x}, aggregationRule: {}, rules: []}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: d}, aggregationRule: {}, rules: []}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: e}, rules: []}
";
    assert_snapshot!(normalized(yaml, &[]), @r"
    apiVersion: v1
    kind: Pod
    metadata:
      name: a
    spec:
      serviceAccountName: new
      serviceAccount: new
    ---
    apiVersion: v1
    kind: Pod
    metadata:
      name: b
    spec:
      serviceAccount: old
      serviceAccountName: old
    ---
    apiVersion: x.io/v1
    kind: Pod
    metadata:
      name: c
    spec:
      serviceAccountName: x
    aggregationRule: {}
    rules: []
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: d
    aggregationRule: {}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: e
    rules: []
    ");
}

#[test]
fn a_mirrored_name_is_as_sensitive_as_its_source() {
    let yaml = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {serviceAccountName: x}}";
    assert!(normalized(yaml, &["spec.serviceAccountName"]).ends_with("# sensitive: spec.serviceAccount\n"));
}

#[test]
fn repeated_keys_are_errors_only_in_keyed_lists() {
    let yaml = "
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: a}
  spec:
    containers: [{name: c, env: [{name: A}, {name: B}, {name: A}]}, {name: c}]
    volumes: [{name: CANARY}, {name: CANARY}]
- apiVersion: v1
  kind: Service
  metadata: {name: a}
  spec: {ports: [{port: 53}, {port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}
- {apiVersion: v1, kind: Endpoints, metadata: {name: a}, subsets: [{ports: [{port: 1}, {port: 1}]}]}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, imagePullSecrets: [{name: s}, {name: s}]}
- {apiVersion: x.io/v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 1}, {port: 1}]}}
";
    assert_snapshot!(normalized(yaml, &["spec.volumes[1].name"]), @r"
    f:4: Pod a: items 0 and 1 of `spec.containers` have the same key [name=c]
      help: remove or change one: the server cannot merge this list otherwise
    f:4: Pod a: items 0 and 2 of `spec.containers[0].env` have the same key [name=A]
      help: remove or change one: the server cannot merge this list otherwise
    f:4: Pod a: items 0 and 1 of `spec.volumes` have the same name
      help: remove or change one: the server cannot merge this list otherwise
    f:10: Service a: items 0 and 2 of `spec.ports` have the same key [port=53,protocol=TCP]
      help: remove or change one: the server cannot merge this list otherwise
    ");
}

#[test]
fn a_service_leaves_null_addresses_and_ports_to_the_server() {
    let spec = "{clusterIP: null, clusterIPs: null, healthCheckNodePort: null, selector: null,
  ports: [{port: 1, nodePort: null}, {port: 2, nodePort: 30002}]}";
    let service = |api_version: &str| {
        normalized(&format!("{{apiVersion: {api_version}, kind: Service, metadata: {{name: a}}, spec: {spec}}}"), &[])
    };
    assert_snapshot!(service("v1"), @r"
    apiVersion: v1
    kind: Service
    metadata:
      name: a
    spec:
      selector: null
      ports:
      - port: 1
      - port: 2
        nodePort: 30002
    ");
    assert_eq!(service("x.io/v1").matches("null").count(), 5);
}
